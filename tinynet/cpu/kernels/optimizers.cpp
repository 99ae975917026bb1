// Optimizer steps, over all parameters in one call. dispatch/optimizers.py has the formulas.
#include <span>

#include "runtime.h"
#include "vector_math.h"

namespace {

// A list's or a tuple's items, and none for anything else.
std::span<PyObject*> items_of(nb::handle sequence) {
  PyObject* object = sequence.ptr();
  if (!PyList_Check(object) && !PyTuple_Check(object)) return {};
  return {PySequence_Fast_ITEMS(object), size_t(PySequence_Fast_GET_SIZE(object))};
}

bool is_alike(const Array& x, const Array& y) {
  return x.type == y.type && std::equal(x.sizes, x.sizes + x.ndim(), y.sizes, y.sizes + y.ndim());
}

// Calls rule(values) for each vector of each row: (parameter, gradient, state...). What it leaves
// in `values` is stored, but for the gradient. It declines unless all arrays are row-major and of
// one type, and so leaves any error to be named in Python.
template <int Width, class Rule>
nb::object step_rows(nb::handle rows, double cycles_each, Rule rule) {
  struct Row {
    void* data[Width];
    Index size;
  };
  std::vector<Row> dense;
  Array arrays[Width] = {};
  Index total = 0;
  for (nb::handle given : items_of(rows)) {
    const auto items = items_of(given);
    const Type earlier = arrays[0].type;
    if (items.size() != Width) return declined();
    Row& row = dense.emplace_back();
    for (int i = 0; i < Width; ++i) {
      Array& x = arrays[i];
      if (!as_array(items[i], x) || !x.is_row_major || !is_alike(x, arrays[0])) return declined();
      if (i != 1 && !x.is_writable) return declined();
      row.data[i] = x.data();
    }
    if (dense.size() > 1 && arrays[0].type != earlier) return declined();
    row.size = arrays[0].size, total += row.size;
  }
  const Array& array = arrays[0];
  if (array.type != Type::kFloat && array.type != Type::kDouble) return declined();
  // A task takes the same share of every parameter, so each thread meets the weights that it
  // multiplied by and the gradients that it made.
  constexpr Index kPartSize = 16384, kMostParts = 64;
  const Index parts = std::min(round_up(ceil_div(total, kPartSize), 2), kMostParts);
  for_type(array, total, [&]<class T>() {
    parallel_for(parts, total * cycles_each, [&](Index part) {
      const Rule local = rule;
      for (const Row row : dense) {
        auto edge = [&](Index i) {
          return std::min(row.size, round_up(row.size * i / parts, 256));
        };
        const Index begin = edge(part);
        for_vectors<T>(edge(part + 1) - begin, [&](Index offset, Index n) INLINE_LAMBDA {
          auto at = [&](int i) { return static_cast<T*>(row.data[i]) + begin + offset; };
          Vec<T> values[5] = {};
          UNROLL for (int i = 0; i < Width; ++i) values[i] = load(at(i), n);
          local(T(), values[0], values[1], values + 2);
          UNROLL for (int i = 0; i < Width; ++i) if (i != 1) store(at(i), values[i], n);
        });
      }
    });
  });
  return nb::none();
}

nb::object sgd_step(nb::handle rows, double lr, double momentum, double dampening, double decay,
                    bool nesterov) {
  auto rule = [=]<class T>(T, auto& parameter, auto step, auto* state) INLINE_LAMBDA {
    if (decay) step += T(decay) * parameter;
    if (momentum) {
      state[0] = T(momentum) * state[0] + T(1 - dampening) * step;
      step = nesterov ? step + T(momentum) * state[0] : state[0];
    }
    parameter -= T(lr) * step;
  };
  return momentum ? step_rows<3>(rows, 0.5, rule) : step_rows<2>(rows, 0.3, rule);
}

nb::object adam_step(nb::handle rows, double step_size, double unbias, double beta1, double beta2,
                     double eps, double decay, double shrink) {
  return step_rows<4>(
      rows, 1.2, [=]<class T>(T, auto& parameter, auto step, auto* state) INLINE_LAMBDA {
        auto &mean = state[0], &square = state[1];
        if (decay) step += T(decay) * parameter;
        mean = T(beta1) * mean + T(1 - beta1) * step;
        square = T(beta2) * square + T(1 - beta2) * step * step;
        parameter = T(shrink) * parameter -
                    T(step_size) * mean / (vector_sqrt(square) * T(unbias) + T(eps));
      });
}

nb::object rmsprop_step(nb::handle rows, double lr, double alpha, double eps, double decay,
                        double momentum, bool centered) {
  auto rule = [=]<class T>(T, auto& parameter, auto step, auto* state) INLINE_LAMBDA {
    if (decay) step += T(decay) * parameter;
    auto variance = state[0] = T(alpha) * state[0] + T(1 - alpha) * step * step;
    if (centered) {
      auto& mean = state[momentum ? 2 : 1];
      mean = T(alpha) * mean + T(1 - alpha) * step;
      variance -= mean * mean;
      variance = variance < 0 ? 0 : variance;  // rounding can take it below
    }
    step /= vector_sqrt(variance) + T(eps);
    if (momentum) step = state[1] = T(momentum) * state[1] + step;
    parameter -= T(lr) * step;
  };
  if (momentum && centered) return step_rows<5>(rows, 1.5, rule);
  return momentum || centered ? step_rows<4>(rows, 1.2, rule) : step_rows<3>(rows, 1, rule);
}

}  // namespace

void define_optimizers(nb::module_& module) {
  define(module, "sgd_step", sgd_step);
  define(module, "adam_step", adam_step);
  define(module, "rmsprop_step", rmsprop_step);
}
