/* SPDX-License-Identifier: MIT */
/* The back ends that need no board: the software device and the reference. */
#ifndef LIBACCEL_RUNTIME_SOFTWARE_H
#define LIBACCEL_RUNTIME_SOFTWARE_H

#include "libaccel/runtime/device.h"

int software_device_open(const struct odpu_config *config, bool reference, struct device **device,
			 struct error *error);

#endif
