// The functions of dispatch/scalar_functions.py, for float, double, Index and bool.

namespace scalar {

using ::acos, ::acosh, ::asin, ::asinh, ::atan, ::atan2, ::atanh, ::ceil, ::copysign, ::cos, ::cosh;
using ::erf, ::erfc, ::erfinv, ::exp, ::exp2, ::expm1, ::floor, ::hypot, ::lgamma, ::log, ::log10;
using ::log1p, ::log2, ::sin, ::sinh, ::sqrt, ::tan, ::tanh, ::trunc;

using Word = unsigned long long;

// Integers as unsigned, whose overflow wraps around.
template <class T>
__device__ auto wrapping(T a) {
  if constexpr (IS_FLOAT<T>) {
    return a;
  } else {
    return Word(a);
  }
}

// clang-format off
#define SCALAR template <class T> __device__ T
SCALAR copy(T a) { return a; }
SCALAR where(T test, T a, T b) { return test != 0 ? a : b; }
SCALAR add(T a, T b) { return wrapping(a) + wrapping(b); }
SCALAR sub(T a, T b) { return wrapping(a) - wrapping(b); }
SCALAR mul(T a, T b) { return wrapping(a) * wrapping(b); }
SCALAR div(T a, T b) { return a / b; }
SCALAR neg(T a) { return -wrapping(a); }
SCALAR sign(T a) { return a > 0 ? 1 : a < 0 ? -1 : a + 0; }
SCALAR maximum(T a, T b) { return a != a || a > b ? a : b; }
SCALAR minimum(T a, T b) { return a != a || a < b ? a : b; }
SCALAR clamp(T a, T low, T high) { return minimum(maximum(a, low), high); }
SCALAR eq(T a, T b) { return a == b; }
SCALAR ne(T a, T b) { return a != b; }
SCALAR lt(T a, T b) { return a < b; }
SCALAR le(T a, T b) { return a <= b; }
SCALAR gt(T a, T b) { return a > b; }
SCALAR ge(T a, T b) { return a >= b; }
SCALAR logical_and(T a, T b) { return a != 0 && b != 0; }
SCALAR logical_or(T a, T b) { return a != 0 || b != 0; }
SCALAR logical_xor(T a, T b) { return (a != 0) != (b != 0); }
SCALAR logical_not(T a) { return a == 0; }
SCALAR bitwise_and(T a, T b) { return a & b; }
SCALAR bitwise_or(T a, T b) { return a | b; }
SCALAR bitwise_xor(T a, T b) { return a ^ b; }
SCALAR bitwise_not(T a) { return a ^ T(-1); }
SCALAR left_shift(T a, T b) { return Word(b) < 64 ? Word(a) << b : 0; }
SCALAR right_shift(T a, T b) { return a >> (Word(b) < 64 ? b : 63); }
SCALAR round(T a) { return rint(a); }
SCALAR ndtri(T a) { return normcdfinv(a); }
SCALAR lerp(T a, T b, T t) { return t < T(0.5) ? a + t * (b - a) : b - (1 - t) * (b - a); }
SCALAR leak(T a, T b, T slope) { return a > 0 ? b : b * slope; }
SCALAR sigmoid(T a) { return (a < 0 ? exp(a) : 1) / (1 + exp(-fabs(a))); }
SCALAR silu(T a) { return a * sigmoid(a); }
SCALAR silu_slope(T a) { return sigmoid(a) * (1 + a * (1 - sigmoid(a))); }
SCALAR gelu(T a) { return a * normcdf(a); }
SCALAR gelu_slope(T a) { return normcdf(a) + a * exp(a * a / -2) * T(0.3989422804014327); }
SCALAR hardsigmoid(T a) { return clamp<T>(a + 3, 0, 6) / 6; }
SCALAR hardswish(T a) { return a * hardsigmoid(a); }
SCALAR hardswish_slope(T a) { return a <= -3 ? 0 : a >= 3 ? 1 : a / 3 + T(0.5); }
// clang-format on

SCALAR abs(T a) {
  if constexpr (IS_FLOAT<T>) return fabs(a);
  return Index(a) < 0 ? neg(a) : a;
}

// As in NumPy, an integer divided by 0 gives 0.
SCALAR fmod(T a, T b) {
  if constexpr (IS_FLOAT<T>) return ::fmod(a, b);
  return b == 0 || Index(b) == -1 ? 0 : Index(a) % Index(b);
}

// Python's %, whose result has the sign of b.
SCALAR remainder(T a, T b) {
  const T rest = fmod(a, b);
  if constexpr (IS_FLOAT<T>)
    if (rest == 0) return copysign(rest, b);
  return rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest;
}

// Python's //. The floor of a / b would be wrong where that quotient rounds up to a whole number.
SCALAR floor_divide(T a, T b) {
  const T rest = fmod(a, b);
  const int is_short = rest != 0 && (rest > 0) != (b > 0);
  if constexpr (IS_FLOAT<T>) {
    const T whole = rint((a - rest) / b) - is_short;
    return b == 0 ? a / b : whole == 0 ? copysign(whole, a / b) : whole;
  }
  return b == 0 || Index(b) == -1 ? mul(a, b) : a / b - is_short;
}

SCALAR pow(T a, T b) {
  if constexpr (IS_FLOAT<T>) return b == 2 ? a * a : ::pow(a, b);
  Word result = 1;
  for (Word base = a, exponent = b; exponent; exponent >>= 1, base *= base)
    if (exponent & 1) result *= base;
  return result;
}

SCALAR gcd(T a, T b) {
  Word divisor = abs(a);
  for (Word next = abs(b); next;) {
    const Word rest = divisor % next;
    divisor = next, next = rest;
  }
  return divisor;
}

// n! times the sum of (x + j)^-(n + 1) from j = 0 on, for x >= 0; at n = 0, -digamma(x).
__device__ inline double inverse_power_sum(double n, double x) {
  const double bernoulli[] = {1. / 6,  -1. / 30,     1. / 42, -1. / 30,
                              5. / 66, -691. / 2730, 7. / 6,  -3617. / 510};
  auto scaled_power = [n](double r) {  // n! r^n
    double power = 1;
    for (int k = 1; k <= n; k++) power *= k * r;
    return power;
  };
  const double r = 1 / (x + 10), power = scaled_power(r);
  double rising = (n + 1) * r / 2, sum = 0.5;
  for (int i = 0; i < 8; i++) {  // the Euler-Maclaurin formula gives the tail
    sum += bernoulli[i] * rising;
    rising *= (n + 2 * i + 2) * (n + 2 * i + 3) * r * r / ((2 * i + 3) * (2 * i + 4));
  }
  sum *= power * r;
  for (int j = 9; j >= 0; j--) sum += scaled_power(1 / (x + j)) / (x + j);
  return sum + (n == 0 ? log(r) : power / n);
}

// The terms below 0 are the difference of two sums over positive ones.
SCALAR polygamma(T n, T a) {
  const double x = a, below = floor(x);
  if (!(n <= 170) || (n == 0 && x < 0 && x == below)) return infinity<T>() * 0;
  const double sum = (int(n) % 2 ? 1 : -1) * inverse_power_sum(n, x < 0 ? x - below : x);
  if (!(x < 0) || x == below) return sum;
  return sum + inverse_power_sum(n, below + 1 - x) - inverse_power_sum(n, 1 - x);
}

}  // namespace scalar

enum How { COPY, ADD, MUL, MAXIMUM, MINIMUM };

SCALAR combined(Index how, T a, T b) {
  using namespace scalar;
  if (how == ADD) return add(a, b);
  if (how == MUL) return mul(a, b);
  return how == MAXIMUM ? maximum(a, b) : how == MINIMUM ? minimum(a, b) : b;
}
