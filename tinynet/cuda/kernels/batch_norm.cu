// BatchNorm on arrays of shape (outer, features, inner). Long sums are in double, and use no
// atomics.
//
// Threads move packs of V elements, which hold F features: 1, or V if inner is 1. A team of
// threads owns those F features, and a block holds THREADS / team teams. Where features are too
// few to fill the GPU, `parts` teams in different blocks share them.

struct Layout {
  Index outer, features, inner;
  Index team;     // threads in a team
  Index spacing;  // between them: 1, or else neighbouring threads take neighbouring features
  Index parts;
};

// The packs that fall to this thread.
template <class T, int V, int F>
struct Walk {
  using Values = Pack<T, V>;
  Layout layout;
  Index feature, part, member;

  __device__ Walk(Layout layout) : layout(layout) {
    const unsigned team = layout.team, spacing = layout.spacing, teams = THREADS / team;
    const unsigned tiles = gridDim.x / unsigned(layout.parts), me = threadIdx.x;
    feature = (Index(blockIdx.x % tiles) * teams + (spacing == 1 ? me / team : me % teams)) * F;
    part = blockIdx.x / tiles;
    member = me / spacing % team;
  }

  __device__ bool idle() const { return feature >= layout.features; }

  // Calls visit(offsets, packs) for each run of RUN places, whose loads are issued together to hide
  // their latency. A null array gives zeros. The last run may end in offsets of -1.
  template <int RUN, int N, class Visit>
  __device__ void in_runs(const T* const (&arrays)[N], Visit visit) const {
    const Index width = layout.inner * F / V, step = layout.parts * layout.team;
    const Index down = step / width, across = step % width, first = part * layout.team + member;
    Index row = idle() ? layout.outer : first / width, column = first % width;
    while (row < layout.outer) {
      Index offsets[RUN];
      Values packs[RUN][N] = {};
#pragma unroll
      for (int r = 0; r < RUN; r++) {
        const Index offset = (row * layout.features + feature) * layout.inner + column * V;
        offsets[r] = row < layout.outer ? offset : -1;
        for (int n = 0; n < N; n++)
          if (arrays[n] && offsets[r] >= 0) packs[r][n] = *(const Values*)(arrays[n] + offset);
        row += down, column += across;
        if (column >= width) row++, column -= width;
      }
      visit(offsets, packs);
    }
  }

  // Calls visit(offset, packs) with a pack of each array.
  template <int N, class Visit>
  __device__ void over(const T* const (&arrays)[N], Visit visit) const {
    constexpr int RUN = N < 3 ? 4 : 2;
    in_runs<RUN>(arrays, [&](const Index* offsets, const Values(*packs)[N]) {
#pragma unroll
      for (int r = 0; r < RUN; r++)
        if (offsets[r] >= 0) visit(offsets[r], packs[r]);
    });
  }

  // Adds up the team's two sums for each feature, and has one member call finish(feature, a, b).
  template <class Finish>
  __device__ void total(const double (&a)[F], const double (&b)[F], Finish finish) const {
#pragma unroll
    for (int f = 0; f < F; f++) {
      const double first = team_sum(a[f], layout.team, layout.spacing);
      const double second = team_sum(b[f], layout.team, layout.spacing);
      if (member == 0 && !idle()) finish(feature + f, first, second);
    }
  }

  // out is (2, parts, features).
  __device__ void store(double* out, Index c, double a, double b) const {
    out[part * layout.features + c] = a;
    out[(layout.parts + part) * layout.features + c] = b;
  }
};

// A double held as two of R, so that subtracting it loses nothing when the two are close.
template <class R>
struct Centre {
  R high, low;
  __device__ void set(double value) { high = value, low = value - high; }
  __device__ R taken_from(R x) const { return x - high - low; }
};

__device__ inline double inverse_deviation(double var, double eps) {
  return var + eps == 0 ? 0 : 1 / sqrt(var + eps);
}

// Turns the sums of d and d * d, where d = x - pivot, into the mean and the variance.
__device__ inline void to_moments(double& a, double& b, double pivot, double count) {
  const double shift = a / count, var = b / count - shift * shift;
  a = pivot + shift;
  b = var < 0 ? 0 : var;
}

// Adds to the sums of d and d * d, where d = x - pivot, the values that each(visit) visits.
//
// Many GPUs are slow at double, so the work is done in T, about the values' own mean, where nothing
// cancels. Only then are the sums moved to the pivot.
template <class T, class Each>
__device__ void add_moments(Each each, T first, double pivot, double& sum, double& squares) {
  T count = 0, offset = 0, reach = 0;
  each([&](T x) { count += 1, offset += x - first, reach += fabs(x - first); });
  if (reach == 0 || (T(1e-12) < reach && reach < T(1e18))) {
    const T centre = first + offset / count;
    T rest = 0, spread = 0;
    each([&](T x) { rest += x - centre, spread += (x - centre) * (x - centre); });
    const double shift = centre - pivot, moved = rest + count * shift;
    sum += moved;
    squares += spread + shift * (rest + moved);
  } else {  // a float could not hold the squares
    each([&](T x) { sum += x - pivot, squares += (x - pivot) * (x - pivot); });
  }
}

// The pivot is each feature's first value. With one part, this finishes the job itself.
template <class T, int V, int F>
__global__ void batch_norm_stats(const T* x, Layout layout, double* out) {
  constexpr int RUN = 8;
  const Walk<T, V, F> walk(layout);
  double pivot[F], sum[F] = {}, squares[F] = {};
  for (int f = 0; f < F; f++) pivot[f] = walk.idle() ? 0 : x[(walk.feature + f) * layout.inner];
  walk.template in_runs<RUN>({x}, [&](const Index* offsets, const Pack<T, V>(*packs)[1]) {
#pragma unroll
    for (int f = 0; f < F; f++) {
      auto each = [&](auto visit) {
#pragma unroll
        for (int r = 0; r < RUN; r++)
          for (int v = f; v < V; v += F)
            if (offsets[r] >= 0) visit(packs[r][0].at[v]);
      };
      add_moments(each, packs[0][0].at[f], pivot[f], sum[f], squares[f]);
    }
  });
  walk.total(sum, squares, [&](Index c, double a, double b) {
    if (layout.parts == 1) to_moments(a, b, x[c * layout.inner], layout.outer * layout.inner);
    walk.store(out, c, a, b);
  });
}

// dbias and dweight. y, unless it is null, is the output of a fused ReLU. The products are taken in
// double, since they cancel where dy has a large mean.
template <class T, int V, int F>
__global__ void batch_norm_sums(const T* dy, const T* x, const T* y, const double* mean,
                                const double* var, double eps, Layout layout, double* out) {
  const Walk<T, V, F> walk(layout);
  double centre[F], sum[F] = {}, products[F] = {};
  for (int f = 0; f < F; f++) centre[f] = walk.idle() ? 0 : mean[walk.feature + f];
  walk.over({dy, x, y}, [&](Index, const Pack<T, V>* in) {
    for (int v = 0; v < V; v++) {
      const double slope = y && in[2].at[v] <= 0 ? 0 : in[0].at[v];
      sum[v % F] += slope;
      products[v % F] += slope * (in[1].at[v] - centre[v % F]);
    }
  });
  walk.total(sum, products, [&](Index c, double a, double b) {
    walk.store(out, c, a, b * inverse_deviation(var[c], eps));
  });
}

// Adds up the parts that either kernel above left. x is null unless they are for statistics.
template <class T>
__global__ void batch_norm_merge(const double* parts, const T* x, Index inner, double count,
                                 Layout layout, double* out) {
  const Walk<double, 1, 1> walk(layout);
  const double* second = parts + layout.outer * layout.features;
  double sums[2][1] = {};
  walk.over({parts, second}, [&](Index, const Pack<double, 1>* in) {
    sums[0][0] += in[0].at[0];
    sums[1][0] += in[1].at[0];
  });
  walk.total(sums[0], sums[1], [&](Index c, double a, double b) {
    if (x) to_moments(a, b, x[c * inner], count);
    walk.store(out, c, a, b);
  });
}

// R is the type to compute in: T, or float for int8. y may be x.
template <class T, class R, int V, int F>
__global__ void batch_norm_forward(const T* x, const T* residual, const double* mean,
                                   const double* var, const R* weight, const R* bias, double eps,
                                   Index relu, Layout layout, T* y) {
  const Walk<T, V, F> walk(layout);
  if (walk.idle()) return;
  Centre<R> centre[F];
  R scale[F], shift[F];
  for (int f = 0; f < F; f++) {
    const Index c = walk.feature + f;
    centre[f].set(sizeof(T) == 1 ? R(mean[c]) : mean[c]);
    scale[f] = inverse_deviation(var[c], eps) * (weight ? weight[c] : 1);
    shift[f] = bias ? bias[c] : 0;
  }
  walk.over({x, residual}, [&](Index offset, const Pack<T, V>* in) {
    Pack<T, V> out;
    for (int v = 0; v < V; v++) {
      R value = centre[v % F].taken_from(in[0].at[v]) * scale[v % F] + shift[v % F] + in[1].at[v];
      if (relu && value < 0) value = 0;
      out.at[v] = sizeof(T) == 1 ? rint(fmin(fmax(value, R(-128)), R(127))) : value;
    }
    *(Pack<T, V>*)(y + offset) = out;
  });
}

// sums is null where the statistics were given, and then x is not read. dx may be dy.
template <class T, int V, int F>
__global__ void batch_norm_input_grad(const T* dy, const T* x, const T* y, const double* mean,
                                      const double* var, const T* weight, const double* sums,
                                      double eps, double count, Layout layout, T* dx) {
  const Walk<T, V, F> walk(layout);
  if (walk.idle()) return;
  Centre<T> centre[F], mean_slope[F];
  T scale[F], tilt[F];
  for (int f = 0; f < F; f++) {
    const Index c = walk.feature + f;
    const double r = inverse_deviation(var[c], eps);
    scale[f] = r * (weight ? weight[c] : 1);
    centre[f].set(sums ? mean[c] : 0);
    mean_slope[f].set(sums ? sums[c] / count : 0);
    tilt[f] = sums ? r * sums[layout.features + c] / count : 0;
  }
  walk.over({dy, sums ? x : nullptr, y}, [&](Index offset, const Pack<T, V>* in) {
    Pack<T, V> out;
    for (int v = 0; v < V; v++) {
      const int f = v % F;
      const T slope = mean_slope[f].taken_from(y && in[2].at[v] <= 0 ? 0 : in[0].at[v]);
      out.at[v] = scale[f] * (slope - centre[f].taken_from(in[1].at[v]) * tilt[f]);
    }
    *(Pack<T, V>*)(dx + offset) = out;
  });
}

// A cumulative average reads the counter, and so must run as one block.
template <class T>
__global__ void batch_norm_update(T* running_mean, T* running_var, const double* mean,
                                  const double* var, Index features, Index is_cumulative,
                                  double momentum, double correction, double window,
                                  Index* counter) {
  const double f = is_cumulative ? 1 / (fmin(double(*counter), window) + 1) : momentum;
  __syncthreads();
  for_each_index(features, [&](Index c) {
    if (c == 0 && counter) ++*counter;
    const double new_mean = mean[c], new_var = var[c] * correction;
    if (!isfinite(T(new_mean)) || !isfinite(T(new_var))) return;
    running_mean[c] = f == 1 ? new_mean : (1 - f) * running_mean[c] + f * new_mean;
    running_var[c] = f == 1 ? new_var : (1 - f) * running_var[c] + f * new_var;
  });
}
