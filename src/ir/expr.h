// Scalar expressions. They are pure, immutable and interned, so `==` compares them, and every
// constructor simplifies. Sizes and indices are expressions too: see index.h.
#ifndef GRAPHCC_IR_EXPR_H
#define GRAPHCC_IR_EXPR_H

#include "base/list.h"
#include "base/map.h"
#include "ir/primitive.h"

typedef struct Tensor Tensor;
typedef const struct ExprNode *Expr;
typedef Expr Index; // an expression for which expr_is_index holds
typedef Index Size; // an index without loop variables
typedef LIST(Expr) ExprList;

// A set of a nest's axes, one bit each.
typedef uint64_t Axes;
static inline Axes axis_bit(int axis) { return (Axes)1 << axis; }
static inline Axes first_axes(int count) {
    return count <= 0 ? 0 : ~(Axes)0 >> (count < 64 ? 64 - count : 0);
}

// What may occur somewhere in an expression.
enum { HAS_LOAD = 1, HAS_SYMBOL = 2, HAS_ACCUMULATOR = 4, HAS_DIVISION = 8, HAS_CALL = 16 };

enum { SMALL_INTEGERS = 64 };

// The expressions and tensors of one compilation.
typedef struct {
    Context *context;
    const Context *mapper; // of the model's files, or NULL
    struct Slot *slots;    // a hash set
    int capacity;
    Index small_integers[SMALL_INTEGERS]; // made on first use
    Map stand_ins;                        // see flatten_loads
    Map offsets;                          // see shape_flatten
    int expr_count, tensor_count;         // the next ids
    uint64_t walks;                       // see rewrite.c
    ExprList spare;                       // likewise
    struct {
        double given_bytes;   // of the model's constants
        double points, bytes; // that folding has taken
        Map given_up;         // the tensors that it cannot afford, or that depend on data
    } folding;
    const struct UserCode *user_code; // or NULL
    const struct Target *target;      // see target_of
} Pool;

typedef struct ExprNode {
    Op op;
    DType dtype;
    int count;
    const Expr *operands;
    const int64_t *factors; // OP_SUM
    Scalar value;           // OP_CONSTANT, OP_SUM, OP_VARIABLE
    Tensor *tensor;         // OP_LOAD
    const char *name;       // OP_SYMBOL
    int64_t low, high;      // indices: inclusive bounds

    // Filled in by expr_intern.
    Pool *pool;
    int id;       // the order of creation
    Axes axes;    // the loop variables that it depends on
    unsigned has; // HAS_ flags
    int depth;
    uint64_t walk; // the last traversal that came here, and what it made of this node
    Expr image;
} ExprNode;

Pool *pool_new(Context *context);
// The HAS_ flags that a node of this kind sets.
unsigned op_flags(Op op);
// The one node equal to `node`. Only the constructors call this: it does not simplify.
Expr expr_intern(Pool *pool, const ExprNode *node);

static inline bool expr_is_constant(Expr e) { return e->op == OP_CONSTANT; }
static inline bool expr_is_index(Expr e) {
    return e->op >= OP_SYMBOL || (e->op == OP_CONSTANT && e->dtype == DTYPE_INT64);
}
// Whether it is a constant with this value.
bool expr_equals(Expr e, double value);
// The index that has the same value as the integer `e`, or NULL if none is known.
Index expr_as_index(Expr e);

Expr expr_constant(Pool *pool, DType dtype, Scalar value);
Expr expr_number(Pool *pool, DType dtype, double value);
Expr expr_bool(Pool *pool, bool value);
// A constant of the type in which `like` is computed.
Expr expr_like(Expr like, double value);
Expr expr_accumulator(Pool *pool, DType dtype);

Expr expr_cast(Expr value, DType dtype);
// Operands are converted to their common type. A primitive that only serves floats converts
// integers to float32. Narrow floats give float32.
Expr expr_unary(Op op, Expr a);
Expr expr_binary(Op op, Expr a, Expr b);
// b (op) a, in the common type of a and b, which favours the left one: a > b is b < a only so.
Expr expr_mirrored(Op op, Expr a, Expr b);
// `condition` is true when non-zero. The sides are converted to their common type.
Expr expr_select(Expr condition, Expr then, Expr otherwise);
// `value`, but differentiated as if it were `surrogate`. The passes never see one: building a graph
// ends with drop_overrides.
Expr expr_override(Expr value, Expr surrogate);
// OP_MAX or OP_MIN as a model means it: on a tie, max passes its gradient to `a` and min to `b`.
// expr_max and expr_min do so too, except that a tie with a constant passes none, as in relu.
Expr expr_extreme(Op op, Expr a, Expr b);
// Logical for bool, bitwise for integers.
Expr expr_not(Expr a);

static inline Expr expr_add(Expr a, Expr b) { return expr_binary(OP_ADD, a, b); }
static inline Expr expr_subtract(Expr a, Expr b) { return expr_binary(OP_SUBTRACT, a, b); }
static inline Expr expr_multiply(Expr a, Expr b) { return expr_binary(OP_MULTIPLY, a, b); }
static inline Expr expr_divide(Expr a, Expr b) { return expr_binary(OP_DIVIDE, a, b); }
static inline Expr expr_max(Expr a, Expr b) { return expr_binary(OP_MAX, a, b); }
static inline Expr expr_min(Expr a, Expr b) { return expr_binary(OP_MIN, a, b); }
static inline Expr expr_and(Expr a, Expr b) { return expr_binary(OP_AND, a, b); }
static inline Expr expr_or(Expr a, Expr b) { return expr_binary(OP_OR, a, b); }
static inline Expr expr_equal(Expr a, Expr b) { return expr_binary(OP_EQUAL, a, b); }
static inline Expr expr_less(Expr a, Expr b) { return expr_binary(OP_LESS, a, b); }
static inline Expr expr_less_equal(Expr a, Expr b) { return expr_binary(OP_LESS_EQUAL, a, b); }

// The conditions whose conjunction is `condition`; none if it is constantly true.
ExprList expr_conjuncts(Expr condition);

#endif
