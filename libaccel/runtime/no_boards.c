// SPDX-License-Identifier: MIT
/* Stands in until the DRM back end is in the tree, which overrides it. */
#include "libaccel/drm/drm.h"

__attribute__((weak)) int drm_device_list(char paths[][DRM_PATH_BYTES], int capacity)
{
	(void)paths, (void)capacity;
	return 0;
}

__attribute__((weak)) int drm_device_open(const char *path, struct device **device,
					  struct error *error)
{
	(void)device;
	return fail(error, STATUS_DEVICE, "cannot open %s: this build has no boards", path);
}
