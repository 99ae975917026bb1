// Making arrays and describing them, which every kernel call does several times.
#include "numpy_arrays.h"

#include <numpy/arrayobject.h>

#include <bit>
#include <string>

#include "runtime.h"

bool as_array(PyObject* source, Array& array) {
  array = {};
  if (!PyArray_Check(source)) return source == Py_None;
  auto* object = reinterpret_cast<PyArrayObject*>(source);
  array = {object, PyArray_SIZE(object), PyArray_ITEMSIZE(object)};
  return true;
}

namespace {

// The axis at this place in memory, counting from the outermost. An order of None is row-major.
int axis_at(nb::handle order, int place, int ndim) {
  const int axis = order.is_none() ? place : nb::cast<int>(order[place]);
  if (axis < 0 || axis >= ndim) throw nb::index_error("order names an axis that does not exist");
  return axis;
}

bool lies_in(const Array& x, nb::handle order) {
  if (!x || order.is_none()) return !x || PyArray_IS_C_CONTIGUOUS(x.object);
  for (Index place = x.ndim() - 1, dense = x.itemsize; place >= 0; --place) {
    const int axis = axis_at(order, place, x.ndim());
    if (x.shape(axis) != 1 && PyArray_STRIDE(x.object, axis) != dense) return false;
    dense *= x.shape(axis);
  }
  return true;
}

nb::object empty(const nb::tuple& shape, nb::handle dtype, nb::handle order) {
  constexpr npy_intp kCachedFrom = 32 << 10;  // bytes; below this, malloc reuses memory well
  const int ndim = shape.size();
  if (!PyArray_DescrCheck(dtype.ptr()) || ndim > NPY_MAXDIMS) throw nb::type_error("empty");
  auto* type = reinterpret_cast<PyArray_Descr*>(dtype.ptr());
  npy_intp sizes[NPY_MAXDIMS], strides[NPY_MAXDIMS], bytes = PyDataType_ELSIZE(type);
  for (int place = ndim - 1; place >= 0; --place) {
    const int axis = axis_at(order, place, ndim);
    sizes[axis] = nb::cast<npy_intp>(shape[axis]), strides[axis] = bytes;
    if (__builtin_mul_overflow(bytes, sizes[axis], &bytes) || bytes >> 56) throw std::bad_alloc();
  }
  void* memory = bytes >= kCachedFrom ? take_memory(bytes) : nullptr;
  nb::object owner;
  if (memory) owner = nb::capsule(memory, [](void* memory) noexcept { return_memory(memory); });
  dtype.inc_ref();  // the array takes this reference
  PyObject* array = PyArray_NewFromDescr(&PyArray_Type, type, ndim, sizes, strides, memory,
                                         memory ? NPY_ARRAY_WRITEABLE : 0, nullptr);
  if (!array) throw nb::python_error();
  if (memory) PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array), owner.release().ptr());
  return nb::steal(array);
}

// Appends all that a check could ask of `value` without reading an array's elements.
bool describe(PyObject* value, std::string& text, int depth = 0) {
  auto add = [&](auto... facts) {  // seven bits to a byte: Python hashes short keys sooner
    for (uint64_t rest : {uint64_t(facts)...}) {
      for (; rest >= 128; rest >>= 7) text.push_back(rest | 128);
      text.push_back(rest);
    }
  };
  if (PyArray_CheckExact(value)) {
    auto* array = reinterpret_cast<PyArrayObject*>(value);
    const int ndim = PyArray_NDIM(array);
    add('a', PyArray_TYPE(array), PyArray_ISNOTSWAPPED(array), PyArray_FLAGS(array), ndim);
    for (int i = 0; i < ndim; ++i) add(PyArray_DIM(array, i), PyArray_STRIDE(array, i));
  } else if (PyTuple_Check(value) || PyList_Check(value)) {
    add('s', PySequence_Fast_GET_SIZE(value));
    for (Index i = 0; i < PySequence_Fast_GET_SIZE(value); ++i)
      if (depth > 4 || !describe(PySequence_Fast_GET_ITEM(value, i), text, depth + 1)) return false;
  } else if (int overflow; PyLong_Check(value)) {
    add('i', PyLong_AsLongLongAndOverflow(value, &overflow));
    return !overflow;
  } else if (PyFloat_Check(value)) {
    add('f', std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(value)));
  } else if (PyUnicode_CheckExact(value)) {
    add('u', PyObject_Hash(value));
  } else {
    add('n');
    return value == Py_None;
  }
  return true;
}

nb::object signature(nb::handle values) {
  std::string text;
  text.reserve(1000);
  if (!describe(values.ptr(), text)) return nb::none();
  return nb::bytes(text.data(), text.size());
}

}  // namespace

void define_numpy_arrays(nb::module_& module) {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  define(module, "lies_in", lies_in);
  module.def("empty", empty, nb::arg(), nb::arg(), nb::arg().none() = nb::none());
  define(module, "signature", signature);
}
