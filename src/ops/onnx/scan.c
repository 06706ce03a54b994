// Scan: a loop over slices of its inputs.
#include <inttypes.h>

#include "base/integer.h"
#include "ir/measure.h"
#include "ir/print.h"
#include "ops/onnx/common.h"
#include "ops/onnx/subgraph.h"

// Item k of a list of axes or directions, which may be empty for all zeros.
static int64_t scan_setting(const Call *call, const char *name, int k, int count) {
    Integers list = call_integers(call, name);
    if (list.count)
        require_count(call, name, list.count, count);
    return list.count ? list.at[k] : 0;
}

static Tensor *in_direction(const Call *call, Tensor *x, int axis, int64_t direction) {
    if (direction != 0 && direction != 1)
        fail(call->context, "a direction must be 0 or 1, not %" PRId64, direction);
    return build_flip(call->graph, x, direction ? axis_bit(axis) : 0);
}

static int scanned_count(const Call *call, int inputs) {
    int64_t count = call_integer(call, "num_scan_inputs");
    if (count < 1 || count > inputs)
        fail(call->context, "num_scan_inputs is %" PRId64 ", but must be from 1 to %d", count,
             inputs);
    return (int)count;
}

// The first inputs are states, and the rest are scanned.
static TensorList build_scan_loop(const Call *call, TensorList inputs) {
    Graph *graph = call->graph;
    int scanned = scanned_count(call, inputs.count), carried = inputs.count - scanned;
    const char *directions = call_has(call, "directions") ? "directions" : "scan_input_directions";
    int *axes = NEW(call->context, int, scanned);
    Size count = NULL;
    for (int k = 0; k < scanned; k++) {
        const Tensor *x = inputs.items[carried + k];
        axes[k] = axis_resolve(call->context, scan_setting(call, "scan_input_axes", k, scanned),
                               rank_of(x));
        count = size_match(graph, count ? count : size_of(x, axes[k]), size_of(x, axes[k]));
        if (!count)
            fail_shapes("the scanned inputs differ in length", inputs.items[carried], x);
    }
    Loop *loop = loop_begin(graph, count);
    ValueList arguments = {0};
    TensorList states = {0};
    for (int k = 0; k < carried; k++) {
        Tensor *state = loop_carry(graph, loop, inputs.items[k]);
        PUSH(call->context, states, state);
        PUSH(call->context, arguments, tensor_value(state));
    }
    for (int k = 0; k < scanned; k++) {
        int64_t direction = scan_setting(call, directions, k, scanned);
        Tensor *x = in_direction(call, inputs.items[carried + k], axes[k], direction);
        PUSH(call->context, arguments, tensor_value(build_pick(graph, x, axes[k], loop->counter)));
    }
    ValueList results =
        run_subgraph(call, "body", arguments, (int)larger(call->output_count, carried));
    TensorList outputs = {0};
    LIST(Export *) stacks = {0};
    FOR_EACH (state, states) {
        Tensor *next = plain_tensor(call, results.items[state_at]);
        if (next->dtype != state->dtype || !shapes_match(graph, state->shape, next->shape))
            fail(call->context, "a state must keep its type, but %s becomes %s", type_text(state),
                 type_text(next));
        loop_update(graph, loop, state, next);
        PUSH(call->context, outputs, state);
    }
    for (int k = carried; k < results.count; k++)
        PUSH(call->context, stacks,
             export_stacked(call, loop, plain_tensor(call, results.items[k])));
    loop_end(graph, loop);
    FOR_EACH (stack, stacks) {
        int64_t direction = scan_setting(call, "scan_output_directions", stack_at, stacks.count);
        int64_t axis = scan_setting(call, "scan_output_axes", stack_at, stacks.count);
        Tensor *x = in_direction(call, export_finish(call, stack), 0, direction);
        PUSH(call->context, outputs,
             build_move_axis(graph, x, 0, axis_resolve(call->context, axis, rank_of(x))));
    }
    return outputs;
}

static Tensor *scan(Call *call) {
    return call_set_outputs(call, build_scan_loop(call, call_inputs(call, 0)));
}

static Size common_first_size(const Call *call, TensorList inputs, int first, const char *what) {
    Size size = NULL;
    for (int k = first; k < inputs.count; k++) {
        const Tensor *input = inputs.items[k];
        require_rank(input, "an input", 1, MAX_RANK);
        size = size_match(call->graph, size ? size : size_of(input, 0), size_of(input, 0));
        if (!size)
            fail_shapes(format_string(call->context, "the inputs differ in %s", what),
                        inputs.items[first], input);
    }
    return size;
}

// Scans just the first `length` steps, and pads what it stacks with zeros.
static TensorList build_short_scan(const Call *call, TensorList inputs, Expr length) {
    Graph *graph = call->graph;
    int carried = inputs.count - scanned_count(call, inputs.count);
    Size zero = graph_size(graph, 0), steps = common_first_size(call, inputs, carried, "length");
    Index clamped = index_clamp(length, steps);
    if (!graph_check(graph, expr_equal(clamped, length), STATUS_INDEX))
        fail(call->context, "sequence_lens must be from 0 to the length of the scanned inputs");
    const char *name = format_string(call->context, "%s_steps", graph->origin->name);
    Size taken = graph_measure(graph, name, clamped, 0, steps->high);
    for (int k = carried; k < inputs.count; k++)
        inputs.items[k] = build_narrow(graph, inputs.items[k], 0, zero, taken);
    TensorList outputs = build_scan_loop(call, inputs);
    FOR_EACH (output, outputs) {
        if (output_at < carried)
            continue;
        Shape shape = tuple_with(output->shape, 0, steps);
        Tuple at = shape_variables(shape);
        Expr value = expr_load(output, at);
        Expr padded = expr_select(index_less(at.at[0], taken), value, expr_like(value, 0));
        outputs.items[output_at] = build_map(graph, shape, padded, output->dtype);
    }
    return outputs;
}

// The first version has a batch axis in front of everything, which a second loop runs over.
static Tensor *batched_scan(Call *call) {
    Tensor *lengths = call_input(call, 0);
    TensorList inputs = call_inputs(call, 1);
    Size batch = common_first_size(call, inputs, 0, "batch size");
    if (lengths) {
        require_integer(lengths, "sequence_lens");
        require_shape(call->graph, lengths, "sequence_lens", TUPLE(batch));
    }
    Loop *loop = loop_begin(call->graph, batch);
    FOR_EACH (input, inputs)
        inputs.items[input_at] = build_pick(call->graph, input, 0, loop->counter);
    TensorList outputs = lengths ? build_short_scan(call, inputs, item_of(lengths, loop->counter))
                                 : build_scan_loop(call, inputs);
    FOR_EACH (output, outputs)
        outputs.items[output_at] = loop_stack(call->graph, loop, output);
    loop_end(call->graph, loop);
    return call_set_outputs(call, outputs);
}

static const Operator rows[] = {
    ROW(8,
        "Scan(sequence_lens?, inputs...; body: graph, num_scan_inputs: int, directions: ints?) "
        "-> outputs...",
        batched_scan),
    ROW(9,
        "Scan(inputs...; body: graph, num_scan_inputs: int, scan_input_axes: ints?, "
        "scan_input_directions: ints?, scan_output_axes: ints?, scan_output_directions: ints?) "
        "-> outputs...",
        scan),
};
const Family onnx_scans = FAMILY("Scans", rows);
