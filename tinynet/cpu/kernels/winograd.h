// 3x3 convolution at a stride of 1, by Winograd's minimal filtering (Lavin and Gray, 2015).
// For an input tile d and a filter g, the tile of outputs is
//
//     y = A' [(G g G') * (B' d B)] A
//
// where * is element by element. Summed over channels, each element of that product becomes one
// matrix product, so a 2x2 tile takes 16 multiplications rather than 36. Larger tiles save more,
// but 4x4 ones have six times the rounding error.
#pragma once

#include <atomic>

#include "blocks.h"

namespace winograd {

constexpr int kTile = 2, kSide = kTile + 2, kArea = kSide * kSide;
constexpr double kB[kSide][kSide] = {{1, 0, 0, 0}, {0, 1, -1, 1}, {-1, 1, 1, 0}, {0, 0, 0, -1}};
constexpr double kG[kSide][3] = {{1, 0, 0}, {.5, .5, .5}, {.5, -.5, .5}, {0, 0, 1}};
constexpr double kA[kSide][kTile] = {{1, 0}, {1, 1}, {1, -1}, {0, -1}};
constexpr Index kBatch = 24;  // tiles at a time, which keeps their transforms in cache

// M x M', or M' x M if `Flip`. It reads x by get(row, column), and gives put(row, column, value).
template <class T, auto& M, bool Flip>
INLINE void sandwich(auto get, auto put) {
  constexpr int height = std::size(M), width = std::size(M[0]);
  constexpr int in = Flip ? height : width, out = Flip ? width : height;
  auto combine = [](int row, const Vec<T>(&values)[in]) INLINE_LAMBDA {
    Vec<T> total = -Vec<T>{};  // adding to -0 changes nothing, so the compiler drops that step
    UNROLL for (int k = 0; k < in; ++k) {
      if (const T factor = Flip ? M[k][row] : M[row][k]) total += factor * values[k];
    }
    return total;
  };
  Vec<T> half[out][in];
  UNROLL for (int j = 0; j < in; ++j) {
    Vec<T> column[in];
    UNROLL for (int i = 0; i < in; ++i) column[i] = get(i, j);
    UNROLL for (int i = 0; i < out; ++i) half[i][j] = combine(i, column);
  }
  UNROLL for (int i = 0; i < out; ++i) {
    UNROLL for (int j = 0; j < out; ++j) put(i, j, combine(j, half[i]));
  }
}

// One matrix for each element of a transformed tile. Their rows are padded to whole vectors.
template <class T>
struct Planes {
  Index pitch, size;
  Scratch<T> own;
  T* data;

  // The spare vector keeps the planes from competing for the same cache sets.
  Planes(Index rows, Index columns, Index copies = 1, T* memory = nullptr)
      : pitch(round_up(columns, kLanes<T>)),
        size(rows * pitch + kLanes<T>),
        own(memory ? 0 : copies * kArea * size),
        data(memory ? memory : own) {}

  T* at(Index plane, Index row = 0, Index column = 0) const {
    return data + plane * size + row * pitch + column;
  }
  Matrix<T> matrix(Index plane, Index column) const {
    return {at(plane, 0, column), pitch, 1, true};
  }
  INLINE auto reader(Index row, Index column) const {
    return [from = at(0, row, column), size = size](int i, int j)
               INLINE_LAMBDA { return load(from + (i * kSide + j) * size); };
  }
  INLINE auto writer(Index row, Index column) const {
    return [to = at(0, row, column), size = size](int i, int j, Vec<T> value)
               INLINE_LAMBDA { store(to + (i * kSide + j) * size, value); };
  }
};

// Transformed filters. Each panel of outputs lies in one piece, which memory can stream.
template <class T>
struct Filters {
  Index inputs, outputs;
  Planes<T> planes;

  Filters(Index inputs, Index outputs, Index copies, T* memory)
      : inputs(inputs),
        outputs(outputs),
        planes(ceil_div(outputs, kPanel<T>) * inputs, std::min(outputs, kPanel<T>), copies,
               memory) {}

  Matrix<T> panel(Index plane, Index output) const {
    return planes.matrix(plane, 0).from(output / kPanel<T> * inputs, 0);
  }
  INLINE auto writer(Index input, Index output) const {
    return planes.writer(output / kPanel<T> * inputs + input, output % kPanel<T>);
  }
};

std::atomic<bool> is_enabled = true;

// The transforms repay only where there are enough channels, and enough tiles to a filter.
bool suits(const auto& x, const auto& y, const Taps& down, const Taps& across, Index groups) {
  auto plain = [](const Taps& taps) {
    return taps.count() == 3 && taps.step == 1 && taps.reach(1) == 3;
  };
  return is_enabled && groups == 1 && plain(down) && plain(across) && x.channels >= 16 &&
         y.channels >= 8 && std::min(y.height, y.width) >= 4 && y.count * y.height * y.width >= 192;
}

// The blocks of a convolution whose windows are the input tiles.
template <class T>
struct Tiles {
  Taps down, across;
  Blocks<T> blocks;

  Tiles(Images<const T> x, Index top, Index left, Index height, Index width)
      : down({kSide, kTile, -top, 1}),
        across({kSide, kTile, -left, 1}),
        blocks(x, down, across, ceil_div(height, kTile), ceil_div(width, kTile), false,
               4 * kBatch) {}

  // Transforms each batch of a block's input tiles into `inputs`, then calls visit(count,
  // for_tiles). In turn, for_tiles(y, each) calls each(tile, corner in y, rows, columns).
  void for_batches(Index number, const Planes<T>& inputs, auto visit) const {
    Scratch<T> buffer(blocks.patch_size());
    const auto block = blocks.load(number, buffer);
    const Index down = blocks.patch.row_stride, across = blocks.patch.pixel_stride;
    const Index batch = round_up(ceil_div(block.pixels, ceil_div(block.pixels, kBatch)), 2);
    for (Index first = 0; first < block.pixels; first += batch) {
      const Index count = std::min(batch, block.pixels - first);
      for (Index tile = 0; tile < count; ++tile)
        for_vectors<T>(blocks.x.channels, [&](Index c, Index n) INLINE_LAMBDA {
          const T* corner = block.input + blocks.windows[first + tile] + c;
          auto get = [=](int i, int j)
                         INLINE_LAMBDA { return load(corner + i * down + j * across, n); };
          sandwich<T, kB, true>(get, inputs.writer(tile, c));
        });
      visit(count, [&](const auto y, auto each) INLINE_LAMBDA {
        const Index width = blocks.width, line = first / width + block.row;
        Index image = block.image + line / blocks.height, row = line % blocks.height,
              column = first % width;
        for (Index tile = 0; tile < count; ++tile) {
          each(tile, y.at(image, row * kTile, column * kTile), y.height - row * kTile,
               y.width - column * kTile);
          if (++column == width) column = 0, ++row;
          if (row == blocks.height) row = 0, ++image;
        }
      });
    }
  }
};

template <class T>
void transform(Matrix<T> filters, const Filters<T>& weights) {
  const Index inputs = weights.inputs, outputs = weights.outputs;
  const Index pitch = round_up(outputs, kLanes<T>);
  parallel_runs(ceil_div(inputs, 16), 100 * pitch, [&](Index begin, Index end) {
    const Index first = 16 * begin, count = std::min(16 * end, inputs) - first;
    Scratch<T> dense(9 * count * pitch);
    copy_matrix<T>(filters.from(9 * first, 0), 9 * count, outputs, dense, pitch, true);
    for (Index input = 0; input < count; ++input)
      for (Index c = 0; c < pitch; c += kLanes<T>) {
        auto get = [&](int i, int j)
                       INLINE_LAMBDA { return load(dense + (9 * input + 3 * i + j) * pitch + c); };
        sandwich<T, kG, false>(get, weights.writer(first + input, c));
      }
  });
}

template <class T>
void correlate(Images<const T> x, Matrix<T> filters, T* ready, const T* bias, Images<T> y,
               const Taps& down, const Taps& across) {
  const Filters<T> weights(x.channels, y.channels, 1, ready);
  if (!ready) transform(filters, weights);
  const Index pitch = round_up(y.channels, kLanes<T>);
  const Tiles<T> tiles(x, down.first(), across.first(), y.height, y.width);
  const auto channels = multiples(x.channels, 1), output_rows = multiples(kBatch, pitch);
  const auto input_rows = multiples(kBatch, round_up(x.channels, kLanes<T>));
  const double cycles = 4.0 * y.count * y.height * y.width * x.channels * pitch / kLanes<T>;
  parallel_for(tiles.blocks.count, cycles, [&](Index number) {
    const Planes<T> inputs(kBatch, x.channels), outputs(kBatch, y.channels);
    tiles.for_batches(number, inputs, [&](Index count, auto for_tiles) {
      for (Index plane = 0; plane < kArea; ++plane)
        for (Index c = 0; c < pitch; c += kPanel<T>)
          multiply_tiles<T>({inputs.at(plane), input_rows.data(), channels.data(),
                             weights.panel(plane, c), outputs.at(plane, 0, c), output_rows.data(),
                             count, x.channels, std::min(kPanel<T>, pitch - c)});
      for_tiles(y, [&, y, bias](Index tile, T* corner, Index rows, Index columns) INLINE_LAMBDA {
        for_vectors<T>(y.channels, [&](Index c, Index n) INLINE_LAMBDA {
          const Vec<T> offset = bias ? load(bias + c, n) : Vec<T>{};
          sandwich<T, kA, true>(
              outputs.reader(tile, c), [&](int i, int j, Vec<T> value) INLINE_LAMBDA {
                if (i < rows && j < columns)
                  store(corner + i * y.row_stride + j * y.pixel_stride + c, value + offset, n);
              });
        });
      });
    });
  });
}

// The same chain backwards: dg = G' [sum over tiles of (A dy A') * (B' d B)] G.
template <class T>
void weight_grad(Images<const T> dy, Images<const T> x, const Taps& down, const Taps& across,
                 T* dweight) {
  const Tiles<T> tiles(x, down.first(), across.first(), dy.height, dy.width);
  const Index blocks = tiles.blocks.count;
  const Index parts =
      std::max(tiles.blocks.parts(kArea * x.channels * dy.channels), std::min<Index>(blocks, 2));
  const Planes<T> sums(x.channels, dy.channels, parts);
  const Index pitch = sums.pitch;
  const auto channels = multiples(x.channels, 1), sum_rows = multiples(x.channels, pitch);
  const auto input_rows = multiples(kBatch, round_up(x.channels, kLanes<T>));
  const double cycles = 4.0 * dy.count * dy.height * dy.width * x.channels * pitch / kLanes<T>;
  parallel_for(parts, cycles, [&](Index part) {
    const Planes<T> inputs(kBatch, x.channels), gradients(kBatch, dy.channels);
    bool started = false;
    for (Index number = blocks * part / parts; number < blocks * (part + 1) / parts; ++number)
      tiles.for_batches(number, inputs, [&](Index count, auto for_tiles) {
        for_tiles(dy,
                  [&, dy](Index tile, const T* corner, Index rows, Index columns) INLINE_LAMBDA {
                    for_vectors<T>(dy.channels, [&](Index c, Index n) INLINE_LAMBDA {
                      auto get = [&](int i, int j) INLINE_LAMBDA {
                        return i < rows && j < columns
                                   ? load(corner + i * dy.row_stride + j * dy.pixel_stride + c, n)
                                   : Vec<T>{};
                      };
                      sandwich<T, kA, false>(get, gradients.writer(tile, c));
                    });
                  });
        for (Index plane = 0; plane < kArea; ++plane)
          for (Index c = 0; c < pitch; c += kPanel<T>)
            multiply_tiles<T>({inputs.at(plane), channels.data(), input_rows.data(),
                               gradients.matrix(plane, c), sums.at(part * kArea + plane, 0, c),
                               sum_rows.data(), x.channels, count, std::min(kPanel<T>, pitch - c),
                               nullptr, started});
        started = true;
      });
  });
  parallel_runs(ceil_div(x.channels, 16), (50 + 20 * parts) * pitch, [&](Index begin, Index end) {
    const Index first = 16 * begin, count = std::min(16 * end, x.channels) - first;
    Scratch<T> dense(9 * count * pitch);
    for (Index input = 0; input < count; ++input)
      for (Index c = 0; c < pitch; c += kLanes<T>) {
        auto get = [&](int i, int j) {
          return sum_partials<T>(sums.at(i * kSide + j, first + input, c), parts, kArea * sums.size,
                                 kLanes<T>);
        };
        sandwich<T, kG, true>(get, [&](int i, int j, Vec<T> value) {
          store(dense + (9 * input + 3 * i + j) * pitch + c, value);
        });
      }
    copy_matrix<T>({dense, 1, pitch}, dy.channels, 9 * count, dweight + 9 * first, 9 * x.channels);
  });
}

}  // namespace winograd
