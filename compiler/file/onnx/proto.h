/* SPDX-License-Identifier: MIT */
/* What every writer of ONNX files needs. */
#ifndef COMPILER_FILE_ONNX_PROTO_H
#define COMPILER_FILE_ONNX_PROTO_H

#include "compiler/graph/graph.h"
#include "onnx.pb-c.h"

/* It borrows the port's names. NULL when memory runs out. */
Onnx__ValueInfoProto *onnx_describe_port(const struct port *port, struct arena *arena);
int onnx_pack(const Onnx__ModelProto *model, struct blob **onnx, struct error *error);

#endif
