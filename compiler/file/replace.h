/* SPDX-License-Identifier: MIT */
/* Replacing a file in one step. */
#ifndef COMPILER_FILE_REPLACE_H
#define COMPILER_FILE_REPLACE_H

#include "compiler/base/error.h"

/* Writes the new contents to an empty file that is open for reading and writing. */
typedef int (*fill_fn)(int fd, void *user, struct error *error);

int replace_file(const char *path, fill_fn fill, void *user, struct error *error);

#endif
