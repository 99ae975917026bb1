// Making arrays and describing them, which every kernel call does several times.
#include "numpy_arrays.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <bit>
#include <string>

#include "runtime.h"

namespace python {  // before 3.13, its header gives these two the wrong linkage for C++
extern "C" int PyTraceMalloc_Track(unsigned domain, uintptr_t address, size_t bytes);
extern "C" int PyTraceMalloc_Untrack(unsigned domain, uintptr_t address);
}  // namespace python

static_assert(sizeof(npy_intp) == sizeof(Index));

Type type_of(nb::handle dtype) {
  auto* type = reinterpret_cast<PyArray_Descr*>(dtype.ptr());
  if (!PyArray_ISNBO(type->byteorder)) return Type::kOther;
  switch (type->type_num) {
    case NPY_BOOL:
      return Type::kBool;
    case NPY_UBYTE:
      return Type::kUint8;
    case NPY_BYTE:
      return Type::kInt8;
    case NPY_SHORT:
      return Type::kInt16;
    case NPY_INT:
      return Type::kInt32;
    case NPY_LONG:
    case NPY_LONGLONG:
      return Type::kInt64;
    case NPY_HALF:
      return Type::kHalf;
    case NPY_FLOAT:
      return Type::kFloat;
    case NPY_DOUBLE:
      return Type::kDouble;
    default:
      return Type::kOther;
  }
}

bool as_array(PyObject* source, Array& array) {
  array = {};
  if (!PyArray_Check(source)) return source == Py_None;
  auto* object = reinterpret_cast<PyArrayObject*>(source);
  const nb::handle dtype = reinterpret_cast<PyObject*>(PyArray_DESCR(object));
  array = {.memory = PyArray_DATA(object),
           .type = PyArray_ISALIGNED(object) ? type_of(dtype) : Type::kOther,
           .axis_count = PyArray_NDIM(object),
           .sizes = reinterpret_cast<const Index*>(PyArray_DIMS(object)),
           .byte_strides = reinterpret_cast<const Index*>(PyArray_STRIDES(object)),
           .size = 1,
           .itemsize = PyArray_ITEMSIZE(object),
           .is_row_major = bool(PyArray_IS_C_CONTIGUOUS(object)),
           .is_writable = bool(PyArray_ISWRITEABLE(object))};
  for (int axis = 0; axis < array.ndim(); ++axis) array.size *= array.shape(axis);
  return true;
}

nb::object new_array(nb::handle dtype, int ndim, const Index* shape, const int* order) {
  constexpr npy_intp kCachedFrom = 32 << 10;  // bytes; below this, malloc reuses memory well
  auto* type = reinterpret_cast<PyArray_Descr*>(dtype.ptr());
  npy_intp sizes[NPY_MAXDIMS], strides[NPY_MAXDIMS], bytes = PyDataType_ELSIZE(type);
  for (int place = ndim - 1; place >= 0; --place) {
    const int axis = order[place];
    sizes[axis] = shape[axis], strides[axis] = bytes;
    if (__builtin_mul_overflow(bytes, sizes[axis], &bytes) || bytes >> 56) throw std::bad_alloc();
  }
  void* memory = bytes >= kCachedFrom ? take_memory(bytes) : nullptr;
  nb::object owner;
  if (memory) {
    constexpr unsigned kTracedAs = 389047;  // NumPy's domain in tracemalloc
    python::PyTraceMalloc_Track(kTracedAs, uintptr_t(memory), bytes);
    owner = nb::capsule(memory, [](void* memory) noexcept {
      python::PyTraceMalloc_Untrack(kTracedAs, uintptr_t(memory));
      return_memory(memory);
    });
  }
  dtype.inc_ref();  // the array takes this reference
  PyObject* array = PyArray_NewFromDescr(&PyArray_Type, type, ndim, sizes, strides, memory,
                                         memory ? NPY_ARRAY_WRITEABLE : 0, nullptr);
  if (!array) throw nb::python_error();
  if (memory) PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array), owner.release().ptr());
  return nb::steal(array);
}

char*& data_of(nb::handle array) {
  if (!PyArray_Check(array.ptr())) throw nb::type_error("expected an ndarray");
  return reinterpret_cast<PyArrayObject_fields*>(array.ptr())->data;
}

namespace {

// An array over the memory of `owner`, from `offset` bytes past its first element.
nb::object view(nb::handle owner, Index offset, const nb::tuple& shape, const nb::tuple& strides,
                nb::handle dtype) {
  const size_t ndim = shape.size();
  if (!PyArray_DescrCheck(dtype.ptr()) || ndim > NPY_MAXDIMS || strides.size() != ndim)
    throw nb::type_error("view");
  npy_intp sizes[NPY_MAXDIMS], steps[NPY_MAXDIMS];
  for (size_t i = 0; i < ndim; ++i)
    sizes[i] = nb::cast<Index>(shape[i]), steps[i] = nb::cast<Index>(strides[i]);
  char* data = data_of(owner) + offset;
  const int flags = PyArray_FLAGS(reinterpret_cast<PyArrayObject*>(owner.ptr()));
  auto* type = reinterpret_cast<PyArray_Descr*>(dtype.inc_ref().ptr());
  PyObject* array = PyArray_NewFromDescr(&PyArray_Type, type, ndim, sizes, steps, data,
                                         flags & NPY_ARRAY_WRITEABLE, nullptr);
  if (!array) throw nb::python_error();
  PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array), owner.inc_ref().ptr());
  return nb::steal(array);
}

// The axis at this place in memory, counting from the outermost. An order of None is row-major.
int axis_at(nb::handle order, int place, int ndim) {
  const int axis = order.is_none() ? place : nb::cast<int>(order[place]);
  if (axis < 0 || axis >= ndim) throw nb::index_error("order names an axis that does not exist");
  return axis;
}

bool lies_in(const Array& x, nb::handle order) {
  if (!x || order.is_none()) return !x || x.is_row_major;
  for (Index place = x.ndim() - 1, dense = x.itemsize; place >= 0; --place) {
    const int axis = axis_at(order, place, x.ndim());
    if (x.shape(axis) != 1 && x.byte_strides[axis] != dense) return false;
    dense *= x.shape(axis);
  }
  return true;
}

nb::object empty(const nb::tuple& shape, nb::handle dtype, nb::handle order) {
  const int ndim = shape.size();
  if (!PyArray_DescrCheck(dtype.ptr()) || ndim > NPY_MAXDIMS) throw nb::type_error("empty");
  Index sizes[NPY_MAXDIMS];
  int axes[NPY_MAXDIMS];
  for (int i = 0; i < ndim; ++i) {
    sizes[i] = nb::cast<Index>(shape[i]);
    axes[i] = axis_at(order, i, ndim);
  }
  return new_array(dtype, ndim, sizes, axes);
}

// A key for all that decides the type of an element-wise result: each array's type and whether it
// has axes, and each Python number's class. It is None for anything else.
nb::object type_signature(const nb::tuple& values) {
  char text[64] = {kBytes};  // plans hold the kernels of one instruction set
  size_t length = 1;
  if (values.size() >= sizeof text) return nb::none();
  for (nb::handle item : values) {
    PyObject* value = item.ptr();
    if (PyArray_CheckExact(value)) {
      auto* array = reinterpret_cast<PyArrayObject*>(value);
      const Type type = type_of(reinterpret_cast<PyObject*>(PyArray_DESCR(array)));
      if (type == Type::kOther) return nb::none();
      text[length++] = 2 * int(type) + (PyArray_NDIM(array) > 0);
    } else if (PyFloat_CheckExact(value)) {
      text[length++] = 'f';
    } else if (PyLong_CheckExact(value)) {
      text[length++] = 'i';
    } else if (PyBool_Check(value)) {
      text[length++] = 'b';
    } else {
      return nb::none();
    }
  }
  return nb::bytes(text, length);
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
  define(module, "view", view);
  module.def("empty", empty, nb::arg(), nb::arg(), nb::arg().none() = nb::none());
  define(module, "signature", signature);
  define(module, "type_signature", type_signature);
}
