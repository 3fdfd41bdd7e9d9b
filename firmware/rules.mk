# SPDX-License-Identifier: MIT

include firmware/src/rules.mk
include firmware/rtl/rules.mk
include firmware/boards/rules.mk
