// Functions of single elements. The arrays of one call are dense and share a layout.
#include "runtime.h"
#include "vector_math.h"

namespace {

// out = function(a, b).
template <class T, class Function>
void map(const Array& first, const Array& second, const Array& result, double cycles,
         Function function) {
  const T *a = read<T>(first), *b = read<T>(second);
  T* out = write<T>(result);
  parallel_vectors<T>(result.size, cycles, [=](Index i, Index n) INLINE_LAMBDA {
    store(out + i, function(load(a + i, n), load(b + i, n)), n);
  });
}

enum Activation {
  kRelu,
  kSigmoid,
  kTanh,
  kLeakyRelu,
  kGelu,
  kSilu,
  kErf
};  // as in cpu/pointwise.py

void activation(int kind, const Array& input, double negative_slope, const Array& y) {
  for_type(input, [&]<class T>() {
    using V = Vec<T>;
    auto run = [&](double cycles, auto function) { map<T>(input, input, y, cycles, function); };
    switch (const T slope = negative_slope; kind) {
      case kRelu:
        return run(0.25, [](V x, V) { return x < 0 ? 0 : x; });
      case kLeakyRelu:
        return run(0.25, [=](V x, V) { return x > 0 ? x : slope * x; });
      case kSigmoid:
        return run(1, [](V x, V) { return vector_sigmoid(x); });
      case kSilu:
        return run(1, [](V x, V) { return x * vector_sigmoid(x); });
      case kTanh:
        return run(1.5, [](V x, V) { return vector_tanh(x); });
      case kGelu:
        return run(2, [](V x, V) { return x * normal_cdf(x, vector_exp(x * x * T(-0.5))); });
      case kErf:
        return run(15, [](V x, V) { return each_lane(x, [](T x) { return std::erf(x); }); });
    }
  });
}

void activation_backward(int kind, const Array& upstream, const Array& saved, double negative_slope,
                         const Array& dx) {
  for_type(upstream, [&]<class T>() {
    using V = Vec<T>;
    auto run = [&](double cycles, auto function) { map<T>(upstream, saved, dx, cycles, function); };
    switch (const T slope = negative_slope; kind) {
      case kRelu:
        return run(0.3, [](V dy, V y) { return y <= 0 ? 0 : dy; });
      case kLeakyRelu:
        return run(0.3, [=](V dy, V x) { return x > 0 ? dy : slope * dy; });
      case kSigmoid:
        return run(0.3, [](V dy, V y) { return dy * y * (1 - y); });
      case kTanh:
        return run(0.3, [](V dy, V y) { return dy * (1 - y * y); });
      case kErf:
        return run(1, [](V dy, V x) { return dy * vector_exp(-x * x) * T(M_2_SQRTPI); });
      case kSilu:
        return run(1.5, [](V dy, V x) {
          const V gate = vector_sigmoid(x);
          return dy * gate * (1 + x * (1 - gate));
        });
      case kGelu:
        return run(2, [](V dy, V x) {
          const V bell = vector_exp(x * x * T(-0.5));
          return dy * (normal_cdf(x, bell) + x * bell * T(M_2_SQRTPI * M_SQRT1_2 / 2));
        });
    }
  });
}

INLINE auto scramble(auto bits) {
  bits = (bits ^ bits >> 16) * 0x85EBCA6B;
  bits = (bits ^ bits >> 13) * 0xC2B2AE35;
  return bits ^ bits >> 16;
}

void dropout(const Array& input, uint32_t threshold, double scale, uint64_t key,
             const Array& output) {
  for_type(input, [&]<class T>() {
    const T* x = read<T>(input);
    T* y = write<T>(output);
    const auto lanes = __builtin_convertvector(lane_numbers<Bits<T>>(), Vec<uint32_t, kLanes<T>>);
    parallel_vectors<T>(input.size, 0.7, [=](Index i, Index n) INLINE_LAMBDA {
      const auto bits =
          scramble(scramble(lanes + uint32_t(i + key)) ^ uint32_t((i >> 32) + (key >> 32)));
      const auto draw = __builtin_convertvector(bits >> 8, Vec<Bits<T>>);
      store(y + i, load(x + i, n) * (draw >= Bits<T>(threshold) ? splat<T>(scale) : 0), n);
    });
  });
}

}  // namespace

void define_pointwise(nb::module_& module) {
  define(module, "activation", activation);
  define(module, "activation_backward", activation_backward);
  define(module, "dropout", dropout);
}
