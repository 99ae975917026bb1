// im2col and col2im, between which cuBLAS does the products.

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
