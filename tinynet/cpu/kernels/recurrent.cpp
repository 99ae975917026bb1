#include "runtime.h"

void define_recurrent(nb::module_&) {}
