// Convolution, as products over the windows of a few padded images at a time.
#include "blocks.h"
#include "depthwise.h"
#include "winograd.h"

namespace {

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
  Index first(Index panel) const {
    return panel / per_group * outputs + panel % per_group * kPanel<T>;
  }
  Index width(Index panel) const {
    return std::min(kPanel<T>, outputs - panel % per_group * kPanel<T>);
  }
  // Into how many sets to share them out, when there are only `tasks` tasks without that.
  Index sets(Index tasks) const { return depthwise() ? 1 : std::min(count, ceil_div(8, tasks)); }

  // Packed, each panel's filters lie together, in rows of whole vectors.
  Index size(Index depth) const { return depth * round_up(width(0), kLanes<T>); }
  Matrix<T> packed(const T* memory, Index panel, Index depth) const {
    return {memory + panel * size(depth), round_up(width(panel), kLanes<T>), 1, true};
  }
  void pack(Matrix<T> filters, Index depth, T* memory) const {
    parallel_for(count, count * size(depth) / 2, [&](Index p) {
      copy_matrix<T>(filters.from(0, first(p)), depth, width(p), memory + p * size(depth),
                     packed(memory, p, depth).row_stride, true);
    });
  }
};

// Row (channel, tap) of `filters` holds that weight for each output channel. `ready`, if it is
// given, is what pack_filters made of them.
template <class T>
void correlate(Images<const T> x, Matrix<T> filters, T* ready, const T* bias, Images<T> y,
               const Taps& down, const Taps& across, Index groups) {
  if (winograd::suits(x, y, down, across, groups))
    return winograd::correlate(x, filters, ready, bias, y, down, across);
  const Panels<T> panels(x.channels, y.channels, groups);
  const Blocks<T> blocks(x, down, across, y.height, y.width, panels.sets(1) >= 4);
  const std::vector<Index> y_offsets = blocks.offsets(y);
  const Index depth = panels.inputs * blocks.taps.size();
  Scratch<Index> columns(depth);
  Index* next = columns;
  for (Index channel = 0; channel < panels.inputs; ++channel)
    for (Index tap : blocks.taps) *next++ = channel + tap;

  // Filters that many blocks will read are packed once, here.
  const bool packs = blocks.count > 2 && !panels.depthwise() && !ready;
  Scratch<T> packed(packs                ? panels.count * panels.size(depth)
                    : panels.depthwise() ? depth * y.channels
                                         : 0);
  if (panels.depthwise()) copy_matrix<T>(filters, depth, y.channels, packed, y.channels);
  if (packs) panels.pack(filters, depth, ready = packed);

  const Index sets = panels.sets(blocks.count);
  const double cycles =
      double(y.count) * y.height * y.width * (depth + 4) * ceil_div(y.channels, kLanes<T>);
  parallel_for(sets * blocks.count, cycles, [&](Index task) {
    Scratch<T> buffer(blocks.patch_size());
    const auto block = blocks.load(task / sets, buffer);
    T* output = y.at(block.image, block.row, 0);
    if (panels.depthwise())
      return depthwise_block<T>(blocks, block, packed, bias, output, y_offsets.data());
    const Index set = task % sets;
    for (Index p = panels.count * set / sets; p < panels.count * (set + 1) / sets; ++p) {
      const Index first = panels.first(p);
      multiply_panel<T>({block.input + panels.first_input(p), blocks.windows.data(), columns,
                         ready ? panels.packed(ready, p, depth) : filters.from(0, first),
                         output + first, y_offsets.data(), block.pixels, depth, panels.width(p),
                         bias ? bias + first : nullptr});
    }
  });
}

// Weights are dense, and y is channels-last.
void conv2d(const Array& x, const Array& weight, const Array& bias, const Array& y,
            Window::Numbers numbers, Index groups, const Array& packed) {
  for_type(y, [&]<class T>() {
    const Window window(numbers);
    const Matrix<T> filters{read<T>(weight), 1, Index(weight.size / weight.shape(0))};
    correlate<T>(x, filters, write<T>(packed), read<T>(bias), y, Taps(window.down),
                 Taps(window.across), groups);
  });
}

// Lays the weight out as conv2d would at each call like this one, and returns how many elements
// that takes. Of x and y it reads only the shapes, and `packed` may be None.
Index pack_filters(const Array& x, const Array& weight, const Array& y, Window::Numbers numbers,
                   Index groups, const Array& packed) {
  Index size = 0;
  for_type(y, [&]<class T>() {
    const Window window(numbers);
    const Index depth = weight.size / weight.shape(0);
    const Matrix<T> filters{read<T>(weight), 1, depth};
    const Panels<T> panels(x.shape(1), y.shape(1), groups);
    if (winograd::suits(Images<T>(x), Images<T>(y), Taps(window.down), Taps(window.across),
                        groups)) {
      const winograd::Filters<T> weights(x.shape(1), y.shape(1), 0, write<T>(packed));
      size = winograd::kArea * weights.planes.size;
      if (packed) winograd::transform(filters, weights);
    } else if (!panels.depthwise()) {
      size = panels.count * panels.size(depth);
      if (packed) panels.pack(filters, depth, write<T>(packed));
    }
  });
  return size;
}

// A stride of s makes s * s interleaved grids of input pixels. The gradient on each grid is a
// convolution of dy, at a stride of 1, with those of the taps that reach it.
void conv2d_input_grad(const Array& dy, const Array& weight, const Array& bias, const Array& dx,
                       Window::Numbers numbers, Index groups) {
  for_type(dx, [&]<class T>() {
    const Span down = Window(numbers).down, across = Window(numbers).across;
    const Images<T> whole(dx);
    const Index outputs = weight.shape(0) / groups, inputs = weight.shape(1);
    const Index area = down.size * across.size;
    Scratch<T> filters(weight.size);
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
                  for (Index c = 0; c < inputs; ++c)
                    *next++ = filter[c * area + i * across.size + j];
                }
        });
        Images<T> grid = whole;
        grid.data = whole.at(0, row, column);
        grid.height = ceil_div(whole.height - row, down.stride), grid.row_stride *= down.stride;
        grid.width = ceil_div(whole.width - column, across.stride),
        grid.pixel_stride *= across.stride;
        correlate<T>(dy, {filters, whole.channels, 1}, nullptr, read<T>(bias), grid, rows, columns,
                     groups);
      }
  });
}

// The forward product with its two tables swapped: taps are the rows, and the sums run over
// pixels. Each part of the batch has sums of its own, merged in order. dy is channels-last.
void conv2d_weight_grad(const Array& upstream, const Array& x, const Array& dweight,
                        Window::Numbers numbers, Index groups) {
  for_type(dweight, [&]<class T>() {
    const Window window(numbers);
    const Images<const T> dy(upstream);
    const Taps down(window.down), across(window.across);
    if (winograd::suits(Images<const T>(x), dy, down, across, groups))
      return winograd::weight_grad<T>(dy, x, down, across, write<T>(dweight));
    const Blocks<T> blocks(x, down, across, dy.height, dy.width);
    const Panels<T> panels(x.shape(1), dy.channels, groups);
    const Index area = blocks.taps.size(), height = area * panels.inputs, size = dweight.size;
    // Neighbouring rows read neighbouring channels, and write to the rows (channel, tap).
    std::vector<Index> rows, sum_rows;
    for (Index tap = 0; tap < area; ++tap)
      for (Index channel = 0; channel < panels.inputs; ++channel) {
        rows.push_back(blocks.taps[tap] + channel);
        sum_rows.push_back((channel * area + tap) * dy.channels);
      }

    const Index parts = blocks.parts(size), sets = panels.sets(parts);
    Scratch<T> partials(parts * size);
    const double cycles = double(upstream.size) * height / kLanes<T>;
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
          multiply_panel<T>({block.input + panels.first_input(p), rows.data(),
                             blocks.windows.data(), gradients.from(0, panels.first(p)),
                             sums + panels.first(p), sum_rows.data(), height, block.pixels,
                             panels.width(p), nullptr, number > begin});
      }
    });
    parallel_runs(height, (parts + 4.0) * dy.channels / 4, [&](Index begin, Index end) {
      T* sums = partials + begin * dy.channels;
      for_vectors<T>((end - begin) * dy.channels, [&](Index i, Index n) INLINE_LAMBDA {
        store(sums + i, sum_partials(sums + i, parts, size, n), n);
      });
      copy_matrix<T>({sums, 1, dy.channels}, dy.channels, end - begin, write<T>(dweight) + begin,
                     height);
    });
  });
}

}  // namespace

void define_convolution(nb::module_& module) {
  define(module, "conv2d", conv2d);
  define(module, "pack_filters", pack_filters);
  define(module, "conv2d_input_grad", conv2d_input_grad);
  define(module, "conv2d_weight_grad", conv2d_weight_grad);
  module.def("set_winograd", [](bool is_enabled) { winograd::is_enabled = is_enabled; });
}
