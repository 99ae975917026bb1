// The Python module. It is built once for each instruction set, under that set's name.
#include "runtime.h"

using Family = void(nb::module_&);
Family define_memory, define_threads, define_numpy_arrays, define_attention, define_batch_norm,
    define_convolution, define_copying, define_indexing, define_normalization, define_optimizers,
    define_pointwise, define_pooling, define_products, define_recurrent, define_reductions,
    define_replay, define_resampling, define_sampling, define_scans, define_softmaxes,
    define_sorting;

#define EXPANDED_MODULE(name) NB_MODULE(name, module)

EXPANDED_MODULE(MODULE_NAME) {
  for (auto define_family :
       {define_memory,        define_threads,     define_numpy_arrays, define_attention,
        define_batch_norm,    define_convolution, define_copying,      define_indexing,
        define_normalization, define_optimizers,  define_pointwise,    define_pooling,
        define_products,      define_recurrent,   define_reductions,   define_replay,
        define_resampling,    define_sampling,    define_scans,        define_softmaxes,
        define_sorting})
    define_family(module);
}
