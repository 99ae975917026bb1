// im2col and col2im, between which cuBLAS does the products, and depthwise convolution.
#include "windows.cuh"

// A run of output pixels, whose columns are (groups, pixels, taps, width).
struct Run {
  Index first, pixels;
  Divisor quarter, width;  // a quarter of the pixels, rounded up
};

// A thread copies one tap and pack for four pixels, which then share most of its divisions.
template <class T, class I, int V>
__global__ void im2col(const T* x, Geometry g, Run run, Index count, T* columns) {
  const I pixels = run.pixels, taps = g.down.size.value * g.across.size.value;
  for_each_index(I(count), [&](I rest) {
    const I member = run.width.peel(rest);
    const I b = g.across.size.peel(rest), a = g.down.size.peel(rest);
    const I first = run.quarter.peel(rest), group = rest;
    const I line = (group * pixels + first) * taps + g.across.size.join(a, b);
    const I start = run.width.join(line, member), channel = run.width.join(group, member);
    const I step = I(run.quarter.value) * taps * I(run.width.value);
    Pack<T, V> values[4] = {};
#pragma unroll
    for (I n = 0; n < 4; n++) {
      const I pixel = run.quarter.join(n, first), input = g.under(I(run.first) + pixel, a, b);
      if (pixel < pixels && input >= 0) values[n] = g.read<V>(x, input, channel);
    }
#pragma unroll
    for (I n = 0; n < 4; n++)
      if (run.quarter.join(n, first) < pixels) ((Pack<T, V>*)columns)[start + n * step] = values[n];
  });
}

template <int V, class T, class I>
__device__ Pack<T, V> bias_at(const T* bias, I channel) {
  Pack<T, V> values;
  for (int v = 0; v < V; v++) values.at[v] = bias ? bias[channel * V + v] : 0;
  return values;
}

// The transpose of im2col, plus a bias. dx starts at the image that holds the run's first pixel.
// If an earlier run has begun that image, this one adds to it.
template <class T, class I, int V>
__global__ void col2im(const T* columns, const T* bias, Geometry g, Run run, Index count, T* dx) {
  const I first = run.first, taps = g.down.size.value * g.across.size.value;
  const I begun = first ? g.down.length.value * g.across.length.value : 0;
  g.fill<V>(dx, I(count), [&](I pixel, I channel) {
    Pack<T, V> sum = pixel < begun ? g.read<V>(dx, pixel, channel) : bias_at<V>(bias, channel);
    I group = channel;
    const I member = run.width.peel(group);
    g.for_each_window(pixel, [&](I tap, I output) {
      if (output < first || output - first >= I(run.pixels)) return;
      const I line = (group * I(run.pixels) + output - first) * taps + tap;
      const Pack<T, V> values = ((const Pack<T, V>*)columns)[run.width.join(line, member)];
      for (int v = 0; v < V; v++) sum.at[v] += values.at[v];
    });
    return sum;
  });
}

template <class T, int V>
__device__ void multiply_add(Pack<T, V>& sum, Pack<T, V> a, Pack<T, V> b) {
  for (int v = 0; v < V; v++) sum.at[v] += a.at[v] * b.at[v];
}

// Each channel has one filter. weight is (taps, channels).
template <class T, class I, int V>
__global__ void depthwise(const T* x, const T* weight, const T* bias, Geometry g, Index count,
                          T* y) {
  g.fill<V>(y, I(count), [&](I pixel, I channel) {
    Pack<T, V> sum = bias_at<V>(bias, channel);
    g.for_each_tap(pixel, [&](I tap, I, I input) {
      multiply_add(sum, g.read<V>(x, input, channel), g.read<V>(weight, tap, channel));
    });
    return sum;
  });
}

template <class T, class I, int V>
__global__ void depthwise_input_grad(const T* dy, const T* weight, const T* bias, Geometry g,
                                     Index count, T* dx) {
  g.fill<V>(dx, I(count), [&](I pixel, I channel) {
    Pack<T, V> sum = bias_at<V>(bias, channel);
    g.for_each_window(pixel, [&](I tap, I output) {
      multiply_add(sum, g.read<V>(dy, output, channel), g.read<V>(weight, tap, channel));
    });
    return sum;
  });
}

// Part p has the output pixels p, p + parts, and so on. sums is (parts, channels, taps).
template <class T, class I, int V>
__global__ void depthwise_weight_grad(const T* dy, const T* x, Geometry g, Index pixels,
                                      Index parts, T* sums) {
  const Index taps = g.down.size.value * g.across.size.value;
  for_each_index(I(parts * taps * g.channels.value), [&](I part) {
    const I channel = g.channels.peel(part);
    const I b = g.across.size.peel(part), a = g.down.size.peel(part);
    Pack<T, V> sum = {};
    for (I pixel = part; pixel < I(pixels); pixel += I(parts)) {
      const I input = g.under(pixel, a, b);
      if (input >= 0)
        multiply_add(sum, g.read<V>(dy, pixel, channel), g.read<V>(x, input, channel));
    }
    const Index first = Index(g.channels.join(part, channel)) * V;
    for (int v = 0; v < V; v++) sums[(first + v) * taps + g.across.size.join(a, b)] = sum.at[v];
  });
}
