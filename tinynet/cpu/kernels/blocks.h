// Cutting a convolution into blocks of output pixels whose input fits in cache.
#pragma once

#include <bit>

#include "images.h"
#include "tiles.h"

// The taps of a filter along one axis: output i reads input i * step + offset, for each offset.
struct Taps {
  Index step;
  std::vector<Index> offsets, numbers;  // the numbers say which of the filter's taps these are

  // For the forward pass.
  explicit Taps(Span span) : step(span.stride) {
    for (Index tap = 0; tap < span.size; ++tap)
      offsets.push_back(span.position(0, tap)), numbers.push_back(tap);
  }

  // For the gradient at inputs phase, phase + stride, ..., which only some of the taps reach.
  Taps(Span span, Index phase) : step(1) {
    for (Index tap = span.size - 1; tap >= 0; --tap)
      if (Index distance = phase - span.position(0, tap); distance % span.stride == 0)
        offsets.push_back(distance / span.stride), numbers.push_back(tap);
  }

  Index count() const { return offsets.size(); }
  Index first() const { return count() ? offsets.front() : 0; }
  Index reach(Index outputs) const {
    return count() ? (outputs - 1) * step + offsets.back() - first() + 1 : 0;
  }
};

// Cuts the output into blocks of a few hundred pixels, and finds the input that each one reads.
// If windows cross the edge, that input is first copied to a patch with zeros around it.
template <class T>
struct Blocks {
  Images<const T> x;
  const Taps &down, &across;
  Index height, width;        // of the output
  Index images, rows, count;  // a block is several whole images, or some rows of one
  bool copied;
  Images<const T> patch;       // the layout that the offsets below refer to
  std::vector<Index> windows;  // where each output pixel's window starts
  std::vector<Index> taps;     // where each tap lies in a window

  Blocks(Images<const T> x, const Taps& down, const Taps& across, Index height, Index width,
         bool has_other_tasks = false, Index pixels = 288)
      : x(x), down(down), across(across), height(height), width(width), patch(x) {
    images = std::clamp<Index>(pixels / (height * width), 1, ceil_div(x.count, 2));
    // A lone image is cut in two at least, so that it too has work for a second thread.
    if (x.count == 1 && !has_other_tasks)
      pixels = std::min(pixels, std::max<Index>(height * width / 2, 24));
    rows = ceil_div(height, ceil_div(height * width, std::max(pixels, width)));
    count = ceil_div(x.count, images) * ceil_div(height, rows);
    auto inside = [](const Taps& taps, Index outputs, Index inputs) {
      return taps.first() >= 0 && taps.first() + taps.reach(outputs) <= inputs;
    };
    copied =
        x.channel_stride != 1 || !inside(down, height, x.height) || !inside(across, width, x.width);
    if (copied) {
      // Pixels that lie a large power of two apart would compete for the same cache sets.
      patch.pixel_stride = x.channels + (x.channels % 128 ? 0 : kLanes<T>);
      if (double(patch.pixel_stride) * across.reach(width) * down.reach(rows) * images > 0x1p56)
        throw std::bad_alloc();
      patch.row_stride = patch.pixel_stride * across.reach(width);
      patch.image_stride = patch.row_stride * down.reach(rows);
    }
    windows = offsets(patch, down.step, across.step);
    for (Index row : down.offsets)
      for (Index column : across.offsets)
        taps.push_back((row - down.first()) * patch.row_stride +
                       (column - across.first()) * patch.pixel_stride);
  }

  // The offset of each of a block's pixels in `layout`.
  std::vector<Index> offsets(const auto& layout, Index row_step = 1, Index pixel_step = 1) const {
    std::vector<Index> result(images * rows * width);
    Index* next = result.data();
    for (Index image = 0; image < images; ++image)
      for (Index row = 0; row < rows; ++row)
        for (Index column = 0; column < width; ++column)
          *next++ = image * layout.image_stride + row * row_step * layout.row_stride +
                    column * pixel_step * layout.pixel_stride;
    return result;
  }

  // Into how many parts to cut the blocks, when each part needs `size` sums of its own.
  Index parts(Index size) const {
    return std::bit_floor(
        size_t(std::clamp<Index>((1 << 19) / size, 1, std::min<Index>(count, 32))));
  }

  Index patch_size() const { return copied ? images * patch.image_stride : 0; }

  struct Block {
    const T* input;
    Index image, row, pixels;
  };

  Block load(Index number, T* buffer) const {
    const Index bands = ceil_div(height, rows);
    const Index image = number / bands * images, row = number % bands * rows;
    const Index filled = std::min(images, x.count - image), band = std::min(rows, height - row);
    const Index top = row * down.step + down.first(), left = across.first();
    if (!copied) return {x.at(image, top, left), image, row, filled * band * width};
    const Index span = across.reach(width), pitch = patch.pixel_stride;
    const Index begin = std::clamp<Index>(-left, 0, span);
    const Index end = std::clamp<Index>(x.width - left, begin, span);
    for (Index i = 0; i < filled; ++i)
      for (Index y = 0; y < down.reach(band); ++y) {
        T* line = buffer + i * patch.image_stride + y * patch.row_stride;
        if (top + y < 0 || top + y >= x.height || begin == end) {
          std::fill_n(line, span * pitch, 0);
          continue;
        }
        std::fill_n(line, begin * pitch, 0);
        std::fill_n(line + end * pitch, (span - end) * pitch, 0);
        Matrix<T> pixels{x.at(image + i, top + y, left + begin), x.pixel_stride, x.channel_stride};
        if (x.channel_stride == 1 && x.pixel_stride == pitch && pitch == x.channels) {
          std::copy_n(pixels.data, (end - begin) * pitch, line + begin * pitch);
        } else {
          copy_matrix(pixels, end - begin, x.channels, line + begin * pitch, pitch);
        }
      }
    return {buffer, image, row, filled * band * width};
  }
};
