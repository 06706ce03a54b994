// TFLite's resizing of [batch, height, width, channels]. The places that an axis reads are a table,
// so that with fixed sizes no float is left of them.
#include "ir/levels.h"
#include "ops/tflite/fixed_point.h"

enum { FRACTION_BITS = 10, ONE = 1 << FRACTION_BITS };

static Shape resized_shape(const Call *call) {
    Tensor *x = call_input(call, 0);
    Shape sizes = call_shape(call, "size");
    require_rank(x, "the input", 4, 4);
    require_count(call, "size", sizes.rank, 2);
    Size least =
        index_min(index_min(sizes.at[0], sizes.at[1]), index_min(size_of(x, 1), size_of(x, 2)));
    if (!sizes_satisfy(call->graph, index_nonnegative(index_offset(least, -1))))
        fail_misfit(call->context, "an image cannot be resized from or to nothing");
    return TUPLE(size_of(x, 0), sizes.at[0], sizes.at[1], size_of(x, 3));
}

// The two lengths whose ratio is the step between the places that an axis reads.
static void spans(const Call *call, Shape shape, int axis, DType dtype, Expr *from, Expr *to) {
    Expr is_inset = expr_and(expr_bool(call->pool, call_flag(call, "align_corners")),
                             index_less(graph_size(call->graph, 1), shape.at[axis]));
    *from = expr_cast(expr_subtract(size_of(call_input(call, 0), axis), is_inset), dtype);
    *to = expr_cast(expr_subtract(shape.at[axis], is_inset), dtype);
}

static Expr real_place(const Call *call, Shape shape, int axis) {
    Expr from = NULL, to = NULL, cell = real_of(index_variable(0, shape.at[axis]));
    spans(call, shape, axis, DTYPE_FLOAT32, &from, &to);
    cell = expr_add(cell, expr_like(cell, call_flag(call, "half_pixel_centers") ? 0.5 : 0));
    return expr_multiply(cell, expr_divide(from, to));
}

// A value of one axis's cell, whose variable is the first, in a map over `shape`.
static Expr along(const Call *call, Shape shape, int axis, Expr value) {
    return item_of(build_table(call->graph, shape.at[axis], value),
                   shape_variables(shape).at[axis]);
}

static Index cell_along(const Call *call, Shape shape, int axis, Expr cell) {
    return index_clamp(along(call, shape, axis, expr_cast(cell, DTYPE_INT32)),
                       index_offset(size_of(call_input(call, 0), axis), -1));
}

// The usual enlargement by a power of two rounds nowhere, and needs no table.
static Index nearest_cell(const Call *call, Shape shape, int axis) {
    bool aligns = call_flag(call, "align_corners");
    for (int64_t factor = 1; factor <= 64 && !aligns; factor *= 2)
        if (shape.at[axis] == index_scale(size_of(call_input(call, 0), axis), factor) &&
            shape.at[axis]->high < 1 << 22)
            return index_divide(shape_variables(shape).at[axis], graph_size(call->graph, factor));
    return cell_along(call, shape, axis,
                      expr_unary(aligns ? OP_ROUND : OP_FLOOR, real_place(call, shape, axis)));
}

static Tensor *nearest(Call *call) {
    Shape shape = resized_shape(call);
    Tuple at = shape_variables(shape);
    for (int axis = 1; axis <= 2; axis++)
        at.at[axis] = nearest_cell(call, shape, axis);
    return build_view(call->graph, call_input(call, 0), shape, at);
}

// The cells on either side of a place, and the weight of each.
typedef struct {
    Index cells[2];
    Expr weights[2];
} Neighbours;

// Levels take places with 10 bits after the point.
static Neighbours neighbours_of(const Call *call, Shape shape, int axis, bool is_fixed) {
    bool is_centred = call_flag(call, "half_pixel_centers");
    Expr place = real_place(call, shape, axis), low = NULL, high = NULL;
    if (is_fixed) {
        Expr from = NULL, to = NULL;
        spans(call, shape, axis, DTYPE_INT32, &from, &to);
        Expr step = expr_divide(expr_add(times(from, ONE), shifted_right(to, 1)), to);
        place = expr_multiply(expr_cast(index_variable(0, shape.at[axis]), DTYPE_INT32), step);
        place = is_centred ? plus(expr_add(place, shifted_right(step, 1)), -ONE / 2) : place;
        low = shifted_right(place, FRACTION_BITS);
        high = shifted_right(plus(place, ONE - 1), FRACTION_BITS);
    } else {
        place = expr_subtract(place, expr_like(place, is_centred ? 0.5 : 0));
        low = expr_unary(OP_FLOOR, place);
        high = expr_unary(OP_CEIL, place);
    }
    int64_t one = is_fixed ? ONE : 1;
    Expr weight = along(call, shape, axis, expr_subtract(place, times(low, one)));
    return (Neighbours){{cell_along(call, shape, axis, low), cell_along(call, shape, axis, high)},
                        {expr_subtract(expr_like(weight, (double)one), weight), weight}};
}

static Tensor *bilinear(Call *call) {
    Tensor *x = call_input(call, 0);
    Shape shape = resized_shape(call);
    require_levels_within(call, 16);
    bool is_fixed = is_quantized(call, 0);
    DType dtype = !is_fixed                 ? dtype_computed(x->dtype)
                  : dtype_is_byte(x->dtype) ? DTYPE_INT32
                                            : DTYPE_INT64;
    Neighbours rows = neighbours_of(call, shape, 1, is_fixed);
    Neighbours columns = neighbours_of(call, shape, 2, is_fixed);
    Tuple at = shape_variables(shape);
    Expr sum = expr_number(call->pool, dtype, 0);
    for (int corner = 0; corner < 4; corner++) {
        Expr value = expr_load(
            x, TUPLE(at.at[0], rows.cells[corner % 2], columns.cells[corner / 2], at.at[3]));
        Expr weight = expr_multiply(rows.weights[corner % 2], columns.weights[corner / 2]);
        sum = expr_add(sum, expr_multiply(expr_cast(value, dtype), weight));
    }
    if (is_fixed) // to the nearest, with ties away from zero
        sum = shifted_right(expr_subtract(plus(sum, ONE * ONE / 2), is_below(sum, 0)),
                            2 * FRACTION_BITS);
    return build_map(call->graph, shape, sum, x->dtype);
}

#define CORNERS "align_corners: bool = 0, half_pixel_centers: bool = 0, " TYPES ")"

static const Operator rows[] = {
    BUILTIN("RESIZE_NEAREST_NEIGHBOR(x, size; " CORNERS, nearest),
    BUILTIN("RESIZE_BILINEAR(x, size; new_height: int?, new_width: int?, " CORNERS, bilinear),
};

const Family tflite_resize = FAMILY("Resizing", rows);
