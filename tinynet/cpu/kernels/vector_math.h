// Functions of each lane of a vector of float or double. tests/cpu measures their errors.
#pragma once

#include <array>
#include <limits>
#include <numbers>

#include "simd.h"

// The facts of a floating-point format, for vectors of it.
template <class V>
struct Format {
  using T = Element<V>;
  using Word = std::make_unsigned_t<Bits<T>>;
  using Words = Vec<Word>;
  static constexpr bool kIsSingle = sizeof(T) == 4;
  static constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
  static constexpr int kBias = std::numeric_limits<T>::max_exponent - 1;
  static constexpr Word kSign = Word(1) << (8 * sizeof(T) - 1);
  static constexpr T kAllWhole = T(Word(1) << kFractionBits);  // from here on, no fraction is left
  static constexpr T kRounder = 1.5 * kAllWhole;  // adding it leaves an integer in the low bits
  static constexpr T kInfinity = std::numeric_limits<T>::infinity();
  static constexpr T kNan = std::numeric_limits<T>::quiet_NaN();
  // ln(2) in two parts. The first ends in zeros, so its small multiples are exact.
  static constexpr T kLn2High = kIsSingle ? 0x1.63p-1 : 0x1.62e42ffp-1;
  static constexpr T kLn2Low = kIsSingle ? -0x1.bd0105c610ca8p-13 : -0x1.718432a1b0e26p-35;
};

template <class V, class Function, class... Others>
INLINE V each_lane(Function function, V x, Others... others) {
  for (int i = 0; i < kLanes<Element<V>>; ++i) x[i] = function(x[i], others[i]...);
  return x;
}

INLINE bool any_lane(auto mask) {
#if defined(__AVX512F__)
  return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask);
#elif defined(__AVX2__)
  return !_mm256_testz_si256((__m256i)mask, (__m256i)mask);
#else
  return fold(mask, [](auto a, auto b) { return a | b; });
#endif
}

template <class V>
INLINE V vector_abs(V x) {
  return (V)((typename Format<V>::Words)x & ~Format<V>::kSign);
}

template <class V, class F = Format<V>>
INLINE V vector_copysign(V size, V sign) {
  return (V)((typename F::Words)vector_abs(size) | ((typename F::Words)sign & F::kSign));
}

template <class V>
INLINE V vector_sqrt(V x) {
#if defined(__AVX512F__)
  if constexpr (sizeof x[0] == 4) return _mm512_sqrt_ps(x);
  if constexpr (sizeof x[0] == 8) return _mm512_sqrt_pd(x);
#elif defined(__AVX2__)
  if constexpr (sizeof x[0] == 4) return _mm256_sqrt_ps(x);
  if constexpr (sizeof x[0] == 8) return _mm256_sqrt_pd(x);
#endif
  return each_lane([](auto value) { return std::sqrt(value); }, x);
}

// The nearest whole number, and the even one at a half.
template <class V, class F = Format<V>>
INLINE V vector_rint(V x) {
  const V size = vector_abs(x);
  return size < F::kAllWhole ? vector_copysign(size + F::kAllWhole - F::kAllWhole, x) : x;
}

template <class V>
INLINE V vector_floor(V x) {
  const V nearest = vector_rint(x);
  return nearest > x ? nearest - 1 : nearest;
}

template <class V>
INLINE V vector_trunc(V x) {
  return vector_copysign(vector_floor(vector_abs(x)), x);
}

// What is left of a after taking away whole multiples of b, exactly, and with the sign of a.
template <class V, class F = Format<V>>
INLINE V vector_fmod(V a, V b) {
  auto exact = [](auto a, auto b) { return std::fmod(a, b); };
#ifdef __FMA__
  const V top = vector_abs(a), bottom = vector_abs(b), count = vector_floor(top / bottom);
  if (!any_lane(!(count < F::kAllWhole && bottom < F::kInfinity))) {
    V rest;
    UNROLL for (int i = 0; i < kLanes<Element<V>>; ++i) rest[i] =
        std::fma(-count[i], bottom[i], top[i]);
    return vector_copysign(rest < 0 ? rest + bottom : rest, a);  // the division may round up
  }
#endif
  return each_lane(exact, a, b);
}

// terms[0] + x * (terms[1] + x * (...))
template <class V, size_t N>
INLINE V polynomial(V x, const std::array<double, N>& terms) {
  V total = splat<Element<V>>(terms[N - 1]);
  UNROLL for (int i = N - 2; i >= 0; --i) total = total * x + Element<V>(terms[i]);
  return total;
}

template <size_t N>
constexpr std::array<double, N> series(auto term) {
  std::array<double, N> terms;
  for (size_t i = 0; i < N; ++i) terms[i] = term(i);
  return terms;
}

constexpr double factorial(int n) { return n > 1 ? n * factorial(n - 1) : 1; }

// x * 2^n, for a whole n, where both x and the result are normal numbers.
template <class V, class F = Format<V>>
INLINE V with_exponent_raised(V x, V n) {
  using Words = typename F::Words;
  return (V)((Words)x + ((Words)(n + F::kRounder) << F::kFractionBits));
}

// x * 2^n, for a whole n of up to twice the largest exponent.
template <class V, class F = Format<V>>
INLINE V times_power_of_two(V x, V n) {
#ifdef __AVX512F__
  if constexpr (F::kIsSingle) return _mm512_scalef_ps(x, n);
  if constexpr (!F::kIsSingle) return _mm512_scalef_pd(x, n);
#else
  const V one = splat<Element<V>>(1), half = n / 2 + F::kRounder - F::kRounder;
  return x * with_exponent_raised(one, half) * with_exponent_raised(one, n - half);
#endif
}

// exp(x) = (1 + excess) * 2^n, from the Taylor series at a distance of at most ln(2) / 2.
template <class V, class F = Format<V>>
struct Exponential {
  V n, excess;

  INLINE explicit Exponential(V x) {
    static constexpr auto kTerms =
        series<(F::kIsSingle ? 6 : 12)>([](int i) { return 1 / factorial(i + 2); });
    n = x * std::numbers::log2e_v<Element<V>> + F::kRounder - F::kRounder;
    const V r = x - n * F::kLn2High - n * F::kLn2Low;
    excess = r + r * r * polynomial(r, kTerms);
  }
  INLINE V value() const { return times_power_of_two(1 + excess, n); }
  INLINE V minus_one() const {  // if 2^n is a normal number
    const V scale = with_exponent_raised(splat<Element<V>>(1), n);
    return scale * excess + (scale - 1);
  }
};

// Lanes below kVanishes give 0 without being computed, since an underflow can take 100 cycles.
template <class V, class T = Element<V>>
INLINE V vector_exp(V x) {
  constexpr T kVanishes = Format<V>::kIsSingle ? -104 : -746;
  constexpr T kOverflows = Format<V>::kIsSingle ? 89 : 710;
  const V bounded = x < kVanishes ? 0 : x > kOverflows ? splat(kOverflows) : x;
  return x < kVanishes ? 0 : Exponential<V>(bounded).value();
}

template <class V, class T = Element<V>>
INLINE V vector_exp2(V x) {
  constexpr T kBeyond = 1.5 * Format<V>::kBias;  // where it has overflowed, or vanished
  const V bounded = vector_abs(x) > kBeyond ? vector_copysign(splat(kBeyond), x) : x;
  const V n = vector_rint(bounded);
  return times_power_of_two(Exponential<V>((bounded - n) * std::numbers::ln2_v<T>).value(), n);
}

// For gradients that fade. Subnormal ones would slow down every product that they are in.
template <class V>
INLINE V flushed(V x) {
  return vector_abs(x) < std::numeric_limits<Element<V>>::min() ? 0 : x;
}

// exp, but 0 in place of subnormal results, which slow down whatever multiplies by them.
template <class V, class F = Format<V>, class T = Element<V>>
INLINE V exp_or_zero(V x) {
  constexpr T kLowest = F::kIsSingle ? -87.3 : -708.3;
  constexpr T kHighest = F::kIsSingle ? 0x1.62e42ep+6 : 0x1.62e42fefa39efp+9;  // with a finite exp
  const Exponential<V> power(x);
  const V normal = with_exponent_raised(1 + power.excess, power.n);
  return x < kLowest ? 0 : x <= kHighest ? normal : x + F::kInfinity;
}

constexpr int kSwampsOne = 40;  // beside exp of this, 1 is lost in any rounding

template <class V, class T = Element<V>>
INLINE V vector_expm1(V x) {
  const V small = Exponential<V>(x < -kSwampsOne ? splat<T>(-kSwampsOne) : x).minus_one();
  if (any_lane(x > kSwampsOne)) return x > kSwampsOne ? vector_exp(x) : small;
  return small;
}

template <class V>
INLINE V vector_sigmoid(V x) {
  return 1 / (1 + exp_or_zero(-x));
}

template <class V, class T = Element<V>>
INLINE V vector_tanh(V x) {
  const V twice = 2 * vector_abs(x);
  const V rise = Exponential<V>(twice > kSwampsOne ? splat<T>(kSwampsOne) : twice).minus_one();
  return vector_copysign(rise / (rise + 2), x);
}

// x = 2^n (1 + f), with 1 + f within a factor of sqrt(2) of 1; log(1 + f) = 2 atanh(f / (2 + f)).
template <class V, class F = Format<V>, class T = Element<V>>
struct Logarithm {
  V x, n, f, correction;  // log(1 + f) = f - correction

  INLINE explicit Logarithm(V x) : x(x) {
    using Words = typename F::Words;
    static constexpr auto kTerms =
        series<(F::kIsSingle ? 4 : 10)>([](int i) { return 2.0 / (2 * i + 3); });
    const auto is_subnormal = x < std::numeric_limits<T>::min();
    const Words least = (Words)splat<T>(std::numbers::sqrt2 / 2);
    const Words bits = (Words)(is_subnormal ? x * F::kAllWhole : x) + ((Words)splat<T>(1) - least);
    const V biased = (V)((bits >> F::kFractionBits) + (Words)splat(F::kRounder)) - F::kRounder;
    n = biased - (is_subnormal ? splat<T>(F::kBias + F::kFractionBits) : splat<T>(F::kBias));
    f = (V)((bits & (typename F::Word(F::kAllWhole) - 1)) + least) - 1;
    const V s = f / (2 + f), square = s * s;
    correction = s * (f - square * polynomial(square, kTerms));
  }
  INLINE V natural() const {
    return if_finite(n * F::kLn2High + (f - (correction - n * F::kLn2Low)));
  }
  INLINE V binary() const { return if_finite(n + (f - correction) * std::numbers::log2e_v<T>); }
  INLINE V decimal() const {
    constexpr T kHigh = 0x1.344p-2, kLow = 0x1.3509f79fef312p-18;  // log10(2), in two parts
    return if_finite(n * kHigh + ((f - correction) * std::numbers::log10e_v<T> + n * kLow));
  }

 private:
  INLINE V if_finite(V result) const {
    const V special = x == 0 ? splat(-F::kInfinity) : x < 0 ? splat(F::kNan) : x;
    return x > 0 ? (x < F::kInfinity ? result : x) : special;
  }
};

template <class V>
INLINE V vector_log(V x) {
  return Logarithm<V>(x).natural();
}

// The second term puts back what rounding 1 + x lost.
template <class V>
INLINE V vector_log1p(V x) {
  const V sum = 1 + x, lost = (x - (sum - 1)) / sum;
  return vector_log(sum) + (lost == lost ? lost : 0);
}

INLINE Vec<double> vector_pow(Vec<double> a, Vec<double> b) {
  return each_lane([](double a, double b) { return std::pow(a, b); }, a, b);
}

// exp(b log |a|), in double, since exp magnifies the error of its argument.
INLINE Vec<float> vector_pow(Vec<float> a, Vec<float> b) {
  using V = Vec<float>;
  using Narrow = Vec<float, kLanes<double>>;
  Narrow bases[2], exponents[2];
  std::memcpy(bases, &a, sizeof a), std::memcpy(exponents, &b, sizeof b);
  UNROLL for (int half = 0; half < 2; ++half) {
    const auto log = vector_log(vector_abs(as_doubles(bases[half])));
    const auto exponent = as_doubles(exponents[half]);
    const auto product = log == 0 ? 0 : exponent == 0 ? 0 : log * exponent;  // even for inf, NaN
    bases[half] = __builtin_convertvector(vector_exp(product), Narrow);
  }
  V size;
  std::memcpy(&size, bases, sizeof size);
  const V whole = vector_rint(b / 2) != b / 2 ? vector_copysign(size, a) : size;
  const V broken = a < 0 ? (a > -INFINITY ? splat(NAN) : size) : size;
  return vector_rint(b) == b ? whole : broken;
}

INLINE Vec<double> vector_erfc(Vec<double> x) {
  return each_lane([](double value) { return std::erfc(value); }, x);
}

INLINE Vec<double> vector_erf(Vec<double> x) {
  return each_lane([](double value) { return std::erf(value); }, x);
}

// erfc(x) / exp(-x^2), for x >= 0. It is t P(t) with t = 2 / (2 + x), where P is a Chebyshev fit.
INLINE Vec<float> scaled_erfc(Vec<float> x) {
  static constexpr std::array kFit = {0.2820821593,  0.2824549615,   0.2424942496,
                                      0.2051893472,  -0.03268915843, 0.2869995421,
                                      -0.4950582452, 0.2883698044,   -0.05984270285};
  const Vec<float> t = 2 / (2 + x);
  return t * polynomial(t, kFit);
}

INLINE Vec<float> vector_erfc(Vec<float> x) {
  using V = Vec<float>;
  constexpr float kVanishes = 11;
  const V size = vector_abs(x) > kVanishes ? splat(kVanishes) : vector_abs(x);
  const V high = (V)((Vec<uint32_t>)size & 0xfffff000);  // its square is exact
  const V rest = (high - size) * (high + size);
  const V bell = exp_or_zero(-high * high) *
                 polynomial(rest, std::array{1., 1., 1 / 2., 1 / 6., 1 / 24., 1 / 120.});
  const V tail = bell * scaled_erfc(size);
  return x < 0 ? 2 - tail : tail;
}

// The standard normal distribution at x. Its two functions share one exponential.
template <class V, class T = Element<V>>
struct Normal {
  V density, cdf;

  INLINE explicit Normal(V x) {
    constexpr T kRootHalf = std::numbers::sqrt2 / 2;
    const V bell = exp_or_zero(x * x * T(-0.5));
    density = bell * T(kRootHalf * std::numbers::inv_sqrtpi);
    if constexpr (Format<V>::kIsSingle) {
      const V tail = bell * scaled_erfc(vector_abs(x) * kRootHalf) / 2;
      cdf = x < 0 ? tail : 1 - tail;
    } else {
      cdf = vector_erfc(x * -kRootHalf) / 2;
    }
  }
};

// Near 0, 1 - erfc(x) would cancel, so a Chebyshev fit takes over.
INLINE Vec<float> vector_erf(Vec<float> x) {
  static constexpr std::array kFit = {1.128379166,    -0.3761262667,  0.1128359472,
                                      -0.02685421201, 0.005189087423, -0.0008016864287,
                                      7.875875063e-5};
  const Vec<float> size = vector_abs(x);
  return size < 1 ? x * polynomial(x * x, kFit) : vector_copysign(1 - vector_erfc(size), x);
}
