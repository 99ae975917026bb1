// Put in front of every kernel file. Grids and blocks have one axis, and arrays are dense.

using Index = long long;
using Key = unsigned long long;  // of a random stream
using int8 = signed char;
using uint8 = unsigned char;
constexpr int THREADS = 256;  // in every block

template <class T>
__device__ T infinity() {
  return __longlong_as_double(0x7ff0000000000000);
}

// V elements that move in one load or store.
template <class T, int V>
struct alignas(sizeof(T) * V) Pack {
  T at[V];
};

// Calls visit(i) for each i below count, whatever the size of the grid.
template <class I, class Visit>
__device__ void for_each_index(I count, Visit visit) {
  const I step = I(gridDim.x) * THREADS;
#pragma unroll 1  // most threads go round once, and unrolling would start with a division
  for (I i = I(blockIdx.x) * THREADS + threadIdx.x; i < count; i += step) visit(i);
}

// Combines the values of a team: `size` threads that lie `spacing` apart, both powers of two.
// Each member gets the result. The order is fixed, so the bits repeat. The whole block must call.
template <class T, class Combine>
__device__ T team_reduce(T value, int size, int spacing, Combine combine) {
  constexpr int WARP = 32;
  __shared__ T values[THREADS];
  const int me = threadIdx.x;
  int distance = spacing;
  for (; distance < size * spacing && distance < WARP; distance *= 2)
    value = combine(value, __shfl_xor_sync(0xffffffff, value, distance));
  for (; distance < size * spacing; distance *= 2) {
    values[me] = value;
    __syncthreads();
    value = combine(value, values[me ^ distance]);
    __syncthreads();
  }
  return value;
}

template <class T>
__device__ T team_sum(T value, int size = THREADS, int spacing = 1) {
  return team_reduce(value, size, spacing, [](T a, T b) { return a + b; });
}

// No value may be NaN.
template <class T>
__device__ T team_max(T value, int size = THREADS) {
  return team_reduce(value, size, 1, [](T a, T b) { return a > b ? a : b; });
}
