// Fuzzes .npy files.
#include "parse/npy.h"
#include "tests/fuzz/fuzz.h"

void fuzz_one(Context *context, Bytes input) {
    DType wanted = (DType)(input.size % DTYPE_COUNT);
    compile_constant(context, npy_parse(context, input.data, input.size, wanted));
}
