// Circular and hyperbolic functions of vectors, and their inverses.
#pragma once

#include "vector_math.h"

// x as whole quarter turns, and the sine and cosine of what is left.
template <class V, class F = Format<V>, class T = Element<V>>
struct QuarterTurns {
  static constexpr T kFar = F::kIsSingle ? 8192 : 1e6;
  typename F::Words count;  // only its low bits
  V x, sine, cosine;

  INLINE explicit QuarterTurns(V x) : x(x) {
    // pi / 2, in parts whose multiples are exact up to kFar.
    constexpr std::array<double, 4> kQuarter =
        F::kIsSingle ? std::array{0x1.92p0, 0x1.fb4p-12, 0x1.444p-24, 0x1.68c234c4c6629p-39}
                     : std::array{0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69, 0.0};
    constexpr size_t kCount = F::kIsSingle ? 4 : 8;
    static constexpr auto kSine = series<kCount>([](int i) { return -1 / factorial(2 * i + 3); });
    static constexpr auto kCosine =
        series<kCount + 1>([](int i) { return -1 / factorial(2 * i + 2); });
    const V shifted = x * T(2 * std::numbers::inv_pi) + F::kRounder, n = shifted - F::kRounder;
    V r = x;
    UNROLL for (double part : kQuarter) r -= n * T(part);
    const V square = r * r;
    sine = r + r * square * polynomial(-square, kSine);
    cosine = 1 + square * polynomial(-square, kCosine);
    count = (typename F::Words)shifted;
  }

  // Beyond kFar, only libm knows enough digits of pi.
  INLINE V unless_far(V near, auto exact) const {
    if (!any_lane(vector_abs(x) > kFar)) return near;
    return vector_abs(x) > kFar ? each_lane(exact, x) : near;
  }
};

// sin(x + Ahead * pi / 2)
template <int Ahead, class V, class T = Element<V>>
INLINE V vector_sine(V x) {
  const QuarterTurns<V> turns(x);
  const auto quadrant = turns.count + Ahead;
  const V size = (quadrant & 1) != 0 ? turns.cosine : turns.sine;
  return turns.unless_far((quadrant & 2) != 0 ? -size : size,
                          [](T x) { return Ahead ? std::cos(x) : std::sin(x); });
}

template <class V, class T = Element<V>>
INLINE V vector_tan(V x) {
  const QuarterTurns<V> turns(x);
  const auto is_odd = (turns.count & 1) != 0;
  const V near = (is_odd ? -turns.cosine : turns.sine) / (is_odd ? turns.sine : turns.cosine);
  return turns.unless_far(near, [](T x) { return std::tan(x); });
}

// Reflections and a turn by pi / 4 bring the angle within pi / 8 of 0, where Taylor's series
// serves.
template <class V, class T = Element<V>>
INLINE V vector_atan2(V y, V x) {
  static constexpr auto kTerms =
      series<(Format<V>::kIsSingle ? 8 : 19)>([](int i) { return -1.0 / (2 * i + 3); });
  constexpr T kPi = std::numbers::pi_v<T>, kTanOfEighth = std::numbers::sqrt2 - 1;
  const V one = splat<T>(1), height = vector_abs(y), width = vector_abs(x);
  const auto is_steep = height > width;
  const V shorter = is_steep ? width : height, longer = is_steep ? height : width;
  // Equal sides may both be 0 or infinite. Long ones are halved, so that their sum is finite.
  const V scale = longer > 1 ? one / 2 : one;
  const V rise = height == width ? (height == 0 ? 0 : one) : shorter * scale;
  const V run = height == width ? one : longer * scale;
  const auto is_turned = rise > run * kTanOfEighth;
  const V t = (is_turned ? rise - run : rise) / (is_turned ? rise + run : run), square = t * t;
  V angle = t + t * square * polynomial(-square, kTerms);
  angle = is_turned ? angle + kPi / 4 : angle;
  angle = is_steep ? kPi / 2 - angle : angle;
  return vector_copysign(vector_copysign(one, x) < 0 ? kPi - angle : angle, y);
}

// The cosine, given the sine, or the other way round.
template <class V>
INLINE V other_leg(V x) {
  return vector_sqrt((1 - x) * (1 + x));
}

// Very long or short sides are scaled by a power of 2, so that their squares are in range.
template <class V, class F = Format<V>, class T = Element<V>>
INLINE V vector_hypot(V a, V b) {
  constexpr T kLong = F::kIsSingle ? 0x1p50 : 0x1p450, kShift = F::kIsSingle ? 0x1p90 : 0x1p700;
  a = vector_abs(a), b = vector_abs(b);
  const V longer = a > b ? a : b, one = splat<T>(1);
  const V scale = longer > kLong ? one / kShift : longer < 1 / kLong ? one * kShift : one;
  const V undo = longer > kLong ? one * kShift : longer < 1 / kLong ? one / kShift : one;
  const V length = vector_sqrt((a * scale) * (a * scale) + (b * scale) * (b * scale)) * undo;
  return a == F::kInfinity ? a : b == F::kInfinity ? b : length;
}

// exp(|x|) / 2, which is finite a little beyond where exp is.
template <class V, class T = Element<V>>
INLINE V half_exp(V x) {
  constexpr T kOverflows = Format<V>::kIsSingle ? 90 : 711;
  const Exponential<V> power(vector_abs(x) > kOverflows ? splat(kOverflows) : vector_abs(x));
  return times_power_of_two(1 + power.excess, power.n - 1);
}

template <class V, class T = Element<V>>
INLINE V vector_cosh(V x) {
  const V half = half_exp(x);
  return half + T(0.25) / half;
}

// Near 0 the two exponentials would cancel, so Taylor's series takes over.
template <class V, class T = Element<V>>
INLINE V vector_sinh(V x) {
  static constexpr auto kTerms =
      series<(Format<V>::kIsSingle ? 4 : 8)>([](int i) { return 1 / factorial(2 * i + 3); });
  const V half = half_exp(x), near = x + x * (x * x) * polynomial(x * x, kTerms);
  return vector_abs(x) < 1 ? near : vector_copysign(half - T(0.25) / half, x);
}

// log(1 + excess), where 1 + excess tends to 2 x. Far out, it may have overflowed on the way.
template <class V, class T = Element<V>>
INLINE V log_near_twice(V x, V excess) {
  const auto is_far = x > Format<V>::kAllWhole;
  const V log = vector_log1p(is_far ? x : excess);
  return is_far ? log + std::numbers::ln2_v<T> : log;
}

template <class V>
INLINE V vector_asinh(V x) {
  const V size = vector_abs(x), square = x * x;
  return vector_copysign(log_near_twice(size, size + square / (1 + vector_sqrt(1 + square))), x);
}

template <class V>
INLINE V vector_acosh(V x) {
  const V angle = log_near_twice(x, (x - 1) + vector_sqrt((x - 1) * (x + 1)));
  return x < 1 ? splat(Format<V>::kNan) : angle;
}

template <class V>
INLINE V vector_atanh(V x) {
  const V size = vector_abs(x);
  const V angle = vector_copysign(vector_log1p(2 * size / (1 - size)) / 2, x);
  return size > 1 ? splat(Format<V>::kNan) : angle;
}
