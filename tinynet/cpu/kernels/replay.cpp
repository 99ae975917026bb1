// The loops of tn.compile: comparing its guards, and calling a tape's steps.
#include "runtime.h"

namespace {

// A slot of compiling/state.py: the contents of `holder`, an item of a dict, or an attribute.
nb::object read_slot(nb::handle holder, nb::handle key) {
  if (key.ptr() == Py_Ellipsis) return nb::tuple(holder);
  if (!PyDict_Check(holder.ptr())) return nb::getattr(holder, key, Py_NotImplemented);
  PyObject* item = PyDict_GetItem(holder.ptr(), key.ptr());
  return nb::borrow(item ? item : Py_NotImplemented);
}

// Whether they are one object, or equal numbers, strings or tuples of such.
bool is_same(PyObject* a, PyObject* b) {
  if (a == b) return true;
  if (Py_TYPE(a) != Py_TYPE(b)) return false;
  if (PyFloat_Check(a) || PyLong_Check(a) || PyUnicode_Check(a))
    return nb::handle(a).equal(nb::handle(b));
  if (!PyTuple_Check(a) || PyTuple_GET_SIZE(a) != PyTuple_GET_SIZE(b)) return false;
  for (Index i = 0; i < PyTuple_GET_SIZE(a); ++i)
    if (!is_same(PyTuple_GET_ITEM(a, i), PyTuple_GET_ITEM(b, i))) return false;
  return true;
}

struct Slot {
  PyObject *holder, *key, *wanted;

  explicit Slot(PyObject* tuple)
      : holder(PyTuple_GET_ITEM(tuple, 0)),
        key(PyTuple_GET_ITEM(tuple, 1)),
        wanted(PyTuple_GET_ITEM(tuple, 2)) {}

  // The value Ellipsis stands for all but None.
  bool allows(PyObject* found) const {
    return found == wanted || (wanted == Py_Ellipsis ? found != Py_None : is_same(found, wanted));
  }
};

// Whether each (holder, key, value, ...) still holds.
bool unchanged(const nb::list& list) {
  PyObject *const *next = PySequence_Fast_ITEMS(list.ptr()), *const *end = next + list.size();
  while (next < end) {
    const Slot slot(*next++);
    if (slot.key != Py_Ellipsis || !PyDict_CheckExact(slot.holder)) {
      if (!slot.allows(read_slot(slot.holder, slot.key).ptr())) return false;
      continue;
    }
    // A dict's keys. Its items' slots follow in order, so one walk checks them with no lookup.
    const Index count = PyDict_GET_SIZE(slot.holder);
    if (count != PyTuple_GET_SIZE(slot.wanted)) return false;
    PyObject *key, *value;
    for (Py_ssize_t position = 0, i = 0; i < count; ++i) {
      if (!PyDict_Next(slot.holder, &position, &key, &value)) return false;
      if (!is_same(key, PyTuple_GET_ITEM(slot.wanted, i))) return false;
      if (next == end) continue;
      if (const Slot item(*next); item.holder == slot.holder && item.key == key) {
        if (!item.allows(value)) return false;
        ++next;
      }
    }
  }
  return true;
}

// Makes each call, (function, arguments). First, each list of `windows` moves to its buffer: they
// are the arrays among the arguments, and the first of them marks where the buffer starts.
void replay(const nb::list& calls, const nb::list& windows, const nb::list& buffers) {
  for (size_t i = 0; i < windows.size(); ++i) {
    const auto arrays = nb::borrow<nb::list>(windows[i]);
    if (const Index distance = data_of(buffers[i]) - data_of(arrays[0]))
      for (nb::handle array : arrays) data_of(array) += distance;
  }
  for (nb::handle item : calls) {
    const auto call = nb::borrow<nb::tuple>(item);
    const nb::object result = nb::steal(PyObject_Call(call[0].ptr(), call[1].ptr(), nullptr));
    if (!result) throw nb::python_error();
    if (result.is(declined())) throw std::runtime_error("compile: arrays overlap that did not");
  }
}

}  // namespace

void define_replay(nb::module_& module) {
  define(module, "read_slot", read_slot);
  define(module, "unchanged", unchanged);
  define(module, "replay", replay);
  module.def("address", [](nb::handle array) { return uintptr_t(data_of(array)); });
}
