// A float product with no axis of rows: gk_matvec of runtime/products/matmul.h.
#include "routines/operands.h"

static bool suits(const Trial *trial) { return trial->nest->kept == trial->tuning.batch_axes + 1; }

const Routine routine_matvec = {
    "matvec",       FLOAT_PRODUCT,
    .pace = 1.75,   .refines = &routine_matmul,
    .suits = suits, .methods = {&(const Method){.name = "matvec"}},
};
