// Activations and dropout, whose portable forms take up to a hundred launches.

enum Kind { RELU, LEAKY_RELU, SIGMOID, SILU, TANH, ERF, GELU };

template <class T>
__device__ T sigmoid(T x) {
  const T small = exp(-fabs(x));  // never overflows
  return (x >= 0 ? 1 : small) / (1 + small);
}

template <class T>
__device__ T normal_cdf(T x) {
  return (1 + erf(x * T(0.7071067811865476))) / 2;
}

template <class T>
__device__ T activated(Index kind, T x, T slope) {
  switch (kind) {
    case RELU:
      return x < 0 ? 0 : x;
    case LEAKY_RELU:
      return x > 0 ? x : slope * x;
    case SIGMOID:
      return sigmoid(x);
    case SILU:
      return x * sigmoid(x);
    case TANH:
      return tanh(x);
    case ERF:
      return erf(x);
    default:
      return x * normal_cdf(x);
  }
}

// s is what the forward pass saved: its output for RELU, SIGMOID and TANH, otherwise its input.
template <class T>
__device__ T carried_back(Index kind, T dy, T s, T slope) {
  switch (kind) {
    case RELU:
      return s <= 0 ? 0 : dy;
    case LEAKY_RELU:
      return s > 0 ? dy : slope * dy;
    case SIGMOID:
      return dy * s * (1 - s);
    case SILU:
      return dy * sigmoid(s) * (1 + s * (1 - sigmoid(s)));
    case TANH:
      return dy * (1 - s * s);
    case ERF:
      return dy * exp(-s * s) * T(1.1283791670955126);
    default:
      return dy * (normal_cdf(s) + s * exp(-s * s / 2) * T(0.3989422804014327));
  }
}

// The function of x, or with dy its gradient. out may be x.
template <class T>
__global__ void activation(Index kind, const T* x, const T* dy, double slope, Index count, T* out) {
  for_each_index(count, [&](Index i) {
    out[i] = dy ? carried_back<T>(kind, dy[i], x[i], slope) : activated<T>(kind, x[i], slope);
  });
}

__device__ inline unsigned scramble(unsigned bits) {
  bits = (bits ^ bits >> 16) * 0x85EBCA6B;
  bits = (bits ^ bits >> 13) * 0xC2B2AE35;
  return bits ^ bits >> 16;
}

template <class T>
__global__ void dropout(const T* x, Index threshold, double scale, Index key_low, Index key_high,
                        Index count, T* y) {
  for_each_index(count, [&](Index i) {
    const unsigned bits = scramble(scramble(i + key_low) ^ unsigned((i >> 32) + key_high));
    y[i] = x[i] * (bits >> 8 >= threshold ? T(scale) : 0);
  });
}
