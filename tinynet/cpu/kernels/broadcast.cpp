// Arithmetic, selection and copies, on operands that are broadcast to the output's shape.
// Each kernel returns false, and does nothing, if an operand jumps along the output's rows.
#include <array>

#include "runtime.h"

namespace {

// One row of an operand. A step of 0 repeats its first element.
template <class T>
struct Row {
  const char* data;
  Index step;

  INLINE Vec<T> values(Index i, Index n) const {
    const T* from = reinterpret_cast<const T*>(data);
    return step ? load(from + i, n) : splat(*from);
  }
  INLINE Vec<Bits<T>> flags(Index i, Index n) const {
    if (!step) return splat<Bits<T>>(*data);
    const auto bytes = load<char, kLanes<T>>(data + i, n);
    return __builtin_convertvector(__builtin_convertvector(bytes, Vec<int16_t, kLanes<T>>),
                                   Vec<Bits<T>>);
  }
};

template <size_t N>
struct Axis {
  Index size;
  std::array<Index, N> steps;  // in bytes, for each array
};

// The axes in the memory order of the last array, innermost first, and merged where possible.
template <size_t N>
std::vector<Axis<N>> merged_axes(const std::array<Array, N>& arrays) {
  std::vector<Axis<N>> axes, merged;
  for (int back = 1; back <= arrays.back().ndim(); ++back) {
    Axis<N> axis{arrays.back().shape(arrays.back().ndim() - back), {}};
    for (size_t k = 0; k < N; ++k)
      if (const int own = arrays[k].ndim() - back; own >= 0 && arrays[k].shape(own) > 1)
        axis.steps[k] = arrays[k].stride(own) * arrays[k].itemsize;
    if (axis.size > 1) axes.push_back(axis);
  }
  std::sort(axes.begin(), axes.end(),
            [](auto& a, auto& b) { return a.steps.back() < b.steps.back(); });
  for (const Axis<N>& axis : axes) {
    bool continues = !merged.empty();
    for (size_t k = 0; continues && k < N; ++k)
      continues = axis.steps[k] == merged.back().steps[k] * merged.back().size;
    continues ? void(merged.back().size *= axis.size) : merged.push_back(axis);
  }
  while (merged.size() < 2) merged.push_back({1, {}});
  return merged;
}

// Writes function(rows, i, n) to each vector of the last array.
template <size_t N>
bool broadcast(const std::array<Array, N>& arrays, auto function) {
  const auto axes = merged_axes(arrays);
  const Axis<N> inner = axes[0], next = axes[1];
  for (size_t k = 0; k < N; ++k)
    if (inner.steps[k] != arrays[k].itemsize && (inner.steps[k] || k == N - 1)) return false;
  for_type(arrays.back(), [&]<class T>() {
    parallel_runs(arrays.back().size, 0.3 + 8.0 / inner.size, [&](Index begin, Index end) {
      std::array<Row<T>, N> rows;
      for (Index left = 0, column = begin % inner.size; begin < end; column = 0, --left) {
        if (left == 0) {  // the first row, or the first after `next` has wrapped around
          Index rest = begin / inner.size;
          left = next.size - rest % next.size;
          for (size_t k = 0; k < N; ++k) rows[k] = {read<char>(arrays[k]), inner.steps[k]};
          for (size_t i = 1; i < axes.size(); rest /= axes[i++].size)
            for (size_t k = 0; k < N; ++k) rows[k].data += rest % axes[i].size * axes[i].steps[k];
        } else {
          for (size_t k = 0; k < N; ++k) rows[k].data += next.steps[k];
        }
        const Index count = std::min(inner.size - column, end - begin);
        T* out = const_cast<T*>(reinterpret_cast<const T*>(rows.back().data)) + column;
        for_vectors<T>(count, [=](Index i, Index n) INLINE_LAMBDA {
          store(out + i, function(rows, column + i, n), n);
        });
        begin += count;
      }
    });
  });
  return true;
}

bool copy(const Array& x, const Array& out) {
  return broadcast<2>(
      {x, out}, [](auto& rows, Index i, Index n) INLINE_LAMBDA { return rows[0].values(i, n); });
}

enum Kind { kAdd, kSub, kMul, kDiv };

bool arithmetic(int kind, const Array& a, const Array& b, const Array& out) {
  return broadcast<3>({a, b, out}, [=](auto& rows, Index i, Index n) INLINE_LAMBDA {
    const auto x = rows[0].values(i, n), y = rows[1].values(i, n);
    return kind == kAdd ? x + y : kind == kSub ? x - y : kind == kMul ? x * y : x / y;
  });
}

bool where(const Array& condition, const Array& a, const Array& b, const Array& out) {
  return broadcast<4>({condition, a, b, out}, [](auto& rows, Index i, Index n) INLINE_LAMBDA {
    return rows[0].flags(i, n) != 0 ? rows[1].values(i, n) : rows[2].values(i, n);
  });
}

}  // namespace

void define_broadcast(nb::module_& module) {
  define(module, "copy", copy);
  define(module, "arithmetic", arithmetic);
  define(module, "where", where);
}
