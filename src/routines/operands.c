// The nests that pack weights and pad inputs.
#include "routines/operands.h"

#include "passes/passes.h"
#include "target/formats.h"

Expr guard_within(const Nest *nest, Axes axes) {
    Expr part = expr_bool(nest->pool, true);
    FOR_EACH_OF (test, expr_conjuncts(nest->guard))
        if (!(test->axes & ~axes))
            part = expr_and(part, test);
    return part;
}

void append_map(Graph *graph, const Nest *map, const char *purpose) {
    int first = graph->nodes.count;
    if (shape_max_count(map->box) > 0)
        append_pieces(graph->context, node_new(map, (OriginList){0}), &graph->nodes);
    for (int k = first; k < graph->nodes.count; k++)
        graph->nodes.items[k]->purpose = purpose;
}

static Expr pack_as_stored(Graph *graph, const Nest *nest, Expr weights) {
    int column_axis = nest->kept - 1;
    Size width = graph_size(graph, GK_PANEL), columns = nest->box.at[column_axis];
    Index column = nest_variable(nest, column_axis);
    AxisList axes = axis_list((weights->axes & first_axes(column_axis)) | axis_bit(column_axis) |
                              nest_reduced_axes(nest));
    Shape shape = {0};
    Tuple position = {0}, values = {.rank = nest->box.rank};
    int panel_axis = 0;
    for (int k = 0; k < axes.count; k++) {
        bool is_panel = axes.at[k] == column_axis;
        panel_axis = is_panel ? k : panel_axis;
        tuple_push(&shape, is_panel ? index_divide_up(columns, width) : nest->box.at[axes.at[k]]);
        tuple_push(&position,
                   is_panel ? index_divide(column, width) : nest_variable(nest, axes.at[k]));
        values.at[axes.at[k]] = index_variable(k, shape.at[k]);
    }
    tuple_push(&shape, width);
    tuple_push(&position, index_modulo(column, width));

    Nest pack = nest_over(graph->pool, shape);
    values.at[column_axis] =
        index_add(index_multiply(pack.store.at[panel_axis], width), pack.store.at[axes.count]);
    Expr element = expr_substitute(weights, &values);
    pack.body = expr_select(index_less(values.at[column_axis], columns), element,
                            expr_number(graph->pool, element->dtype, 0));
    pack.output = tensor_new(graph->pool, weights->dtype, shape);
    if (expr_is_static(weights) && shape_is_fixed(shape)) {
        append_map(graph, &pack, "pack");
        return expr_load(pack.output, position);
    }
    Nest whole = pack; // only the last panel needs the test
    Size whole_panels = index_divide(columns, width);
    whole.body = element;
    restrict_axis(&whole, panel_axis, graph_size(graph, 0), whole_panels, 1);
    restrict_axis(&pack, panel_axis, whole_panels,
                  index_subtract(shape.at[panel_axis], whole_panels), 1);
    append_map(graph, &whole, "pack");
    append_map(graph, &pack, "pack");
    return expr_load(pack.output, position);
}

Expr pack_panels(Graph *graph, const Nest *nest, Expr weights) {
    Expr guard = guard_within(nest, weights->axes), load = stored_load(weights);
    Expr value = expr_select(guard, weights, expr_like(weights, 0));
    Widening parts;
    if (load == weights || !expr_is_static(weights) || !match_widening(weights, &parts) ||
        (!is_float_format(load->dtype) && dtype_info(load->dtype)->bits > 8))
        return pack_as_stored(graph, nest, value);
    if (!expr_is_constant(parts.zero)) // the differences take 9 bits, which float16 has
        return expr_cast(pack_as_stored(graph, nest, expr_cast(value, DTYPE_FLOAT16)),
                         DTYPE_FLOAT32);
    Expr zero = parts.zero;
    if (!is_float_format(load->dtype)) {
        zero = expr_cast(as_int8(zero, load->dtype), DTYPE_FLOAT32);
        load = as_int8(load, load->dtype);
    }
    load = pack_as_stored(graph, nest, expr_select(guard, load, expr_cast(zero, load->dtype)));
    return expr_subtract(expr_cast(load, DTYPE_FLOAT32), zero);
}

Expr as_int8(Expr level, DType stored) {
    level = level->op == OP_CAST ? level->operands[0] : level;
    if (stored != DTYPE_UINT8)
        return expr_cast(level, DTYPE_INT8);
    level = expr_cast(level, DTYPE_FLOAT32);
    return expr_quantize(level, expr_like(level, INT8_MIN), DTYPE_INT8);
}

Expr input_load(Expr input) {
    Widening parts;
    bool is_readable = match_widening(input, &parts) && expr_equals(parts.scale, 1) &&
                       dtype_is_byte(parts.load->dtype) && !parts.zero->axes;
    return is_readable ? parts.load : input;
}

Expr stored_zero(Expr input) {
    Widening parts;
    if (input_load(input) == input || !match_widening(input, &parts))
        return expr_like(input, 0);
    return expr_cast(parts.zero, parts.load->dtype);
}

Expr bounds_of_load(Expr load) {
    Expr inside = expr_bool(load->pool, true);
    for (int axis = 0; axis < load->count; axis++)
        inside = expr_and(inside, index_within(load->operands[axis], load->tensor->shape.at[axis]));
    return inside;
}

Expr copy_operand(Graph *graph, Expr input, int last_axis, bool pads) {
    Expr load = input_load(input);
    AxisList order = {0}, last = {0};
    for (int axis = 0; axis < load->count; axis++) {
        bool is_last = last_axis >= 0 && (load->operands[axis]->axes & axis_bit(last_axis));
        AxisList *list = is_last ? &last : &order;
        list->at[list->count++] = axis;
    }
    axis_list_append(&order, last);

    Shape shape = {0};
    Tuple position = {0}, source = {.rank = load->count};
    for (int k = 0; k < order.count; k++) {
        Index coordinate = load->operands[order.at[k]];
        Index low = pads ? index_lowest(coordinate, coordinate->axes) : graph_size(graph, 0);
        Index high = pads ? index_highest(coordinate, coordinate->axes)
                          : index_offset(load->tensor->shape.at[order.at[k]], -1);
        tuple_push(&shape,
                   index_max(index_offset(index_subtract(high, low), 1), graph_size(graph, 0)));
        tuple_push(&position, index_subtract(coordinate, low));
        source.at[order.at[k]] = index_add(index_variable(k, shape.at[k]), low);
    }
    Nest pad = nest_over(graph->pool, shape);
    Expr element = expr_load(load->tensor, source);
    pad.body = element->op == OP_LOAD
                   ? expr_select(bounds_of_load(element), element, stored_zero(input))
                   : element;
    pad.output = tensor_new(graph->pool, load->dtype, shape);
    append_map(graph, &pad, pads ? "pad" : "transpose");
    return expr_replace(input, load, expr_load(pad.output, position));
}
