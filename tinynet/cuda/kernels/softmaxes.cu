// Softmax and cross-entropy.
#include "rows.cuh"

// A row's largest value, and the sum of its exponentials once that has been subtracted.
template <class T>
struct Powers {
  T peak = -infinity<T>(), total;

  __device__ Powers(const Row<T>& row, const T* x) {
    row.each([&](Index, Index at) { peak = fmax(peak, x[at]); });
    peak = team_max(peak, row.team);
    total = row.sum([&](Index, Index at) { return exp(x[at] - peak); });
  }
};

template <class T>
__global__ void softmax(const T* x, Index rows, Index width, Index team, Index is_log, T* y) {
  for_each_row<T>(rows, width, team, [&](Row<T> row) {
    const Powers<T> powers(row, x);
    const T logarithm = log(powers.total);
    row.each([&](Index, Index at) {
      const T shifted = x[at] - powers.peak;
      y[at] = is_log ? shifted - logarithm : exp(shifted) / powers.total;
    });
  });
}

template <class T>
__global__ void softmax_backward(const T* dy, const T* y, Index rows, Index width, Index team,
                                 Index is_log, T* dx) {
  for_each_row<T>(rows, width, team, [&](Row<T> row) {
    const T total = row.sum([&](Index, Index at) { return is_log ? dy[at] : dy[at] * y[at]; });
    row.each([&](Index, Index at) {
      dx[at] = is_log ? dy[at] - exp(y[at]) * total : y[at] * (dy[at] - total);
    });
  });
}

// totals is (blocks, 2): a loss and a row count. A label is compared, never used as an address.
template <class T>
__global__ void cross_entropy(const T* logits, const Index* labels, Index rows, Index classes,
                              Index ignored, Index team, T* gradient, double* totals) {
  double loss = 0, counted = 0;
  for_each_row<T>(rows, classes, team, [&](Row<T> row) {
    const Index label = row.width ? labels[row.number] : ignored;
    const Powers<T> powers(row, logits);
    row.each([&](Index column, Index at) {
      const T shifted = logits[at] - powers.peak;
      gradient[at] = label == ignored ? 0 : exp(shifted) / powers.total - (column == label);
      if (column == label && label != ignored) loss += log(powers.total) - shifted;
    });
    counted += row.member == 0 && label != ignored;
  });
  loss = team_sum(loss), counted = team_sum(counted);
  if (threadIdx.x == 0) totals[2 * blockIdx.x] = loss, totals[2 * blockIdx.x + 1] = counted;
}

// Every block adds up the totals for itself, then divides its share of the gradient.
template <class T>
__global__ void cross_entropy_finish(const double* totals, Index parts, Index mean, Index count,
                                     T* gradient, T* loss) {
  double sum = 0, counted = 0;
  for (Index i = threadIdx.x; i < parts; i += THREADS)
    sum += totals[2 * i], counted += totals[2 * i + 1];
  sum = team_sum(sum), counted = team_sum(counted);
  if (blockIdx.x == 0 && threadIdx.x == 0) *loss = mean ? sum / counted : sum;
  if (mean && counted) for_each_index(count, [&](Index i) { gradient[i] /= T(counted); });
}
