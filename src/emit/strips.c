// Float arithmetic is one call for each strip. What is the same at every point is computed once as
// a scalar, and anything else by a scalar loop, so that every expression has a form here.
#include "emit/strips.h"

#include "emit/scalar.h"
#include "runtime/hosted.h"

typedef struct {
    int uses; // by expressions that are still to be written
    int slot; // -1 unless it has a strip of its own
} Value;

static const char *write_value(Strips *strips, Expr e);

static bool varies_by_column(const Strips *strips, Expr e) {
    return (e->axes & axis_bit(strips->column_axis)) ||
           (strips->is_accumulator_strip && (e->has & HAS_ACCUMULATOR));
}

bool strips_vary(const Strips *strips, Expr e) {
    return varies_by_column(strips, e) ||
           (strips->row_axis >= 0 && (e->axes & axis_bit(strips->row_axis)));
}

static Size row_stride(const Strips *strips, Index offset) {
    return strips->row_axis < 0 ? index_constant(offset->pool, 0)
                                : index_stride(offset, strips->row_axis);
}

bool strips_can_address(const Strips *strips, Index offset) {
    return index_stride(offset, strips->column_axis) && row_stride(strips, offset);
}

static bool is_real_or_bool(Expr e) { return e->dtype == DTYPE_FLOAT32 || e->dtype == DTYPE_BOOL; }

static bool fits_strip(Expr e) { return is_real_or_bool(e) || dtype_is_byte(e->dtype); }

// The load that `e` is, or converts to float32; otherwise NULL.
static Expr as_load(Expr e) {
    bool converts = e->op == OP_CAST && e->dtype == DTYPE_FLOAT32;
    return e->op == OP_LOAD ? e : converts && e->operands[0]->op == OP_LOAD ? e->operands[0] : NULL;
}

// The offset or the index that a load or a test computes for each point.
static Index point_index(Expr e) { return (as_load(e) ? as_load(e) : e)->operands[0]; }

static bool is_load_or_test(Expr e) { return as_load(e) || e->op == OP_NONNEGATIVE; }

// The primitive that does `e`'s work on strips, where a bool is 0 or 1; OP_CAST if there is none.
static Op strip_primitive(Expr e) {
    if (!op_is_primitive(e->op) || !is_real_or_bool(e->operands[0]))
        return OP_CAST;
    if (e->operands[0]->dtype == DTYPE_FLOAT32 || op_is_comparison(e->op) || e->op == OP_XOR)
        return e->op;
    return e->op == OP_AND ? OP_MULTIPLY : e->op == OP_OR ? OP_MAX : OP_CAST;
}

static bool has_strip_form(const Strips *strips, Expr e) {
    if (!fits_strip(e))
        return false;
    if (is_load_or_test(e))
        return index_stride(point_index(e), strips->column_axis);
    if (e->op == OP_SELECT)
        return !strips_vary(strips, e->operands[0]) ||
               (is_safe_to_evaluate(e->operands[1]) && is_safe_to_evaluate(e->operands[2]));
    if (e->op == OP_CAST)
        return e->operands[0]->dtype == DTYPE_BOOL || is_quantize(e) ||
               (e->dtype == DTYPE_FLOAT32 && dtype_is_byte(e->operands[0]->dtype));
    return e->op == OP_ACCUMULATOR || strip_primitive(e) != OP_CAST;
}

bool strips_are_native(const Strips *strips, Expr e) {
    ExprList nodes = expr_nodes(e->pool, &e, 1);
    FOR_EACH (node, nodes) {
        if (!strips_vary(strips, node) || (expr_is_index(node) && node->op != OP_CLAMP))
            continue;
        if (is_load_or_test(node) ? !strips_can_address(strips, point_index(node))
                                  : !has_strip_form(strips, node))
            return false;
    }
    return true;
}

void declare_strips(Strips *strips) {
    write_line(strips->writer, "float room[" KERNEL_NAME "_strips * %d + 16];", GK_STRIP_FLOATS);
    write_line(strips->writer, "float *const strips = (float *)(((size_t)room + 63) / 64 * 64);");
}

const char *define_strip_count(const Strips *strips) {
    return format_string(strips->writer->context, "enum { " KERNEL_NAME "_strips = %d };\n",
                         strips->slot_count);
}

static const char *slot_address(const Strips *strips, int slot) {
    return format_string(strips->writer->context, "(strips + %d)", slot * GK_STRIP_FLOATS);
}

const char *reserve_strip(Strips *strips) { return slot_address(strips, strips->slot_count++); }

static Value *value_of(Strips *strips, Expr e) {
    Value *value = map_get_pointer(&strips->values, e);
    if (!value) {
        value = duplicate(strips->writer->context, &(Value){0, -1}, 1, sizeof *value);
        map_put_pointer(strips->writer->context, &strips->values, e, value);
    }
    return value;
}

// Gives `e` a strip, and returns its address.
static const char *place_value(Strips *strips, Expr e) {
    int slot = strips->free_slots.count ? strips->free_slots.items[--strips->free_slots.count]
                                        : strips->slot_count++;
    value_of(strips, e)->slot = slot;
    bind_local(strips->writer, e, FORM_VECTOR, slot_address(strips, slot));
    return slot_address(strips, slot);
}

// Frees the strips that `e` is the last to need. A branch frees nothing, since it may not run.
static void release_operands(Strips *strips, Expr e) {
    for (int k = 0; k < e->count && strips->writer->depth == strips->root_depth; k++) {
        Value *operand = value_of(strips, e->operands[k]);
        if (--operand->uses == 0 && operand->slot >= 0) {
            PUSH(strips->writer->context, strips->free_slots, operand->slot);
            bind_local(strips->writer, e->operands[k], FORM_VECTOR, NULL);
        }
    }
}

// Opens a loop over the runs, in which the row variable is the run's.
static void open_runs(const Strips *strips) {
    Writer *writer = strips->writer;
    write_open(writer, "for (int run = 0; run < runs->count; run++)");
    if (strips->row_axis >= 0)
        write_line(writer, "const ptrdiff_t row = i%d + runs->at[run].row, i%d = row;",
                   strips->row_axis, strips->row_axis);
}

// The same for the points, each of which is `at` some place in a strip. It is two blocks.
static void open_points(const Strips *strips) {
    Writer *writer = strips->writer;
    open_runs(strips);
    write_line(writer, "int at = run * runs->pitch, stop = at + runs->at[run].length;");
    write_line(writer, "const ptrdiff_t column = i%d + runs->at[run].column;", strips->column_axis);
    write_open(writer, "for (ptrdiff_t i%d = column; at < stop; at++, i%d++)", strips->column_axis,
               strips->column_axis);
}

// Returns a pointer to a gk_access, and sets the `origin` that it is relative to.
static const char *write_access(const Strips *strips, Index offset, const char **origin) {
    Writer *writer = strips->writer;
    Size rows = row_stride(strips, offset), columns = index_stride(offset, strips->column_axis);
    if (!rows) {
        open_runs(strips);
        write_line(writer, "runs->offsets[run] = %s;", write_index(writer, offset));
        write_close(writer);
    }
    *origin = rows ? write_index_operand(writer, offset) : "0";
    const char *name = fresh_name(writer), *row_code = rows ? write_index(writer, rows) : "0";
    bool is_fixed = expr_is_constant(columns) && (!rows || expr_is_constant(rows));
    write_line(writer, "%sconst gk_access %s = {%s, %s, %d};", is_fixed ? "static " : "", name,
               row_code, write_index(writer, columns), !rows);
    return format_string(writer->context, "&%s", name);
}

static const char *write_load_or_test(Strips *strips, Expr e) {
    Writer *writer = strips->writer;
    const char *origin = NULL, *access = write_access(strips, point_index(e), &origin);
    const char *strip = place_value(strips, e);
    if (!as_load(e)) {
        write_line(writer, NATIVE ".test(runs, %s, %s, %s);", strip, origin, access);
        return strip;
    }
    const Tensor *tensor = as_load(e)->tensor;
    return define_local(writer, e, FORM_VECTOR, "float *",
                        format_string(writer->context, NATIVE ".load(runs, %s, %s + %s, %d, %s)",
                                      strip, tensor_parameter(writer, tensor, false), origin,
                                      (int)tensor->dtype, access));
}

// Lets scalar code in a loop over points read the values under `root` that have strips.
static void expose_strips(Strips *strips, Expr root) {
    Writer *writer = strips->writer;
    ExprList nodes = expr_nodes(root->pool, &root, 1);
    FOR_EACH (e, nodes) {
        const char *strip = find_local(writer, e, FORM_VECTOR);
        if (strip && e != root && strips_vary(strips, e))
            bind_local(writer, e, FORM_SCALAR,
                       format_string(writer->context,
                                     e->dtype == DTYPE_BOOL    ? "(%s[at] != 0)"
                                     : dtype_is_byte(e->dtype) ? "(int)%s[at]"
                                                               : "%s[at]",
                                     strip));
    }
}

static const char *write_by_points(Strips *strips, Expr e) {
    Writer *writer = strips->writer;
    for (int k = 0;
         k < e->count && (op_is_primitive(e->op) || e->op == OP_CAST || e->op == OP_CALL); k++)
        if (strips_vary(strips, e->operands[k]) && has_strip_form(strips, e->operands[k]))
            write_value(strips, e->operands[k]);
    const char *strip = place_value(strips, e);
    write_line(writer, NATIVE ".fill(%s, 0, size);", strip);
    open_points(strips);
    expose_strips(strips, e);
    write_line(writer, "%s[at] = (float)%s;", strip, write_scalar(writer, e));
    close_blocks(writer, 2);
    release_operands(strips, e);
    return strip;
}

static const char *write_by_runs(Strips *strips, Expr e) {
    Writer *writer = strips->writer;
    const char *strip = place_value(strips, e);
    open_runs(strips);
    write_line(writer, "%s[run * runs->pitch] = (float)%s;", strip, write_scalar(writer, e));
    write_close(writer);
    write_line(writer, NATIVE ".spread(runs, %s);", strip);
    return strip;
}

static const char *write_side(void *strips, Expr side) { return write_value(strips, side); }

static bool takes_scalar(Op op) {
#define IS_OP(OP) || op == OP_##OP
    return false SCALAR_OPERAND_PRIMITIVES(IS_OP);
#undef IS_OP
}

static const char *write_primitive(Strips *strips, Expr e) {
    Writer *writer = strips->writer;
    Op op = strip_primitive(e);
    Expr left = e->operands[0], right = e->operands[e->count - 1];
    if (!strips_vary(strips, left) && (op == OP_ADD || op == OP_MULTIPLY)) {
        left = right;
        right = e->operands[0];
    }
    bool is_scalar = takes_scalar(op) && !strips_vary(strips, right);
    const char *a = write_value(strips, left);
    const char *b = is_scalar ? write_scalar(writer, right) : write_value(strips, right);
    release_operands(strips, e);
    const char *strip = place_value(strips, e);
    write_line(writer, NATIVE ".apply%s[%d](%s, %s, %s, size); // %s", is_scalar ? "_scalar" : "",
               (int)op, strip, a, b, primitive_info(op)->name);
    return strip;
}

static const char *write_select(Strips *strips, Expr e) {
    const char *operands[3];
    for (int k = 0; k < 3; k++)
        operands[k] = write_value(strips, e->operands[k]);
    release_operands(strips, e);
    const char *strip = place_value(strips, e);
    write_line(strips->writer, NATIVE ".select(%s, %s, %s, %s, size);", strip, operands[0],
               operands[1], operands[2]);
    return strip;
}

static const char *write_levels(Strips *strips, Expr cast) {
    const char *whole = write_value(strips, cast->operands[0]);
    release_operands(strips, cast);
    const char *strip = place_value(strips, cast);
    write_line(strips->writer, NATIVE ".zero_nan(%s, %s, size);", strip, whole);
    return strip;
}

static const char *write_value(Strips *strips, Expr e) {
    Writer *writer = strips->writer;
    const char *known = find_local(writer, e, FORM_VECTOR);
    if (known)
        return known;
    if (!strips_vary(strips, e)) {
        const char *value = write_scalar(writer, e), *strip = place_value(strips, e);
        write_line(writer, NATIVE ".fill(%s, (float)%s, size);", strip, value);
        return strip;
    }
    if (!has_strip_form(strips, e))
        return varies_by_column(strips, e) ? write_by_points(strips, e) : write_by_runs(strips, e);
    if (is_load_or_test(e))
        return write_load_or_test(strips, e);
    if (is_quantize(e))
        return write_levels(strips, e);
    if (e->op == OP_CAST) // from bool or a byte: the same strip, which is then never freed
        return write_value(strips, e->operands[0]);
    if (e->op != OP_SELECT)
        return write_primitive(strips, e);
    if (strips_vary(strips, e->operands[0]))
        return write_select(strips, e);
    return write_branches(writer, e, FORM_VECTOR, "const float *",
                          write_scalar(writer, e->operands[0]), write_side, strips);
}

const char *write_strip(Strips *strips, Expr e) {
    strips->values = (Map){0};
    strips->root_depth = strips->writer->depth;
    ExprList nodes = expr_nodes(e->pool, &e, 1);
    FOR_EACH (node, nodes)
        for (int k = 0; k < node->count; k++)
            value_of(strips, node->operands[k])->uses++;
    return write_value(strips, e);
}

void write_strip_store(Strips *strips, const Tensor *tensor, Index offset, Expr value) {
    Writer *writer = strips->writer;
    Size stride = index_stride(offset, strips->column_axis);
    Expr quotient = NULL, zero = NULL;
    if (stride && index_is(stride, 1) && match_byte_quantize(value, &quotient, &zero) &&
        !strips_vary(strips, zero)) {
        const char *strip = write_strip(strips, quotient), *level = write_scalar(writer, zero);
        const char *origin = NULL, *access = write_access(strips, offset, &origin);
        write_line(writer, NATIVE ".store_quantized(runs, %s + %s, %s, (int)%s, %d, %s);",
                   tensor_parameter(writer, tensor, true), origin, strip, level, (int)value->dtype,
                   access);
        return;
    }
    bool is_levels = dtype_is_byte(tensor->dtype);
    if ((tensor->dtype == DTYPE_FLOAT32 || is_levels) && stride) {
        const char *strip = write_strip(strips, is_quantize(value) ? value->operands[0] : value);
        const char *origin = NULL, *access = write_access(strips, offset, &origin);
        write_line(writer, NATIVE ".store%s(runs, %s + %s, %s, %s);", is_levels ? "_levels" : "",
                   tensor_parameter(writer, tensor, true), origin, strip, access);
        return;
    }
    const char *strip = write_strip(strips, value);
    open_points(strips);
    write_scalar_store(writer, tensor, offset, format_string(writer->context, "%s[at]", strip));
    close_blocks(writer, 2);
}

void write_point_stores(Strips *strips, const Tensor *tensor, Index offset, Expr value) {
    Writer *writer = strips->writer;
    open_points(strips);
    expose_strips(strips, value);
    bind_local(writer, expr_accumulator(value->pool, DTYPE_INT32), FORM_SCALAR,
               "gk_kept_sum(results[at])");
    write_scalar_store(writer, tensor, offset, write_scalar(writer, value));
    close_blocks(writer, 2);
}
