// SPDX-License-Identifier: MIT
/*
 * A row at a time: resize each plane, convert the colours, round to 8 bits as an image library
 * would, and look each value up in a table that normalises it and gives it the input's type.
 */
#include "libaccel/vision/image.h"

#include <math.h>
#include <string.h>

#include "compiler/base/util.h"
#include "libaccel/exec/task.h"
#include "libaccel/vision/resample.h"

#define MAX_STRIDE (1 << 24)

struct pixel_format {
	int pixel_bytes;  /* in the first plane */
	int lanes[3];	  /* of red, green and blue; or of Y, U and V in their samples */
	int chroma_bytes; /* of a sample that two pixels share; 0 unless it is YUV */
};

static const struct pixel_format formats[] = {
	[ACCEL_PIXEL_RGB] = { 3, { 0, 1, 2 }, 0 },  [ACCEL_PIXEL_BGR] = { 3, { 2, 1, 0 }, 0 },
	[ACCEL_PIXEL_GREY] = { 1, { 0, 0, 0 }, 0 }, [ACCEL_PIXEL_RGBX] = { 4, { 0, 1, 2 }, 0 },
	[ACCEL_PIXEL_BGRX] = { 4, { 2, 1, 0 }, 0 }, [ACCEL_PIXEL_NV12] = { 1, { 0, 0, 1 }, 2 },
	[ACCEL_PIXEL_YUYV] = { 2, { 0, 1, 3 }, 4 },
};

/* Of red, green and blue. */
static const float grey_shares[3] = { 0.299F, 0.587F, 0.114F };

struct converter {
	const struct pixel_format *format;
	struct resampler planes[2];
	sample_lanes black, from_u, from_v; /* red, green and blue, from YUV */
	float from_luma;
	int channels;
	int lanes[3]; /* of each of the model's channels, once the colours are converted */
	size_t element_bytes;
	uint64_t tables[3][PIXEL_LEVELS], pad[3];
	uint8_t *pixels; /* a row of the input, four bytes to a pixel */
};

size_t image_chroma_bytes(const accel_image *image)
{
	uint64_t bytes = (uint64_t)image->chroma_stride * ((image->height - 1) / 2) +
			 round_up(image->width, 2);

	return (size_t)(bytes < PTRDIFF_MAX ? bytes : PTRDIFF_MAX);
}

static int complete_chroma(accel_image *image, uint64_t *span, struct error *error)
{
	size_t row = round_up(image->width, 2);

	if (!image->chroma_stride)
		image->chroma_stride = round_up((int64_t)image->stride, 2);
	if ((image->chroma || image->chroma_in_dmabuf) && image->chroma_stride >= row &&
	    image->chroma_stride <= MAX_STRIDE)
		return 0;
	if (!image->chroma_offset)
		image->chroma_offset = image->stride * image->height;
	if (image->chroma_stride < row || image->chroma_stride > MAX_STRIDE ||
	    image->chroma_offset < *span || image->chroma_offset >= PTRDIFF_MAX)
		return invalid_argument(error,
					"the image's chroma plane overlaps itself or the luma");
	*span = (uint64_t)image->chroma_offset + image_chroma_bytes(image);
	return 0;
}

int image_complete(accel_image *image, size_t *bytes, struct error *error)
{
	uint64_t span;
	size_t row;

	if ((size_t)image->format >= ARRAY_SIZE(formats) ||
	    (unsigned int)image->encoding > ACCEL_YUV_BT709_FULL)
		return invalid_argument(error, "the image's pixel format or encoding is unknown");
	if (min64(image->width, image->height) < 1 ||
	    max64(image->width, image->height) > MAX_IMAGE_SIDE)
		return invalid_argument(error, "the image is %dx%d; a side must be from 1 to %d",
					image->width, image->height, MAX_IMAGE_SIDE);
	if (image->chroma_in_dmabuf &&
	    (image->format != ACCEL_PIXEL_NV12 || !image->in_dmabuf || image->chroma))
		return invalid_argument(error, "`chroma_in_dmabuf` is for NV12 with `in_dmabuf`, "
					       "and without `chroma`");
	row = round_up(image->width, image->format == ACCEL_PIXEL_YUYV ? 2 : 1) *
	      formats[image->format].pixel_bytes;
	if (!image->stride)
		image->stride = row;
	if (image->stride < row || image->stride > MAX_STRIDE)
		return invalid_argument(error, "the image's stride is %zu, for rows of %zu bytes",
					image->stride, row);
	span = (uint64_t)image->stride * (image->height - 1) + row;
	if (image->format == ACCEL_PIXEL_NV12)
		TRY(complete_chroma(image, &span, error));
	else
		image->chroma_stride = 0;
	if (span >= PTRDIFF_MAX)
		return invalid_argument(error, "the image is too large for this machine");
	*bytes = (size_t)span;
	return 0;
}

int image_packed_lanes(accel_pixel_format format, int32_t lanes[3])
{
	for (int colour = 0; colour < 3; colour++)
		lanes[colour] = formats[format].lanes[colour];
	return formats[format].chroma_bytes ? 0 : formats[format].pixel_bytes;
}

static void set_colour_matrix(struct converter *converter, accel_yuv_encoding encoding)
{
	bool bt709 = encoding == ACCEL_YUV_BT709 || encoding == ACCEL_YUV_BT709_FULL;
	bool full = encoding >= ACCEL_YUV_BT601_FULL;
	float red = bt709 ? 0.2126F : 0.299F, blue = bt709 ? 0.0722F : 0.114F,
	      green = 1 - red - blue;
	float gain = full ? 2 : 2 * 255.0F / 224;

	converter->from_luma = full ? 1 : 255.0F / 219;
	converter->from_u = (sample_lanes){ 0, -blue / green, 1 } * (gain * (1 - blue));
	converter->from_v = (sample_lanes){ 1, -red / green, 0 } * (gain * (1 - red));
	converter->black = (converter->from_u + converter->from_v) * -128.0F -
			   (full ? 0 : 16 * converter->from_luma);
}

static float grey_black(const struct converter *converter)
{
	return converter->black[0] + 128 * converter->from_v[0];
}

/* The element's bytes, in the low end. */
static uint64_t element_bits(enum dtype dtype, float value)
{
	int bits = (int)min64((int64_t)dtype_size(dtype) * 8, 32);
	bool is_signed = dtype == DTYPE_INT8 || dtype == DTYPE_INT16 || dtype == DTYPE_INT32 ||
			 dtype == DTYPE_INT64;
	double wide = value, end = ldexp(1, bits - is_signed);
	uint64_t result = 0;

	if (dtype == DTYPE_FLOAT32)
		memcpy(&result, &value, sizeof(value));
	else if (dtype == DTYPE_FLOAT64)
		memcpy(&result, &wide, sizeof(wide));
	else if (dtype == DTYPE_FLOAT16)
		result = float16_from_float(value);
	else if (dtype == DTYPE_BFLOAT16)
		result = bfloat16_from_float(value);
	else
		result = (uint64_t)llrint(fmin(fmax(wide, is_signed ? -end : 0), end - 1));
	return result;
}

static void set_tables(struct converter *converter, const struct preprocessing *preprocessing,
		       const float pad[3], enum dtype dtype)
{
	converter->element_bytes = dtype_size(dtype);
	for (int channel = 0; channel < converter->channels; channel++) {
		int colour = preprocessing->bgr ? 2 - channel : channel;

		if (converter->channels == 3)
			converter->lanes[channel] = converter->format->chroma_bytes
							    ? colour
							    : converter->format->lanes[colour];
		converter->pad[channel] = element_bits(dtype, pad[channel]);
		for (int level = 0; level < PIXEL_LEVELS; level++)
			converter->tables[channel][level] =
				element_bits(dtype, image_normalise(preprocessing, channel, level));
	}
}

static struct resample_axis plane_axis(const struct axis_fit *fit, int subsampling)
{
	return (struct resample_axis){ .inputs = (int)ceil_div(fit->image_size, subsampling),
				       .outputs = fit->count,
				       .start = fit->start / subsampling,
				       .step = fit->step / subsampling };
}

static int set_planes(struct converter *converter, const accel_image *image,
		      const struct image_fit *fit, struct blob **scratch, struct error *error)
{
	bool apart = image->format == ACCEL_PIXEL_NV12;
	const struct pixel_format *format = converter->format;
	struct plane first = { image->data,
			       image->stride,
			       format->pixel_bytes,
			       plane_axis(&fit->x, 1),
			       plane_axis(&fit->y, 1),
			       fit->filter };
	struct plane chroma = { first.data,
				apart ? image->chroma_stride : image->stride,
				format->chroma_bytes,
				plane_axis(&fit->x, 2),
				plane_axis(&fit->y, apart ? 2 : 1),
				fit->filter };
	size_t first_bytes = resampler_scratch_bytes(&first);
	size_t both_bytes =
		first_bytes + (format->chroma_bytes ? resampler_scratch_bytes(&chroma) : 0);

	if (apart && image->chroma)
		chroma.data = image->chroma;
	else if (apart && image->data) /* image_describe() has none */
		chroma.data += image->chroma_offset;
	TRY(blob_reserve(scratch, (int64_t)both_bytes + fit->x.input_size * 4, 0, error));
	resampler_init(&converter->planes[0], &first, (*scratch)->data);
	if (format->chroma_bytes)
		resampler_init(&converter->planes[1], &chroma, (*scratch)->data + first_bytes);
	converter->pixels = (*scratch)->data + both_bytes;
	return 0;
}

static void convert_row(const struct converter *converter, int y, int count, uint8_t *pixels)
{
	const int *lanes = converter->format->lanes;
	sample_lanes *row = resample_row(&converter->planes[0], y);
	const float *values = (const float *)row;

	if (converter->format->chroma_bytes && converter->channels == 3) {
		const float *chroma = (const float *)resample_row(&converter->planes[1], y);
		const float *u = chroma + lanes[1], *v = chroma + lanes[2];

		for (int x = 0; x < count; x++)
			row[x] = converter->black + row[x][0] * converter->from_luma +
				 converter->from_u * u[4 * x] + converter->from_v * v[4 * x];
	} else if (converter->format->chroma_bytes) {
		float black = grey_black(converter);

		for (int x = 0; x < count; x++)
			row[x] = row[x] * converter->from_luma + black;
	} else if (converter->channels == 1) {
		for (int x = 0; x < count; x++)
			row[x][0] = grey_shares[0] * row[x][lanes[0]] +
				    grey_shares[1] * row[x][lanes[1]] +
				    grey_shares[2] * row[x][lanes[2]];
	}
#pragma omp simd
	for (int i = 0; i < 4 * count; i++) {
		float value = values[i] + 0.5F;

		value = value < 0 ? 0 : value;
		pixels[i] = (uint8_t)(int)(value > PIXEL_LEVELS - 1 ? PIXEL_LEVELS - 1 : value);
	}
}

/* Inlined for each size, so that the copy is one move. */
static inline __attribute__((always_inline)) void look_up(uint8_t *output, size_t step,
							  const uint8_t *pixels, int count,
							  const uint64_t *table, size_t size)
{
	for (int x = 0; x < count; x++, output += step)
		memcpy(output, &table[pixels[4 * x]], size);
}

/* `step` is the bytes from one pixel of the output to the next. */
static void store_pixels(const struct converter *converter, int channel, const uint8_t *pixels,
			 int count, uint8_t *output, size_t step)
{
	const uint64_t *table = converter->tables[channel];

	if (converter->element_bytes == 1)
		look_up(output, step, pixels, count, table, 1);
	else if (converter->element_bytes == 2)
		look_up(output, step, pixels, count, table, 2);
	else if (converter->element_bytes == 4)
		look_up(output, step, pixels, count, table, 4);
	else
		look_up(output, step, pixels, count, table, 8);
}

static void store_fill(const struct converter *converter, int channel, int count, uint8_t *output,
		       size_t step)
{
	for (int x = 0; x < count; x++)
		memcpy(output + x * step, &converter->pad[channel], converter->element_bytes);
}

static void convert_rows(const struct converter *converter, bool channels_last,
			 const struct image_fit *fit, uint8_t *output)
{
	size_t size = converter->element_bytes, width = fit->x.input_size;
	size_t step = channels_last ? size * converter->channels : size;
	size_t channel_step = channels_last ? size : size * width * fit->y.input_size;

	for (int y = 0; y < fit->y.input_size; y++, output += width * step) {
		int count = y >= fit->y.first && y < fit->y.first + fit->y.count ? fit->x.count : 0;
		int first = fit->x.first, end = first + count;

		if (count)
			convert_row(converter, y - fit->y.first, count, converter->pixels);
		for (int channel = 0; channel < converter->channels; channel++) {
			uint8_t *row = output + channel * channel_step;

			store_fill(converter, channel, first, row, step);
			store_pixels(converter, channel,
				     converter->pixels + converter->lanes[channel], count,
				     row + first * step, step);
			store_fill(converter, channel, (int)width - end, row + end * step, step);
		}
	}
}

int image_convert(const accel_image *image, const struct preprocessing *preprocessing,
		  const struct image_layout *layout, const struct image_fit *fit,
		  const struct value *input, struct blob **scratch, struct error *error)
{
	struct converter converter = { .format = &formats[image->format],
				       .channels = layout->channels };
	int64_t batch = input->shape.rank == 4 ? input->shape.dims[0] : 1;
	size_t bytes = (size_t)(value_bytes(input) / batch);

	TRY(set_planes(&converter, image, fit, scratch, error));
	set_colour_matrix(&converter, image->encoding);
	set_tables(&converter, preprocessing, fit->pad, input->dtype);
	convert_rows(&converter, layout->channel_axis > layout->height_axis, fit, input->data);
	for (int64_t entry = 1; entry < batch; entry++)
		memcpy((uint8_t *)input->data + entry * bytes, input->data, bytes);
	return 0;
}

static struct pixel_filter describe_filter(const struct filter *filter)
{
	return (struct pixel_filter){ filter->taps, filter->first, filter->weights };
}

static bool same_rows(const struct resampler *a, const struct resampler *b)
{
	size_t rows = a->plane.y.outputs;

	return a->y.taps == b->y.taps && !memcmp(a->y.first, b->y.first, rows * sizeof(int)) &&
	       !memcmp(a->y.weights, b->y.weights, rows * a->y.taps * sizeof(float));
}

static void describe_group(struct pixel_source *source, const struct resampler *resampler,
			   bool new_plane, struct pixel_group group)
{
	if (new_plane)
		source->planes[source->plane_count++] =
			(struct pixel_plane){ (int)resampler->plane.stride,
					      describe_filter(&resampler->y) };
	group.plane = source->plane_count - 1;
	group.sample_bytes = resampler->plane.sample_bytes;
	group.x = describe_filter(&resampler->x);
	source->groups[source->group_count++] = group;
}

static void describe_yuv(const struct converter *converter, bool apart, bool bgr,
			 struct pixel_source *source)
{
	const struct resampler *planes = converter->planes;
	const int *lanes = converter->format->lanes;

	describe_group(source, &planes[0], true, (struct pixel_group){ .count = 1 });
	source->mix[0][0] = converter->from_luma;
	source->bias[0] = grey_black(converter);
	if (converter->channels == 1)
		return;
	describe_group(source, &planes[1], apart || !same_rows(&planes[0], &planes[1]),
		       (struct pixel_group){ .first_byte = lanes[1],
					     .byte_step = lanes[2] - lanes[1],
					     .count = 2 });
	for (int channel = 0; channel < 3; channel++) {
		int colour = bgr ? 2 - channel : channel;

		source->mix[channel][0] = converter->from_luma;
		source->mix[channel][1] = converter->from_u[colour];
		source->mix[channel][2] = converter->from_v[colour];
		source->bias[channel] = converter->black[colour];
	}
}

static void describe_packed(const struct converter *converter, bool bgr,
			    struct pixel_source *source)
{
	const struct pixel_format *format = converter->format;

	describe_group(source, &converter->planes[0], true,
		       (struct pixel_group){ .byte_step = 1,
					     .count = (int)min64(format->pixel_bytes, 3) });
	for (int colour = 0; colour < 3; colour++) {
		if (converter->channels == 1)
			source->mix[0][format->lanes[colour]] += grey_shares[colour];
		else
			source->mix[bgr ? 2 - colour : colour][format->lanes[colour]] = 1;
	}
}

int image_describe(const struct image_input *input, const struct preprocessing *preprocessing,
		   struct pixel_source *source, struct blob **scratch, struct error *error)
{
	const accel_image *image = &input->image;
	struct converter converter = { .format = &formats[image->format],
				       .channels = input->layout.channels };

	TRY(set_planes(&converter, image, &input->fit, scratch, error));
	set_colour_matrix(&converter, image->encoding);
	*source = (struct pixel_source){ 0 };
	if (converter.format->chroma_bytes)
		describe_yuv(&converter, image->format == ACCEL_PIXEL_NV12, preprocessing->bgr,
			     source);
	else
		describe_packed(&converter, preprocessing->bgr, source);
	return 0;
}

void image_level_values(const struct image_input *input, const struct preprocessing *preprocessing,
			enum dtype dtype, struct level_values *values)
{
	uint8_t *next = (uint8_t *)values->room;

	for (int level = 0; level <= PIXEL_PAD; level++) {
		for (int i = 0; i < input->layout.channels; i++, next += dtype_size(dtype)) {
			float value = level == PIXEL_PAD ? input->fit.pad[i]
							 : image_normalise(preprocessing, i, level);
			uint64_t bits = element_bits(dtype, value);

			memcpy(next, &bits, dtype_size(dtype));
		}
	}
}

int image_resize(const accel_image *image, int width, int height, int channels, uint8_t *pixels,
		 struct blob **scratch, struct error *error)
{
	static const struct preprocessing stretch = { .std = { 1, 1, 1 } };
	struct image_layout layout = { .channel_axis = 2, .channels = channels };
	struct value output = { DTYPE_UINT8, { 3, { height, width, channels } }, pixels };
	struct image_fit fit;

	if (width < 1 || height < 1)
		return invalid_argument(error, "an image cannot be resized to %dx%d", width,
					height);
	TRY(image_fit_find(image, &stretch, &default_settings, &layout, &output.shape, &fit,
			   error));
	return image_convert(image, &stretch, &layout, &fit, &output, scratch, error);
}
