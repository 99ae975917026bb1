// A team of neighbouring threads takes each row of a matrix.

template <class T>
struct Row {
  Index number, start, width;  // the width is 0 beyond the last row
  int member, team;

  // Calls visit(column, offset) for this thread's share of the row.
  template <class Visit>
  __device__ void each(Visit visit) const {
    for (Index column = member; column < width; column += team) visit(column, start + column);
  }

  // The sum of term(column, offset), in short runs that round little. The whole block must call.
  template <class Term>
  __device__ T sum(Term term) const {
    T total = 0;
    for (Index column = member; column < width;) {
      T run = 0;
      for (int i = 0; i < 32 && column < width; i++, column += team)
        run += term(column, start + column);
      total += run;
    }
    return team_sum(total, team);
  }
};

// A team beyond the last row has nothing to read, but must still reach the barriers.
template <class T, class Visit>
__device__ void for_each_row(Index rows, Index width, int team, Visit visit) {
  const Index teams = THREADS / team;
  for (Index first = blockIdx.x * teams; first < rows; first += gridDim.x * teams) {
    const Index number = first + threadIdx.x / team;
    visit(Row<T>{number, number * width, number < rows ? width : 0, int(threadIdx.x) % team, team});
  }
}
