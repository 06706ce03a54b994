// A kernel as a C function.
#ifndef GRAPHCC_EMIT_KERNELS_H
#define GRAPHCC_EMIT_KERNELS_H

#include "emit/writer.h"
#include "passes/kernel.h"

// Stands for the function's name in its text, until it is known to be a new one.
#define KERNEL_NAME "\001"

typedef struct {
    const char *helpers; // definitions that go before the function, or NULL
    Writer body;         // with the parameters; a shared kernel also takes `part` and `parts`
} KernelText;

// `is_shared` asks for a function that does one thread's part of the work.
KernelText write_loops(const Kernel *kernel, bool is_shared);
KernelText write_routine(const Kernel *kernel, bool is_shared);

// Opens the loop over an axis from `begin` to `end`; or over this thread's part, from 0 to `end`,
// in whole units.
void open_loop(Writer *writer, int axis, Index begin, Index end, const char *step);
void open_shared_loop(Writer *writer, int axis, Size end, int unit, const char *step);
// The outermost kept axis that is long enough to share evenly, or else the longest.
int choose_shared_axis(const Nest *nest);

// The runtime's name for each Combine.
extern const char *const combine_names[];

// Whether a tuned kernel's finish needs integers that a float cannot hold, in or out.
bool has_scalar_finish(const Kernel *kernel);
// Makes the helpers of a tuned kernel: a function with this `head`, whose body is in `finish`, and
// the frame that carries what it needs through its parameter `data`. Returns the frame's values.
const char *define_finish(const Kernel *kernel, const Writer *finish, const char *head,
                          KernelText *text);
// Opens the batch loops, and declares `shape`, `frame` and `operands`. Returns how many it opened.
int open_routine_call(Writer *writer, const Kernel *kernel, const char *frame, bool is_shared);

#endif
