// One step of a recurrent layer, apart from its product. A thread takes one hidden unit of one
// sequence. The step's rows start at `first`, and its sequences are the first `count`.

enum Cell { TANH, RELU, LSTM, GRU };

__device__ inline int gates_of(Index cell) { return cell == LSTM ? 4 : cell == GRU ? 3 : 1; }

template <class T>
__device__ T sigmoid(T x) {
  return 1 / (1 + exp(-x));
}

// Where unit i of a step lies in an array with a row of gates, `size` apart, for each sequence.
__device__ inline Index first_gate(Index cell, Index i, Index size) {
  return i + i / size * size * (gates_of(cell) - 1);
}

// gates holds the input's share, and receives the activations. products is h @ weight_hh.T.
template <class T>
__global__ void recurrent_step(Index cell, Index first, Index count, Index size, const T* products,
                               const T* bias, T* gates, T* h, T* c, T* y, T* previous, T* notes) {
  for_each_index(count * size, [&](Index i) {
    const Index own = first_gate(cell, i, size), at = first * size + i;
    T* gate = gates + first * size * gates_of(cell) + own;
    auto recurrent = [&](int g) {
      return products[own + g * size] + (bias ? bias[i % size + g * size] : 0);
    };
    auto sum = [&](int g) { return gate[g * size] + recurrent(g); };
    const T before = h[i];
    T after;
    if (cell == LSTM) {
      const T input = sigmoid(sum(0)), forget = sigmoid(sum(1));
      const T fresh = tanh(sum(2)), output = sigmoid(sum(3));
      gate[0] = input, gate[size] = forget, gate[2 * size] = fresh, gate[3 * size] = output;
      notes[at] = c[i];
      c[i] = forget * c[i] + input * fresh;
      after = output * tanh(c[i]);
    } else if (cell == GRU) {
      const T reset = sigmoid(sum(0)), update = sigmoid(sum(1)), note = recurrent(2);
      const T fresh = tanh(gate[2 * size] + reset * note);
      gate[0] = reset, gate[size] = update, gate[2 * size] = fresh;
      notes[at] = note;
      after = fresh + update * (before - fresh);
    } else {
      const T total = sum(0);
      gate[0] = after = cell == TANH ? tanh(total) : total < 0 ? 0 : total;
    }
    previous[at] = before, h[i] = after, y[at] = after;
  });
}

// For the first `pending` sequences, products has the last step's dhidden @ weight_hh, which is
// yet to be added to dh. Except for a GRU, dhidden is dinput.
template <class T>
__global__ void recurrent_step_backward(Index cell, Index first, Index count, Index size,
                                        Index pending, const T* products, const T* dy,
                                        const T* gates, const T* previous, const T* notes, T* dh,
                                        T* dc, T* dinput, T* dhidden) {
  for_each_index((count > pending ? count : pending) * size, [&](Index i) {
    T total = dh[i] + (i < pending * size ? products[i] : 0);
    if (i >= count * size) {
      dh[i] = total;
      return;
    }
    const Index own = first * size * gates_of(cell) + first_gate(cell, i, size);
    const Index at = first * size + i;
    const T* gate = gates + own;
    T* dgate = dinput + own;
    if (dy) total += dy[at];
    dh[i] = cell == GRU ? total * gate[size] : 0;
    if (cell == LSTM) {
      const T input = gate[0], forget = gate[size], fresh = gate[2 * size], output = gate[3 * size];
      const T squashed = tanh(forget * notes[at] + input * fresh);
      const T dmemory = dc[i] + total * output * (1 - squashed * squashed);
      dc[i] = dmemory * forget;
      dgate[0] = dmemory * fresh * input * (1 - input);
      dgate[size] = dmemory * notes[at] * forget * (1 - forget);
      dgate[2 * size] = dmemory * input * (1 - fresh * fresh);
      dgate[3 * size] = total * squashed * output * (1 - output);
    } else if (cell == GRU) {
      const T reset = gate[0], update = gate[size], fresh = gate[2 * size];
      const T dfresh = total * (1 - update) * (1 - fresh * fresh);
      dhidden[own] = dgate[0] = dfresh * notes[at] * reset * (1 - reset);
      dhidden[own + size] = dgate[size] = total * (previous[at] - fresh) * update * (1 - update);
      dgate[2 * size] = dfresh;
      dhidden[own + 2 * size] = dfresh * reset;
    } else {
      dgate[0] = cell == TANH ? total * (1 - gate[0] * gate[0]) : gate[0] > 0 ? total : 0;
    }
  });
}
