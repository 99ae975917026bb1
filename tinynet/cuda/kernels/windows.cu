// Convolution's im2col and col2im, and pooling. Images are (N, H, W, C).
//
// Each thread gathers one element of the result, so nothing needs atomics. Channels vary fastest,
// so neighbouring threads read neighbouring memory.

struct Axis {
  Index length, places, size, stride, padding, dilation;  // places is the output's length

  __device__ Index position(Index place, Index tap) const {
    return place * stride - padding + tap * dilation;
  }
  __device__ bool holds(Index position) const { return 0 <= position && position < length; }

  // Calls visit(place, tap) for each window that has a tap on `position`.
  template <class Visit>
  __device__ void windows_over(Index position, Visit visit) const {
    const Index padded = position + padding;
    Index place = padded / stride < places ? padded / stride : places - 1;
    for (; place >= 0 && padded - place * stride < size * dilation; place--) {
      const Index reach = padded - place * stride;
      if (reach % dilation == 0) visit(place, reach / dilation);
    }
  }
};

struct Geometry {
  Axis down, across;
  Index channels;
};

// Element i of images (N, height, width, channels).
struct Element {
  Index image, row, column, channel;
  __device__ Element(Index i, Index height, Index width, Index channels)
      : image(i / channels / width / height),
        row(i / channels / width % height),
        column(i / channels % width),
        channel(i % channels) {}
};

// Calls visit(position in the image, offset in the input) for each tap of output element i.
template <class Visit>
__device__ void for_each_tap(const Geometry& g, Index i, Visit visit) {
  const Element out(i, g.down.places, g.across.places, g.channels);
  for (Index a = 0; a < g.down.size; a++)
    for (Index b = 0; b < g.across.size; b++) {
      const Index row = g.down.position(out.row, a), column = g.across.position(out.column, b);
      if (!g.down.holds(row) || !g.across.holds(column)) continue;
      const Index position = row * g.across.length + column;
      visit(position,
            (out.image * g.down.length * g.across.length + position) * g.channels + out.channel);
    }
}

// Calls visit(output pixel, tap) for each window that has a tap on input element i.
template <class Visit>
__device__ void for_each_window(const Geometry& g, Index i, Visit visit) {
  const Element in(i, g.down.length, g.across.length, g.channels);
  g.down.windows_over(in.row, [&](Index row, Index a) {
    g.across.windows_over(in.column, [&](Index column, Index b) {
      visit((in.image * g.down.places + row) * g.across.places + column, a * g.across.size + b);
    });
  });
}

// columns is (groups, pixels, taps, channels in a group), for the output pixels from `first`.
template <class T>
__global__ void im2col(const T* x, Geometry g, Index groups, Index first, Index pixels,
                       T* columns) {
  const Index taps = g.down.size * g.across.size, width = g.channels / groups;
  for_each_index(pixels * taps * g.channels, [&](Index i) {
    const Index tap = i / width % taps, line = i / width / taps;
    const Element out(first + line % pixels, g.down.places, g.across.places, 1);
    const Index row = g.down.position(out.row, tap / g.across.size);
    const Index column = g.across.position(out.column, tap % g.across.size);
    const Index pixel = (out.image * g.down.length + row) * g.across.length + column;
    const Index channel = line / pixels * width + i % width;
    columns[i] = g.down.holds(row) && g.across.holds(column) ? x[pixel * g.channels + channel] : 0;
  });
}

// The transpose of im2col, added to the `count` elements of dx. `first` counts from its start.
template <class T>
__global__ void col2im(const T* columns, Geometry g, Index groups, Index first, Index pixels,
                       Index count, T* dx) {
  const Index taps = g.down.size * g.across.size, width = g.channels / groups;
  for_each_index(count, [&](Index i) {
    const Index group = i % g.channels / width, channel = i % width;
    T sum = 0;
    for_each_window(g, i, [&](Index pixel, Index tap) {
      if (first <= pixel && pixel < first + pixels)
        sum += columns[((group * pixels + pixel - first) * taps + tap) * width + channel];
    });
    dx[i] += sum;
  });
}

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
