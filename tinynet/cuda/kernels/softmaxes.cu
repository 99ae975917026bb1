// Cross-entropy. A label is compared, never used as an address.

// A team of neighbouring threads takes each row. totals is (blocks, 2): a loss and a row count.
template <class T>
__global__ void cross_entropy(const T* logits, const Index* labels, Index rows, Index classes,
                              Index ignored, Index team, T* gradient, double* totals) {
  const Index teams = THREADS / team, member = threadIdx.x % team;
  double loss = 0, counted = 0;
  for (Index first = blockIdx.x * teams; first < rows; first += gridDim.x * teams) {
    // A team beyond the last row has nothing to read, but must still reach the barriers.
    const Index row = first + threadIdx.x / team, end = row < rows ? classes : 0;
    const Index label = end ? labels[row] : ignored, start = row * classes;
    T peak = -infinity<T>();
    for (Index c = member; c < end; c += team) peak = fmax(peak, logits[start + c]);
    peak = team_max(peak, team);
    double sum = 0;
    for (Index c = member; c < end; c += team) sum += exp(logits[start + c] - peak);
    sum = team_sum(sum, team);
    const double share = 1 / sum;
    for (Index c = member; c < end; c += team) {
      const T shifted = logits[start + c] - peak;
      gradient[start + c] = label == ignored ? 0 : exp(shifted) * share - (c == label);
      if (c == label && label != ignored) loss += log(sum) - shifted;
    }
    counted += member == 0 && label != ignored;
  }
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
