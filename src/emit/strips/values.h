// Expressions as calls of vector primitives on strips, for libtcc. See runtime/host/hosted.h.
#ifndef GRAPHCC_EMIT_STRIPS_VALUES_H
#define GRAPHCC_EMIT_STRIPS_VALUES_H

#include "emit/kernels.h"
#include "emit/vectors/primitives.h"

// The gk_library that the code calls.
#define NATIVE "graphcc_native"

// The primitives that also take a scalar as their second operand.
#define SCALAR_OPERAND_PRIMITIVES(X) INFIX_PRIMITIVES(X) BINARY_PRIMITIVES(X)

// The code that this writes needs `segments`, their `size`, and the variables of the writer's two
// axes, to which the segments are relative.
typedef struct {
    Writer *writer;
    int slot_count; // of strips in the function
    LIST(int) free_slots;
    Map values;     // what the current root needs
    int root_depth; // of its block
} Strips;

// Whether computing `e` takes no scalar code for each point or segment.
bool strips_are_native(const Strips *strips, Expr e);
bool strips_can_address(const Strips *strips, Index offset);

// Goes at the top of the function. The count is known only at its end, so the function's helpers
// must define it, which define_strip_count does then.
void declare_strips(Strips *strips);
void define_strip_count(const Strips *strips, KernelText *text);

// A strip that nothing else will use.
const char *reserve_strip(Strips *strips);
// Writes what computes a type that vectors hold, and returns a pointer to its strip.
const char *write_strip(Strips *strips, Expr e);
void write_strip_store(Strips *strips, const Tensor *tensor, Index offset, Expr value);

// Opens a loop over the points, each of which is `at` some place in a strip. It is two blocks.
void open_points(const Strips *strips);
// Returns a pointer to a gk_access, and sets the `origin` that it is relative to.
const char *write_access(const Strips *strips, Index offset, const char **origin);

// As write_strip and write_strip_store, for a kernel that `is_integer`.
const char *write_integer_strip(Strips *strips, Expr e);
void write_integer_strip_store(Strips *strips, const Tensor *tensor, Index offset, Expr value);

KernelText write_strip_routine(const Kernel *kernel, bool is_shared);
// False unless the kernel, which has no vector axis, suits wide.c.
bool write_wide_kernel(const Kernel *scalar, bool is_shared, KernelText *text);

#endif
