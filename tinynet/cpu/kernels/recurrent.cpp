// The steps of a recurrent layer. What does not wait on the last step is left to matmul.
//
// Sequences never mix, so each band of the batch runs through all steps by itself. If there is only
// one band, the threads share each step instead, a panel of hidden units at a time. Every sum has
// the same order either way.
#include "runtime.h"
#include "tiles.h"
#include "vector_math.h"

namespace recurrent {
namespace {

enum Cell { kTanh, kRelu, kLstm, kGru };  // in the order of GATES, in cpu/recurrent.py

// Of one step: the sequences [first, first + count), whose rows begin at `row`.
struct Rows {
  Index first, count, row;
};

// Step t has the rows from starts[t] to starts[t + 1], one for each sequence that is still running.
struct Schedule {
  const Index* starts;
  Index steps, batch, bands;
  bool reverse;

  Rows at(Index turn, Index band) const {
    const Index t = reverse ? steps - 1 - turn : turn, first = batch * band / bands;
    const Index last = std::min(batch * (band + 1) / bands, starts[t + 1] - starts[t]);
    return {first, last - first, starts[t] + first};
  }
};

// The columns of a matrix, a panel at a time. Copying them pays if there are several steps.
template <class T>
class Panels {
 public:
  Panels(Index count, Index depth, bool pack)
      : packed_(pack ? double(count) * depth * kPanel<T> : 0), depth_(depth), pack_(pack) {
    panels_.resize(count);
  }
  void set(Index number, Matrix<T> source, Index width) {
    panels_[number] = source;
    if (!pack_) return;
    T* const copy = packed_ + number * depth_ * kPanel<T>;
    const Index stride = round_up(width, kLanes<T>);
    copy_matrix(source, depth_, width, copy, stride, true);
    panels_[number] = {copy, stride, 1, true};
  }
  Matrix<T> operator[](Index number) const { return panels_[number]; }

 private:
  Scratch<T> packed_;
  std::vector<Matrix<T>> panels_;
  Index depth_;
  bool pack_;
};

// `gates` comes with the input's share of each gate, and leaves with its activation. h and c go
// from the first state to the last. `notes` gets an LSTM's c before each step, or the state's share
// of a GRU's new gate.
void recurrence(int cell, const Array& gates, const Array& weight, const Array& bias,
                const Array& starts, bool reverse, Index bands, const Array& h, const Array& c,
                const Array& y, const Array& previous, const Array& notes) {
  for_type(gates, [&]<class T>() {
    const Index batch = h.shape(0), size = h.shape(1), width = gates.shape(1);
    const Index gate_count = width / size, panels = ceil_div(size, kPanel<T>);
    const Schedule schedule{read<Index>(starts), starts.size - 1, batch, bands, reverse};
    auto units = [&](Index panel) { return std::min(kPanel<T>, size - panel * kPanel<T>); };

    Panels<T> weights(panels * gate_count, size, schedule.steps > 1);
    parallel_for(panels * gate_count, 0.5 * weight.size * (schedule.steps > 1), [&](Index i) {
      const Index panel = i / gate_count, column = i % gate_count * size + panel * kPanel<T>;
      weights.set(i, {read<T>(weight) + column * size, 1, size}, units(panel));
    });
    // The state's share of the gates, as [panel][gate][sequence][unit].
    const Index plane = batch * kPanel<T>;
    Scratch<T> shares(double(panels) * gate_count * plane);
    const auto a_rows = multiples(batch, size), a_columns = multiples(size, 1);
    const auto c_rows = multiples(batch, kPanel<T>);

    auto step = [&](Rows rows, Index panel) {
      const Index j = panel * kPanel<T>;
      T* const first_share = shares + panel * gate_count * plane + rows.first * kPanel<T>;
      for (Index gate = 0; gate < gate_count; ++gate)
        multiply_panel<T>({read<T>(previous) + rows.row * size, a_rows.data(), a_columns.data(),
                           weights[panel * gate_count + gate], first_share + gate * plane,
                           c_rows.data(), rows.count, size, units(panel),
                           bias ? read<T>(bias) + gate * size + j : nullptr});
      for (Index b = 0; b < rows.count; ++b) {
        const Index row = (rows.row + b) * size + j, state = (rows.first + b) * size + j;
        const T* share = first_share + b * kPanel<T>;
        T* gate = write<T>(gates) + (rows.row + b) * width + j;
        for (Index i = 0; i < units(panel); i += kLanes<T>) {
          const Index n = units(panel) - i;
          auto from_input = [=](int k) INLINE_LAMBDA { return load(gate + k * size + i, n); };
          auto from_state = [=](int k) INLINE_LAMBDA { return load(share + k * plane + i, n); };
          auto sum = [=](int k) INLINE_LAMBDA { return from_input(k) + from_state(k); };
          auto keep = [=](int k, Vec<T> value)
                          INLINE_LAMBDA { store(gate + k * size + i, value, n); };
          Vec<T> hidden;
          if (cell == kLstm) {
            const Vec<T> input = vector_sigmoid(sum(0)), forget = vector_sigmoid(sum(1));
            const Vec<T> fresh = vector_tanh(sum(2)), output = vector_sigmoid(sum(3));
            const Vec<T> old = load(read<T>(c) + state + i, n),
                         memory = forget * old + input * fresh;
            keep(0, input), keep(1, forget), keep(2, fresh), keep(3, output);
            store(write<T>(notes) + row + i, old, n);
            store(write<T>(c) + state + i, memory, n);
            hidden = output * vector_tanh(memory);
          } else if (cell == kGru) {
            const Vec<T> reset = vector_sigmoid(sum(0)), update = vector_sigmoid(sum(1));
            const Vec<T> fresh = vector_tanh(from_input(2) + reset * from_state(2));
            keep(0, reset), keep(1, update), keep(2, fresh);
            store(write<T>(notes) + row + i, from_state(2), n);
            hidden = fresh + update * (load(read<T>(h) + state + i, n) - fresh);
          } else {
            hidden = cell == kTanh ? vector_tanh(sum(0)) : sum(0) < 0 ? 0 : sum(0);
            keep(0, hidden);
          }
          store(write<T>(h) + state + i, hidden, n);
          store(write<T>(y) + row + i, hidden, n);
        }
      }
    };

    const double row_cycles = double(width) * (size + 32) / kLanes<T>;
    parallel_for(bands, row_cycles * gates.shape(0), [&](Index band) {
      for (Index turn = 0; turn < schedule.steps; ++turn) {
        const Rows rows = schedule.at(turn, band);
        if (rows.count <= 0) continue;
        std::copy_n(read<T>(h) + rows.first * size, rows.count * size,
                    write<T>(previous) + rows.row * size);
        parallel_for(panels, row_cycles * rows.count, [&](Index panel) { step(rows, panel); });
      }
    });
  });
}

// dh and dc go from the last state's gradient to the first one's. `dinput` and `dstate` get the
// gradients of the two shares of the gates, which only for a GRU are two arrays.
void recurrence_backward(int cell, const Array& gates, const Array& weight, const Array& starts,
                         bool reverse, Index bands, const Array& dh, const Array& dc,
                         const Array& dy, const Array& previous, const Array& notes,
                         const Array& dinput, const Array& dstate) {
  for_type(gates, [&]<class T>() {
    const Index batch = dh.shape(0), size = dh.shape(1), width = gates.shape(1);
    const Index panels = ceil_div(size, kPanel<T>);
    const Schedule schedule{read<Index>(starts), starts.size - 1, batch, bands, !reverse};
    auto units = [&](Index panel) { return std::min(kPanel<T>, size - panel * kPanel<T>); };

    Panels<T> weights(panels, width, schedule.steps > 1);
    parallel_for(panels, 0.25 * weight.size * (schedule.steps > 1), [&](Index panel) {
      weights.set(panel, {read<T>(weight) + panel * kPanel<T>, size, 1}, units(panel));
    });
    const auto a_rows = multiples(batch, width), a_columns = multiples(width, 1);
    const auto c_rows = multiples(batch, size);

    // Adds to dh what reaches it through the weight.
    auto carry = [&](Rows rows, Index panel) {
      multiply_panel<T>({read<T>(dstate) + rows.row * width, a_rows.data(), a_columns.data(),
                         weights[panel], write<T>(dh) + rows.first * size + panel * kPanel<T>,
                         c_rows.data(), rows.count, width, units(panel), nullptr, true});
    };
    auto step = [&](Rows rows, Index panel) {
      const Index j = panel * kPanel<T>;
      for (Index b = 0; b < rows.count; ++b) {
        const Index row = (rows.row + b) * size + j, state = (rows.first + b) * size + j;
        const Index gate = (rows.row + b) * width + j;
        for (Index i = 0; i < units(panel); i += kLanes<T>) {
          const Index n = units(panel) - i;
          auto value = [&](int k)
                           INLINE_LAMBDA { return load(read<T>(gates) + gate + k * size + i, n); };
          auto put = [&](const Array& array, int k, Vec<T> gradient) INLINE_LAMBDA {
            store(write<T>(array) + gate + k * size + i, flushed(gradient), n);
          };
          Vec<T> dhidden = load(read<T>(dh) + state + i, n), direct{};
          if (dy) dhidden += load(read<T>(dy) + row + i, n);
          if (cell == kLstm) {
            const Vec<T> input = value(0), forget = value(1), fresh = value(2), output = value(3);
            const Vec<T> old = load(read<T>(notes) + row + i, n);
            const Vec<T> squashed = vector_tanh(forget * old + input * fresh);
            const Vec<T> dmemory =
                load(read<T>(dc) + state + i, n) + dhidden * output * (1 - squashed * squashed);
            put(dinput, 0, dmemory * fresh * input * (1 - input));
            put(dinput, 1, dmemory * old * forget * (1 - forget));
            put(dinput, 2, dmemory * input * (1 - fresh * fresh));
            put(dinput, 3, dhidden * squashed * output * (1 - output));
            store(write<T>(dc) + state + i, flushed(dmemory * forget), n);
          } else if (cell == kGru) {
            const Vec<T> reset = value(0), update = value(1), fresh = value(2);
            const Vec<T> old = load(read<T>(previous) + row + i, n);
            const Vec<T> dfresh = dhidden * (1 - update) * (1 - fresh * fresh);
            const Vec<T> dreset = dfresh * load(read<T>(notes) + row + i, n) * reset * (1 - reset);
            const Vec<T> dupdate = dhidden * (old - fresh) * update * (1 - update);
            put(dinput, 0, dreset), put(dinput, 1, dupdate), put(dinput, 2, dfresh);
            put(dstate, 0, dreset), put(dstate, 1, dupdate), put(dstate, 2, dfresh * reset);
            direct = flushed(dhidden * update);
          } else if (cell == kTanh) {
            put(dinput, 0, dhidden * (1 - value(0) * value(0)));
          } else {
            put(dinput, 0, value(0) > 0 ? dhidden : 0);
          }
          store(write<T>(dh) + state + i, direct, n);
        }
      }
    };

    const double row_cycles = double(width) * (size + 16) / kLanes<T>;
    parallel_for(bands, row_cycles * gates.shape(0), [&](Index band) {
      Rows done{};  // a step's product needs all of its panels, so it runs with the next step
      for (Index turn = 0; turn <= schedule.steps; ++turn) {
        const Rows rows = turn < schedule.steps ? schedule.at(turn, band) : Rows{};
        parallel_for(panels, row_cycles * done.count, [&](Index panel) {
          if (done.count > 0) carry(done, panel);
          step(rows, panel);
        });
        done = rows;
      }
    });
  });
}

}  // namespace
}  // namespace recurrent

void define_recurrent(nb::module_& module) {
  define(module, "recurrence", recurrent::recurrence);
  define(module, "recurrence_backward", recurrent::recurrence_backward);
}
