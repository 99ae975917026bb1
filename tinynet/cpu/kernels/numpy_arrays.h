// NumPy arrays as kernel arguments. Reading their headers directly is several times as fast as
// DLPack, and a small net's step passes over a hundred of them.
#pragma once

#include <nanobind/nanobind.h>

#include "array.h"

namespace nb = nanobind;

// Returns false unless `source` is an ndarray or None. A misaligned array has the type kOther.
bool as_array(PyObject* source, Array& array);

// The code for a NumPy dtype.
Type type_of(nb::handle dtype);

// A dense, uninitialised ndarray. `order` lists its axes, outermost first.
nb::object new_array(nb::handle dtype, int ndim, const Index* shape, const int* order);

// Where an ndarray's first element is. Assigning to this moves the array.
char*& data_of(nb::handle array);

// What a kernel returns for a call that it leaves to the portable one.
inline nb::object declined() { return nb::borrow(Py_NotImplemented); }

template <>
struct nb::detail::type_caster<Array> {
  NB_TYPE_CASTER(Array, const_name("numpy.ndarray"))
  bool from_python(handle source, auto, cleanup_list*) noexcept {
    return as_array(source.ptr(), value);
  }
};
