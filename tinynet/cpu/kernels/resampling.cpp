// Reading between the elements of an array.
#include "images.h"

namespace {

// Weighted sums along the middle axis, from x[outer][length][inner] to y[outer][count][inner].
void resample(const Array& input, const Array& sources, const Array& shares, Index length,
              Index inner, const Array& output) {
  for_type(input, [&]<class T>() {
    const Index count = sources.shape(0), taps = sources.shape(1),
                outer = input.size / length / inner;
    // An index that is out of range reads the last element, so memory is never at risk.
    std::vector<Index> starts{0}, offsets;
    std::vector<T> weights;
    for (Index i = 0; i < count; ++i) {
      for (Index tap = i * taps; tap < (i + 1) * taps; ++tap) {
        if (read<T>(shares)[tap] == 0) continue;
        offsets.push_back(std::min<uint64_t>(read<Index>(sources)[tap], length - 1) * inner);
        weights.push_back(read<T>(shares)[tap]);
      }
      starts.push_back(offsets.size());
    }
    parallel_runs(outer * count, taps * (1 + 0.15 * inner), [&](Index begin, Index end) {
      const T* x = read<T>(input) + begin / count * length * inner;
      T* y = write<T>(output) + begin * inner;
      for (Index i = begin % count; begin < end; ++begin, y += inner) {
        const Index first = starts[i], last = starts[i + 1];
        if (inner == 1) {
          T total = 0;
          for (Index tap = first; tap < last; ++tap) total += weights[tap] * x[offsets[tap]];
          *y = total;
        } else {
          for_vectors<T>(inner, [&](Index j, Index n) INLINE_LAMBDA {
            Vec<T> total{};
            for (Index tap = first; tap < last; ++tap)
              total += weights[tap] * load(x + offsets[tap] + j, n);
            store(y + j, total, n);
          });
        }
        if (++i == count) i = 0, x += length * inner;
      }
    });
  });
}

// The four pixels around a position in a dense channels-last image, and how far it lies past the
// first. A position that is not finite has no pixels inside.
template <class T>
struct Surroundings {
  Index offsets[2][2];
  bool is_inside[2][2];
  T down = 0, across = 0;

  INLINE Surroundings(const Images<const T>& x, Index image, T row, T column) {
    const bool is_near = row >= -1 && row < x.height && column >= -1 && column < x.width;
    Index top = -2, left = -2;
    if (is_near) {
      top = Index(row) - (row < 0), left = Index(column) - (column < 0);
      down = row - top, across = column - left;
    }
    UNROLL for (int i = 0; i < 2; ++i) UNROLL for (int j = 0; j < 2; ++j) {
      is_inside[i][j] =
          uint64_t(top + i) < uint64_t(x.height) && uint64_t(left + j) < uint64_t(x.width);
      offsets[i][j] = ((image * x.height + top + i) * x.width + left + j) * x.channels;
    }
  }

  INLINE T weight(int i, int j) const { return (i ? down : 1 - down) * (j ? across : 1 - across); }

  INLINE Vec<T> pixel(const T* x, int i, int j, Index channel, Index count) const {
    return is_inside[i][j] ? load(x + offsets[i][j] + channel, count) : Vec<T>{};
  }
};

void warp(const Array& input, const Array& rows, const Array& columns, const Array& output) {
  for_type(input, [&]<class T>() {
    const Images<const T> x(input);
    const Index each = rows.size / x.count;
    parallel_runs(rows.size, 20 + 0.5 * x.channels, [&](Index begin, Index end) {
      Index image = begin / each;
      for (Index point = begin; point < end; ++point) {
        if (point == (image + 1) * each) ++image;
        const Surroundings<T> around(x, image, read<T>(rows)[point], read<T>(columns)[point]);
        for_vectors<T>(x.channels, [&](Index c, Index n) INLINE_LAMBDA {
          Vec<T> total{};
          UNROLL for (int i = 0; i < 2; ++i) UNROLL for (int j = 0; j < 2; ++j) total +=
              around.weight(i, j) * around.pixel(x.data, i, j, c, n);
          store(write<T>(output) + point * x.channels + c, total, n);
        });
      }
    });
  });
}

// Points add into the pixels around them, so each image stays on one thread.
void warp_backward(const Array& upstream, const Array& input, const Array& rows,
                   const Array& columns, const Array& input_grad, const Array& row_grads,
                   const Array& column_grads) {
  for_type(input, [&]<class T>() {
    const Images<const T> x(input);
    const Index each = rows.size / x.count, image_size = input.size / x.count;
    T* dx = write<T>(input_grad);
    parallel_for(x.count, rows.size * (40.0 + x.channels), [&](Index image) {
      std::fill_n(dx + image * image_size, image_size, 0);
      for (Index point = image * each; point < (image + 1) * each; ++point) {
        const Surroundings<T> around(x, image, read<T>(rows)[point], read<T>(columns)[point]);
        Vec<T> downwards{}, sideways{};
        for_vectors<T>(x.channels, [&](Index c, Index n) INLINE_LAMBDA {
          const Vec<T> dy = load(read<T>(upstream) + point * x.channels + c, n);
          // All loads come first: with few channels, each would wait for its neighbour's store.
          Vec<T> p[2][2], sums[2][2];
          UNROLL for (int i = 0; i < 2; ++i) UNROLL for (int j = 0; j < 2; ++j) {
            p[i][j] = around.pixel(x.data, i, j, c, n);
            sums[i][j] = around.pixel(dx, i, j, c, n) + around.weight(i, j) * dy;
          }
          UNROLL for (int i = 0; i < 2; ++i) UNROLL for (int j = 0; j < 2; ++j) {
            if (around.is_inside[i][j]) store(dx + around.offsets[i][j] + c, sums[i][j], n);
          }
          downwards += dy * ((p[1][0] - p[0][0]) * (1 - around.across) +
                             (p[1][1] - p[0][1]) * around.across);
          sideways +=
              dy * ((p[0][1] - p[0][0]) * (1 - around.down) + (p[1][1] - p[1][0]) * around.down);
        });
        write<T>(row_grads)[point] = sum_lanes(downwards);
        write<T>(column_grads)[point] = sum_lanes(sideways);
      }
    });
  });
}

}  // namespace

void define_resampling(nb::module_& module) {
  define(module, "resample", resample);
  define(module, "warp", warp);
  define(module, "warp_backward", warp_backward);
}
