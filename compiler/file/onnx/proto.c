// SPDX-License-Identifier: MIT
#include "compiler/file/onnx/proto.h"

struct port_proto {
	Onnx__ValueInfoProto info;
	Onnx__TypeProto type;
	Onnx__TypeProto__Tensor tensor;
	Onnx__TensorShapeProto shape;
	Onnx__TensorShapeProto__Dimension dims[MAX_RANK], *dim_list[MAX_RANK];
};

Onnx__ValueInfoProto *onnx_describe_port(const struct port *port, struct arena *arena)
{
	const struct shape *shape = &port->tensor->shape;
	struct port_proto *proto = arena_alloc(arena, 1, sizeof(*proto));

	if (!proto)
		return NULL;
	*proto = (struct port_proto){ .info = ONNX__VALUE_INFO_PROTO__INIT,
				      .type = ONNX__TYPE_PROTO__INIT,
				      .tensor = ONNX__TYPE_PROTO__TENSOR__INIT,
				      .shape = ONNX__TENSOR_SHAPE_PROTO__INIT };
	proto->info.name = (char *)port->name;
	proto->info.type = &proto->type;
	proto->type.value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
	proto->type.tensor_type = &proto->tensor;
	proto->tensor.has_elem_type = true;
	proto->tensor.elem_type = (int32_t)port->tensor->dtype;
	proto->tensor.shape = shape->rank == UNKNOWN ? NULL : &proto->shape;
	proto->shape.dim = proto->dim_list;
	for (int axis = 0; axis < shape->rank; axis++) {
		Onnx__TensorShapeProto__Dimension *dim = &proto->dims[axis];

		onnx__tensor_shape_proto__dimension__init(dim);
		proto->dim_list[proto->shape.n_dim++] = dim;
		if (shape->dims[axis] != UNKNOWN) {
			dim->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
			dim->dim_value = shape->dims[axis];
		} else if (port->dim_names[axis]) {
			dim->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
			dim->dim_param = (char *)port->dim_names[axis];
		}
	}
	return &proto->info;
}

int onnx_pack(const Onnx__ModelProto *model, struct blob **onnx, struct error *error)
{
	size_t size = onnx__model_proto__get_packed_size(model);

	if (size > INT32_MAX)
		return fail(error, STATUS_UNSUPPORTED,
			    "the model passes an ONNX file's limit of 2 GiB");
	*onnx = blob_create(size);
	if (!*onnx)
		return fail_no_memory(error);
	onnx__model_proto__pack(model, (*onnx)->data);
	return 0;
}
