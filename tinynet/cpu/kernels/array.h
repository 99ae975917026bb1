// An array as kernels see it: where its elements are, and nothing of who owns them.
#pragma once

#include "simd.h"

enum class Type { kBool, kUint8, kInt8, kInt16, kInt32, kInt64, kHalf, kFloat, kDouble, kOther };

// An array, or None. Kernels trust its shape and type: tinynet.dispatch has checked them.
struct Array {
  void* memory;
  Type type;
  int axis_count;
  const Index *sizes, *byte_strides;
  Index size, itemsize;
  bool is_row_major, is_writable;

  explicit operator bool() const { return itemsize; }
  void* data() const { return memory; }
  int ndim() const { return axis_count; }
  Index shape(int axis) const { return sizes[axis]; }
  Index stride(int axis) const { return byte_strides[axis] >> __builtin_ctzll(itemsize); }
};

template <class T>
const T* read(const Array& array) {
  return static_cast<const T*>(array.data());
}
template <class T>
T* write(const Array& array) {
  return static_cast<T*>(array.data());
}
