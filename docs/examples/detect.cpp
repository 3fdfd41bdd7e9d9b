// SPDX-License-Identifier: MIT
// Draws the boxes that a compiled YOLOX finds: detect MODEL.accel PHOTO OUT.png
#include <accel.h>

#include <iostream>
#include <memory>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>
#include <stdexcept>
#include <vector>

static std::vector<accel_box> detect(const char *path, const cv::Mat &photo)
{
	accel_error error;
	auto check = [&](accel_status status) {
		if (status != ACCEL_OK)
			throw std::runtime_error(error.message);
	};

	accel_model *model;
	check(accel_model_open(path, nullptr, &model, &error));
	std::shared_ptr<accel_model> model_owner(model, accel_model_close);
	accel_session *session;
	check(accel_session_create(model, &session, &error));
	std::shared_ptr<accel_session> session_owner(session, accel_session_destroy);

	accel_image image{};
	image.size = sizeof(image);
	image.data = photo.data;
	image.stride = photo.step;
	image.width = photo.cols;
	image.height = photo.rows;
	image.format = ACCEL_PIXEL_BGR;
	accel_tensor output;
	check(accel_session_set_image(session, nullptr, &image, &error));
	check(accel_session_run(session, ACCEL_NO_TIMEOUT, &error));
	check(accel_session_get_output(session, 0, &output, &error));

	const accel_shape &input = accel_model_input(model, 0)->usual_shape;
	accel_detect_options options{};
	options.size = sizeof(options);
	options.layout = ACCEL_BOXES_YOLOX;
	options.input_height = int(input.dims[2]);
	options.input_width = int(input.dims[3]);
	options.min_score = 0.5f;
	std::vector<accel_box> boxes(100);
	int count;
	check(accel_boxes_decode(&output, &options, boxes.data(), int(boxes.size()), &count,
				 &error));
	check(accel_session_map_boxes(session, boxes.data(), count, &error));
	boxes.resize(count);
	return boxes;
}

int main(int argc, char **argv)
{
	try {
		cv::Mat photo = argc == 4 ? cv::imread(argv[2]) : cv::Mat();
		if (photo.empty())
			throw std::runtime_error("usage: detect MODEL.accel PHOTO OUT.png");
		for (const accel_box &box : detect(argv[1], photo)) {
			cv::Rect area(cv::Point2f(box.left, box.top),
				      cv::Point2f(box.right, box.bottom));
			cv::rectangle(photo, area, { 0, 255, 0 }, 2);
			std::cout << "class " << box.label << ": " << box.score << ' ' << area
				  << '\n';
		}
		if (!cv::imwrite(argv[3], photo))
			throw std::runtime_error("cannot write the picture");
	} catch (const std::exception &failure) {
		std::cerr << failure.what() << '\n';
		return 1;
	}
}
