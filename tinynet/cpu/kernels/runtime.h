// What every kernel uses: its export to Python, scratch memory, and threads.
#pragma once

#include <new>
#include <optional>
#include <vector>

#include "numpy_arrays.h"

// Lets other Python threads run while it lives, unless the work is over sooner than that pays.
class Unlocked {
 public:
  explicit Unlocked(Index elements) {
    constexpr Index kWorthUnlocking = 8192;
    if (elements >= kWorthUnlocking) release_.emplace();
  }

 private:
  std::optional<nb::gil_scoped_release> release_;
};

// Calls kernel<T>() for the array's type, float or double, with other Python threads running.
// `elements` is how many it works on, for a kernel that is often brief.
template <class Kernel>
void for_type(const Array& array, Index elements, Kernel kernel) {
  const Unlocked unlocked(elements);
  if (array.type == Type::kFloat) return kernel.template operator()<float>();
  kernel.template operator()<double>();
}
void for_type(const Array& array, auto kernel) { for_type(array, INT64_MAX, kernel); }

// Exports a kernel. An array that it can do without may be None.
template <class Result, class... Arguments>
void define(nb::module_& module, const char* name, Result (*kernel)(Arguments...)) {
  module.def(name, kernel, (void(sizeof(Arguments)), nb::arg().none())...);
}

// Memory that is aligned to a cache line, and reused so that it need not be paged in again.
void* take_memory(size_t bytes);
void return_memory(void* memory);

// Uninitialised memory, for the length of a scope.
template <class T>
class Scratch {
 public:
  explicit Scratch(double count) {  // a double, so that no product of sizes can overflow
    if (count > 0x1p56) throw std::bad_alloc();
    const size_t bytes = size_t(count) * sizeof(T);
    data_ = bytes > sizeof small_ ? take_memory(bytes) : small_;
  }
  Scratch(const Scratch&) = delete;
  ~Scratch() {
    if (data_ != small_) return_memory(data_);
  }
  operator T*() const { return static_cast<T*>(data_); }

 private:
  void* data_;
  alignas(64) char small_[kSanitized ? 1 : 4096];  // spares the lock that all threads share
};

int team_size();  // the most threads that share a kernel's tasks
void run_tasks(Index count, double cycles, void (*run)(void*, Index), void* context);

// Calls task(i) for each i below count, on several threads if `cycles` of work repay that.
// Kernels cut their sums by shape alone, so the bits never depend on the number of threads.
template <class Task>
void parallel_for(Index count, double cycles, Task task) {
  run_tasks(
      count, cycles, [](void* context, Index i) { (*static_cast<Task*>(context))(i); }, &task);
}

// Calls task(begin, end) for runs of the `count` items, each of which takes about `cycles`.
template <class Task>
void parallel_runs(Index count, double cycles, Task task) {
  constexpr double kTaskCycles = 8192;
  constexpr double kCheapItem = 16;  // such items are elements, and runs of them are whole vectors
  const Index least = count * cycles / kTaskCycles + 1;
  const Index tasks = least > 1 ? round_up(least, 2) : 1;  // an odd number shares out badly
  const Index run =
      round_up(std::max<Index>(ceil_div(count, tasks), 1), cycles < kCheapItem ? 64 : 1);
  parallel_for(ceil_div(count, run), count * cycles,
               [=](Index i) { task(i * run, std::min(count, (i + 1) * run)); });
}

// Calls visit(start, count) for each vector of `size` elements, in parallel.
template <class T, class Visit>
void parallel_vectors(Index size, double cycles_each, Visit visit) {
  parallel_runs(size, cycles_each, [&](Index begin, Index end) {
    auto local = visit;  // a copy that stores cannot alias, so it stays in registers
    for_vectors<T>(end - begin, [&](Index i, Index n) INLINE_LAMBDA { local(begin + i, n); });
  });
}
