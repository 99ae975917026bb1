// Max pooling, sum pooling and their gradients.

template <class T>
__global__ void max_pool(const T* x, Geometry g, Index count, T* y, int* positions) {
  for_each_index(count, [&](Index i) {
    T best = -infinity<T>();
    int where = -1;
    for_each_tap(g, i, [&](Index position, Index offset) {
      const T value = x[offset];
      if (value > best || isnan(value) || where < 0) best = value, where = position;
    });
    y[i] = best, positions[i] = where;
  });
}

template <class T>
__global__ void max_pool_backward(const T* dy, const int* positions, Geometry g, Index count,
                                  T* dx) {
  for_each_index(count, [&](Index i) {
    const Index position = i / g.channels % (g.down.length * g.across.length);
    T sum = 0;
    for_each_window(g, i, [&](Index pixel, Index) {
      const Index offset = pixel * g.channels + i % g.channels;
      if (positions[offset] == position) sum += dy[offset];
    });
    dx[i] = sum;
  });
}

// scale has one value for each pixel of an output image.
template <class T>
__global__ void sum_pool(const T* x, const T* scale, Geometry g, Index count, T* y) {
  for_each_index(count, [&](Index i) {
    double sum = 0;
    for_each_tap(g, i, [&](Index, Index offset) { sum += x[offset]; });
    y[i] = sum * scale[i / g.channels % (g.down.places * g.across.places)];
  });
}

template <class T>
__global__ void sum_pool_backward(const T* dy, const T* scale, Geometry g, Index count, T* dx) {
  const Index places = g.down.places * g.across.places;
  for_each_index(count, [&](Index i) {
    T sum = 0;
    for_each_window(g, i, [&](Index pixel, Index) {
      sum += dy[pixel * g.channels + i % g.channels] * scale[pixel % places];
    });
    dx[i] = sum;
  });
}
