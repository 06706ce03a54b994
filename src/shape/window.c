// Output sizes and padding of sliding windows.
#include "shape/window.h"

#include "ir/print.h"
#include "shape/broadcast.h"

// A list with `count` entries that are at least `least`. An empty one is filled with `usual`.
static Tuple read_list(Graph *graph, Integers list, const char *name, int count, int64_t usual,
                       int64_t least) {
    Context *context = graph->context;
    if (list.count && list.count != count)
        fail(context, "%s is %s, but must have %d %s", name, integers_text(context, list), count,
             count == 1 ? "entry" : "entries");
    Tuple tuple = {0};
    for (int k = 0; k < count; k++) {
        int64_t value = list.count ? list.at[k] : usual;
        if (value < least || value > INT32_MAX)
            fail(context, "%s is %s, but its entries must be from %d to %d", name,
                 integers_text(context, list), (int)least, INT32_MAX);
        tuple_push(&tuple, graph_size(graph, value));
    }
    return tuple;
}

static Window start_window(Graph *graph, Shape input, Shape kernel, const WindowOptions *options) {
    Context *context = graph->context;
    int rank = input.rank;
    if (kernel.rank != rank)
        fail(context, "the kernel is %s, but the input's spatial sizes are %s",
             shape_text(context, kernel), shape_text(context, input));
    for (int axis = 0; axis < rank; axis++)
        if (!sizes_satisfy(graph, index_less(graph_size(graph, 0), kernel.at[axis])))
            fail(context, "the kernel is %s, but its sizes must be at least 1",
                 shape_text(context, kernel));
    Tuple pads = read_list(graph, options->pads, "pads", 2 * rank, 0, INT32_MIN);
    return (Window){.input = input,
                    .kernel = kernel,
                    .output = input,
                    .strides = read_list(graph, options->strides, "strides", rank, 1, 1),
                    .dilations = read_list(graph, options->dilations, "dilations", rank, 1, 1),
                    .begins = tuple_slice(pads, 0, rank),
                    .ends = tuple_slice(pads, rank, 2 * rank)};
}

// How many cells a window spans, gaps included.
static Size span(const Window *window, int axis) {
    Size gaps = index_offset(window->kernel.at[axis], -1);
    return index_offset(index_multiply(gaps, window->dilations.at[axis]), 1);
}

// How many cells `count` windows span.
static Size reach(const Window *window, int axis, Size count) {
    Index last = index_multiply(index_offset(count, -1), window->strides.at[axis]);
    return index_add(last, span(window, axis));
}

static void share_padding(Window *window, int axis, Index total, Padding padding) {
    Index half = index_divide(total, index_constant(total->pool, 2));
    window->begins.at[axis] = padding == PADDING_SAME_UPPER ? half : index_subtract(total, half);
    window->ends.at[axis] = index_subtract(total, window->begins.at[axis]);
}

static bool is_same(Padding padding) {
    return padding == PADDING_SAME_UPPER || padding == PADDING_SAME_LOWER;
}

static Size count_windows(Graph *graph, const Window *window, int axis, bool ceil_mode) {
    Size stride = window->strides.at[axis];
    Size before_end = index_add(window->input.at[axis], window->begins.at[axis]);
    Size padded = index_add(before_end, window->ends.at[axis]);
    Index room = index_subtract(padded, span(window, axis));
    Index overhang = ceil_mode ? index_offset(stride, -1) : graph_size(graph, 0); // at most
    if (!sizes_satisfy(graph, index_nonnegative(index_add(room, overhang))))
        fail(graph->context,
             "the window spans %s cells of spatial axis %d, but the input has %s with its padding: "
             "the spatial sizes are %s, the kernel is %s",
             expr_text(span(window, axis)), axis, expr_text(padded),
             shape_text(graph->context, window->input), shape_text(graph->context, window->kernel));
    Size count = index_offset((ceil_mode ? index_divide_up : index_divide)(room, stride), 1);
    if (ceil_mode) // a last window that starts after the input is dropped
        count = index_max(index_min(count, index_divide_up(before_end, stride)),
                          index_offset(count, -1));
    return index_max(count, graph_size(graph, 0));
}

Window window_over(Graph *graph, Shape input, Shape kernel, const WindowOptions *options) {
    Window window = start_window(graph, input, kernel, options);
    Size zero = graph_size(graph, 0);
    for (int axis = 0; axis < input.rank; axis++) {
        if (is_same(options->padding)) {
            Size count = index_divide_up(input.at[axis], window.strides.at[axis]);
            Index lack = index_subtract(reach(&window, axis, count), input.at[axis]);
            share_padding(&window, axis, index_max(lack, zero), options->padding);
            window.output.at[axis] = count;
            continue;
        }
        if (options->padding == PADDING_VALID)
            share_padding(&window, axis, zero, options->padding);
        window.output.at[axis] = count_windows(graph, &window, axis, options->ceil_mode);
    }
    return window;
}

Window window_transposed(Graph *graph, Shape input, Shape kernel, const WindowOptions *options) {
    Window window = start_window(graph, input, kernel, options);
    Tuple extra = read_list(graph, options->output_padding, "output_padding", input.rank, 0, 0);
    Tuple wanted = read_list(graph, options->output_shape, "output_shape", input.rank, 0, 0);
    Size zero = graph_size(graph, 0);
    for (int axis = 0; axis < input.rank; axis++) {
        Size full = index_add(reach(&window, axis, input.at[axis]), extra.at[axis]);
        Size size = wanted.at[axis];
        if (!options->output_shape.count && is_same(options->padding))
            size = index_multiply(input.at[axis], window.strides.at[axis]);
        if (options->output_shape.count || is_same(options->padding)) {
            share_padding(&window, axis, index_max(index_subtract(full, size), zero),
                          options->padding);
        } else {
            if (options->padding == PADDING_VALID)
                share_padding(&window, axis, zero, options->padding);
            size = index_subtract(full, index_add(window.begins.at[axis], window.ends.at[axis]));
        }
        if (!sizes_satisfy(graph, index_nonnegative(size)))
            fail(graph->context, "the padding removes more than the %s cells of spatial axis %d",
                 expr_text(full), axis);
        window.output.at[axis] = index_max(size, zero);
    }
    return window;
}

Tuple window_position(const Window *window, Tuple cell, Tuple taps) {
    for (int axis = 0; axis < cell.rank; axis++) {
        Index start = index_multiply(cell.at[axis], window->strides.at[axis]);
        Index step = index_multiply(taps.at[axis], window->dilations.at[axis]);
        cell.at[axis] = index_subtract(index_add(start, step), window->begins.at[axis]);
    }
    return cell;
}

Tuple nest_add_axes(Nest *nest, Shape extents) {
    for (int axis = 0; axis < extents.rank; axis++)
        extents.at[axis] = nest_add_axis(nest, extents.at[axis]);
    return extents;
}

Expr position_within(Pool *pool, Tuple position, Shape shape) {
    Expr inside = expr_bool(pool, true);
    for (int axis = 0; axis < shape.rank; axis++)
        inside = expr_and(inside, index_within(position.at[axis], shape.at[axis]));
    return inside;
}
