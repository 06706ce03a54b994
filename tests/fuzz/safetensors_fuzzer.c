// Fuzzes safetensors files. The seeds call their tensors w and b.
#include "parse/safetensors.h"
#include "tests/fuzz/fuzz.h"

void fuzz_one(Context *context, Bytes input) {
    const Safetensors *file = safetensors_parse(context, "model.safetensors", input);
    compile_constant(context, safetensors_get(context, file, "w"));
    compile_constant(context, safetensors_get(context, file, "b"));
}
