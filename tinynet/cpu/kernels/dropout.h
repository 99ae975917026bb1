// Dropout's mask: a hash of a key and of each element's number. dispatch/pointwise.py has the
// maths.
#pragma once

#include "simd.h"

struct Dropout {
  uint32_t threshold;  // an element is kept if its draw of 24 bits reaches this
  double scale;
  uint64_t key;

  // The scale or 0, for the elements whose 64-bit numbers have these halves.
  template <class T, class Words>
  INLINE Vec<T> factors(Words low, Words high) const {
    const Words bits = mixed(mixed(low + uint32_t(key)) ^ (high + uint32_t(key >> 32)));
    const auto draw = __builtin_convertvector(bits >> 8, Vec<Bits<T>>);
    return draw >= Bits<T>(threshold) ? splat<T>(scale) : 0;
  }

 private:
  // The finishing step of MurmurHash3.
  template <class Words>
  static INLINE Words mixed(Words bits) {
    bits = (bits ^ bits >> 16) * 0x85EBCA6B;
    bits = (bits ^ bits >> 13) * 0xC2B2AE35;
    return bits ^ bits >> 16;
  }
};
