// SPDX-License-Identifier: MIT
/* The input and the output of LaTeX-OCR. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "tools/accel/array.h"
#include "tools/accel/recipe.h"

/* The largest picture is the 504 patches that the encoder has positions for. */
#define LEAST_SIDE 32
#define MOST_WIDTH 672
#define MOST_HEIGHT 192
#define WHITE 255
/* How a byte-level vocabulary spells a space. */
#define SPACE_MARK "\xc4\xa0"

/* Dark ink on light paper, at full contrast. */
static void normalise_ink(struct image *image)
{
	size_t count = (size_t)image->width * image->height;
	int least = WHITE, most = 0;
	uint64_t sum = 0;
	bool invert;

	for (uint8_t *rgb = image->pixels; rgb < image->pixels + count * 3; rgb += 3) {
		rgb[0] = (77 * rgb[0] + 150 * rgb[1] + 29 * rgb[2] + 128) >> 8;
		least = MIN(least, rgb[0]);
		most = MAX(most, rgb[0]);
		sum += rgb[0];
	}
	invert = sum * 2 < (uint64_t)count * (least + most);
	for (uint8_t *rgb = image->pixels; rgb < image->pixels + count * 3; rgb += 3) {
		int level = most > least ? (rgb[0] - least) * WHITE / (most - least) : WHITE;

		memset(rgb, invert ? WHITE - level : level, 3);
	}
}

static struct rectangle find_ink(const struct image *image)
{
	int left = image->width, top = image->height, right = 0, bottom = 0;

	for (int y = 0; y < image->height; y++) {
		for (int x = 0; x < image->width; x++) {
			if (*image_pixel(image, x, y) > WHITE / 2)
				continue;
			left = MIN(left, x);
			top = MIN(top, y);
			right = MAX(right, x + 1);
			bottom = MAX(bottom, y + 1);
		}
	}
	return right ? (struct rectangle){ left, top, right - left, bottom - top }
		     : (struct rectangle){ 0, 0, 1, 1 };
}

static accel_status pad(struct image *image, int width, int height, accel_error *error)
{
	return image_window(image, (struct rectangle){ 0, 0, width, height }, WHITE, error);
}

accel_status formula_prepare(struct image *image, accel_error *error)
{
	double excess;

	if (MIN(image->width, image->height) >= LEAST_SIDE && image->width <= MOST_WIDTH &&
	    image->height <= MOST_HEIGHT)
		return ACCEL_OK;
	normalise_ink(image);
	TRY(image_window(image, find_ink(image), WHITE, error));
	TRY(pad(image, roundup(image->width, LEAST_SIDE), roundup(image->height, LEAST_SIDE),
		error));
	excess = MAX((double)image->width / MOST_WIDTH, (double)image->height / MOST_HEIGHT);
	if (excess > 1)
		TRY(image_resize(image, MAX((int)(image->width / excess), 1),
				 MAX((int)(image->height / excess), 1), error));
	return pad(image, MAX(image->width, LEAST_SIDE), MAX(image->height, LEAST_SIDE), error);
}

static void write_token(FILE *stream, const char *token)
{
	while (*token) {
		bool space = strncmp(token, SPACE_MARK, strlen(SPACE_MARK)) == 0;

		fputc(space ? ' ' : *token, stream);
		token += space ? strlen(SPACE_MARK) : 1;
	}
}

/* The model puts a space between any two symbols. LaTeX needs one in "\alpha x" and in "\ ". */
static void drop_spaces(char *text)
{
	const char *from = text;
	bool in_command = false;
	char last = 0;

	for (; *from; from++) {
		if (*from == ' ' && !(in_command && (last == '\\' || isalpha((uint8_t)from[1]))))
			continue;
		in_command = *from == '\\' ? !(in_command && last == '\\')
					   : in_command && isalpha((uint8_t)*from);
		*text++ = last = *from;
	}
	*text = 0;
}

char *formula_from_tokens(const accel_tensor *tokens, const struct strings *vocabulary)
{
	char *text = NULL;
	size_t length;
	FILE *stream = need(open_memstream(&text, &length));

	for (size_t i = 0; i < tensor_count(tokens); i++) {
		double id = tensor_element(tokens, i);
		const char *token =
			id >= 0 && id < vocabulary->count ? vocabulary->items[(int)id] : "";

		if (strcmp(token, "[EOS]") == 0)
			break;
		if (strcmp(token, "[BOS]") != 0 && strcmp(token, "[PAD]") != 0)
			write_token(stream, token);
	}
	fclose(stream);
	drop_spaces(need(text));
	return text;
}
