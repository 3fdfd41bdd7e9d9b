// SPDX-License-Identifier: MIT
/* cc classify.c $(pkg-config --cflags --libs accel stb) && ./a.out resnet18.accel photo.jpg */
#include <accel.h>
#include <stb_image.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	accel_error error = { "give a classifier with float scores, and a JPEG or PNG photo" };
	accel_image image = { .size = sizeof(image), .format = ACCEL_PIXEL_RGB };
	accel_session *session = NULL;
	accel_model *model = NULL;
	accel_tensor output;
	size_t best = 0;

	image.data = argc == 3 ? stbi_load(argv[2], &image.width, &image.height, NULL, 3) : NULL;
	if (!image.data || accel_model_open(argv[1], NULL, &model, &error) ||
	    accel_session_create(model, &session, &error) ||
	    accel_session_set_image(session, NULL, &image, &error) ||
	    accel_session_run(session, ACCEL_NO_TIMEOUT, &error) ||
	    accel_session_get_output(session, 0, &output, &error) ||
	    output.dtype != ACCEL_FLOAT32) {
		fprintf(stderr, "%s\n", error.message);
		return 1;
	}

	const float *scores = output.data;

	for (size_t i = 1; i < output.bytes / sizeof(*scores); i++)
		if (scores[i] > scores[best])
			best = i;
	printf("class %zu\n", best);
	accel_session_destroy(session);
	accel_model_close(model);
	stbi_image_free((void *)image.data);
	return 0;
}
