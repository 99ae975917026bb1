// Max pooling, sum pooling and their gradients.
#include "windows.cuh"

template <class T, class I, int V>
__global__ void max_pool(const T* x, int* positions, Geometry g, Index count, T* y) {
  g.fill<V>(y, I(count), [&](I pixel, I channel) {
    Pack<T, V> best;
    Pack<int, V> where;
    for (int v = 0; v < V; v++) best.at[v] = -infinity<T>(), where.at[v] = -1;
    g.for_each_tap(pixel, [&](I, I position, I input) {
      const Pack<T, V> values = g.read<V>(x, input, channel);
      for (int v = 0; v < V; v++)
        if (values.at[v] > best.at[v] || isnan(values.at[v]) || where.at[v] < 0)
          best.at[v] = values.at[v], where.at[v] = position;
    });
    ((Pack<int, V>*)positions)[g.channels.join(pixel, channel)] = where;
    return best;
  });
}

template <class T, class I, int V>
__global__ void max_pool_backward(const T* dy, const int* positions, Geometry g, Index count,
                                  T* dx) {
  g.fill<V>(dx, I(count), [&](I pixel, I channel) {
    const I position = within(pixel, g.down.length, g.across.length);
    Pack<T, V> sum = {};
    g.for_each_window(pixel, [&](I, I output) {
      const Pack<int, V> where = g.read<V>(positions, output, channel);
      const Pack<T, V> slopes = g.read<V>(dy, output, channel);
      for (int v = 0; v < V; v++)
        if (where.at[v] == position) sum.at[v] += slopes.at[v];
    });
    return sum;
  });
}

// scale has one value for each pixel of an output image.
template <class T, class I, int V>
__global__ void sum_pool(const T* x, const T* scale, Geometry g, Index count, T* y) {
  g.fill<V>(y, I(count), [&](I pixel, I channel) {
    double sum[V] = {};
    g.for_each_tap(pixel, [&](I, I, I input) {
      const Pack<T, V> values = g.read<V>(x, input, channel);
      for (int v = 0; v < V; v++) sum[v] += values.at[v];
    });
    const T factor = scale[within(pixel, g.down.places, g.across.places)];
    Pack<T, V> scaled;
    for (int v = 0; v < V; v++) scaled.at[v] = sum[v] * factor;
    return scaled;
  });
}

template <class T, class I, int V>
__global__ void sum_pool_backward(const T* dy, const T* scale, Geometry g, Index count, T* dx) {
  g.fill<V>(dx, I(count), [&](I pixel, I channel) {
    Pack<T, V> sum = {};
    g.for_each_window(pixel, [&](I, I output) {
      const Pack<T, V> slopes = g.read<V>(dy, output, channel);
      const T factor = scale[within(output, g.down.places, g.across.places)];
      for (int v = 0; v < V; v++) sum.at[v] += slopes.at[v] * factor;
    });
    return sum;
  });
}
