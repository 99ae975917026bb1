// LayerNorm, along dense rows.
#include "rows.cuh"

// A row, less its mean, over its standard deviation.
template <class T>
struct Standardized {
  const T* x;
  T centre, shift, scale;  // the mean is centre + shift, which T alone could not hold

  __device__ Standardized(const Row<T>& row, const T* x, T share, T eps) : x(x) {
    const T first = row.width ? x[row.start] : 0;  // so that a constant row's mean is exact
    centre = first + share * row.sum([&](Index, Index at) { return x[at] - first; });
    shift = share * row.sum([&](Index, Index at) { return x[at] - centre; });
    const T squares = row.sum([&](Index, Index at) { return centred(at) * centred(at); });
    const T spread = share * squares + eps;
    scale = spread == 0 ? 0 : 1 / sqrt(spread);
  }
  __device__ T centred(Index at) const { return x[at] - centre - shift; }
  __device__ T operator()(Index at) const { return centred(at) * scale; }
};

template <class T>
__global__ void layer_norm(const T* x, const T* weight, const T* bias, double eps, Index rows,
                           Index width, Index team, T* y) {
  for_each_row<T>(rows, width, team, [&](Row<T> row) {
    const Standardized<T> standard(row, x, 1 / T(width), eps);
    row.each([&](Index column, Index at) {
      y[at] = standard(at) * (weight ? weight[column] : 1) + (bias ? bias[column] : 0);
    });
  });
}

// parts is (teams that have a row, 2, width): each team's share of dweight and of dbias.
template <class T>
__global__ void layer_norm_backward(const T* dy, const T* x, const T* weight, double eps,
                                    Index rows, Index width, Index team, T* dx, T* parts) {
  const Index part = (blockIdx.x * THREADS + threadIdx.x) / unsigned(team);
  const T share = 1 / T(width);
  auto inner = [&](Index column, Index at) { return weight ? dy[at] * weight[column] : dy[at]; };
  for_each_row<T>(rows, width, team, [&](Row<T> row) {
    const Standardized<T> standard(row, x, share, eps);
    auto tilted = [&](Index column, Index at) { return inner(column, at) * standard(at); };
    const T mean = share * row.sum(inner), tilt = share * row.sum(tilted);
    const bool is_first = row.number == part;
    row.each([&](Index column, Index at) {
      const T value = standard(at), slope = dy[at];
      T *dweight = parts + 2 * part * width + column, *dbias = dweight + width;
      dx[at] = standard.scale * (inner(column, at) - mean - value * tilt);
      *dweight = (is_first ? 0 : *dweight) + slope * value;
      *dbias = (is_first ? 0 : *dbias) + slope;
    });
  });
}
