// A kernel as a C function.
#ifndef GRAPHCC_EMIT_KERNELS_H
#define GRAPHCC_EMIT_KERNELS_H

#include "emit/writer.h"
#include "schedule/kernel.h"

// Stands for the function's name in its text, until it is known to be a new one.
#define KERNEL_NAME "\001"

typedef struct {
    Text helpers; // definitions that go before the function
    Writer body;  // with the parameters; a shared kernel also takes `part` and `parts`
} KernelText;

static inline KernelText kernel_text_new(const Kernel *kernel) {
    Context *context = kernel->nest.pool->context;
    return (KernelText){{.context = context}, writer_new(context)};
}

// A function for each renderer's folder. `is_shared` asks for one thread's part of the work.
KernelText write_scalar_loops(const Kernel *kernel, bool is_shared);
KernelText write_vector_kernel(const Kernel *kernel, bool is_shared);
KernelText write_integer_loops(const Kernel *kernel, bool is_shared);
KernelText write_strip_kernel(const Kernel *kernel, bool is_shared);

// Opens the loop over an axis from `begin` to `end`. With a positive `unit`, `begin` is 0 and the
// loop is over this thread's part, in whole units. Returns the code for where it ends.
const char *open_loop(Writer *writer, int axis, Index begin, Index end, const char *step, int unit);

// The rest is for tuned kernels: calls.c.

// A writer for the body of a finish, which is vectors along the columns.
Writer finish_writer(const Kernel *kernel);
// Makes the helpers: a function with this `head`, whose body is in `finish`, and the frame that
// carries what it needs through its parameter `data`. Returns the frame's values.
const char *define_finish(const Kernel *kernel, const Writer *finish, const char *head,
                          KernelText *text);
// Whether the finish needs integers that a float cannot hold, in or out; and the same for that,
// as KERNEL_NAME_each. It is a gk_exact_finish, or takes an array of floats likewise.
bool has_scalar_finish(const Kernel *kernel);
const char *define_scalar_finish(const Kernel *kernel, KernelText *text);
// The body of that for a kernel that `is_integer`.
void write_integer_finish(Writer *writer, const Kernel *kernel);

// Opens the batch loops, and declares `shape`, `frame` and `operands`. Exact sums go to
// KERNEL_NAME_each if it `has_each`.
void open_routine_call(Writer *writer, const Kernel *kernel, const char *frame, bool has_each,
                       bool is_shared);
// Tries the methods in turn, and closes the loops.
void close_routine_call(Writer *writer, const Kernel *kernel,
                        const char *(*method_call)(const Kernel *, const Method *));

#endif
