// The windows of convolution and pooling. Images are (N, H, W, C).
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
