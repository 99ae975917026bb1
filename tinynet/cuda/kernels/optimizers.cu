// Optimizer steps for many parameters in one launch. Their addresses come by value, as an
// argument, so that nothing has to be copied to the GPU first.

constexpr int ROWS = 48;     // arguments may fill 4 KB
constexpr int CHUNK = 2048;  // elements for each block

struct Row {
  Index end;  // one past the last block that works on this row
  Index size;
  Index arrays[5];  // the parameter, its gradient and its state; null where there is none
};

struct Table {
  Row rows[ROWS];
};

// Calls update(parameter, gradient with weight decay, state) for this block's elements.
template <class T, class Update>
__device__ void for_each_element(const Table& table, T decay, Update update) {
  int r = 0;
  while (table.rows[r].end <= blockIdx.x) r++;
  const Row row = table.rows[r];
  const Index first = (blockIdx.x - (r ? table.rows[r - 1].end : 0)) * CHUNK;
  for (Index i = first + threadIdx.x; i < first + CHUNK && i < row.size; i += THREADS) {
    T values[5];
    for (int a = 0; a < 5; a++) values[a] = row.arrays[a] ? ((T*)row.arrays[a])[i] : 0;
    update(values[0], decay ? values[1] + decay * values[0] : values[1], values + 2);
    for (int a = 0; a < 5; a++)
      if (a != 1 && row.arrays[a]) ((T*)row.arrays[a])[i] = values[a];
  }
}

template <class T>
__global__ void sgd_step(Table table, double lr, double momentum, double dampening, double decay,
                         Index nesterov) {
  for_each_element<T>(table, decay, [&](T& parameter, T step, T* state) {
    if (momentum) {
      const T velocity = state[0] = T(momentum) * state[0] + T(1 - dampening) * step;
      step = nesterov ? step + T(momentum) * velocity : velocity;
    }
    parameter -= T(lr) * step;
  });
}

template <class T>
__global__ void adam_step(Table table, double step_size, double unbias, double beta1, double beta2,
                          double eps, double decay, double shrink) {
  for_each_element<T>(table, decay, [&](T& parameter, T step, T* state) {
    const T mean = state[0] = T(beta1) * state[0] + T(1 - beta1) * step;
    const T square = state[1] = T(beta2) * state[1] + T(1 - beta2) * step * step;
    parameter = T(shrink) * parameter - T(step_size) * mean / (sqrt(square) * T(unbias) + T(eps));
  });
}

// The state is the mean square, the velocity and the mean.
template <class T>
__global__ void rmsprop_step(Table table, double lr, double alpha, double eps, double decay,
                             double momentum, Index centered) {
  for_each_element<T>(table, decay, [&](T& parameter, T step, T* state) {
    T variance = state[0] = T(alpha) * state[0] + T(1 - alpha) * step * step;
    if (centered) {
      const T mean = state[2] = T(alpha) * state[2] + T(1 - alpha) * step;
      variance -= mean * mean;
      if (variance < 0) variance = 0;  // rounding can take it below
    }
    step /= sqrt(variance) + T(eps);
    if (momentum) step = state[1] = T(momentum) * state[1] + step;
    parameter -= T(lr) * step;
  });
}
