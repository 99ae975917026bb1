// Fills and copies that need no conversion, and so no buffer between the two arrays.
#pragma once

#include "interpreter.h"

// Runs a program that only copies, to `out`, which is placed in the call's space. Returns false,
// with nothing written, unless the rows of both lie densely, forwards or backwards, or it fills.
bool copy_rows(const Call& call, const Array& out, Type computed, const int* order);
