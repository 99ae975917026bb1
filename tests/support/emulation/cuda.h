// Lets a C++ compiler run CUDA kernels: one fiber for each thread, one block at a time.
//
// A fiber runs until it meets a barrier or ends, so a read that needs a barrier and has none sees
// stale data in one of the two orders, first thread to last or last to first.
// A shuffle stops only its own warp, so it cannot stand in for a barrier.

#include <math.h>
#include <setjmp.h>
#include <string.h>
#include <ucontext.h>

#include <algorithm>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>

#define __global__
#define __device__
#define __forceinline__ inline
#define __shared__ static

static struct {
  unsigned x;
} threadIdx, blockIdx, blockDim, gridDim;

static double __longlong_as_double(long long bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }

namespace emulation {

struct Fiber {
  jmp_buf resume;  // far quicker than swapcontext, which only starts a fiber
  bool started, ended;
  alignas(16) char stack[1 << 16];
};
static Fiber fibers[1024];
static jmp_buf scheduler;
static std::function<void()> body;
static unsigned rounds, shuffling;  // a round runs each thread of a warp until it stops

static void pause() {
  if (!_setjmp(fibers[threadIdx.x].resume)) _longjmp(scheduler, 1);
}

static void serve() {
  for (;; pause()) {
    body();
    fibers[threadIdx.x].ended = true;
  }
}

static void run(Fiber& fiber) {
  if (_setjmp(scheduler)) return;
  if (fiber.started) _longjmp(fiber.resume, 1);
  fiber.started = true;
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = fiber.stack, .ss_size = sizeof fiber.stack};
  makecontext(&context, serve, 0);
  setcontext(&context);
}

// Runs a warp up to the next barrier. False if only some of its threads met a shuffle.
static bool run_warp(unsigned first, bool reverse) {
  const unsigned count = std::min(blockDim.x - first, 32u);
  do {
    rounds++, shuffling = 0;
    for (unsigned t = 0; t < count; t++) {
      threadIdx.x = first + (reverse ? count - 1 - t : t);
      run(fibers[threadIdx.x]);
    }
  } while (shuffling == count);
  return !shuffling;
}

// False if the threads of a block went different ways around a barrier or a shuffle.
static bool run_block(bool reverse) {
  const unsigned count = blockDim.x, warps = (count + 31) / 32;
  for (unsigned t = 0; t < count; t++) fibers[t].ended = false;
  unsigned ended = 0;
  bool together = true;
  while (!ended && together) {
    for (unsigned w = 0; w < warps; w++)
      together &= run_warp(32 * (reverse ? warps - 1 - w : w), reverse);
    for (unsigned t = 0; t < count; t++) ended += fibers[t].ended;
  }
  if (ended < count)
    for (unsigned t = 0; t < count; t++) fibers[t].started = false;
  return ended == count;
}

template <class... Args, size_t... I>
void call(void (*kernel)(Args...), void** args, std::index_sequence<I...>) {
  kernel(*static_cast<Args*>(args[I])...);
}

template <class... Args>
bool launch(void (*kernel)(Args...), unsigned blocks, unsigned threads, bool reverse, void** args) {
  body = [=] { call(kernel, args, std::index_sequence_for<Args...>()); };
  gridDim.x = blocks, blockDim.x = threads;
  for (unsigned b = 0; b < blocks; b++) {
    blockIdx.x = reverse ? blocks - 1 - b : b;
    if (!run_block(reverse)) return false;
  }
  return true;
}

// A type as NumPy would name it, such as "f4", with a star in front for a pointer.
template <class T>
std::string describe() {
  if constexpr (std::is_pointer_v<T>) return "*" + describe<std::remove_pointer_t<T>>();
  if (std::is_same_v<const T, const bool>) return "b1";
  const char* kind = std::is_floating_point_v<T> ? "f"
                     : std::is_signed_v<T>       ? "i"
                     : std::is_unsigned_v<T>     ? "u"
                                                 : "V";
  return kind + std::to_string(sizeof(T));
}

template <class... Args>
const char* signature(void (*)(Args...)) {
  static const std::string text = ((describe<Args>() + " ") + ...);
  return text.c_str();
}

}  // namespace emulation

static void __syncthreads() { emulation::pause(); }

static float from_half(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
static unsigned short to_half(float x) { return __builtin_bit_cast(unsigned short, _Float16(x)); }

// CUDA's functions that the C library lacks.

template <class T>
T normcdf(T x) {
  return erfc(x * -M_SQRT1_2l) / 2;
}

// The y >= 0 at which `is_below` ends, by halving the range of a double's bits.
template <class Test>
double bisected(Test is_below) {
  long long low = 0, high = __builtin_bit_cast(long long, 40.0);
  while (low < high) {
    const long long middle = low + (high - low) / 2;
    is_below(__longlong_as_double(middle)) ? low = middle + 1 : high = middle;
  }
  return __longlong_as_double(low);
}

template <class T>
T erfinv(T x) {
  const double size = fabs(x);
  auto is_below = [=](double y) { return size < 0.5 ? erf(y) < size : erfc(y) > 1 - size; };
  return copysign(size < 1 ? bisected(is_below) : size == 1 ? INFINITY : NAN, x);
}

template <class T>
T normcdfinv(T p) {
  if (!(p < 0.25 || p > 0.75)) return M_SQRT2 * erfinv(2.0 * p - 1);
  const double tail = p < 0.5 ? p : 1 - p;
  auto is_below = [=](double y) { return normcdf(-y) > tail; };
  return copysign(tail > 0 ? bisected(is_below) : tail == 0 ? INFINITY : NAN, p - 0.5);
}

template <class T>
T __shfl_xor_sync(unsigned, T value, int distance) {
  static T offers[2][32];  // two, since a thread makes its next offer before others have read
  T* offered = offers[emulation::rounds % 2];
  offered[threadIdx.x % 32] = value;
  emulation::shuffling++;
  emulation::pause();
  return offered[threadIdx.x % 32 ^ distance];
}

#define VISIBLE extern "C" __attribute__((visibility("default")))
#define EXPORT(number, ...)                                                                   \
  VISIBLE const char* signature##number() { return emulation::signature(&__VA_ARGS__); }      \
  VISIBLE bool launch##number(unsigned blocks, unsigned threads, bool reverse, void** args) { \
    return emulation::launch(&__VA_ARGS__, blocks, threads, reverse, args);                   \
  }
