// The functions that programs are made of, under the names that dispatch/programs.py gives them.
// A program that needs one that is missing here runs on the portable kernel.
#pragma once

#include <numeric>
#include <vector>

#include "special_functions.h"

// A tile of values. With a mask of 0 it is one vector, which stands for all of them.
template <class T>
struct Operand {
  const T* data;
  Index mask;

  INLINE Vec<T> at(Index i) const { return load(data + (i & mask)); }
};

template <class T>
struct ScalarFunction {
  const char* name;
  double cycles;  // for each vector
  void (*run)(const Operand<T>* operands, const uint8_t* slots, T* out, Index count);

  template <class Function>
  ScalarFunction(const char* name, double cycles, Function)
      : name(name), cycles(cycles), run(over_tile<Function>) {}

  // It writes whole vectors, so perhaps beyond `count`.
  template <class Function>
  __attribute__((flatten)) static void over_tile(const Operand<T>* operands, const uint8_t* slots,
                                                 T* out, Index count) {
    using V = Vec<T>;
    const Operand<T> a = operands[slots[0]], b = operands[slots[1]], c = operands[slots[2]];
    for (Index i = 0; i < count; i += kLanes<T>) {
      if constexpr (std::is_invocable_v<Function, V>) {
        store(out + i, V(Function()(a.at(i))));
      } else if constexpr (std::is_invocable_v<Function, V, V>) {
        store(out + i, V(Function()(a.at(i), b.at(i))));
      } else {
        store(out + i, V(Function()(a.at(i), b.at(i), c.at(i))));
      }
    }
  }
};

template <class T>
INLINE Vec<T> one_where(auto mask) {
  return mask ? splat<T>(1) : Vec<T>{};
}

// Integers as unsigned, whose overflow wraps around.
template <class V>
INLINE auto wrapping(V x) {
  if constexpr (std::is_same_v<Element<V>, int64_t>) {
    return (Vec<uint64_t>)x;
  } else {
    return x;
  }
}

// Both keep a NaN. They take vectors or numbers.
INLINE auto larger_of(auto a, auto b) { return a != a ? a : a > b ? a : b; }
INLINE auto smaller_of(auto a, auto b) { return a != a ? a : a < b ? a : b; }

template <class T, class V = Vec<T>>
std::vector<ScalarFunction<T>> functions_of_any_type() {
  return {
      {"copy", 1, [](V a) { return a; }},  // the interpreter counts on it being first
      {"add", 1, [](V a, V b) { return wrapping(a) + wrapping(b); }},
      {"mul", 1, [](V a, V b) { return wrapping(a) * wrapping(b); }},
      {"maximum", 1, [](V a, V b) { return larger_of(a, b); }},
      {"minimum", 1, [](V a, V b) { return smaller_of(a, b); }},
      {"clamp", 1, [](V a, V low, V high) { return smaller_of(larger_of(a, low), high); }},
      {"where", 1, [](V condition, V a, V b) { return condition != 0 ? a : b; }},
      {"eq", 1, [](V a, V b) { return one_where<T>(a == b); }},
      {"ne", 1, [](V a, V b) { return one_where<T>(a != b); }},
      {"lt", 1, [](V a, V b) { return one_where<T>(a < b); }},
      {"le", 1, [](V a, V b) { return one_where<T>(a <= b); }},
      {"gt", 1, [](V a, V b) { return one_where<T>(a > b); }},
      {"ge", 1, [](V a, V b) { return one_where<T>(a >= b); }},
      {"logical_and", 1, [](V a, V b) { return a != 0 ? one_where<T>(b != 0) : V{}; }},
      {"logical_or", 1, [](V a, V b) { return a == 0 ? one_where<T>(b != 0) : splat<T>(1); }},
      {"logical_xor", 1,
       [](V a, V b) { return one_where<T>(a == 0) != one_where<T>(b == 0) ? splat<T>(1) : V{}; }},
      {"logical_not", 1, [](V a) { return one_where<T>(a == 0); }},
  };
}

template <class T, class V = Vec<T>>
std::vector<ScalarFunction<T>> functions_of_numbers() {
  return {
      {"sub", 1, [](V a, V b) { return wrapping(a) - wrapping(b); }},
      {"neg", 1, [](V a) { return -wrapping(a); }},
      {"sign", 1, [](V a) { return a > 0   ? splat<T>(1)
                                   : a < 0 ? splat<T>(-1)
                                           : a + 0; }},
  };
}

template <class T, class V = Vec<T>>
std::vector<ScalarFunction<T>> functions_of_bits() {
  constexpr T kAllBits = std::is_signed_v<T> ? -1 : 1;  // a mask has only one
  return {
      {"bitwise_and", 1, [](V a, V b) { return a & b; }},
      {"bitwise_or", 1, [](V a, V b) { return a | b; }},
      {"bitwise_xor", 1, [](V a, V b) { return a ^ b; }},
      {"bitwise_not", 1, [](V a) { return a ^ kAllBits; }},
  };
}

// As in NumPy, dividing by 0 gives 0.
inline int64_t integer_fmod(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }

inline int64_t integer_remainder(int64_t a, int64_t b) {
  const int64_t rest = integer_fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

inline int64_t integer_quotient(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return uint64_t(a) * b;
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

inline int64_t integer_power(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent; exponent >>= 1, base *= base)
    if (exponent & 1) result *= base;
  return result;
}

inline int64_t integer_gcd(int64_t a, int64_t b) {
  return std::gcd(a < 0 ? -uint64_t(a) : uint64_t(a), b < 0 ? -uint64_t(b) : uint64_t(b));
}

// A shift by a negative count, or by the whole width, moves every bit out.
template <class T, class V = Vec<T>>
std::vector<ScalarFunction<T>> functions_of_integers() {
  return {
      {"abs", 1, [](V a) { return a < 0 ? V(-wrapping(a)) : a; }},
      {"remainder", 80, [](V a, V b) { return each_lane(integer_remainder, a, b); }},
      {"floor_divide", 80, [](V a, V b) { return each_lane(integer_quotient, a, b); }},
      {"fmod", 80, [](V a, V b) { return each_lane(integer_fmod, a, b); }},
      {"pow", 80, [](V a, V b) { return each_lane(integer_power, a, b); }},
      {"gcd", 400, [](V a, V b) { return each_lane(integer_gcd, a, b); }},
      {"left_shift", 1, [](V a, V b) { return wrapping(b) < 64 ? V(wrapping(a) << (b & 63)) : 0; }},
      {"right_shift", 1, [](V a, V b) { return a >> (wrapping(b) < 64 ? b : 63); }},
  };
}

// Python's %, whose result has the sign of b.
template <class V>
INLINE V float_remainder(V a, V b) {
  const V rest = vector_fmod(a, b);
  return rest == 0 ? vector_copysign(rest, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

// Python's //. The floor of a / b would be wrong where that quotient rounds up to a whole number.
template <class V>
INLINE V float_quotient(V a, V b) {
  const V rest = vector_fmod(a, b), towards_zero = vector_rint((a - rest) / b);
  const V floor = rest == 0               ? towards_zero
                  : (rest < 0) != (b < 0) ? towards_zero - 1
                                          : towards_zero;
  return b == 0 ? a / b : floor == 0 ? vector_copysign(floor, a / b) : floor;
}

template <class V>
INLINE V gelu_slope(V x) {
  const Normal<V> normal(x);
  return normal.cdf + x * normal.density;
}

template <class V, class T = Element<V>>
INLINE V hardsigmoid(V x) {
  return x <= -3 ? 0 : x >= 3 ? 1 : (x + 3) * T(1. / 6);
}

template <class V>
INLINE V silu_slope(V x) {
  const V gate = vector_sigmoid(x);
  return gate * (1 + x * (1 - gate));
}

template <class T, class V = Vec<T>>
std::vector<ScalarFunction<T>> functions_of_floats() {
  return {
      {"abs", 1, [](V a) { return vector_abs(a); }},
      {"div", 8, [](V a, V b) { return a / b; }},
      {"remainder", 24, [](V a, V b) { return float_remainder(a, b); }},
      {"floor_divide", 40, [](V a, V b) { return float_quotient(a, b); }},
      {"fmod", 20, [](V a, V b) { return vector_fmod(a, b); }},
      {"copysign", 1, [](V a, V b) { return vector_copysign(a, b); }},
      {"hypot", 20, [](V a, V b) { return vector_hypot(a, b); }},
      {"lerp", 2,
       [](V a, V b, V share) {
         return share < T(0.5) ? a + share * (b - a) : b - (1 - share) * (b - a);
       }},
      {"pow", 80, [](V a, V b) { return vector_pow(a, b); }},
      {"round", 2, [](V a) { return vector_rint(a); }},
      {"floor", 2, [](V a) { return vector_floor(a); }},
      {"ceil", 2, [](V a) { return -vector_floor(-a); }},
      {"trunc", 3, [](V a) { return vector_trunc(a); }},
      {"sqrt", 12, [](V a) { return vector_sqrt(a); }},
      {"exp", 10, [](V a) { return vector_exp(a); }},
      {"exp2", 12, [](V a) { return vector_exp2(a); }},
      {"expm1", 12, [](V a) { return vector_expm1(a); }},
      {"log", 16, [](V a) { return vector_log(a); }},
      {"log2", 16, [](V a) { return Logarithm<V>(a).binary(); }},
      {"log10", 16, [](V a) { return Logarithm<V>(a).decimal(); }},
      {"log1p", 24, [](V a) { return vector_log1p(a); }},
      {"sin", 16, [](V a) { return vector_sine<0>(a); }},
      {"cos", 16, [](V a) { return vector_sine<1>(a); }},
      {"tan", 20, [](V a) { return vector_tan(a); }},
      {"asin", 32, [](V a) { return vector_atan2(a, other_leg(a)); }},
      {"acos", 32, [](V a) { return vector_atan2(other_leg(a), a); }},
      {"atan", 20, [](V a) { return vector_atan2(a, splat<T>(1)); }},
      {"atan2", 20, [](V a, V b) { return vector_atan2(a, b); }},
      {"sinh", 20, [](V a) { return vector_sinh(a); }},
      {"cosh", 16, [](V a) { return vector_cosh(a); }},
      {"tanh", 20, [](V a) { return vector_tanh(a); }},
      {"asinh", 50, [](V a) { return vector_asinh(a); }},
      {"acosh", 40, [](V a) { return vector_acosh(a); }},
      {"atanh", 36, [](V a) { return vector_atanh(a); }},
      {"sigmoid", 16, [](V a) { return vector_sigmoid(a); }},
      {"erf", 36, [](V a) { return vector_erf(a); }},
      {"erfc", 30, [](V a) { return vector_erfc(a); }},
      {"erfinv", 30, [](V a) { return inverse_error(a, 1 - vector_abs(a)); }},
      {"ndtri", 30, [](V a) { return vector_ndtri(a); }},
      {"lgamma", 60, [](V a) { return vector_lgamma(a); }},
      {"polygamma", 150, [](V n, V a) { return vector_polygamma(n, a); }},
      {"leak", 1, [](V a, V b, V slope) { return a > 0 ? b : b * slope; }},
      {"gelu", 24, [](V a) { return a * Normal<V>(a).cdf; }},
      {"gelu_slope", 24, [](V a) { return gelu_slope(a); }},
      {"hardsigmoid", 2, [](V a) { return hardsigmoid(a); }},
      {"hardswish", 2, [](V a) { return a * hardsigmoid(a); }},
      {"hardswish_slope", 2, [](V a) { return a <= -3  ? 0
                                              : a >= 3 ? 1
                                                       : a * T(1. / 3) + T(0.5); }},
      {"silu", 16, [](V a) { return a * vector_sigmoid(a); }},
      {"silu_slope", 16, [](V a) { return silu_slope(a); }},
  };
}

// A function's number is its place in this list.
template <class T>
const std::vector<ScalarFunction<T>>& scalar_functions() {
  static const auto table = [] {
    auto all = functions_of_any_type<T>();
    auto add = [&](const auto& more) { all.insert(all.end(), more.begin(), more.end()); };
    if constexpr (std::is_signed_v<T>) add(functions_of_numbers<T>());
    if constexpr (std::is_integral_v<T>) add(functions_of_bits<T>());
    if constexpr (std::is_same_v<T, int64_t>) add(functions_of_integers<T>());
    if constexpr (std::is_floating_point_v<T>) add(functions_of_floats<T>());
    return all;
  }();
  return table;
}
