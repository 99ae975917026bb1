// With one channel to a group there is no product to speak of: the vectors run across channels.
#pragma once

#include "blocks.h"

template <class T>
void depthwise_block(const Blocks<T>& blocks, const typename Blocks<T>::Block& block,
                     const T* filters, const T* bias, T* y, const Index* y_offsets) {
  const Index channels = blocks.x.channels, *windows = blocks.windows.data(),
              last = block.pixels - 1;
  for_vectors<T>(channels, [&](Index c, Index n) INLINE_LAMBDA {
    for (Index pixel = 0; pixel <= last; pixel += 4) {
      const T *input[4], *filter = filters + c;
      Vec<T> sums[4];
      UNROLL for (int i = 0; i < 4; ++i) {
        input[i] = block.input + windows[std::min(pixel + i, last)] + c;
        sums[i] = bias ? load(bias + c, n) : Vec<T>{};
      }
      for (Index tap : blocks.taps) {
        UNROLL for (int i = 0; i < 4; ++i) sums[i] += load(input[i] + tap, n) * load(filter, n);
        filter += channels;
      }
      UNROLL for (int i = 0; i < 4; ++i)
          store(y + y_offsets[std::min(pixel + i, last)] + c, sums[i], n);
    }
  });
}

template <class T>
void depthwise_weight_block(const Blocks<T>& blocks, const typename Blocks<T>::Block& block,
                            const T* dy, T* sums, bool accumulate) {
  const Index channels = blocks.x.channels, last = blocks.taps.size() - 1;
  for_vectors<T>(channels, [&](Index c, Index n) INLINE_LAMBDA {
    for (Index tap = 0; tap <= last; tap += 5) {
      const T* input[5];
      Vec<T> totals[5] = {};
      UNROLL for (int i = 0; i < 5; ++i) input[i] =
          block.input + blocks.taps[std::min(tap + i, last)] + c;
      for (Index pixel = 0; pixel < block.pixels; ++pixel) {
        const Vec<T> upstream = load(dy + pixel * channels + c, n);
        UNROLL for (int i = 0; i < 5; ++i) totals[i] +=
            load(input[i] + blocks.windows[pixel], n) * upstream;
      }
      UNROLL for (int i = 0; i < 5; ++i) {
        if (tap + i > last) break;
        T* sum = sums + (tap + i) * channels + c;
        store(sum, accumulate ? totals[i] + load(sum, n) : totals[i], n);
      }
    }
  });
}
