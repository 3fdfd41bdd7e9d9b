/* SPDX-License-Identifier: MIT */
#ifndef LIBACCEL_API_SESSION_H
#define LIBACCEL_API_SESSION_H

#include "libaccel/api/model.h"
#include "libaccel/exec/direct.h"
#include "libaccel/exec/spread.h"
#include "libaccel/vision/answer.h"
#include "libaccel/vision/formula.h"

#define TARGET_SIZE_INPUT "orig_target_sizes"

enum input_state {
	INPUT_UNSET,
	INPUT_GIVEN,
	INPUT_IMAGE,
	INPUT_DERIVED /* from an image in another input */
};

/* All that a frame's jobs depend on, within a session. It is compared as bytes. */
struct frame_kind {
	int input, width, height, stride, chroma_stride, format, encoding;
};

struct prepared_frames {
	struct frame_kind kind;
	uint64_t cycles; /* of their jobs; 0 if the device cannot convert them */
	struct error refusal;
};

struct accel_session {
	accel_model *model;
	struct arena arena;
	/* By input: */
	struct value *inputs;
	enum input_state *input_states;
	struct blob **input_copies;
	/* By output: */
	struct value *outputs;
	struct output_target *targets;
	struct blob **output_copies;
	bool has_results;
	struct spread spread;
	struct worker *worker;
	bool started;
	bool lent;		    /* to fetch samples */
	struct direct_input direct; /* on the first lane */
	struct prepared_frames prepared;
	accel_conversion conversion; /* of the last image */
	struct error conversion_reason;
	struct blob *image_scratch;
	uint32_t size_multiple; /* as probed; 0 until an image needs it */
	struct image_fit fit;	/* of the last image; its sizes are 0 if there was none */
	struct formula_scratch formula_scratch;
	struct straighten_scratch straighten_scratch;
	struct answer answer;
	accel_warning warning;
	char warning_text[sizeof(struct error)];
};

int session_create(accel_model *model, accel_session **result, struct error *error);
/* Refuses NULL, and a session with a run in flight. */
int session_check_idle(const accel_session *session, struct error *error);
/* Also refuses one that has no results. */
int session_check_results(const accel_session *session, struct error *error);
int session_check_inputs(const accel_session *session, struct error *error);
int session_run(accel_session *session, int64_t timeout_ns, struct error *error);
int session_start(accel_session *session, int *fence, struct error *error);
int session_wait(accel_session *session, int64_t timeout_ns, struct error *error);
/* The value is not checked, and its data is not copied. */
void session_give_input(accel_session *session, int index, const struct value *value,
			enum input_state state);
/* Gives the input memory of the session's own, for the caller to fill. */
int session_own_input(accel_session *session, int index, const struct shape *shape,
		      enum input_state state, struct error *error);
/* Whether the image is a formula that has to be cropped to its ink first. */
bool session_needs_formula(const accel_session *session, const accel_image *image);
/* STATUS_UNSUPPORTED, with the reason, if the CPU has to convert the image instead. */
int session_convert_on_device(accel_session *session, const struct image_input *input,
			      struct error *error);
/* Takes an output of the run that has just ended, in memory that outlasts the inputs. */
int session_take_output(accel_session *session, int index, struct error *error);

#endif
