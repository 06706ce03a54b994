// Convolution and pooling.
#include <string.h>

#include "ir/print.h"
#include "ops/shared/convolve.h"
#include "ops/shared/elementwise.h"
#include "ops/shared/view.h"

enum { MAX_WINDOW_RANK = 5 };

// These operators are stricter than the shared rules, which also serve ONNX.
static WindowOptions strict_options(const Call *call, const Tensor *x) {
    static const char *const lists[] = {"strides", "dilations", "pads", "output_padding"};
    require_rank(x, "x", 3, MAX_WINDOW_RANK);
    for (int k = 0; k < COUNT_OF(lists); k++)
        if (call_has(call, lists[k]) && !call_integers(call, lists[k]).count)
            fail(call->context, "%s is empty; leave it out for the default", lists[k]);
    WindowOptions options = call_window_options(call);
    if (options.padding != PADDING_EXPLICIT && options.pads.count)
        fail(call->context, "pads cannot be given with auto_pad \"%s\"; remove one of them",
             call_string(call, "auto_pad"));
    for (int k = 0; k < options.pads.count; k++)
        if (options.pads.at[k] < 0)
            fail(call->context, "pads is %s, but its entries must not be negative",
                 integers_text(call->context, options.pads));
    return options;
}

static const char usual_order[] = "NCHW";

// Transposes into the usual order from the one that an attribute names, or back.
static Tensor *reorder(const Call *call, Tensor *x, const char *attribute, bool back) {
    const char *order = call_string(call, attribute);
    if (!order)
        return x;
    require_rank(x, "a tensor with an order", 4, 4);
    if (strlen(order) != strlen(usual_order) || strspn(usual_order, order) != strlen(usual_order))
        fail(call->context, "%s is \"%s\", but must be a permutation of %s", attribute, order,
             usual_order);
    return build_change_order(call->graph, x, back ? usual_order : order,
                              back ? order : usual_order);
}

static Tensor *conv(Call *call) {
    Tensor *x = reorder(call, call_input(call, 0), "order", false);
    Tensor *w = reorder(call, call_input(call, 1), "weight_order", false);
    WindowOptions options = strict_options(call, x);
    call_check_kernel(call, w);
    Tensor *y = (call->datum ? build_conv_transpose : build_conv)(
        call->graph, x, w, call_input(call, 2), call_integer(call, "group"), &options);
    return reorder(call, y, "order", true);
}

static Window pool_window(const Call *call, const Tensor *x) {
    WindowOptions options = strict_options(call, x);
    Window window = call_pool_window(call, x);
    for (int k = 0; k < options.pads.count; k++)
        if (options.pads.at[k] >= window.kernel.at[k % window.kernel.rank]->high)
            fail(call->context, "pads is %s, but must be less than the kernel, which is %s",
                 integers_text(call->context, options.pads),
                 shape_text(call->context, window.kernel));
    return window;
}

static Tensor *max_pool(Call *call) {
    Window window = pool_window(call, call_input(call, 0));
    return build_pool(call->graph, COMBINE_MAX, call_input(call, 0), &window);
}

static Tensor *average_pool(Call *call) {
    Window window = pool_window(call, call_input(call, 0));
    return build_average_pool(call->graph, call_input(call, 0), &window,
                              call_flag(call, "count_include_pad"));
}

static Tensor *im2col(Call *call) {
    Graph *graph = call->graph;
    Tensor *x = call_input(call, 0);
    require_rank(x, "x", 4, 4);
    WindowOptions options = strict_options(call, x);
    Window window =
        window_over(graph, tuple_slice(x->shape, 1, 3), call_sizes(call, "kernel_shape"), &options);
    Shape cells = tuple_insert(window.output, 0, x->shape.at[0]);
    Shape patch = tuple_join(window.kernel, TUPLE(x->shape.at[3]));
    Shape shape = tuple_join(cells, patch);
    Tuple at = shape_variables(shape);
    Tuple source = window_position(&window, tuple_slice(at, 1, 3), tuple_slice(at, 3, 5));
    Expr element = expr_select(position_within(call->pool, source, window.input),
                               expr_load(x, TUPLE(at.at[0], source.at[0], source.at[1], at.at[5])),
                               expr_number(call->pool, x->dtype, 0));
    tuple_push(&cells, shape_count(call->pool, patch));
    return build_reshape(graph, graph_map(graph, shape, element), cells);
}

#define CONVOLUTION                                                               \
    "(x, w, b?; strides: ints?, dilations: ints?, pads: ints?, "                  \
    "auto_pad: explicit|valid|same_upper|same_lower = explicit, group: int = 1, " \
    "kernel_shape: ints?, order: string?, weight_order: string?"
#define POOLING "(x; kernel_shape: ints, strides: ints?, pads: ints?, ceil_mode: bool = false"

static const Operator rows[] = {
    {"conv" CONVOLUTION ")", conv, false, 0,
     "Cross-correlation of `x[N, C, spatial...]` with `w[M, C / group, kernel...]`, plus `b[M]`, "
     "over 1 to 3 spatial axes. `strides` and `dilations` have an entry for each axis, by default "
     "1. `pads` lists the zeros before each axis, then those after. With "
     "`e = dilation * (k - 1) + 1`, a size is `(n + before + after - e) / stride + 1`, rounded "
     "down. In place of `pads`, `same_upper` and `same_lower` pad to the size `ceil(n / stride)`, "
     "with the odd cell at the end or the beginning. `kernel_shape` must agree with `w`. At rank "
     "4, `order` (of `x` and the result) and `weight_order` are permutations of `\"NCHW\"`; in a "
     "weight, N is the first axis above and C the second."},
    {"conv_transpose" CONVOLUTION ", output_padding: ints?)", conv, true, 0,
     "The gradient of `conv` with respect to its input, with `w[C, M / group, kernel...]`. A size "
     "is `(n - 1) * stride + e + output_padding - before - after`, or `n * stride` under "
     "`same_upper` and `same_lower`."},
    {"max_pool" POOLING ")", max_pool, 0, 0,
     "The maximum of each window of `x[N, C, spatial...]`, with attributes and sizes as in `conv`. "
     "Padding is skipped, and must be less than the kernel. `ceil_mode` rounds sizes up, then "
     "drops a last window that starts after the input."},
    {"average_pool" POOLING ", count_include_pad: bool = false)", average_pool, 0, 0,
     "The mean of each window, as in `max_pool`. Under `count_include_pad` the padding counts as "
     "zeros. For a global pool, use `mean`."},
    {"im2col(x; kernel_shape: ints, strides: ints?, dilations: ints?, pads: ints?)", im2col, 0, 0,
     "`x[N, H, W, C]` gives `[N, OH, OW, KH * KW * C]`: each window of `conv`, flattened by row, "
     "column, then channel."},
};
const Family json_windows = FAMILY("Convolution and pooling", rows);
