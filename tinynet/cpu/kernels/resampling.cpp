// Weighted sums along the middle axis, from x[outer][length][inner] to y[outer][count][inner].
#include "runtime.h"

namespace {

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

}  // namespace

void define_resampling(nb::module_& module) { define(module, "resample", resample); }
