// Convolution, as products over the windows of a few padded images at a time.
#include <bit>

#include "images.h"
#include "tiles.h"

namespace {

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
  Index height, width;         // of the output
  Index images, rows, count;   // a block is several whole images, or some rows of one
  bool copied;
  Images<const T> patch;       // the layout that the offsets below refer to
  std::vector<Index> windows;  // where each output pixel's window starts
  std::vector<Index> taps;     // where each tap lies in a window

  Blocks(Images<const T> x, const Taps& down, const Taps& across, Index height, Index width)
      : x(x), down(down), across(across), height(height), width(width), patch(x) {
    constexpr Index kPixels = 288;
    images = std::clamp<Index>(kPixels / (height * width), 1, ceil_div(x.count, 2));
    rows = ceil_div(height, ceil_div(height * width, std::max(kPixels, width)));
    count = ceil_div(x.count, images) * ceil_div(height, rows);
    auto inside = [](const Taps& taps, Index outputs, Index inputs) {
      return taps.first() >= 0 && taps.first() + taps.reach(outputs) <= inputs;
    };
    copied = x.channel_stride != 1 || !inside(down, height, x.height) || !inside(across, width, x.width);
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

// The output channels, cut into panels that each lie within one group.
template <class T>
struct Panels {
  Index inputs, outputs, per_group, count;  // channels and panels in a group; panels in all

  Panels(Index input_channels, Index output_channels, Index groups)
      : inputs(input_channels / groups),
        outputs(output_channels / groups),
        per_group(ceil_div(outputs, kPanel<T>)),
        count(groups * per_group) {}

  bool depthwise() const { return inputs == 1 && outputs == 1 && count > 1; }
  Index first_input(Index panel) const { return panel / per_group * inputs; }
  Index first(Index panel) const { return panel / per_group * outputs + panel % per_group * kPanel<T>; }
  Index width(Index panel) const { return std::min(kPanel<T>, outputs - panel % per_group * kPanel<T>); }
  // Into how many sets to share them out, when there are only `tasks` tasks without that.
  Index sets(Index tasks) const { return depthwise() ? 1 : std::min(count, ceil_div(8, tasks)); }
};

// With one channel to a group there is no product to speak of: the vectors run across channels.
template <class T>
void depthwise_block(const Blocks<T>& blocks, const typename Blocks<T>::Block& block,
                     const T* filters, const T* bias, T* y, const Index* y_offsets) {
  const Index channels = blocks.x.channels, *windows = blocks.windows.data(), last = block.pixels - 1;
  for_vectors<T>(channels, [&](Index c, Index n) INLINE_LAMBDA {
    for (Index pixel = 0; pixel <= last; pixel += 4) {
      const T *input[4], *filter = filters + c;
      Vec<T> sums[4];
      UNROLL for (int i = 0; i < 4; ++i) {
        input[i] = block.input + windows[std::min(pixel + i, last)] + c;
        sums[i] = bias ? load(bias + c, n) : Vec<T>{};
      }
      for (Index tap : blocks.taps) {
        UNROLL for (int i = 0; i < 4; ++i) sums[i] += load(input[i] + tap, n) * load(filter, n);
        filter += channels;
      }
      UNROLL for (int i = 0; i < 4; ++i) store(y + y_offsets[std::min(pixel + i, last)] + c, sums[i], n);
    }
  });
}

// Row (channel, tap) of `filters` holds that weight for each output channel.
template <class T>
void correlate(Images<const T> x, Matrix<T> filters, const T* bias, Images<T> y, const Taps& down,
               const Taps& across, Index groups) {
  const Blocks<T> blocks(x, down, across, y.height, y.width);
  const Panels<T> panels(x.channels, y.channels, groups);
  const std::vector<Index> y_offsets = blocks.offsets(y);
  const Index depth = panels.inputs * blocks.taps.size();
  Scratch<Index> columns(depth);
  Index* next = columns;
  for (Index channel = 0; channel < panels.inputs; ++channel)
    for (Index tap : blocks.taps) *next++ = channel + tap;

  // Filters that many blocks will read are packed once, here.
  const bool shared = blocks.count > 2 && !panels.depthwise();
  const Index panel_size = depth * round_up(panels.width(0), kLanes<T>);
  Scratch<T> packed(shared ? panels.count * panel_size : panels.depthwise() ? depth * y.channels : 0);
  auto packed_panel = [&](Index p) {
    return Matrix<T>{packed + p * panel_size, round_up(panels.width(p), kLanes<T>), 1, true};
  };
  if (panels.depthwise()) copy_matrix<T>(filters, depth, y.channels, packed, y.channels);
  if (shared)
    parallel_for(panels.count, panels.count * panel_size / 2, [&](Index p) {
      copy_matrix<T>(filters.from(0, panels.first(p)), depth, panels.width(p), packed + p * panel_size,
                     packed_panel(p).row_stride, true);
    });

  const Index sets = panels.sets(blocks.count);
  const double cycles = double(y.count) * y.height * y.width * (depth + 4) * ceil_div(y.channels, kLanes<T>);
  parallel_for(sets * blocks.count, cycles, [&](Index task) {
    Scratch<T> buffer(blocks.patch_size());
    const auto block = blocks.load(task / sets, buffer);
    T* output = y.at(block.image, block.row, 0);
    if (panels.depthwise()) return depthwise_block<T>(blocks, block, packed, bias, output, y_offsets.data());
    const Index set = task % sets;
    for (Index p = panels.count * set / sets; p < panels.count * (set + 1) / sets; ++p) {
      const Index first = panels.first(p);
      multiply_panel<T>({block.input + panels.first_input(p), blocks.windows.data(), columns,
                         shared ? packed_panel(p) : filters.from(0, first), output + first,
                         y_offsets.data(), block.pixels, depth, panels.width(p),
                         bias ? bias + first : nullptr});
    }
  });
}

// Weights are dense, and y is channels-last.
void conv2d(const In& x, const In& weight, const In& bias, const Out& y, Window::Numbers numbers,
            Index groups) {
  for_type(y, [&]<class T>() {
    const Window window(numbers);
    const Matrix<T> filters{read<T>(weight), 1, Index(weight.size() / weight.shape(0))};
    correlate<T>(x, filters, read<T>(bias), y, Taps(window.down), Taps(window.across), groups);
  });
}

// A stride of s makes s * s interleaved grids of input pixels. The gradient on each grid is a
// convolution of dy, at a stride of 1, with those of the taps that reach it.
void conv2d_input_grad(const In& dy, const In& weight, const In& bias, const Out& dx,
                       Window::Numbers numbers, Index groups) {
  for_type(dx, [&]<class T>() {
    const auto [down, across] = Window(numbers);
    const Images<T> whole(dx);
    const Index outputs = weight.shape(0) / groups, inputs = weight.shape(1);
    const Index area = down.size * across.size;
    Scratch<T> filters(weight.size());
    for (Index row = 0; row < std::min(down.stride, whole.height); ++row)
      for (Index column = 0; column < std::min(across.stride, whole.width); ++column) {
        const Taps rows(down, row), columns(across, column);
        const Index taps = rows.count() * columns.count();
        parallel_runs(outputs, 2 * (taps + 1) * whole.channels, [&](Index begin, Index end) {
          T* next = filters + begin * taps * whole.channels;
          for (Index output = begin; output < end; ++output)
            for (Index i : rows.numbers)
              for (Index j : columns.numbers)
                for (Index group = 0; group < groups; ++group) {
                  const T* filter = read<T>(weight) + (group * outputs + output) * inputs * area;
                  for (Index c = 0; c < inputs; ++c) *next++ = filter[c * area + i * across.size + j];
                }
        });
        Images<T> grid = whole;
        grid.data = whole.at(0, row, column);
        grid.height = ceil_div(whole.height - row, down.stride), grid.row_stride *= down.stride;
        grid.width = ceil_div(whole.width - column, across.stride), grid.pixel_stride *= across.stride;
        correlate<T>(dy, {filters, whole.channels, 1}, read<T>(bias), grid, rows, columns, groups);
      }
  });
}

template <class T>
void depthwise_weight_block(const Blocks<T>& blocks, const typename Blocks<T>::Block& block,
                            const T* dy, T* sums, bool accumulate) {
  const Index channels = blocks.x.channels, last = blocks.taps.size() - 1;
  for_vectors<T>(channels, [&](Index c, Index n) INLINE_LAMBDA {
    for (Index tap = 0; tap <= last; tap += 5) {
      const T* input[5];
      Vec<T> totals[5] = {};
      UNROLL for (int i = 0; i < 5; ++i) input[i] = block.input + blocks.taps[std::min(tap + i, last)] + c;
      for (Index pixel = 0; pixel < block.pixels; ++pixel) {
        const Vec<T> upstream = load(dy + pixel * channels + c, n);
        UNROLL for (int i = 0; i < 5; ++i) totals[i] += load(input[i] + blocks.windows[pixel], n) * upstream;
      }
      UNROLL for (int i = 0; i < 5; ++i) {
        if (tap + i > last) break;
        T* sum = sums + (tap + i) * channels + c;
        store(sum, accumulate ? totals[i] + load(sum, n) : totals[i], n);
      }
    }
  });
}

// The forward product with its two tables swapped: taps are the rows, and the sums run over
// pixels. Each part of the batch has sums of its own, merged in order. dy is channels-last.
void conv2d_weight_grad(const In& upstream, const In& x, const Out& dweight, Window::Numbers numbers,
                        Index groups) {
  for_type(dweight, [&]<class T>() {
    const Window window(numbers);
    const Images<const T> dy(upstream);
    const Taps down(window.down), across(window.across);
    const Blocks<T> blocks(x, down, across, dy.height, dy.width);
    const Panels<T> panels(x.shape(1), dy.channels, groups);
    const Index area = blocks.taps.size(), height = area * panels.inputs, size = dweight.size();
    // Neighbouring rows read neighbouring channels, and write to the rows (channel, tap).
    std::vector<Index> rows, sum_rows;
    for (Index tap = 0; tap < area; ++tap)
      for (Index channel = 0; channel < panels.inputs; ++channel) {
        rows.push_back(blocks.taps[tap] + channel);
        sum_rows.push_back((channel * area + tap) * dy.channels);
      }

    const Index affordable = std::bit_floor(size_t(std::clamp<Index>((1 << 19) / size, 1, 32)));
    const Index parts = std::min(blocks.count, affordable), sets = panels.sets(parts);
    Scratch<T> partials(parts * size);
    const double cycles = double(upstream.size()) * height / kLanes<T>;
    parallel_for(parts * sets, cycles, [&](Index task) {
      const Index part = task / sets, set = task % sets, begin = blocks.count * part / parts;
      Scratch<T> buffer(blocks.patch_size());
      T* sums = partials + part * size;
      for (Index number = begin; number < blocks.count * (part + 1) / parts; ++number) {
        const auto block = blocks.load(number, buffer);
        const Matrix<T> gradients{dy.at(block.image, block.row, 0), dy.channels, 1};
        if (panels.depthwise()) {
          depthwise_weight_block(blocks, block, gradients.data, sums, number > begin);
          continue;
        }
        for (Index p = panels.count * set / sets; p < panels.count * (set + 1) / sets; ++p)
          multiply_panel<T>({block.input + panels.first_input(p), rows.data(), blocks.windows.data(),
                             gradients.from(0, panels.first(p)), sums + panels.first(p), sum_rows.data(),
                             height, block.pixels, panels.width(p), nullptr, number > begin});
      }
    });
    parallel_runs(height, (parts + 4.0) * dy.channels / 4, [&](Index begin, Index end) {
      T* sums = partials + begin * dy.channels;
      for_vectors<T>((end - begin) * dy.channels, [&](Index i, Index n) INLINE_LAMBDA {
        store(sums + i, sum_partials(sums + i, parts, size, n), n);
      });
      copy_matrix<T>({sums, 1, dy.channels}, dy.channels, end - begin, write<T>(dweight) + begin, height);
    });
  });
}

}  // namespace

void define_convolution(nb::module_& module) {
  define(module, "conv2d", conv2d);
  define(module, "conv2d_input_grad", conv2d_input_grad);
  define(module, "conv2d_weight_grad", conv2d_weight_grad);
}
