// Runs the loops of formulas.cuh on a script from formulas.py, which defines T, Total and CASES.

enum { READ = -1, NUMBER = -2 };

struct Script {
  Index result_axes, axes, arrays, result, how, out_type;
  struct {
    Index function, a, b, c;  // or READ or NUMBER, the operand, its place in the walk, and its type
  } lines[];
};

template <class Visit>
static void for_type(Index type, const void* data, Visit visit) {
  switch (type) {
    case 0:
      return visit((bool*)data);
    case 1:
      return visit((uint8*)data);
    case 2:
      return visit((int8*)data);
    case 3:
      return visit((short*)data);
    case 4:
      return visit((int*)data);
    case 5:
      return visit((Index*)data);
    case 6:
      return visit((Half*)data);
    case 7:
      return visit((float*)data);
    case 8:
      return visit((double*)data);
  }
}

struct Output {
  Index type;
  void* data;
};

template <class Value>
static void store(Output out, Index offset, Value value) {
  for_type(out.type, out.data, [&](auto* data) { store(data, offset, value); });
}

static T applied(Index function, T a, T b, T c) {
  switch (function) { CASES }
  __builtin_trap();
}

static T evaluated(const Script& script, const Index* operands, const Offsets& at) {
  T values[script.result + 1];
  for (Index slot = 0; slot <= script.result; slot++) {
    const auto [function, a, b, c] = script.lines[slot];
    if (function >= 0) {
      values[slot] = applied(function, values[a], values[b], values[c]);
      continue;
    }
    const Index offset = function == READ ? at.of[b] : 0;
    T& value = values[slot];
    for_type(c, function == READ ? (void*)operands[a] : operands + a,
             [&](auto* data) { value = converted<T>(data[offset]); });
  }
  return values[script.result];
}

// The `words` are the printed kernel's last arguments: the result, and then the operands.
__global__ void interpret_map(Walk walk, const Script* script, const Index* words) {
  map_elements(walk, script->axes, script->arrays, Output{script->out_type, (void*)words[0]},
               [=](const Offsets& at) { return evaluated(*script, words + 1, at); });
}

__global__ void interpret_reduce(Walk results, Walk terms, Split split, const Script* script,
                                 const Index* words) {
  reduce_elements<Total>(results, terms, split, How(script->how), script->result_axes, script->axes,
                         script->arrays, Output{script->out_type, (void*)words[0]},
                         [=](const Offsets& at) { return evaluated(*script, words + 1, at); });
}
