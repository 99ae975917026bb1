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

// Calls visit(i) for each i below count, whatever the size of the grid.
template <class Visit>
__device__ void for_each_index(Index count, Visit visit) {
  const Index step = Index(gridDim.x) * THREADS;
  for (Index i = Index(blockIdx.x) * THREADS + threadIdx.x; i < count; i += step) visit(i);
}

// Combines the values of a team: `size` threads that lie `spacing` apart, both powers of two.
// Each member gets the result. The order is fixed, so the bits repeat. The whole block must call.
template <class T, class Combine>
__device__ T team_reduce(T value, int size, int spacing, Combine combine) {
  __shared__ T values[THREADS];
  const int me = threadIdx.x;
  for (int distance = spacing; distance < size * spacing; distance *= 2) {
    values[me] = value;
    __syncthreads();
    value = combine(value, values[me ^ distance]);
    __syncthreads();
  }
  return value;
}

__device__ inline double team_sum(double value, int size = THREADS, int spacing = 1) {
  return team_reduce(value, size, spacing, [](double a, double b) { return a + b; });
}

__device__ inline double team_max(double value, int size = THREADS) {
  return team_reduce(value, size, 1, [](double a, double b) { return a > b ? a : b; });
}
