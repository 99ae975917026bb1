// Random numbers that are a function of a key and their position. dispatch/sampling.py has the
// maths.
#include "runtime.h"
#include "trigonometry.h"

namespace {

// Draws `first`, `first + step`, ... of the key's stream, as fractions in [0, 1).
template <class T>
INLINE Vec<T> uniform_draws(uint64_t key, uint64_t first, uint64_t step) {
  using Words = Vec<uint64_t>;
  constexpr int kKeptBits = sizeof(T) == 4 ? 24 : 52;
  Vec<T, kLanes<double>> parts[8 / sizeof(T)];
  UNROLL for (size_t part = 0; part < 8 / sizeof(T); ++part) {
    const Words number = first + step * (part * kLanes<double> + lane_numbers<uint64_t>());
    Words bits = key + (number + 1) * 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    bits = (bits ^ bits >> 31) >> (64 - kKeptBits) << (52 - kKeptBits);
    const auto from_one_to_two = (Vec<double>)(bits | (Words)splat(1.0));
    parts[part] = __builtin_convertvector(from_one_to_two - 1, Vec<T, kLanes<double>>);
  }
  Vec<T> draws;
  std::memcpy(&draws, parts, sizeof draws);
  return draws;
}

void draw(bool is_normal, uint64_t key, uint64_t offset, const Array& result) {
  for_type(result, [&]<class T>() {
    T* out = write<T>(result);
    parallel_vectors<T>(result.size, is_normal ? 4 : 1, [=](Index i, Index n) INLINE_LAMBDA {
      if (!is_normal) return store(out + i, uniform_draws<T>(key, offset + i, 1), n);
      const Vec<T> area = uniform_draws<T>(key, 2 * (offset + i), 2);
      const Vec<T> turn = uniform_draws<T>(key, 2 * (offset + i) + 1, 2);
      const Vec<T> radius = vector_sqrt(-2 * vector_log(1 - area));
      store(out + i, radius * vector_sine<1>(turn * T(2 * std::numbers::pi)), n);
    });
  });
}

}  // namespace

void define_sampling(nb::module_& module) { define(module, "random", draw); }
