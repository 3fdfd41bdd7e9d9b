// SPDX-License-Identifier: MIT
/* Names the files that people pass by mistake. */
#include <string.h>

#include "compiler/base/util.h"
#include "compiler/import/import.h"

#define FROM_PYTORCH "a PyTorch checkpoint; export the model with torch.onnx.export()"
#define FROM_KERAS "a Keras model; convert it to ONNX with tf2onnx"
#define AN_IMAGE "an image, not a model; the model comes first, then the images"
#define AN_ARCHIVE "an archive; unpack it, and give the model that is inside"
#define SEARCH_BYTES 512

struct signature {
	size_t offset, size;
	const char *magic;
	const char *marker; /* must also occur near the start */
	const char *kind;
};

#define AT(offset, magic) offset, sizeof(magic) - 1, magic

static const struct signature signatures[] = {
	{ AT(0, "version https://git-lfs"), NULL,
	  "a Git LFS pointer, not the data itself; fetch that with 'git lfs pull'" },
	{ AT(0, "PK\3\4"), ".pkl", FROM_PYTORCH },
	{ AT(0, "PK\3\4"), "metadata.json", FROM_KERAS },
	{ AT(0, "PK\3\4"), ".npy", "a NumPy archive, not a model" },
	{ AT(0, "PK\3\4"), NULL, AN_ARCHIVE },
	{ AT(0, "\x1f\x8b"), NULL, AN_ARCHIVE },
	{ AT(0, "\xfd\x37zXZ"), NULL, AN_ARCHIVE },
	{ AT(257, "ustar"), NULL, AN_ARCHIVE },
	{ AT(0, "\x80\2\x8a\x0a"), NULL, FROM_PYTORCH },
	{ AT(0, "\x80"), NULL,
	  "a Python pickle, such as a PyTorch checkpoint; export the model to ONNX" },
	{ AT(4, "ORTM"), NULL, "an ONNX Runtime .ort model; give the .onnx file it was made from" },
	{ AT(0, "\x89HDF"), NULL, FROM_KERAS },
	{ AT(0, "GGUF"), NULL, "a GGUF file; export the model to ONNX" },
	{ AT(5, "\0\0\0{\""), NULL,
	  "a safetensors file, which has weights but no graph; export the model to ONNX" },
	{ AT(0, "\x93NUMPY"), NULL, "a NumPy array, not a model" },
	{ AT(0, "\xff\xd8\xff"), NULL, AN_IMAGE },
	{ AT(0, "\x89PNG"), NULL, AN_IMAGE },
	{ AT(0, "GIF8"), NULL, AN_IMAGE },
	{ AT(0, "BM"), NULL, AN_IMAGE },
	{ AT(8, "WEBP"), NULL, AN_IMAGE },
	{ AT(0, "<"), "<net ", "an OpenVINO model; give the ONNX file it was made from" },
	{ AT(0, "<"), NULL, "a web page or XML, not a model; download the raw file again" },
	{ AT(0, "\n"), "\x10\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
	  "a Paddle 2 program (.pdmodel); export it again with Paddle 3, or convert it with "
	  "paddle2onnx" },
	{ AT(0, "\n"), "Placeholder", "a TensorFlow graph; convert it to ONNX with tf2onnx" },
	{ AT(0, "\x08\x01\x12"), "StatefulPartitionedCall",
	  "a TensorFlow SavedModel; convert it to ONNX with tf2onnx" },
	{ AT(0, "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"), "\x08\x05\x10",
	  "a Paddle parameter file; give the inference.json that is beside it" },
};

static bool matches(const struct blob *file, const struct signature *signature)
{
	const char *marker = signature->marker;

	if (file->size < signature->offset + signature->size ||
	    memcmp(file->data + signature->offset, signature->magic, signature->size) != 0)
		return false;
	if (!marker)
		return true;
	return memmem(file->data, min64(file->size, SEARCH_BYTES), marker, strlen(marker));
}

int import_refuse_foreign(const struct blob *file, struct error *error)
{
	if (!file->size)
		return fail(error, STATUS_INVALID_MODEL,
			    "the file is empty; download or export it again");
	for (size_t i = 0; i < ARRAY_SIZE(signatures); i++)
		if (matches(file, &signatures[i]))
			return fail(error, STATUS_INVALID_MODEL, "this is %s", signatures[i].kind);
	return 0;
}

int import_refuse_unknown(struct error *error)
{
	return fail(error, STATUS_INVALID_MODEL,
		    "this is not a model: expected an ONNX file, a Paddle inference.json or a "
		    ".accel file");
}
