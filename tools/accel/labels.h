/* SPDX-License-Identifier: MIT */
/* Class names from a file: lines of text, a JSON list, or a JSON object by class number. */
#ifndef TOOLS_ACCEL_LABELS_H
#define TOOLS_ACCEL_LABELS_H

#include "tools/accel/util.h"

#define MAX_LABELS (1 << 20)
#define MAX_LABEL_BYTES 255

/* The file's data is followed by a zero. `labels` starts empty, and ends as UTF-8. */
accel_status labels_decode(const struct bytes *file, struct strings *labels, accel_error *error);
accel_status labels_read(const char *path, struct strings *labels, accel_error *error);

#endif
