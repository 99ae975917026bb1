// Random numbers. dispatch/sampling.py has the maths.

template <class T>
__device__ T uniform_draw(Key key, Key number) {
  constexpr int KEPT_BITS = sizeof(T) == 4 ? 24 : 52;
  Key bits = key + (number + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return T((bits ^ bits >> 31) >> (64 - KEPT_BITS)) / T(Key(1) << KEPT_BITS);
}

template <class T>
__global__ void draw(Index is_normal, Key key, Key offset, Index count, T* out) {
  for_each_index(count, [&](Index i) {
    if (is_normal) {
      const T area = uniform_draw<T>(key, 2 * (offset + i));
      const T turn = uniform_draw<T>(key, 2 * (offset + i) + 1);
      out[i] = sqrt(-2 * log(1 - area)) * cos(turn * T(6.283185307179586));
    } else {
      out[i] = uniform_draw<T>(key, offset + i);
    }
  });
}
