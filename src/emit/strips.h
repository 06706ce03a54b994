// Expressions as calls of vector primitives on strips, for libtcc. See runtime/hosted.h.
#ifndef GRAPHCC_EMIT_STRIPS_H
#define GRAPHCC_EMIT_STRIPS_H

#include "emit/kernels.h"

// The gk_library that the code calls.
#define NATIVE "graphcc_native"

// The primitives that also take a scalar as their second operand.
#define SCALAR_OPERAND_PRIMITIVES(X) X(ADD) X(SUBTRACT) X(MULTIPLY) X(DIVIDE) X(MAX) X(MIN)

// The code that this writes needs `runs`, their `size`, and the variables of the two axes, to which
// the runs are relative.
typedef struct {
    Writer *writer;
    int row_axis, column_axis; // there may be no row axis: -1
    bool is_accumulator_strip;
    int slot_count; // of strips in the function
    LIST(int) free_slots;
    Map values;     // what the current root needs
    int root_depth; // of its block
} Strips;

bool strips_vary(const Strips *strips, Expr e);
// Whether computing `e` takes no scalar code for each point or run.
bool strips_are_native(const Strips *strips, Expr e);
bool strips_can_address(const Strips *strips, Index offset);

// Goes at the top of the function. The count is known only at its end, so the function's helpers
// must define it, with the text that define_strip_count returns then.
void declare_strips(Strips *strips);
const char *define_strip_count(const Strips *strips);

// A strip that nothing else will use.
const char *reserve_strip(Strips *strips);
// Writes what computes a float32, a bool, an int8 or a uint8, and returns a pointer to its strip.
const char *write_strip(Strips *strips, Expr e);
void write_strip_store(Strips *strips, const Tensor *tensor, Index offset, Expr value);
// Computes and stores a routine's finish one point at a time. It may be of any type.
void write_point_stores(Strips *strips, const Tensor *tensor, Index offset, Expr value);

// Kernels in this form. A Dialect's write_kernel is write_strip_kernel.
KernelText write_strip_kernel(const Kernel *kernel, bool is_shared);
KernelText write_strip_routine(const Kernel *kernel, bool is_shared);

#endif
