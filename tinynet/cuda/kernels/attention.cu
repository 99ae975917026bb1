// Attention, by tiles of 64 queries and 64 keys, whose scores stay in registers.
//
// A block owns 64 rows of a result, in a band of 64 features, and walks along the other axis of
// the scores. So no two blocks add to one element. Its threads form a square of 16 by 16, and each
// holds every 16th row and column of a tile.
#include "dropout.cuh"

constexpr int SIDE = 16, EACH = 4, TILE = SIDE * EACH, BATCH_AXES = 4;

struct Strides {
  Index batch[BATCH_AXES], row, column;
};

struct Problem {
  Index batch[BATCH_AXES], queries, keys, features, outputs;
  Strides query, key, value, mask, y, dy, dquery, dkey, dvalue;
};

// The rows and the columns of a tile that this thread holds.
__device__ inline int down(int i) { return threadIdx.x / SIDE + i * SIDE; }
__device__ inline int across(int j) { return threadIdx.x % SIDE + j * SIDE; }

// This block's share of a result with so many rows and features in each head.
struct Share {
  Index head, row, feature;
  unsigned place[BATCH_AXES];

  __device__ Share(const Problem& p, Index rows, Index features) {
    const unsigned tiles = (rows + TILE - 1) / TILE, bands = (features + TILE - 1) / TILE;
    feature = Index(blockIdx.x % bands) * TILE;
    row = Index(blockIdx.x / bands % tiles) * TILE;
    unsigned rest = head = blockIdx.x / bands / tiles;
    for (int axis = BATCH_AXES - 1; axis >= 0; axis--)
      place[axis] = rest % unsigned(p.batch[axis]), rest /= unsigned(p.batch[axis]);
  }
};

// One head of an array. It reads as 0 beyond its edges, and takes no write there.
template <class T>
struct Matrix {
  T* data;
  Index rows, columns, row_step, column_step;

  __device__ Matrix(T* array, const Strides& strides, const Share& share, Index rows, Index columns)
      : data(array),
        rows(rows),
        columns(columns),
        row_step(strides.row),
        column_step(strides.column) {
    for (int axis = 0; axis < BATCH_AXES; axis++)
      if (array) data += share.place[axis] * strides.batch[axis];
  }
  __device__ T operator()(Index row, Index column) const {
    return row < rows && column < columns ? data[row * row_step + column * column_step] : 0;
  }
  __device__ void set(Index row, Index column, T value) const {
    if (row < rows && column < columns) data[row * row_step + column * column_step] = value;
  }
};

// This thread's share of a tile. The whole block must call each product.
template <class T>
struct Tile {
  T at[EACH][EACH] = {};

  template <class Visit>
  __device__ void each(Visit visit) {
#pragma unroll
    for (int i = 0; i < EACH; i++)
#pragma unroll
      for (int j = 0; j < EACH; j++) visit(i, j, at[i][j]);
  }

  // Adds left @ right.T, where left(i, k) and right(j, k) are in rows down(i) and down(j).
  template <class Left, class Right>
  __device__ void add_dot_products(Index depth, Left left, Right right) {
    for (Index k = 0; k < depth; k += SIDE) {
      Slabs& shared = slabs();
#pragma unroll
      for (int i = 0; i < EACH; i++) {
        shared.left[down(i)][across(0)] = left(i, k + across(0));
        shared.right[down(i)][across(0)] = right(i, k + across(0));
      }
      multiply<EACH>(shared, depth - k < SIDE ? depth - k : SIDE);
    }
  }

  // Adds weights @ right, for the tile of `right` at (row, column).
  __device__ void add_product(const Tile& weights, const Matrix<const T>& right, Index row,
                              Index column, bool may_hide) {
    const Index width = right.columns - column;
    Tile product;  // summed apart, so that a long row of tiles rounds little
#pragma unroll
    for (int j = 0; j < EACH; j++) {
      if (row + j * SIDE >= right.rows) break;
      Slabs& shared = slabs();
#pragma unroll
      for (int i = 0; i < EACH; i++) {
        const T value = right(row + down(j), column + across(i));
        shared.left[down(i)][across(0)] = weights.at[i][j];
        // A weight of 0 would not hide a NaN.
        shared.right[across(i)][down(0)] = may_hide && !isfinite(value) ? 0 : value;
      }
      if (width <= SIDE)
        product.template multiply<1>(shared, SIDE);
      else
        product.template multiply<EACH>(shared, SIDE);
    }
    each([&](int i, int j, T& sum) { sum += product.at[i][j]; });
  }

  __device__ void store(const Matrix<T>& out, const Share& share, T scale) {
    each([&](int i, int j, T value) {
      out.set(share.row + down(i), share.feature + across(j), value * scale);
    });
  }

 private:
  struct Slabs {
    T left[TILE][SIDE + 1],
        right[TILE][SIDE + 1];  // the odd length spreads a column over the banks
  };

  static __device__ Slabs& slabs() {
    __shared__ Slabs shared;
    return shared;
  }

  // Adds the slabs' product to the first COLUMNS of this thread's columns.
  template <int COLUMNS>
  __device__ void multiply(const Slabs& shared, int depth) {
    __syncthreads();
    const auto left = shared.left + down(0), right = shared.right + across(0);
#pragma unroll 4
    for (int k = 0; k < depth; k++)
#pragma unroll
      for (int i = 0; i < EACH; i++)
#pragma unroll
        for (int j = 0; j < COLUMNS; j++) at[i][j] += left[i * SIDE][k] * right[j * SIDE][k];
    __syncthreads();
  }
};

// What both passes know of one head. The mask is `seen` or `terms`, or there is none.
template <class T>
struct Head {
  Matrix<const T> query, key, value, terms;
  Matrix<const bool> seen;
  bool is_causal, may_hide;

  __device__ Head(const T* query, const T* key, const T* value, const T* terms, const bool* seen,
                  const Problem& p, const Share& share, bool is_causal)
      : query(query, p.query, share, p.queries, p.features),
        key(key, p.key, share, p.keys, p.features),
        value(value, p.value, share, p.keys, p.outputs),
        terms(terms, p.mask, share, p.queries, p.keys),
        seen(seen, p.mask, share, p.queries, p.keys),
        is_causal(is_causal),
        may_hide(is_causal || terms || seen) {}

  // The score of query q and key k under the mask: -inf if that hides it.
  __device__ T masked(T score, Index q, Index k) const {
    const T term = terms.data ? terms(q, k) : 0;
    const bool is_hidden = q >= query.rows || k >= key.rows || (is_causal && k > q) ||
                           (seen.data && !seen(q, k)) || term == -infinity<T>();
    return is_hidden ? -infinity<T>() : score + term;
  }

  // The end of the keys that the tile of queries from q may see.
  __device__ Index last_key(Index q) const {
    return is_causal && q + TILE < key.rows ? q + TILE : key.rows;
  }
};

// The softmax is taken online: when a query's peak rises, what has been summed is scaled down.
template <class T>
__global__ void attention(const T* query, const T* key, const T* value, const T* terms,
                          const bool* seen, Problem p, Index is_causal, double scale,
                          Index threshold, double kept_scale, Key seed, T* y, T* statistics) {
  const Share share(p, p.queries, p.outputs);
  const Head<T> head(query, key, value, terms, seen, p, share, is_causal);
  const Index q = share.row;
  T peak[EACH], shift[EACH], total[EACH];
  for (int i = 0; i < EACH; i++) peak[i] = -infinity<T>(), total[i] = 0;
  Tile<T> result;
  for (Index k = 0; k < head.last_key(q); k += TILE) {
    // A value that is not finite makes its key NaN, and so reaches just the queries that see it.
    T spoil[EACH] = {};
    if (head.may_hide) {
      for (Index e = across(0); e < p.outputs; e += SIDE)
        for (int j = 0; j < EACH; j++) spoil[j] += head.value(k + down(j), e) * 0;
#pragma unroll
      for (int j = 0; j < EACH; j++) spoil[j] = team_sum(spoil[j], SIDE);
    }
    Tile<T> scores;
    scores.add_dot_products(
        p.features, [&](int i, Index f) { return head.query(q + down(i), f) * T(scale); },
        [&](int j, Index f) { return head.key(k + down(j), f) + spoil[j]; });
    T highest[EACH];
    for (int i = 0; i < EACH; i++) highest[i] = peak[i];
    scores.each([&](int i, int j, T& score) {
      score = head.masked(score, q + down(i), k + across(j));
      highest[i] = fmax(highest[i], score);
    });
#pragma unroll
    for (int i = 0; i < EACH; i++) {
      highest[i] = team_max(highest[i], SIDE);
      shift[i] = highest[i] == -infinity<T>() ? 0 : highest[i];
      const T decay = exp(peak[i] - shift[i]);
      peak[i] = highest[i], total[i] *= decay;
      for (int j = 0; j < EACH; j++) result.at[i][j] *= decay;
    }
    scores.each([&](int i, int j, T& score) {
      const Index pair = (share.head * p.queries + q + down(i)) * p.keys + k + across(j);
      score = exp(score - shift[i]);
      total[i] += score;
      if (threshold && !is_kept(pair, seed, threshold)) score *= 0;
    });
    result.add_product(scores, head.value, k, share.feature, head.may_hide);
  }
#pragma unroll
  for (int i = 0; i < EACH; i++) {
    const T sum = team_sum(total[i], SIDE), factor = sum == 0 ? 0 : 1 / sum;
    for (int j = 0; j < EACH; j++) result.at[i][j] *= factor;
    if (share.feature == 0 && across(0) == 0 && q + down(i) < p.queries) {
      const Index at = 2 * share.head * p.queries + q + down(i);
      statistics[at] = shift[i], statistics[at + p.queries] = factor;
    }
  }
  result.store(Matrix<T>(y, p.y, share, p.queries, p.outputs), share, kept_scale);
}

// The first launch gives dquery, dmask unless it is null, and each query's overlap: sum(dy * y).
// The second, BY_KEY, reads the overlaps and gives dkey and dvalue. Its tiles are transposed.
template <class T, int BY_KEY>
__global__ void attention_backward(const T* dy, const T* y, const T* statistics, const T* query,
                                   const T* key, const T* value, const T* terms, const bool* seen,
                                   Problem p, Index is_causal, double scale, Index threshold,
                                   double kept_scale, Key seed, T* overlaps, T* dquery, T* dkey,
                                   T* dvalue, T* dmask) {
  const Index widest = BY_KEY && p.outputs > p.features ? p.outputs : p.features;
  const Share share(p, BY_KEY ? p.keys : p.queries, widest);
  const Head<T> head(query, key, value, terms, seen, p, share, is_causal);
  const Matrix<const T> upstream(dy, p.dy, share, p.queries, p.outputs);
  const Index own = share.row, earlier = share.head * p.queries;
  T overlap[EACH] = {};
  if (!BY_KEY) {
    const Matrix<const T> result(y, p.y, share, p.queries, p.outputs);
#pragma unroll
    for (int i = 0; i < EACH; i++) {
      const Index q = own + down(i);
      for (Index e = across(0); e < p.outputs; e += SIDE)
        overlap[i] += upstream(q, e) * result(q, e);
      overlap[i] = team_sum(overlap[i], SIDE);
      if (share.feature == 0 && across(0) == 0 && q < p.queries) overlaps[earlier + q] = overlap[i];
    }
  }
  Tile<T> dscored, dvalues;  // the first is for the queries or the keys
  const Index end = BY_KEY ? p.queries : dmask ? p.keys : head.last_key(own);
  for (Index other = BY_KEY && is_causal ? own : 0; other < end; other += TILE) {
    const Index first_query = BY_KEY ? other : own, first_key = BY_KEY ? own : other;
    auto queries = [&](int i, Index f) { return head.query(first_query + down(i), f) * T(scale); };
    auto keys = [&](int i, Index f) { return head.key(first_key + down(i), f); };
    auto slopes = [&](int i, Index e) { return upstream(first_query + down(i), e); };
    auto values = [&](int i, Index e) { return head.value(first_key + down(i), e); };
    Tile<T> weights, dscores;  // which start as the scores, and as the weights' gradients
    if (BY_KEY) {
      weights.add_dot_products(p.features, keys, queries);
      dscores.add_dot_products(p.outputs, values, slopes);
    } else {
      weights.add_dot_products(p.features, queries, keys);
      dscores.add_dot_products(p.outputs, slopes, values);
    }
    weights.each([&](int i, int j, T& weight) {
      const Index q = first_query + (BY_KEY ? across(j) : down(i));
      const Index k = first_key + (BY_KEY ? down(i) : across(j));
      const Index pair = (earlier + q) * p.keys + k;
      const T score = head.masked(weight, q, k);
      T dscore = weight = 0;
      if (score != -infinity<T>()) {
        const T kept = !threshold || is_kept(pair, seed, threshold) ? T(kept_scale) : 0;
        weight = exp(score - statistics[2 * earlier + q]) * statistics[2 * earlier + p.queries + q];
        dscore = weight * (dscores.at[i][j] * kept - (BY_KEY ? overlaps[earlier + q] : overlap[i]));
        weight *= kept;
      }
      dscores.at[i][j] = dscore;
      if (!BY_KEY && dmask && share.feature == 0 && q < p.queries && k < p.keys)
        dmask[pair] = dscore;
    });
    if (share.feature < p.features)
      dscored.add_product(dscores, BY_KEY ? head.query : head.key, other, share.feature,
                          head.may_hide);
    if (BY_KEY && share.feature < p.outputs)
      dvalues.add_product(weights, upstream, other, share.feature, false);
  }
  if (BY_KEY) {
    dscored.store(Matrix<T>(dkey, p.dkey, share, p.keys, p.features), share, scale);
    dvalues.store(Matrix<T>(dvalue, p.dvalue, share, p.keys, p.outputs), share, 1);
  } else {
    dscored.store(Matrix<T>(dquery, p.dquery, share, p.queries, p.features), share, scale);
  }
}
