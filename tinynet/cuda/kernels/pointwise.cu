// Dropout, whose portable form takes twenty launches.
#include "dropout.cuh"

template <class T>
__global__ void dropout(const T* x, Index threshold, double scale, Key key, Index count, T* y) {
  for_each_index(count,
                 [&](Index i) { y[i] = x[i] * (is_kept(i, key, threshold) ? T(scale) : 0); });
}
