# SPDX-License-Identifier: MIT

include firmware/src/rules.mk
