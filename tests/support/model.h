/* SPDX-License-Identifier: MIT */
/* Small models for the tests of the public API. A failure fails the test. */
#ifndef TESTS_SUPPORT_MODEL_H
#define TESTS_SUPPORT_MODEL_H

#include "accel.h"
#include "compiler/graph/build.h"

#define NETWORK_CHANNELS 8

struct scratch_path {
	char text[256];
};

/* A cmocka group's set-up and tear-down: `state` becomes a folder for scratch_path(). */
int scratch_create(void **state);
/* It also holds the network as "float" and "compiled", and the "counter". */
int scratch_create_models(void **state);
int scratch_remove(void **state);
struct scratch_path scratch_path(void **state, const char *name);
#define PATH(name) (scratch_path(state, name).text)
/* For free(). */
uint8_t *read_whole_file(const char *path, size_t *size);

struct tensor *add_input(struct graph *graph, const char *name, enum dtype dtype,
			 const struct shape *shape);
/* Writes the graph as a model, for the CPU unless it has device nodes, and destroys it. */
void write_model(struct graph *graph, const char *path);
/* "x" [?, 3, ?, ?] through two convolutions with a CPU operator between them, to "y". */
void write_network(const char *path);
/* "sum" = "start" + "trips" times 1, by a Loop. */
void write_counter(const char *path);
/* Gives its input back. */
void write_identity(const char *path, enum dtype dtype, const struct shape *shape);

/* Seeded values from -1 to 1, for free(). */
accel_tensor network_input(int batch, int height, int width, uint64_t seed);
/* Two of those, 1x3x12x12. */
accel_samples network_samples(void);
void compile_network(const char *source, const char *target, const char *path);

accel_model *open_model(const char *path, const char *device);
/* The session holds the only reference to its model. */
accel_session *open_session(const char *path, const char *device);
/* Runs on the only input, and gives the first output. */
accel_tensor run_session(accel_session *session, const accel_tensor *input);
void assert_same_tensor(accel_tensor a, accel_tensor b);

/* Asserts that a call fails in this way, with these words in its message. */
#define assert_refused(call, status, error, words)                                    \
	do {                                                                          \
		assert_int_equal(call, status);                                       \
		if (!strstr((error).message, words))                                  \
			fail_test("\"%s\" is not in \"%s\"", words, (error).message); \
	} while (0)

#endif
