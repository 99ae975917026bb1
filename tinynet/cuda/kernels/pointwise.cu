// Dropout, whose portable form takes twenty launches.

__device__ inline unsigned scramble(unsigned bits) {
  bits = (bits ^ bits >> 16) * 0x85EBCA6B;
  bits = (bits ^ bits >> 13) * 0xC2B2AE35;
  return bits ^ bits >> 16;
}

template <class T>
__global__ void dropout(const T* x, Index threshold, double scale, Key key, Index count, T* y) {
  for_each_index(count, [&](Index i) {
    const unsigned bits = scramble(scramble(i + key) ^ unsigned((i >> 32) + (key >> 32)));
    y[i] = x[i] * (bits >> 8 >= threshold ? T(scale) : 0);
  });
}
