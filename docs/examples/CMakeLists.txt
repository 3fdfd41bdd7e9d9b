# SPDX-License-Identifier: MIT
cmake_minimum_required(VERSION 3.18)
project(detect CXX)

find_package(accel 0.1 REQUIRED)

add_executable(detect detect.cpp)
target_link_libraries(detect PRIVATE accel::accel)

# Debian has OpenCV's own CMake files only in the package that brings all of its modules.
find_path(OPENCV_INCLUDE opencv2/imgcodecs.hpp PATH_SUFFIXES opencv4 REQUIRED)
target_include_directories(detect SYSTEM PRIVATE ${OPENCV_INCLUDE})
foreach(module core imgcodecs imgproc)
  find_library(OPENCV_${module} opencv_${module} REQUIRED)
  target_link_libraries(detect PRIVATE ${OPENCV_${module}})
endforeach()
