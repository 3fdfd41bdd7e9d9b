// SPDX-License-Identifier: MIT
#include "tools/accel/class_folders.h"
#include "tools/accel/eval.h"
#include "tools/accel/terminal.h"

#define TOP 5

struct tally {
	struct class_folders set;
	int samples, first, among_top, not_finite;
};

static accel_status check_folder_count(const struct class_folders *set, int classes,
				       accel_error *error)
{
	if (set->by_order && set->folders.count > classes)
		return fail(error, "there are %d folders, but the model has %d classes",
			    set->folders.count, classes);
	if (set->by_order && set->folders.count < classes)
		warning("the model has %d classes, and the folders are taken for its first %d; "
			"if they are others, give --labels that name them",
			classes, set->folders.count);
	return ACCEL_OK;
}

static accel_status take(void *user, int index, struct outcome *outcome, accel_error *error)
{
	accel_recipe changes = { .size = sizeof(changes), .top = TOP };
	struct tally *tally = user;
	const accel_answer *answer;

	TRY(accel_session_get_answer(outcome->network->session, &changes, &answer, error));
	if (answer->kind == ACCEL_ANSWER_BOXES)
		return fail(error, "the model is a detector, so give --annotations");
	if (answer->kind == ACCEL_ANSWER_NONE && outcome->output_count == 1 &&
	    !tensor_is_finite(outcome->outputs)) {
		tally->not_finite++;
	} else if (answer->kind != ACCEL_ANSWER_CLASSES) {
		return fail(error, "the model does not give one vector of scores; choose it with "
				   "--outputs, or for a detector give --boxes and --annotations");
	} else if (tally->samples == tally->not_finite) {
		TRY(check_folder_count(&tally->set, answer->model_classes, error));
	}
	tally->samples++;
	for (int rank = 0; rank < answer->count; rank++) {
		if (answer->classes[rank].label == tally->set.classes[index]) {
			tally->first += rank == 0;
			tally->among_top++;
		}
	}
	return ACCEL_OK;
}

static accel_status count_hits(struct runner *runner, struct tally *tally, accel_error *error)
{
	struct class_folders *set = &tally->set;

	TRY(class_folders_read(set, runner->options->data,
			       accel_model_recipe(runner->network.model), error));
	thin_out(&set->files, set->classes, runner->options);
	TRY(runner_run(runner, &set->files, &(struct listener){ .take = take, .user = tally },
		       error));
	if (tally->not_finite)
		warning("the scores are NaN or infinite for %d of the samples, which count as "
			"wrong",
			tally->not_finite);
	return tally->samples ? ACCEL_OK : runner_verdict(runner, error);
}

accel_status eval_classes(struct runner *runner, struct accuracy *accuracy, accel_error *error)
{
	struct tally tally = { 0 };
	accel_status status = count_hits(runner, &tally, error);
	double samples = MAX(tally.samples, 1);

	*accuracy = (struct accuracy){ tally.samples,
				       { { "top1", "top-1", tally.first / samples },
					 { "top5", "top-5", tally.among_top / samples } } };
	class_folders_release(&tally.set);
	return status;
}
