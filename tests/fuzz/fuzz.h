// What the libFuzzer targets share. Each defines fuzz_one.
#ifndef GRAPHCC_TESTS_FUZZ_FUZZ_H
#define GRAPHCC_TESTS_FUZZ_FUZZ_H

#include "base/file.h"
#include "ops/build.h"

// It may fail() for bad input. Any other failure is a finding.
void fuzz_one(Context *context, Bytes input);

// Reads a model as if it came from a file of this name, and takes it through to C. Its open sizes
// and types, and the options, are chosen by a hash of the input.
void compile_bytes(Context *context, const char *name, Bytes input);
// Takes a model that computes with this constant through to C.
void compile_constant(Context *context, Array constant);

#endif
