/* SPDX-License-Identifier: MIT */
/* A model, opened as the command line says. */
#ifndef TOOLS_ACCEL_NETWORK_H
#define TOOLS_ACCEL_NETWORK_H

#include "tools/accel/image.h"
#include "tools/accel/options.h"

/* Zero-initialise it, and close it even if opening fails. */
struct network {
	const char *path;
	const char *usual_config; /* optional: stands in for a missing inference.yml */
	accel_model *model;
	accel_session *session;
	bool normalisation_given; /* by --mean or --std, or by training */
};

bool is_compiled_model(const char *path);
/* `device` is as in accel_model_options. */
accel_status network_open(struct network *network, const char *path, const char *device,
			  const struct options *options, accel_error *error);
accel_status network_create_session(struct network *network, const struct options *options,
				    accel_error *error);
/* Opens the first argument on the chosen device, makes a session, and says where it runs. */
accel_status network_start(struct network *network, const struct options *options,
			   accel_error *error);
void network_close(struct network *network);

bool network_reads_formulas(const struct network *network);
/* The first input that takes images, or NULL. */
const accel_port *find_image_port(const accel_model *model);
/* Its usual size; -1 where it follows the image. */
struct image_size network_image_size(const struct network *network);

#endif
