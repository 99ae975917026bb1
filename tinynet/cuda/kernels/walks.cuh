// Arrays of any type and strides: where an element lies, and how it is converted.

constexpr int MOST_AXES = 6, MOST_ARRAYS = 10;

// The axes that some arrays share, innermost first. Strides count elements.
struct Walk {
  Index count, axes;
  Index sizes[MOST_AXES];
  Index strides[MOST_AXES][MOST_ARRAYS];
};

struct Offsets {
  Index of[MOST_ARRAYS];
};

// Moves `at` to the walk's element `position`. Constant `axes` and `arrays` leave no loop behind.
__device__ __forceinline__ Offsets locate(const Walk& walk, int axes, int arrays, Index position,
                                          Offsets at = {}) {
#pragma unroll
  for (int axis = 0; axis < MOST_AXES; axis++) {
    if (axis == axes) break;
    const Index beyond = axis + 1 < axes ? position / walk.sizes[axis] : 0;
    const Index along = position - beyond * walk.sizes[axis];
#pragma unroll
    for (int a = 0; a < arrays; a++) at.of[a] += along * walk.strides[axis][a];
    position = beyond;
  }
  return at;
}

struct Half {
  unsigned short bits;
};

#ifdef __CUDACC__  // cuda_fp16.h would do, but takes longer to compile than all the rest
__device__ inline float from_half(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

__device__ inline unsigned short to_half(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
#endif

template <class A, class B>
constexpr bool IS_SAME = false;
template <class A>
constexpr bool IS_SAME<A, A> = true;
template <class T>
constexpr bool IS_FLOAT = IS_SAME<T, float> || IS_SAME<T, double>;

template <class To, class From>
__device__ To converted(From value) {
  if constexpr (IS_SAME<From, Half>) {
    return converted<To>(from_half(value.bits));
  } else if constexpr (IS_SAME<To, Half>) {
    return {to_half(value)};
  } else if constexpr (IS_FLOAT<From> && sizeof(To) < 4 && !IS_SAME<To, bool>) {
    return int(value);  // so that it wraps around, as on the CPU
  } else {
    return value;
  }
}

template <class Stored, class T>
__device__ void store(Stored* out, Index offset, T value) {
  out[offset] = converted<Stored>(value);
}
