#include "runtime.h"

void define_attention(nb::module_&) {}
