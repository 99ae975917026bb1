// Runs a program over one tile at a time. Each step is a loop over a tile that is in the
// first-level cache, so a formula costs one pass over memory and needs no compiler.
#pragma once

#include <span>

#include "conversions.h"
#include "runtime.h"
#include "scalar_functions.h"

constexpr int kMostSlots = 64, kMostTemporaries = 16;

// As cpu/pointwise.py encodes it. Slots hold the inputs, then the constants, then temporaries.
struct Step {
  uint8_t function, arguments[3], target;
};

// A program and its inputs. Arrays go in the walk from slot 1 on; slot 0 is for the result.
struct Call {
  struct Input {
    int array;  // its slot in the walk, or 0 for a number
    double real;
    int64_t integer;
  };

  std::span<const Step> steps;
  Input inputs[kMostSlots];
  Array arrays[kMostArrays];
  int input_count = 0, array_count = 1;
  Space space;

  // Returns false for inputs that are left to the portable kernel, which also reports bad ones.
  bool read(const nb::bytes& code, const nb::tuple& given, const nb::tuple& constants) {
    steps = {static_cast<const Step*>(code.data()), code.size() / sizeof(Step)};
    for (const nb::tuple* values : {&given, &constants})
      for (nb::handle value : *values)
        if (!add_input(value.ptr())) return false;
    return true;
  }

  bool only_copies() const { return steps.size() == 1 && steps[0].function == 0; }

  void place_inputs() {
    for (int slot = 1; slot < array_count; ++slot) space.place(slot, arrays[slot]);
  }

  template <class T>
  double cycles_each() const {
    constexpr double kMemoryCycles = 1.5;  // to bring one array's vector from a far cache
    double total = kMemoryCycles * array_count;
    for (const Step& step : steps) total += scalar_functions<T>()[step.function].cycles;
    return total / kLanes<T>;
  }

 private:
  bool add_input(PyObject* value) {
    Input& input = inputs[input_count++] = {};
    if (PyFloat_Check(value)) {
      input.real = PyFloat_AS_DOUBLE(value);
      return true;
    }
    if (int overflow; PyLong_Check(value)) {
      input.integer = PyLong_AsLongLongAndOverflow(value, &overflow);
      input.real = input.integer;
      return !overflow;
    }
    if (array_count == kMostArrays) return false;
    input.array = array_count++;
    return as_array(value, arrays[input.array]) && space.broadcast_with(arrays[input.array]);
  }
};

template <class T>
class Interpreter {
 public:
  Interpreter(const Call& call, const Walk& walk)
      : call_(call), walk_(walk), functions_(scalar_functions<T>().data()) {
    only_copies_ = call.only_copies();
    for (int i = 0; i < call.input_count; ++i) {
      const Call::Input& input = call.inputs[i];
      if (input.array) {
        loaded_[input.array].start = nullptr;
        continue;
      }
      numbers_[i] = splat(std::is_floating_point_v<T> ? T(input.real) : T(input.integer));
      operands_[i] = {reinterpret_cast<const T*>(numbers_ + i), 0};
    }
  }

  // The program's values for the tile. They may be written to `destination`, if that is given.
  const T* run(const Tile& tile, T* destination = nullptr) {
    // Steps work on whole vectors, so a ragged tile must be in buffers, which have room.
    const bool is_whole = tile.size() % kLanes<T> == 0;
    for (int i = 0; i < call_.input_count; ++i)
      if (const int slot = call_.inputs[i].array) operands_[i] = operand(slot, tile, is_whole);
    if (const auto& source = operands_[call_.steps[0].arguments[0]]; only_copies_ && source.mask)
      return source.data;
    T* out = nullptr;
    for (const Step& step : call_.steps) {
      const bool is_direct = &step == &call_.steps.back() && destination && is_whole;
      out = is_direct ? destination : temporaries_[step.target - call_.input_count];
      functions_[step.function].run(operands_, step.arguments, out, tile.size());
      operands_[step.target] = {out, -1};
    }
    return out;
  }

  // Spares a row the buffers, by ending it with a vector that overlaps the one before. That vector
  // is computed first, since `destination` may be an operand.
  void run_ragged_row(const Tile& row, T* destination) {
    const Index last = row.columns - kLanes<T>;
    Tile part{1, kLanes<T>, {}};
    for (int slot = 1; slot < call_.array_count; ++slot)
      part.at[slot] = row.at[slot] + last * walk_.column_stride(slot);
    const Vec<T> ending = load(run(part));
    part = row;
    part.columns -= row.columns % kLanes<T>;
    if (const T* values = run(part, destination); values != destination)
      convert_run(values, destination, part.columns);
    store(destination + last, ending);
  }

 private:
  using Buffer = T[kTile<T> + kLanes<T>];
  struct Loaded {
    const char* start;
    Index rows, columns;
  };

  const Call& call_;
  const Walk& walk_;
  const ScalarFunction<T>* functions_;
  bool only_copies_;
  Operand<T> operands_[kMostSlots];
  Loaded loaded_[kMostArrays];  // what each buffer holds, since a broadcast tile comes again
  Vec<T> numbers_[kMostSlots];
  alignas(64) Buffer buffers_[kMostArrays], temporaries_[kMostTemporaries];

  INLINE Operand<T> operand(int slot, const Tile& tile, bool is_whole) {
    const Strided array{call_.arrays[slot].type, walk_.row_stride(slot), walk_.column_stride(slot)};
    if (array.type == kTypeOf<T> && is_dense<T>(array, tile) && (is_whole || only_copies_))
      return {reinterpret_cast<const T*>(tile.at[slot]), -1};
    const bool repeats = array.column_stride == 0 && (array.row_stride == 0 || tile.rows == 1);
    const Index rows = repeats ? 1 : tile.rows, columns = repeats ? kLanes<T> : tile.columns;
    Loaded& held = loaded_[slot];
    if (held.start != tile.at[slot] || held.rows != rows || held.columns != columns) {
      held = {tile.at[slot], rows, columns};
      load_tile(array, tile.at[slot], {rows, columns}, buffers_[slot]);
      store(buffers_[slot] + rows * columns, splat<T>(1));  // harmless to any function
    }
    return {buffers_[slot], repeats ? 0 : -1};
  }
};
