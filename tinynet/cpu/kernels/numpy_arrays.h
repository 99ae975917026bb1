// NumPy arrays as kernel arguments. Reading their headers directly is several times as fast as
// DLPack, and a small net's step passes over a hundred of them.
#pragma once

#include <nanobind/nanobind.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL tinynet_numpy_api
#include <numpy/ndarraytypes.h>

#include "simd.h"

namespace nb = nanobind;

// An array, or None. Kernels trust its shape and type: tinynet.dispatch has checked them.
struct Array {
  PyArrayObject* object;

  explicit operator bool() const { return object; }
  void* data() const { return object ? PyArray_DATA(object) : nullptr; }
  int ndim() const { return PyArray_NDIM(object); }
  Index shape(int axis) const { return PyArray_DIM(object, axis); }
  Index stride(int axis) const { return PyArray_STRIDE(object, axis) >> __builtin_ctzll(itemsize); }
  Index size, itemsize;
};

template <class T>
const T* read(const Array& array) {
  return static_cast<const T*>(array.data());
}
template <class T>
T* write(const Array& array) {
  return static_cast<T*>(array.data());
}

bool as_array(PyObject* source, Array& array);

template <>
struct nb::detail::type_caster<Array> {
  NB_TYPE_CASTER(Array, const_name("numpy.ndarray"))
  bool from_python(handle source, auto, cleanup_list*) noexcept {
    return as_array(source.ptr(), value);
  }
};
