// Pooling over channels-last images, with the vectors across channels.
#include "images.h"

namespace {

// The positions along one axis that an output's window covers, without those in the padding.
struct Covered {
  Index begin, end, step;

  Covered(Span span, Index output, Index length)
      : begin(span.position(output, 0)), step(span.dilation) {
    end = std::min(length, span.position(output, span.size));
    if (begin < 0) begin += round_up(-begin, step);
  }
};

// One vector of channels of one output pixel, and the input pixels in its window.
struct Pool {
  Index output, input, count;  // offsets of the output vector and of its image; channels
  Index row, column, width, channels;
  Covered rows, columns;

  // Calls visit(offset, position) for each pixel of the window.
  INLINE void for_inputs(auto visit) const {
    for (Index y = rows.begin; y < rows.end; y += rows.step)
      for (Index x = columns.begin; x < columns.end; x += columns.step)
        visit(input + (y * width + x) * channels, y * width + x);
  }
};

// Calls visit(pool) for every output. Windows overlap, so a backward pass, which adds into
// `cleared`, keeps each image on one thread.
template <class T, class Visit>
void for_pools(Images<const T> x, Images<const T> y, Window window, T* cleared, Visit visit) {
  const Index channels = x.channels, image_size = x.height * x.width * channels;
  const Index rows_each = cleared ? y.height : 1;
  const double cycles = 3.0 * rows_each * y.width * window.down.size * window.across.size *
                        ceil_div(channels, kLanes<T>);
  parallel_runs(y.count * y.height / rows_each, cycles, [&](Index begin, Index end) {
    const Span down = window.down, across = window.across;
    const Index height = x.height, width = x.width, columns = y.width;
    auto local = visit;
    for (Index line = begin * rows_each; line < end * rows_each; ++line) {
      const Index image = line / y.height, row = line % y.height;
      if (cleared && row == 0) std::fill_n(cleared + image * image_size, image_size, 0);
      const Covered rows(down, row, height);
      for (Index column = 0; column < columns; ++column)
        for_vectors<T>(channels, [&](Index c, Index n) INLINE_LAMBDA {
          local(Pool{(line * columns + column) * channels + c, image * image_size + c, n, row,
                     column, width, channels, rows, Covered(across, column, width)});
        });
    }
  });
}

void max_pool2d(const Array& input, const Array& output, const Array& positions,
                Window::Numbers window) {
  for_type(input, [&]<class T>() {
    const T* x = read<T>(input);
    T* y = write<T>(output);
    int32_t* where = write<int32_t>(positions);
    for_pools<T>(input, output, window, nullptr, [=](const Pool& pool) INLINE_LAMBDA {
      const Covered &rows = pool.rows, &columns = pool.columns;
      const bool filled = rows.begin < rows.end && columns.begin < columns.end;
      Vec<T> best = splat<T>(-INFINITY);
      auto place = splat<Bits<T>>(filled ? rows.begin * pool.width + columns.begin : -1);
      pool.for_inputs([&](Index offset, Index position) INLINE_LAMBDA {
        const Vec<T> value = load(x + offset, pool.count);
        const auto here = splat<Bits<T>>(position);
        place = value != value ? here : value > best ? here : place;
        best = value != value ? value : value > best ? value : best;
      });
      store(y + pool.output, best, pool.count);
      store(where + pool.output, __builtin_convertvector(place, Vec<int32_t, kLanes<T>>),
            pool.count);
    });
  });
}

// Positions are compared, never used as addresses, so no value of theirs can do harm.
void max_pool2d_backward(const Array& upstream, const Array& positions, const Array& result,
                         Window::Numbers window) {
  for_type(result, [&]<class T>() {
    const T* dy = read<T>(upstream);
    const int32_t* where = read<int32_t>(positions);
    T* dx = write<T>(result);
    for_pools<T>(result, upstream, window, dx, [=](const Pool& pool) INLINE_LAMBDA {
      const Vec<T> gradient = load(dy + pool.output, pool.count);
      const auto narrow = load<int32_t, kLanes<T>>(where + pool.output, pool.count);
      const auto place = __builtin_convertvector(narrow, Vec<Bits<T>>);
      pool.for_inputs([&](Index offset, Index position) INLINE_LAMBDA {
        const Vec<T> share = place == Bits<T>(position) ? gradient : 0;
        store(dx + offset, load(dx + offset, pool.count) + share, pool.count);
      });
    });
  });
}

void sum_pool2d(const Array& input, const Array& scales, const Array& output,
                Window::Numbers window) {
  for_type(input, [&]<class T>() {
    const T *x = read<T>(input), *scale = read<T>(scales);
    T* y = write<T>(output);
    const Index columns = output.shape(3);
    for_pools<T>(input, output, window, nullptr, [=](const Pool& pool) INLINE_LAMBDA {
      Vec<T> total{}, run{};
      Index seen = 0;
      pool.for_inputs([&](Index offset, Index) INLINE_LAMBDA {
        run += load(x + offset, pool.count);
        if (++seen % 256 == 0) total += run, run = Vec<T>{};  // keeps a long sum accurate
      });
      store(y + pool.output, (total + run) * scale[pool.row * columns + pool.column], pool.count);
    });
  });
}

void sum_pool2d_backward(const Array& upstream, const Array& scales, const Array& result,
                         Window::Numbers window) {
  for_type(result, [&]<class T>() {
    const T *dy = read<T>(upstream), *scale = read<T>(scales);
    T* dx = write<T>(result);
    const Index columns = upstream.shape(3);
    for_pools<T>(result, upstream, window, dx, [=](const Pool& pool) INLINE_LAMBDA {
      const Vec<T> share =
          load(dy + pool.output, pool.count) * scale[pool.row * columns + pool.column];
      pool.for_inputs([&](Index offset, Index) INLINE_LAMBDA {
        store(dx + offset, load(dx + offset, pool.count) + share, pool.count);
      });
    });
  });
}

}  // namespace

void define_pooling(nb::module_& module) {
  define(module, "max_pool2d", max_pool2d);
  define(module, "max_pool2d_backward", max_pool2d_backward);
  define(module, "sum_pool2d", sum_pool2d);
  define(module, "sum_pool2d_backward", sum_pool2d_backward);
}
