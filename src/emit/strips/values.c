// Float arithmetic is one call for each strip. What is the same at every point is computed once as
// a scalar, and anything else by a scalar loop, so that every expression has a form here.
#include "emit/strips/values.h"

#include "emit/scalars/values.h"
#include "runtime/host/hosted.h"
#include "schedule/reals.h"
#include "target/formats.h"

typedef struct {
    int uses; // by expressions that are still to be written
    int slot; // -1 unless it has a strip of its own
} Value;

static const char *write_value(Strips *strips, Expr e);

static bool varies_by_column(const Strips *strips, Expr e) {
    return (e->axes & axis_bit(strips->writer->vector_axis)) ||
           (strips->writer->is_accumulator_vector && (e->has & HAS_ACCUMULATOR));
}

static Size row_stride(const Strips *strips, Index offset) {
    return strips->writer->row_axis < 0 ? index_constant(offset->pool, 0)
                                        : index_stride(offset, strips->writer->row_axis);
}

bool strips_can_address(const Strips *strips, Index offset) {
    return index_stride(offset, strips->writer->vector_axis) && row_stride(strips, offset);
}

static bool is_real_or_bool(Expr e) { return e->dtype == DTYPE_FLOAT32 || e->dtype == DTYPE_BOOL; }

// What `e` converts to float32, or else `e`.
static Expr unconverted(Expr e) {
    return e->op == OP_CAST && e->dtype == DTYPE_FLOAT32 ? e->operands[0] : e;
}

static bool is_load(Expr e) { return unconverted(e)->op == OP_LOAD; }

static bool as_gather(const Strips *strips, Expr e, Gather *gather) {
    return is_load(e) && match_gather(unconverted(e), strips->writer->vector_axis, gather);
}

static bool is_indexed(const Strips *strips, Expr e) {
    return is_load(e) || e->op == OP_NONNEGATIVE || is_ramp(e, strips->writer->vector_axis);
}

// The offset or the index that such a load, test or ramp computes for each point.
static Index point_index(const Strips *strips, Expr e) {
    Gather gather;
    return as_gather(strips, e, &gather) ? gather.origin
                                         : (is_load(e) ? unconverted(e) : e)->operands[0];
}

// The primitive that does `e`'s work on strips, where a bool is 0 or 1; OP_CAST if there is none.
static Op strip_primitive(Expr e) {
    if (!op_is_primitive(e->op) || !is_real_or_bool(e->operands[0]))
        return OP_CAST;
    if (e->operands[0]->dtype == DTYPE_FLOAT32 || op_is_comparison(e->op) || e->op == OP_XOR)
        return e->op;
    return e->op == OP_AND ? OP_MULTIPLY : e->op == OP_OR ? OP_MAX : OP_CAST;
}

static bool has_strip_form(const Strips *strips, Expr e) {
    if (!vectors_hold(e->dtype))
        return false;
    if (is_indexed(strips, e))
        return index_stride(point_index(strips, e), strips->writer->vector_axis);
    if (e->op == OP_SELECT)
        return !expr_varies(strips->writer, e->operands[0]) ||
               (is_safe_to_evaluate(e->operands[1]) && is_safe_to_evaluate(e->operands[2]));
    if (e->op == OP_CAST)
        return e->operands[0]->dtype == DTYPE_BOOL ||
               (dtype_is_byte(e->dtype) ? is_quantize(e) : vectors_hold(e->operands[0]->dtype));
    return e->op == OP_ACCUMULATOR || strip_primitive(e) != OP_CAST;
}

bool strips_are_native(const Strips *strips, Expr e) {
    FOR_EACH_OF (node, expr_parts(e)) {
        bool is_in_gather = node->op == OP_CAST && node->dtype == DTYPE_INT64 && node != e;
        if (!expr_varies(strips->writer, node) || expr_is_index(node) || is_in_gather)
            continue;
        if (is_indexed(strips, node) ? !strips_can_address(strips, point_index(strips, node))
                                     : !has_strip_form(strips, node))
            return false;
    }
    return true;
}

void declare_strips(Strips *strips) {
    write_line(strips->writer, "float room[" KERNEL_NAME "_strips * %d + 16];", GK_STRIP_FLOATS);
    write_line(strips->writer, "float *const strips = (float *)(((size_t)room + 63) / 64 * 64);");
}

void define_strip_count(const Strips *strips, KernelText *text) {
    text_printf(&text->helpers, "enum { " KERNEL_NAME "_strips = %d };\n", strips->slot_count);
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

// Opens a loop over the segments, in which the row variable is the segment's.
static void open_segments(const Strips *strips) {
    Writer *writer = strips->writer;
    write_open(writer, "for (int segment = 0; segment < segments->count; segment++)");
    if (writer->row_axis >= 0)
        write_line(writer, "const ptrdiff_t row = i%d + segments->at[segment].row, i%d = row;",
                   writer->row_axis, writer->row_axis);
}

void open_points(const Strips *strips) {
    Writer *writer = strips->writer;
    open_segments(strips);
    write_line(writer,
               "int at = segment * segments->pitch, stop = at + segments->at[segment].length;");
    write_line(writer, "const ptrdiff_t column = i%d + segments->at[segment].column;",
               writer->vector_axis);
    write_open(writer, "for (ptrdiff_t i%d = column; at < stop; at++, i%d++)", writer->vector_axis,
               writer->vector_axis);
}

const char *write_access(const Strips *strips, Index offset, const char **origin) {
    Writer *writer = strips->writer;
    Size rows = row_stride(strips, offset), columns = index_stride(offset, writer->vector_axis);
    if (!rows) {
        open_segments(strips);
        write_line(writer, "segments->offsets[segment] = %s;", write_index(writer, offset));
        write_close(writer);
    }
    *origin = rows ? write_index_operand(writer, offset) : "0";
    const char *name = fresh_name(writer), *row_code = rows ? write_index(writer, rows) : "0";
    bool is_fixed = expr_is_constant(columns) && (!rows || expr_is_constant(rows));
    write_line(writer, "%sconst gk_access %s = {%s, %s, %d};", is_fixed ? "static " : "", name,
               row_code, write_index(writer, columns), !rows);
    return format_string(writer->context, "&%s", name);
}

static const char *write_gather(Strips *strips, Expr e, Gather gather) {
    Writer *writer = strips->writer;
    const char *offsets = write_value(strips, gather.offsets),
               *last = write_index(writer, gather.last);
    const char *origin = NULL, *access = write_access(strips, gather.origin, &origin);
    const char *strip = place_value(strips, e);
    write_line(writer, NATIVE ".gather(segments, %s, %s + %s, %s, %s, %s, %s);", strip,
               tensor_parameter(writer, unconverted(e)->tensor, false), origin, offsets, last,
               format_of(unconverted(e))->constant, access);
    return strip;
}

static const char *write_indexed(Strips *strips, Expr e) {
    Writer *writer = strips->writer;
    Gather gather;
    if (as_gather(strips, e, &gather))
        return write_gather(strips, e, gather);
    const char *origin = NULL, *access = write_access(strips, point_index(strips, e), &origin);
    const char *strip = place_value(strips, e);
    if (!is_load(e)) {
        write_line(writer, NATIVE ".%s(segments, %s, %s, %s);", e->op == OP_CAST ? "ramp" : "test",
                   strip, origin, access);
        return strip;
    }
    const Tensor *tensor = unconverted(e)->tensor;
    const Format *format = find_format(tensor->dtype);
    return define_local(
        writer, e, FORM_VECTOR, "float *",
        format_string(writer->context, NATIVE ".load(segments, %s, %s + %s, %d, %s, %s)", strip,
                      tensor_parameter(writer, tensor, false), origin, (int)tensor->dtype,
                      format ? format->constant : "GK_FLOAT32", access));
}

// Lets scalar code in a loop over points read the values under `root` that have strips.
static void expose_strips(Strips *strips, Expr root) {
    Writer *writer = strips->writer;
    FOR_EACH_OF (e, expr_parts(root)) {
        const char *strip = find_local(writer, e, FORM_VECTOR);
        if (strip && e != root && expr_varies(writer, e))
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
        if (expr_varies(writer, e->operands[k]) && has_strip_form(strips, e->operands[k]))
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

static const char *write_by_segments(Strips *strips, Expr e) {
    Writer *writer = strips->writer;
    const char *strip = place_value(strips, e);
    open_segments(strips);
    write_line(writer, "%s[segment * segments->pitch] = (float)%s;", strip,
               write_scalar(writer, e));
    write_close(writer);
    write_line(writer, NATIVE ".spread(segments, %s);", strip);
    return strip;
}

static const char *write_side(void *strips, Expr side) { return write_value(strips, side); }

static bool takes_scalar(Op op) {
#define IS_OP(OP, code) || op == OP_##OP
    return false SCALAR_OPERAND_PRIMITIVES(IS_OP);
#undef IS_OP
}

static const char *write_primitive(Strips *strips, Expr e) {
    Writer *writer = strips->writer;
    Op op = strip_primitive(e);
    Expr left = e->operands[0], right = e->operands[e->count - 1];
    if (!expr_varies(writer, left) && (op == OP_ADD || op == OP_MULTIPLY)) {
        left = right;
        right = e->operands[0];
    }
    bool is_scalar = takes_scalar(op) && !expr_varies(writer, right);
    const char *a = write_value(strips, left);
    const char *b = is_scalar ? write_scalar(writer, right) : write_value(strips, right);
    release_operands(strips, e);
    const char *strip = place_value(strips, e);
    write_line(writer, NATIVE ".apply%s[%d](%s, %s, %s, size);", is_scalar ? "_scalar" : "",
               (int)op, strip, a, b);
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

static const char *write_value(Strips *strips, Expr e) {
    Writer *writer = strips->writer;
    const char *known = find_local(writer, e, FORM_VECTOR);
    if (known)
        return known;
    if (!expr_varies(writer, e)) {
        const char *value = write_scalar(writer, e), *strip = place_value(strips, e);
        write_line(writer, NATIVE ".fill(%s, (float)%s, size);", strip, value);
        return strip;
    }
    if (!has_strip_form(strips, e))
        return varies_by_column(strips, e) ? write_by_points(strips, e)
                                           : write_by_segments(strips, e);
    if (is_indexed(strips, e))
        return write_indexed(strips, e);
    if (e->op == OP_CAST && is_float_format(e->dtype)) {
        const char *value = write_value(strips, e->operands[0]);
        release_operands(strips, e);
        const char *strip = place_value(strips, e);
        write_line(writer, NATIVE ".round(%s, %s, %s, size);", strip, value,
                   format_of(e)->constant);
        return strip;
    }
    if (e->op == OP_CAST && !is_quantize(e)) // it widens: the same strip, which is then never freed
        return write_value(strips, e->operands[0]);
    if (e->op != OP_SELECT)
        return write_primitive(strips, e);
    if (expr_varies(writer, e->operands[0]))
        return write_select(strips, e);
    return write_branches(writer, e, FORM_VECTOR, "const float *",
                          write_scalar(writer, e->operands[0]), write_side, strips);
}

const char *write_strip(Strips *strips, Expr e) {
    strips->values = (Map){0};
    strips->root_depth = strips->writer->depth;
    FOR_EACH_OF (node, expr_parts(e))
        for (int k = 0; k < node->count; k++)
            value_of(strips, node->operands[k])->uses++;
    return write_value(strips, e);
}

void write_strip_store(Strips *strips, const Tensor *tensor, Index offset, Expr value) {
    Writer *writer = strips->writer;
    Size stride = index_stride(offset, writer->vector_axis);
    if (stride && vectors_hold(tensor->dtype)) {
        Expr stored = NULL, zero = NULL; // a level that is whole already quantizes to itself
        if (!match_byte_quantize(value, &stored, &zero) || expr_varies(writer, zero))
            stored = value_to_store(value), zero = expr_number(value->pool, DTYPE_FLOAT32, 0);
        const char *strip = write_strip(strips, stored), *level = write_scalar(writer, zero);
        const char *origin = NULL, *access = write_access(strips, offset, &origin);
        write_line(writer, NATIVE ".store(segments, %s + %s, %s, %s, (int)%s, %s);",
                   tensor_parameter(writer, tensor, true), origin, strip,
                   value->dtype == DTYPE_BOOL ? "GK_UINT8" : format_of(value)->constant, level,
                   access);
        return;
    }
    bool is_held = vectors_hold(value->dtype);
    Expr real = !is_held && value->op == OP_CAST ? value->operands[0] : value;
    const char *strip = vectors_hold(real->dtype) ? write_strip(strips, real) : NULL;
    open_points(strips);
    expose_strips(strips, value);
    write_scalar_store(writer, tensor, offset,
                       is_held ? format_string(writer->context, "%s[at]", strip)
                               : write_scalar(writer, value));
    close_blocks(writer, 2);
}
