// SPDX-License-Identifier: MIT
/* Which decoded instructions are valid. */
#include "compiler/isa/footprint.h"

enum {
	NARROW = 1 << ODPU_U8 | 1 << ODPU_S16,
	SUMS = 1 << ODPU_SUM,
	SCALES = 1 << ODPU_SCALE
};

static bool has_type(const struct odpu_operand *operand, int types)
{
	return (types >> operand->type & 1) && (operand->type == ODPU_U8 || !operand->zero_point);
}

static bool valid_stage(const struct odpu_insn *insn)
{
	if (!has_type(&insn->out, NARROW | SUMS))
		return false;
	if (insn->out.type == ODPU_SUM)
		return !insn->has_addend && !insn->has_table;
	if (insn->has_addend && !has_type(&insn->addend, NARROW))
		return false;
	if (insn->out.type == ODPU_U8 && (insn->min < 0 || insn->max > UINT8_MAX))
		return false;
	return insn->min <= insn->max && insn->records % ODPU_WEIGHT_ALIGN == 0;
}

static bool valid_window(const struct odpu_insn *insn)
{
	const struct odpu_weights *weights = &insn->weights;
	int32_t addresses = weights->address | weights->row_stride | weights->column_stride |
			    weights->block_stride;

	return has_type(&insn->in, NARROW) && insn->y.stride && insn->y.dilation &&
	       insn->x.stride && insn->x.dilation && addresses % ODPU_WEIGHT_ALIGN == 0;
}

static bool valid_map(const struct odpu_insn *insn)
{
	switch (insn->function) {
	case ODPU_MAP_COPY:
		return has_type(&insn->in, NARROW | SUMS);
	case ODPU_MAP_MULTIPLY:
	case ODPU_MAP_MAX:
	case ODPU_MAP_MIN:
		return has_type(&insn->in, NARROW) && has_type(&insn->other, NARROW);
	case ODPU_MAP_SCALE:
		return has_type(&insn->in, NARROW | SUMS) && has_type(&insn->other, SCALES);
	default:
		return false;
	}
}

static bool valid_fields(const struct odpu_insn *insn)
{
	bool positions = insn->rows && insn->columns;

	switch (insn->opcode) {
	case ODPU_LOAD:
	case ODPU_FILL:
	case ODPU_STORE:
	case ODPU_MOVE:
		return insn->bytes && insn->count[0] && insn->count[1] && insn->count[2];
	case ODPU_MATRIX_TABLE:
	case ODPU_VECTOR_TABLE:
		return insn->from.address % ODPU_WEIGHT_ALIGN == 0;
	case ODPU_CONV:
		return positions && insn->channels && insn->depth && valid_window(insn) &&
		       valid_stage(insn);
	case ODPU_WINDOW:
		return positions && insn->channels && valid_window(insn) && valid_stage(insn);
	case ODPU_ELEMENT:
		return positions && insn->channels && valid_map(insn) && valid_stage(insn);
	case ODPU_REDUCE:
		return positions && insn->depth && insn->function != ODPU_FOLD_WEIGHTED &&
		       has_type(&insn->in,
				insn->function == ODPU_FOLD_SUM ? NARROW | SUMS : NARROW) &&
		       valid_stage(insn);
	case ODPU_INVERT:
		return positions && insn->channels && has_type(&insn->in, SUMS) &&
		       has_type(&insn->out, SCALES) && insn->records % ODPU_WEIGHT_ALIGN == 0;
	default:
		return false;
	}
}

static bool inside_buffer(const struct region *region, const struct odpu_config *config)
{
	int64_t bytes =
		region->space == ODPU_BUFFER_DATA ? config->data_bytes : config->weight_bytes;

	return region->space >= SPACE_MEMORY || (region->start >= 0 && region->end <= bytes);
}

enum odpu_fault isa_check(const struct odpu_insn *insn, const struct odpu_config *config)
{
	struct footprint footprint;

	if (!valid_fields(insn))
		return ODPU_FAULT_INSTRUCTION;
	isa_footprint(insn, &footprint);
	for (int i = 0; i < footprint.read_count; i++) {
		if (!inside_buffer(&footprint.reads[i], config))
			return ODPU_FAULT_BUFFER;
	}
	return inside_buffer(&footprint.write, config) ? ODPU_FAULT_NONE : ODPU_FAULT_BUFFER;
}
