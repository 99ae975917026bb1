// The windows of convolution and pooling. Images are (N, H, W, C).
//
// Each thread gathers one pack of V channels of the result, so nothing needs atomics. Channels vary
// fastest, so neighbouring threads read neighbouring memory. Offsets count packs, and their type I
// is int wherever they fit it.

// A GPU has no instruction for division. For an int, a multiplication and a shift do it.
struct Divisor {
  Index value, multiplier, shift;

  __device__ int quotient(int n) const { return (__umulhi(n, multiplier) + n) >> int(shift); }
  __device__ Index quotient(Index n) const { return n / value; }

  // Divides n, which must not be negative, and returns the remainder.
  template <class I>
  __device__ I peel(I& n) const {
    const I whole = n;
    n = quotient(whole);
    return whole - n * I(value);
  }

  // The reverse.
  template <class I>
  __device__ I join(I quotient, I remainder) const {
    return quotient * I(value) + remainder;
  }
};

struct Axis {
  Divisor length, places, size, stride, dilation;  // places is the output's length
  Index padding;

  template <class I>
  __device__ I position(I place, I tap) const {
    return stride.join(place, dilation.join(tap, -I(padding)));
  }

  __device__ bool holds(int position) const { return unsigned(position) < unsigned(length.value); }
  __device__ bool holds(Index position) const { return 0 <= position && position < length.value; }

  // Calls visit(place, tap) for each window that has a tap on `position`.
  template <class I, class Visit>
  __device__ void windows_over(I position, Visit visit) const {
    const I padded = position + I(padding), last = places.value - 1,
            highest = stride.quotient(padded);
    for (I place = highest < last ? highest : last; place >= 0; place--) {
      I tap = padded - place * I(stride.value);
      const bool is_between_taps = dilation.peel(tap);
      if (tap >= I(size.value)) break;
      if (!is_between_taps) visit(place, tap);
    }
  }
};

struct Geometry {
  Axis down, across;
  Divisor channels;

  // Calls visit(tap, position in the image, input pixel) for each tap of an output pixel.
  template <class I, class Visit>
  __device__ void for_each_tap(I pixel, Visit visit) const {
    const I x = across.places.peel(pixel), y = down.places.peel(pixel);
    const I first = pixel * I(down.length.value) * I(across.length.value);
    for (I a = 0; a < I(down.size.value); a++)
      for (I b = 0; b < I(across.size.value); b++) {
        const I row = down.position(y, a), column = across.position(x, b);
        if (!down.holds(row) || !across.holds(column)) continue;
        const I position = across.length.join(row, column);
        visit(across.size.join(a, b), position, first + position);
      }
  }

  // The input pixel under tap (a, b) of an output pixel, or -1 in the padding.
  template <class I>
  __device__ I under(I pixel, I a, I b) const {
    const I column = across.position(across.places.peel(pixel), b);
    const I row = down.position(down.places.peel(pixel), a);
    if (!down.holds(row) || !across.holds(column)) return -1;
    return across.length.join(down.length.join(pixel, row), column);
  }

  // Calls visit(tap, output pixel) for each window that has a tap on an input pixel.
  template <class I, class Visit>
  __device__ void for_each_window(I pixel, Visit visit) const {
    const I column = across.length.peel(pixel), row = down.length.peel(pixel);
    down.windows_over(row, [&](I y, I a) {
      across.windows_over(column, [&](I x, I b) {
        visit(across.size.join(a, b), across.places.join(down.places.join(pixel, y), x));
      });
    });
  }

  // The pack at a pixel and a channel.
  template <int V, class T, class I>
  __device__ Pack<T, V> read(const T* images, I pixel, I channel) const {
    return ((const Pack<T, V>*)images)[channels.join(pixel, channel)];
  }

  // Sets each of `count` packs to compute(pixel, channel).
  template <int V, class T, class I, class Compute>
  __device__ void fill(T* images, I count, Compute compute) const {
    for_each_index(count, [&](I i) {
      I pixel = i;
      const I channel = channels.peel(pixel);
      ((Pack<T, V>*)images)[i] = compute(pixel, channel);
    });
  }
};

// A pixel's position within its own image.
template <class I>
__device__ I within(I pixel, const Divisor& height, const Divisor& width) {
  const I column = width.peel(pixel);
  return width.join(height.peel(pixel), column);
}
