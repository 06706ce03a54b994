// The models of tests/cases/tflite.safetensors, which `ninja tflite_cases` writes.
#ifndef GRAPHCC_TESTS_TFLITE_STORED_H
#define GRAPHCC_TESTS_TFLITE_STORED_H

#include "parse/safetensors.h"
#include "tests/support/graphs.h"

typedef struct {
    Context *context;
    const Safetensors *file;
    StringList names;
} Stored;

Stored stored_open(Context *context);
Bytes stored_model(const Stored *stored, const char *name);
// The inputs of a call, or the outputs that the reference gave. A model with state has three calls.
ArrayList stored_tensors(const Stored *stored, const char *name, int call, const char *role,
                         int count);

#endif
