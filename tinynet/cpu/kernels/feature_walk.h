// Walking an array whose elements belong to features, as BatchNorm's do.
//
// In memory the array is x[outer][groups][rows][lanes], and element's feature is (group, lane).
// That is NCHW with one lane, channels-last with one group, and a blocked layout with both.
// Each slab of rows * lanes elements is walked as lines of `period` elements, after which the
// pattern of features repeats, so that whole vectors can be used however few the lanes are.
#pragma once

#include <nanobind/stl/array.h>

#include <numeric>

#include "runtime.h"

constexpr Index kStrip = 1024;  // the most columns of a line that one task takes

template <class T>
struct Features {
  using Numbers = std::array<Index, 4>;
  Index outer, groups, lanes, slab, count;
  Index period, lines, strip = kStrip;
  Index strips, parts;  // a task is one part of the lines, in one strip of one group
  Index first_task = 0, tasks, begin = 0, end = count;  // the tasks and the features to visit

  Features(const Numbers& n)
      : outer(n[0]), groups(n[1]), lanes(n[3]), slab(n[2] * n[3]), count(n[1] * n[3]) {
    const Index common = std::lcm(lanes, kLanes<T>);
    period = common <= kStrip && common * 4 <= slab * outer ? common : lanes;
    // Few rows are cut by feature alone, as the product that made them was.
    if (const Index rows = values_each(); period == lanes && period <= kStrip && rows <= 256)
      strip = std::min(kStrip, round_up(8192 / rows, 64));
    lines = ceil_div(slab, period), strips = ceil_div(period, strip);
    const Index most = std::min(outer * lines, ceil_div(32, groups * strips));
    parts = std::clamp<Index>(outer * slab / strips / 16384, 1, most);
    tasks = parts * groups * strips;
  }

  Index values_each() const { return outer * slab / lanes; }

  struct Task {
    const Features& layout;
    Index group, part, first, width;  // its strip is `width` columns, from `first`

    // The feature in the strip's first column, and how many features it has before they repeat.
    Index feature() const { return group * layout.lanes + first; }
    Index features() const { return std::min(width, layout.lanes); }

    // Fills `columns`, to the end of its last vector, by repeating those of its first features.
    void repeat(auto* columns) const {
      for (Index distinct = features(), i = distinct; i < round_up(width, kLanes<T>); ++i)
        columns[i] = columns[i - distinct];
    }

    // The reverse: adds up each feature's columns.
    void gather(double* columns, double* sums) const {
      const Index distinct = features();
      for (Index i = width - 1; i >= distinct; --i) columns[i - distinct] += columns[i];
      std::copy_n(columns, distinct, sums + (feature() - layout.begin));
    }

    // Calls visit(offset, column, count, depth) for each vector, `depth` lines at a time.
    template <Index Depth, class Visit>
    INLINE void walk(Visit visit) const {
      const Index lines = layout.lines, period = layout.period, slab = layout.slab, columns = width;
      const Index total = layout.outer * lines, whole = slab / period;
      const Index begin = total * part / layout.parts, end = total * (part + 1) / layout.parts;
      for (Index outer = begin / lines; outer * lines < end; ++outer) {
        const Index start = (outer * layout.groups + group) * slab + first;
        const Index stop = std::min(end - outer * lines, lines);
        Index line = std::max<Index>(begin - outer * lines, 0);
        if constexpr (Depth > 1) {
          for (; line + Depth <= std::min(stop, whole); line += Depth)
            for_vectors<T>(columns, [&](Index i, Index n) INLINE_LAMBDA {
              visit(start + line * period + i, i, n, Depth);
            });
        } else if (period == kLanes<T>) {  // as in NCHW, where a loop over a line would not pay
          for (; line < std::min(stop, whole); ++line) visit(start + line * period, 0, period, 1);
        }
        for (; line < stop; ++line)
          for_vectors<T>(std::min(columns, slab - line * period),
                         [&](Index i, Index n)
                             INLINE_LAMBDA { visit(start + line * period + i, i, n, 1); });
      }
    }
  };

  Task task(Index i) const {
    const Index first = i % strips * strip;
    return {*this, i / strips % groups, i / (strips * groups), first,
            std::min(strip, period - first)};
  }

  void for_tasks(double cycles_each, auto run) const {
    parallel_for(tasks, cycles_each * values_each() * (end - begin),
                 [&](Index i) { run(task(first_task + i)); });
  }

  // Calls visit(first, count) for as many features at a time as a vector holds doubles.
  void for_features(double cycles_each, auto visit) const {
    constexpr Index kStep = kLanes<double>;
    parallel_runs(end - begin, cycles_each, [&](Index first, Index last) {
      for (Index i = first; i < last; i += kStep) visit(begin + i, std::min(kStep, last - i));
    });
  }

  // Calls run(portion), where the portions share out the features. If each task has features of
  // its own, it becomes a portion, so that a second pass over it finds it still in the cache.
  void for_portions(auto run) const {
    if (parts > 1 || values_each() * count < 4096 * tasks) return run(*this);
    parallel_for(tasks, values_each() * count, [&](Index i) {
      Features portion = *this;
      portion.first_task = i, portion.tasks = 1;
      portion.begin = task(i).feature(), portion.end = portion.begin + task(i).features();
      run(portion);
    });
  }
};

// A vector of T, as one or two vectors of double.
template <class T>
struct Wide {
  static constexpr int kParts = sizeof(double) / sizeof(T);
  Vec<double> parts[kParts];

  INLINE explicit Wide(const double* from) {
    UNROLL for (int i = 0; i < kParts; ++i) parts[i] = load(from + i * kLanes<double>);
  }
  INLINE explicit Wide(Vec<T> value) {
    if constexpr (kParts == 1) {
      parts[0] = value;
    } else {
#if defined(__AVX512F__)
      parts[0] = _mm512_cvtps_pd(_mm512_castps512_ps256(value));
      parts[1] = _mm512_cvtps_pd(_mm512_extractf32x8_ps(value, 1));
#elif defined(__AVX2__)
      parts[0] = _mm256_cvtps_pd(_mm256_castps256_ps128(value));
      parts[1] = _mm256_cvtps_pd(_mm256_extractf128_ps(value, 1));
#else
      parts[0] = Vec<double>{value[0], value[1]}, parts[1] = Vec<double>{value[2], value[3]};
#endif
    }
  }
  INLINE void save(double* to) const {
    UNROLL for (int i = 0; i < kParts; ++i) store(to + i * kLanes<double>, parts[i]);
  }
};

// Adds up two sums for each feature, in double, and calls finish(feature, count, first, second).
// add(offset, count, centre, first, second) takes in one vector, given its features' centres.
template <class T>
void sum_features(const Features<T>& layout, auto centre, auto add, auto finish) {
  const Index count = layout.end - layout.begin;
  Scratch<double> partials(2.0 * layout.parts * count);
  layout.for_tasks(0.6, [&](const auto& task) {
    alignas(64) double centres[kStrip], firsts[kStrip], seconds[kStrip];
    for (Index i = 0; i < task.features(); ++i) centres[i] = centre(task.feature() + i);
    task.repeat(centres);
    std::fill_n(firsts, round_up(task.width, kLanes<T>), 0);
    std::fill_n(seconds, round_up(task.width, kLanes<T>), 0);
    task.template walk<4>([&, add, period = layout.period](Index offset, Index column, Index n,
                                                           Index depth) INLINE_LAMBDA {
      Wide<T> middle(centres + column), first(firsts + column), second(seconds + column);
      UNROLL for (Index line = 0; line < depth; ++line)
          add(offset + line * period, n, middle, first, second);
      first.save(firsts + column), second.save(seconds + column);
    });
    task.gather(firsts, partials + 2 * task.part * count);
    task.gather(seconds, partials + (2 * task.part + 1) * count);
  });
  layout.for_features(layout.parts + 4, [&](Index feature, Index n) {
    const double* sums = partials + (feature - layout.begin);
    Vec<double> first{}, second{};
    for (Index part = 0; part < layout.parts; ++part, sums += 2 * count)
      first += load(sums, n), second += load(sums + count, n);
    finish(feature, n, first, second);
  });
}
