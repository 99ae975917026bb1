// Batches of images, and the window that moves over them.
#pragma once

#include <nanobind/stl/array.h>

#include "runtime.h"

// Its shape is (N, C, H, W), whatever its strides.
template <class T>
struct Images {
  T* data;
  Index count, channels, height, width;
  Index image_stride, channel_stride, row_stride, pixel_stride;

  Images(const Array& a)
      : data(static_cast<T*>(a.data())),
        count(a.shape(0)),
        channels(a.shape(1)),
        height(a.shape(2)),
        width(a.shape(3)),
        image_stride(a.stride(0)),
        channel_stride(channels > 1 ? a.stride(1) : 1),
        row_stride(a.stride(2)),
        pixel_stride(a.stride(3)) {}

  T* at(Index image, Index row, Index column) const {
    return data + image * image_stride + row * row_stride + column * pixel_stride;
  }
};

// One axis of a tinynet.core.windows.Window.
struct Span {
  Index size, stride, padding, dilation;

  Index position(Index output, Index tap) const {
    return output * stride - padding + tap * dilation;
  }
};

struct Window {
  using Numbers = std::array<Index, 8>;
  Span down, across;

  Window(const Numbers& n) : down{n[0], n[2], n[4], n[6]}, across{n[1], n[3], n[5], n[7]} {}
};
