// Walking the rows of a dense matrix, each on its own.
#pragma once

#include "runtime.h"

// Calls visit(offset) for the start of each row.
void for_rows(Index size, Index width, double cycles_each, auto visit) {
  parallel_runs(size / width, 40 + width * cycles_each, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) visit(row * width);
  });
}

template <class T>
INLINE void map_row(T* y, Index width, auto value) {
  for_vectors<T>(width, [&](Index i, Index n) INLINE_LAMBDA { store(y + i, value(i, n), n); });
}
