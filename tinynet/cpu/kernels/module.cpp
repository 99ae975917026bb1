// The Python module. It is built once for each instruction set, under that set's name.
#include "runtime.h"

void define_runtime(nb::module_&), define_numpy_arrays(nb::module_&), define_arrays(nb::module_&),
    define_broadcast(nb::module_&), define_batch_norm(nb::module_&),
    define_convolution(nb::module_&), define_matmul(nb::module_&), define_optimizers(nb::module_&),
    define_pointwise(nb::module_&), define_pooling(nb::module_&), define_rows(nb::module_&);

#define EXPANDED_MODULE(name) NB_MODULE(name, module)

EXPANDED_MODULE(MODULE_NAME) {
  for (auto define_family : {define_runtime, define_numpy_arrays, define_arrays, define_broadcast,
                             define_batch_norm, define_convolution, define_matmul,
                             define_optimizers, define_pointwise, define_pooling, define_rows})
    define_family(module);

  // The builds that this processor can run, slowest first.
  nb::list runnable;
  runnable.append("baseline");
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) runnable.append("avx2");
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    runnable.append("avx512");
#endif
  module.attr("runnable") = runnable;
}
