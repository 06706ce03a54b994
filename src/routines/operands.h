// Copies of a tuned nest's operands, in the forms that the routines read. Each copy is a nest
// appended to the graph, so it folds when the operand is constant and runs when it is not.
#ifndef GRAPHCC_ROUTINES_OPERANDS_H
#define GRAPHCC_ROUTINES_OPERANDS_H

#include "routines/routine.h"

#define FLOAT_PRODUCT .is_product = true, .combine = COMBINE_SUM, .pack = pack_panels

// Each returns what takes the operand's place in `nest`, which is in tuned form.

// The weights as [batch..., panel, taps..., column in the panel], with zeros past the last column.
// Narrow constants stay narrow.
Expr pack_panels(Graph *graph, const Nest *nest, Expr weights);

// The region that an input ranges over, with zeros where that is outside its tensor; or without
// `pads`, just the tensor. The coordinate that `last_axis` moves goes last.
Expr copy_operand(Graph *graph, Expr input, int last_axis, bool pads);

// The load in an input that routines centre as they read it: one of bytes with a single zero point.
// Any other input is returned as it is.
Expr input_load(Expr input);
// What that load must give for the input to be 0.
Expr stored_zero(Expr input);
// A level of type `stored`, or its zero point, as int8. Those of uint8 all move down by 128.
Expr as_int8(Expr level, DType stored);

// Appends a map, with that Node.purpose. One that runs at run time goes as pieces without tests.
void append_map(Graph *graph, const Nest *map, const char *purpose);
// The conditions of the guard that involve only the given axes.
Expr guard_within(const Nest *nest, Axes axes);

// The conditions under which a load is within its tensor.
Expr bounds_of_load(Expr load);

#endif
