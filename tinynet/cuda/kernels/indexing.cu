// The check of a range of indices.

// For each block, the first position at which it saw a bad value, or else count.
template <class T>
__global__ void first_outside(const T* x, Index count, double low, double high, Index skips,
                              Index skip, Index* positions) {
  Index first = count;
  for_each_index(count, [&](Index i) {
    if (i < first && (x[i] < low || x[i] > high) && !(skips && x[i] == skip)) first = i;
  });
  first = -team_max(-first);
  if (threadIdx.x == 0) positions[blockIdx.x] = first;
}
