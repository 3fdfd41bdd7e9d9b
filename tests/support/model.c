// SPDX-License-Identifier: MIT
#include "tests/support/model.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "compiler/file/file.h"
#include "libaccel/exec/engine.h"
#include "tests/support/test.h"

#define SAMPLE_SIDE 12

int scratch_create(void **state)
{
	const char *parent = getenv("TMPDIR");
	char *folder;

	if (asprintf(&folder, "%s/accel-test-XXXXXX", parent ? parent : "/tmp") < 0)
		return -1;
	*state = folder;
	return mkdtemp(folder) ? 0 : -1;
}

int scratch_create_models(void **state)
{
	if (scratch_create(state))
		return -1;
	write_network(PATH("float"));
	write_counter(PATH("counter"));
	compile_network(PATH("float"), NULL, PATH("compiled"));
	return 0;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
	(void)info, (void)type, (void)walk;
	return remove(path);
}

int scratch_remove(void **state)
{
	int status = nftw(*state, remove_entry, 4, FTW_DEPTH | FTW_PHYS);

	free(*state);
	return status;
}

struct scratch_path scratch_path(void **state, const char *name)
{
	struct scratch_path path;

	snprintf(path.text, sizeof(path.text), "%s/%s", (const char *)*state, name);
	return path;
}

uint8_t *read_whole_file(const char *path, size_t *size)
{
	FILE *file = fopen(path, "rb");
	struct stat info;
	uint8_t *data;

	if (!file || fstat(fileno(file), &info) || !(data = malloc(info.st_size + 1)))
		abort();
	*size = fread(data, 1, info.st_size, file);
	fclose(file);
	return data;
}

struct tensor *add_input(struct graph *graph, const char *name, enum dtype dtype,
			 const struct shape *shape)
{
	struct tensor *tensor = graph_add_tensor(graph, name);

	tensor->dtype = dtype;
	tensor->shape = *shape;
	graph_add_input(graph, name, tensor);
	return tensor;
}

void write_model(struct graph *graph, const char *path)
{
	struct model_file file = { .graph = graph,
				   .target = graph_uses_device(graph) ? "odpu-2048" : "cpu" };
	struct error error;

	assert_ok(graph_infer(graph, &error), error);
	file.usual_shapes = arena_alloc(&file.arena, graph->inputs.count, sizeof(struct shape));
	file.example_shapes = file.usual_shapes;
	for (size_t i = 0; i < graph->inputs.count; i++)
		file.usual_shapes[i] = graph->inputs.items[i].tensor->shape;
	assert_ok(model_file_write(&file, path, &error), error);
	model_file_release(&file);
}

static void fill_randomly(float *values, int64_t count, uint64_t seed)
{
	for (int64_t i = 0; i < count; i++)
		values[i] = random_float(&seed, -1, 1);
}

static struct tensor *convolve(const struct builder *b, struct tensor *x, int depth, int side)
{
	struct shape shape = { 4, { NETWORK_CHANNELS, depth, side, side } };
	struct tensor *weights =
		graph_add_constant(b->graph, "weights", DTYPE_FLOAT32, &shape, NULL);
	struct node *node = build_node(b, OP_CONV, TENSORS(x, weights));

	fill_randomly(tensor_writable_data(weights), shape_elements(&shape), side);
	attr_set_ints(b->graph, node, "pads", INTS(side / 2, side / 2, side / 2, side / 2));
	return build_finish(b, node);
}

void write_network(const char *path)
{
	struct graph *graph = graph_create();
	struct builder b = { .graph = graph, .name = "net" };
	struct tensor *x = add_input(graph, "x", DTYPE_FLOAT32,
				     &(struct shape){ 4, { UNKNOWN, 3, UNKNOWN, UNKNOWN } });

	graph->inputs.items[0].dim_names[0] = "batch";
	x = build_transpose(&b, x, (const int[]){ 0, 2, 3, 1 }, 4);
	x = build(&b, OP_RELU, convolve(&b, x, 3, 3));
	x = build(&b, OP_CUM_SUM, x, build_scalar(&b, DTYPE_INT64, 3));
	x = convolve(&b, x, NETWORK_CHANNELS, 1);
	graph_add_output(graph, "y", build_transpose(&b, x, (const int[]){ 0, 3, 1, 2 }, 4));
	write_model(graph, path);
}

void write_counter(const char *path)
{
	struct graph *graph = graph_create(), *body = graph_create();
	struct builder outer = { .graph = graph, .name = "count" };
	struct builder inner = { .graph = body, .name = "body" };
	const struct shape scalar = { 0 };
	struct tensor *trips = add_input(graph, "trips", DTYPE_INT64, &scalar), *sum;
	struct tensor *start = add_input(graph, "start", DTYPE_FLOAT32, &scalar);
	struct node *loop = build_node(&outer, OP_LOOP, TENSORS(trips, NULL, start));

	add_input(body, "trip", DTYPE_INT64, &scalar);
	graph_add_output(body, "going", add_input(body, "going", DTYPE_BOOL, &scalar));
	sum = add_input(body, "sum", DTYPE_FLOAT32, &scalar);
	graph_add_output(body, "next",
			 build(&inner, OP_ADD, sum, graph_add_scalar(body, "one", 1)));
	attr_set_graph(graph, loop, "body", body);
	graph_add_output(graph, "sum", build_finish(&outer, loop));
	write_model(graph, path);
}

void write_identity(const char *path, enum dtype dtype, const struct shape *shape)
{
	struct graph *graph = graph_create();

	graph_add_output(graph, "y", add_input(graph, "x", dtype, shape));
	write_model(graph, path);
}

accel_tensor network_input(int batch, int height, int width, uint64_t seed)
{
	size_t count = (size_t)batch * 3 * height * width;
	float *values = malloc(count * sizeof(float));

	fill_randomly(values, (int64_t)count, seed);
	return (accel_tensor){
		ACCEL_FLOAT32, { 4, { batch, 3, height, width } }, values, count * sizeof(float)
	};
}

static accel_status fetch_sample(void *user, int index, accel_session *session, accel_error *error)
{
	static float values[3 * SAMPLE_SIDE * SAMPLE_SIDE];
	accel_tensor tensor = {
		ACCEL_FLOAT32, { 4, { 1, 3, SAMPLE_SIDE, SAMPLE_SIDE } }, values, sizeof(values)
	};

	(void)user;
	fill_randomly(values, sizeof(values) / sizeof(*values), index);
	return accel_session_set_input(session, NULL, &tensor, error);
}

accel_samples network_samples(void)
{
	return (accel_samples){ .size = sizeof(accel_samples), .fetch = fetch_sample, .count = 2 };
}

void compile_network(const char *source, const char *target, const char *path)
{
	accel_samples samples = network_samples();
	accel_compile_options options = { .size = sizeof(options),
					  .target = target,
					  .calibration = &samples,
					  .metadata = "labels" };
	accel_model *model = open_model(source, "cpu");
	accel_error error;

	assert_ok(accel_compile(model, &options, path, &error), error);
	accel_model_close(model);
}

accel_model *open_model(const char *path, const char *device)
{
	accel_model_options options = { .size = sizeof(options), .device = device, .threads = 1 };
	accel_model *model;
	accel_error error;

	assert_ok(accel_model_open(path, &options, &model, &error), error);
	return model;
}

accel_session *open_session(const char *path, const char *device)
{
	accel_model *model = open_model(path, device);
	accel_session *session;
	accel_error error;

	assert_ok(accel_session_create(model, &session, &error), error);
	accel_model_close(model);
	return session;
}

accel_tensor run_session(accel_session *session, const accel_tensor *input)
{
	accel_tensor output;
	accel_error error;

	assert_ok(accel_session_set_input(session, NULL, input, &error), error);
	assert_ok(accel_session_run(session, ACCEL_NO_TIMEOUT, &error), error);
	assert_ok(accel_session_get_output(session, 0, &output, &error), error);
	return output;
}

void assert_same_tensor(accel_tensor a, accel_tensor b)
{
	assert_int_equal(a.dtype, b.dtype);
	assert_int_equal(a.shape.rank, b.shape.rank);
	assert_memory_equal(a.shape.dims, b.shape.dims, a.shape.rank * sizeof(int64_t));
	assert_int_equal(a.bytes, b.bytes);
	assert_memory_equal(a.data, b.data, a.bytes);
}
