// SPDX-License-Identifier: MIT
#include "libaccel/exec/engine.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/graph/verify.h"
#include "compiler/passes/differentiate.h"
#include "compiler/passes/passes.h"
#include "libaccel/exec/evaluator.h"

bool graph_uses_device(const struct graph *graph)
{
	for_each_node(node, graph)
		if (node->on_device)
			return true;
	return false;
}

/* Sends a device tensor through the CPU, where an observer can see it and change it. */
static void expose_tensor(struct graph *graph, struct tensor *tensor)
{
	struct tensor *copy = graph_add_tensor(graph, tensor->name);
	struct node *node =
		graph_add_node(graph, tensor->producer->next, OP_IDENTITY, tensor->name, 1, 1);

	if (!copy || !node)
		return;
	copy->dtype = tensor->dtype;
	copy->shape = tensor->shape;
	copy->quant = tensor->quant;
	graph_replace_uses(graph, tensor, copy);
	node_set_input(node, 0, tensor);
	node_set_output(node, 0, copy);
}

/* Rewrites add tensors, which nobody watches. */
static int extend_watched(bool **watched, size_t *count, const struct graph *graph,
			  struct error *error)
{
	bool *longer;

	if (!*watched)
		return 0;
	longer = realloc(*watched, graph->tensors.count + 1);
	if (!longer)
		return fail_no_memory(error);
	memset(longer + *count, 0, graph->tensors.count - *count);
	*watched = longer;
	*count = graph->tensors.count;
	return 0;
}

static int fuse_subgraphs(struct graph *graph, struct error *error)
{
	for_each_node(node, graph) {
		struct graph *subgraphs[MAX_SUBGRAPHS];
		int count = node_subgraphs(node, subgraphs);

		for (int i = 0; i < count; i++) {
			TRY(cpu_fuse(subgraphs[i], NULL, error));
			TRY(fuse_subgraphs(subgraphs[i], error));
		}
	}
	return 0;
}

static int arrange(struct graph *graph, bool **watched, size_t count, struct error *error)
{
	for (size_t id = 0; *watched && id < count; id++) {
		struct tensor *tensor = graph->tensors.items[id];

		if ((*watched)[id] && tensor && tensor->producer && tensor->producer->on_device)
			expose_tensor(graph, tensor);
	}
	TRY(graph_check_memory(graph, error));
	TRY(extend_watched(watched, &count, graph, error));
	TRY(cpu_fuse(graph, *watched, error));
	TRY(fuse_subgraphs(graph, error));
	graph_update_early(graph);
	TRY(graph_finish_stage(graph, "cpu-fuse", error));
	if (graph_uses_device(graph)) {
		TRY(graph_partition(graph, error));
		TRY(graph_finish_stage(graph, "partition", error));
	}
	return extend_watched(watched, &count, graph, error);
}

int graph_for_shapes(const struct graph *graph, const struct shape *shapes, bool **watched,
		     struct graph **result, struct error *error)
{
	struct evaluator_context context = { .threads = 1 };
	struct evaluator evaluator = evaluator_for(&context);
	struct graph *specialised;
	bool *none = NULL;
	int status;

	TRY(graph_specialise(graph, shapes, &evaluator, &specialised, error));
	status = arrange(specialised, watched ? watched : &none, graph->tensors.count, error);
	if (status)
		graph_destroy(specialised);
	else
		*result = specialised;
	return status;
}

void specialisation_unref(struct specialisation *specialisation)
{
	if (!specialisation || atomic_fetch_sub(&specialisation->references, 1) > 1)
		return;
	plan_destroy(specialisation->plan);
	device_release(specialisation->image);
	program_release(&specialisation->generated);
	graph_destroy(specialisation->graph);
	free(specialisation->watched);
	free(specialisation->shapes);
	free(specialisation);
}

bool specialisation_fits(const struct specialisation *specialisation, const struct value *inputs)
{
	for (size_t i = 0; i < specialisation->graph->inputs.count; i++)
		if (!shape_equal(&specialisation->shapes[i], &inputs[i].shape))
			return false;
	return true;
}

static int load_program(struct engine *engine, struct specialisation *new, struct error *error)
{
	const struct engine_settings *settings = &engine->settings;
	struct device *device = settings->device;
	const struct odpu_config *target = device->wants_whole_steps ? NULL : device->config;
	struct program generated = { 0 };

	if (settings->file && target)
		new->program = model_file_find_program(settings->file, new->graph, target);
	if (!new->program) {
		TRY(program_generate(new->graph, target, &generated, error));
		new->generated = generated;
		new->program = &new->generated;
	}
	if (!engine->weights && settings->graph->device_weight_bytes)
		TRY(device_upload(device, settings->graph->device_weights,
				  settings->graph->device_weight_bytes, &engine->weights, error));
	if (!new->program->image.count)
		return 0;
	return device_upload(device, new->program->image.items, new->program->image.count,
			     &new->image, error);
}

static int build(struct engine *engine, const struct value *inputs, struct thread_pool *pool,
		 struct specialisation *new, struct error *error)
{
	const struct engine_settings *settings = &engine->settings;
	const struct graph *graph = settings->graph;
	struct plan_settings plan_settings = { .simd = engine->simd,
					       .threads = settings->threads,
					       .packs = settings->packs,
					       .pool = pool };

	new->shapes = calloc(graph->inputs.count + 1, sizeof(*new->shapes));
	if (settings->watched)
		new->watched = malloc(graph->tensors.count + 1);
	if (!new->shapes || (settings->watched && !new->watched))
		return fail_no_memory(error);
	for (size_t i = 0; i < graph->inputs.count; i++)
		new->shapes[i] = inputs[i].shape;
	if (settings->watched)
		memcpy(new->watched, settings->watched, graph->tensors.count);
	TRY(graph_for_shapes(graph, new->shapes, &new->watched, &new->graph, error));
	if (settings->device && graph_uses_device(new->graph))
		TRY(load_program(engine, new, error));
	plan_settings.watched = new->watched;
	plan_settings.program = new->program;
	return plan_create(new->graph, &plan_settings, &new->plan, error);
}

static int specialise_locked(struct engine *engine, const struct value *inputs,
			     struct thread_pool *pool, struct error *error)
{
	struct specialisation **cache = engine->cache, *found;
	int index = 0;

	while (index < CACHED_SPECIALISATIONS - 1 && cache[index] &&
	       !specialisation_fits(cache[index], inputs))
		index++;
	found = cache[index];
	if (!found || !specialisation_fits(found, inputs)) {
		int status;

		found = calloc(1, sizeof(*found));
		if (!found)
			return fail_no_memory(error);
		atomic_init(&found->references, 1);
		status = build(engine, inputs, pool, found, error);
		specialisation_unref(status ? found : cache[index]);
		if (status)
			return status;
	}
	memmove(cache + 1, cache, index * sizeof(struct specialisation *));
	cache[0] = found;
	return 0;
}

static void empty(struct engine *engine, bool release)
{
	for (int i = 0; i < CACHED_SPECIALISATIONS; i++) {
		specialisation_unref(release ? engine->cache[i] : NULL);
		engine->cache[i] = NULL;
	}
	device_release(release ? engine->weights : NULL);
	engine->weights = NULL;
}

/* A forked child uploads for itself, because the parent may release a board's buffers. */
static void enter(struct engine *engine)
{
	enum lock_history history = lock_acquire(&engine->lock);

	if (history == LOCK_ABANDONED || (history == LOCK_INHERITED && engine->settings.device))
		empty(engine, history == LOCK_INHERITED);
}

int engine_specialise(struct engine *engine, const struct value *inputs, struct thread_pool *pool,
		      struct specialisation **result, struct error *error)
{
	int status;

	/* Held while building too: threads that start together then plan once, not once each. */
	enter(engine);
	status = specialise_locked(engine, inputs, pool, error);
	if (!status) {
		*result = engine->cache[0];
		atomic_fetch_add(&(*result)->references, 1);
	}
	lock_release(&engine->lock);
	return status;
}

void engine_init(struct engine *engine, const struct engine_settings *settings)
{
	*engine = (struct engine){ .settings = *settings, .simd = simd_detect() };
	lock_init(&engine->lock);
}

void engine_release(struct engine *engine)
{
	enter(engine);
	empty(engine, true);
	lock_release(&engine->lock);
	lock_destroy(&engine->lock);
}
