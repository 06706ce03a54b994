// Prints the body of one C function. Each value is computed once into a local, in the outermost
// block that is open when it is first needed.
#ifndef GRAPHCC_EMIT_WRITER_H
#define GRAPHCC_EMIT_WRITER_H

#include "base/map.h"
#include "base/text.h"
#include "ir/graph.h"

// What a function needs from its caller. They are named in order of first use, so that kernels
// which differ only in their tensors come out as the same text.
typedef struct {
    const char *name;
    const Tensor *tensor; // or NULL
    Size symbol;          // or NULL
    bool is_written;
} Parameter;
typedef LIST(Parameter) ParameterList;

typedef enum { FORM_SCALAR, FORM_VECTOR } Form;

typedef struct Local {
    const char *name;
    struct Local *hidden; // the local for the same value in an outer block
    int depth;
    Expr value;
    Form form;
} Local;

typedef struct Writer {
    Context *context;
    Text text;
    int depth; // of indentation
    ParameterList parameters;
    Map locals; // by value and form
    LIST(Local *) open_locals;
    int local_count;
    bool is_strict; // floats are volatile, so that no compiler fuses or reorders their steps
    Axes used_axes; // the loop variables that have been printed

    // The axes whose variables are the first of several values, or -1. Only strips span rows.
    int vector_axis, row_axis;
    bool is_accumulator_vector;
    bool in_lane; // inside a loop over lanes, where the variable is offset by `lane`
} Writer;

Writer writer_new(Context *context);

// Whether `e` differs from one of those values to another.
bool expr_varies(const Writer *writer, Expr e);

void write_line(Writer *writer, const char *format, ...) PRINTF_LIKE(2);
// Opens a block after the given text, and closes it. Locals made in between are forgotten.
void write_open(Writer *writer, const char *format, ...) PRINTF_LIKE(2);
void write_close(Writer *writer);
void close_blocks(Writer *writer, int blocks);

// Sets a new local of C type `type` from one side of a select, which alone is computed. `write`
// gives the code for a side, and takes `target` first.
typedef const char *SideWriter(void *target, Expr side);
const char *write_branches(Writer *writer, Expr select, Form form, const char *type,
                           const char *condition, SideWriter *write, void *target);

// NULL if the value has no local of that form.
const char *find_local(const Writer *writer, Expr value, Form form);
void bind_local(Writer *writer, Expr value, Form form, const char *name);
// Declares a local of C type `type`, set to `code`.
const char *define_local(Writer *writer, Expr value, Form form, const char *type, const char *code);
const char *fresh_name(Writer *writer);

const char *tensor_parameter(Writer *writer, const Tensor *tensor, bool is_written);
const char *symbol_parameter(Writer *writer, Size symbol);
// "const float *p0" or "ptrdiff_t n1".
const char *parameter_declaration(Context *context, Parameter parameter);

#endif
