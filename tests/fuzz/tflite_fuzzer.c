// Fuzzes TFLite models.
#include "tests/fuzz/fuzz.h"

void fuzz_one(Context *context, Bytes input) { compile_bytes(context, "model.tflite", input); }
