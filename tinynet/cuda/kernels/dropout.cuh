// Dropout's mask: a hash of a key and of each element's number.

__device__ inline unsigned scramble(unsigned bits) {
  bits = (bits ^ bits >> 16) * 0x85EBCA6B;
  bits = (bits ^ bits >> 13) * 0xC2B2AE35;
  return bits ^ bits >> 16;
}

__device__ inline bool is_kept(Index i, Key key, Index threshold) {
  return scramble(scramble(i + key) ^ unsigned((i >> 32) + (key >> 32))) >> 8 >= threshold;
}
