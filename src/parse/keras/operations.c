// The operations of keras.ops, which a functional model has where it computes with tensors
// directly, and where it works out masks.
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "parse/keras/reader.h"

// A plain number stays one, so that it takes the type of the other operand.
static Flow operand(const Use *use, int position, const char *name) {
    json_t *value = argument(use, position, name);
    if (json_is_integer(value))
        return (Flow){.token = format_string(use->context, "%lld", json_integer_value(value))};
    if (json_is_real(value))
        return (Flow){.token = format_string(use->context, "%#.17g", json_real_value(value))};
    Flow flow = flow_argument(use, position, name);
    if (!flow.token)
        fail(use->context, "it is given no %s", name);
    return flow;
}

static int highest(int a, int b) { return a > b ? a : b; }

static Flow unary(Use *use) {
    return (Flow){emit_on(use, use->layer->kind->detail, use->x.token), use->x.rank, NULL};
}

static Flow binary(Use *use) {
    Flow a = operand(use, 0, "x1"), b = operand(use, 1, "x2");
    return (Flow){emit(use, "%s(%s, %s)", use->layer->kind->detail, a.token, b.token),
                  highest(a.rank, b.rank), NULL};
}

static Flow divide(Use *use) {
    Flow a = operand(use, 0, "x1"), b = operand(use, 1, "x2");
    return (Flow){emit(use, "divide(cast(%s; dtype='float32'), %s)", a.token, b.token),
                  highest(a.rank, b.rank), NULL};
}

static Flow matmul(Use *use) {
    Flow y = binary(use);
    y.rank -= (operand(use, 0, "x1").rank == 1) + (operand(use, 1, "x2").rank == 1) > 0;
    return y;
}

static Flow where(Use *use) {
    Flow a = operand(use, 1, "x1"), b = operand(use, 2, "x2"),
         condition = operand(use, 0, "condition");
    return (Flow){emit(use, "select(%s, %s, %s)", condition.token, a.token, b.token),
                  highest(condition.rank, highest(a.rank, b.rank)), NULL};
}

static Flow gelu(Use *use) {
    return (Flow){emit(use, "gelu(%s; approximate='%s')", use->x.token,
                       option_flag(use, "approximate") ? "tanh" : "none"),
                  use->x.rank, NULL};
}

static Flow softmax(Use *use) {
    return (Flow){emit(use, "%s(%s; axis=%d)", use->layer->kind->detail, use->x.token,
                       option_integer(use, "axis")),
                  use->x.rank, NULL};
}

static Flow clip(Use *use) {
    return (Flow){emit(use, "minimum(maximum(%s, %s), %s)", use->x.token,
                       constant_in(use, option(use, "x_min"), "x_min").token,
                       constant_in(use, option(use, "x_max"), "x_max").token),
                  use->x.rank, NULL};
}

// The row's formula, and then a cast to the type that the operation names, if any.
static Flow typed(Use *use) {
    Flow y = unary(use);
    json_t *given = argument(use, 1, "dtype");
    const char *type =
        json_is_string(given) ? json_string_value(given) : option_text(use, "dtype", "");
    if (type[0])
        y.token = emit(use, "cast(%s; dtype=%s)", y.token,
                       quoted(use, strcmp(type, "float64") == 0 ? "float32" : type));
    return y;
}

static Flow reduce(Use *use) {
    if (option(use, "initial"))
        refuse_option(use, "initial");
    Numbers axes = option(use, "axis") ? option_axes(use, "axis", use->x.rank) : (Numbers){0};
    bool keeps = option_flag(use, "keepdims");
    const char *op = use->layer->kind->detail;
    Token x = strcmp(op, "mean") == 0  ? emit(use, "cast(%s; dtype='float32')", use->x.token)
              : strcmp(op, "sum") == 0 ? emit(use, "add(%s, cast(0; dtype='int32'))", use->x.token)
                                       : use->x.token;
    return (Flow){emit(use, "%s(%s; axes=%s, keepdims=%d)", op, x, listed(use, axes), keeps),
                  keeps        ? use->x.rank
                  : axes.count ? use->x.rank - axes.count
                               : 0,
                  NULL};
}

static Flow expand_or_squeeze(Use *use) {
    Numbers axes = numbers_in(use, option(use, "axis"), "axis");
    const char *op = use->layer->kind->detail;
    return (Flow){emit(use, "onnx.%s(%s, %s)", op, use->x.token, listed(use, axes)),
                  use->x.rank + (strcmp(op, "Squeeze") == 0 ? -axes.count : axes.count), NULL};
}

static Flow reshape(Use *use) {
    Numbers shape = numbers_in(use, option(use, "newshape"), "newshape");
    return (Flow){emit(use, "onnx.Reshape(%s, %s)", use->x.token, listed(use, shape)), shape.count,
                  NULL};
}

// An open size is written as None, and stays as it is.
static Flow broadcast(Use *use) {
    Numbers shape = numbers_in(use, option(use, "shape"), "shape");
    for (int k = 0; k < shape.count; k++)
        shape.at[k] = shape.at[k] < 0 ? 1 : shape.at[k];
    return (Flow){emit(use, "onnx.Expand(%s, %s)", use->x.token, listed(use, shape)),
                  highest(shape.count, use->x.rank), NULL};
}

static Flow transpose(Use *use) {
    Numbers axes = option(use, "axes") ? option_axes(use, "axes", use->x.rank) : (Numbers){0};
    return (Flow){emit(use, "transpose(%s; axes=%s)", use->x.token, listed(use, axes)), use->x.rank,
                  NULL};
}

static Flow join(Use *use) {
    const char *op = use->layer->kind->detail;
    json_t *list = untupled(argument(use, 0, "xs"));
    if (json_array_size(list) != (size_t)use->inputs.count)
        fail(use->context, "it must be given a list of the model's tensors");
    Text parts = {.context = use->context};
    FOR_EACH (input, use->inputs)
        text_printf(&parts, "%s%s", input_at ? ", " : "", input.token);
    return (Flow){
        emit(use, "%s(%s; axis=%d)", op, text_string(&parts), option_integer(use, "axis")),
        use->x.rank + (strcmp(op, "stack") == 0), NULL};
}

static int64_t slice_bound(const Use *use, json_t *slice, const char *key, int64_t usual) {
    json_t *value = json_object_get(json_object_get(slice, "config"), key);
    return value && !json_is_null(value) ? numbers_in(use, value, key).at[0] : usual;
}

// x[key], with integers, slices, None and an ellipsis.
static Flow get_item(Use *use) {
    json_t *key = untupled(argument(use, 1, "key"));
    bool is_tuple = json_is_array(key);
    size_t count = is_tuple ? json_array_size(key) : 1;
    Flow y = {use->x.token, use->x.rank, NULL};
    int axis = 0;
    for (size_t k = 0; k < count; k++) {
        json_t *item = is_tuple ? json_array_get(key, k) : key;
        if (json_is_integer(item)) {
            y.token = emit(use, "onnx.Gather(%s, cast(%lld; dtype='int64'); axis=%d)", y.token,
                           json_integer_value(item), axis);
            y.rank--;
        } else if (!item || json_is_null(item)) {
            y.token = emit(use, "expand_dims(%s; axis=%d)", y.token, axis++);
            y.rank++;
        } else if (has_class(item, "__ellipsis__")) {
            axis = y.rank;
            for (size_t later = k + 1; later < count; later++)
                axis -= !json_is_null(json_array_get(key, later));
            keras_spend(use->reader, (int64_t)count);
        } else if (has_class(item, "__slice__")) {
            int64_t step = slice_bound(use, item, "step", 1);
            y.token = emit(use,
                           "slice(%s; starts=[%" PRId64 "], stops=[%" PRId64 "], steps=[%" PRId64
                           "], axes=[%d])",
                           y.token, slice_bound(use, item, "start", step > 0 ? 0 : -1),
                           slice_bound(use, item, "stop", step > 0 ? INT64_MAX : -INT64_MAX), step,
                           axis++);
        } else {
            fail(use->context, "an index may be an integer, a slice, None or an ellipsis");
        }
    }
    return y;
}

const LayerKind keras_operations[] = {
    {"Add", binary, .detail = "add"},
    {"Subtract", binary, .detail = "subtract"},
    {"Multiply", binary, .detail = "multiply"},
    {"Power", binary, .detail = "power"},
    {"Maximum", binary, .detail = "maximum"},
    {"Minimum", binary, .detail = "minimum"},
    {"Equal", binary, .detail = "equal"},
    {"NotEqual", binary, .detail = "not_equal"},
    {"Less", binary, .detail = "less"},
    {"LessEqual", binary, .detail = "less_equal"},
    {"Greater", binary, .detail = "greater"},
    {"GreaterEqual", binary, .detail = "greater_equal"},
    {"LogicalAnd", binary, .detail = "logical_and"},
    {"LogicalOr", binary, .detail = "logical_or"},
    {"LogicalXor", binary, .detail = "logical_xor"},
    {"Matmul", matmul, .detail = "matmul"},
    {"Abs Absolute", unary, .detail = "abs(@)"},
    {"Negative", unary, .detail = "negate(@)"},
    {"Square", unary, .detail = "square(@)"},
    {"Sqrt", unary, .detail = "sqrt(@)"},
    {"Rsqrt", unary, .detail = "rsqrt(@)"},
    {"Exp", unary, .detail = "exp(@)"},
    {"Log", unary, .detail = "log(@)"},
    {"Sin", unary, .detail = "sin(@)"},
    {"Cos", unary, .detail = "cos(@)"},
    {"Tanh", unary, .detail = "tanh(@)"},
    {"Erf", unary, .detail = "erf(@)"},
    {"Floor", unary, .detail = "floor(@)"},
    {"Ceil", unary, .detail = "ceil(@)"},
    {"Sign", unary, .detail = "sign(@)"},
    {"LogicalNot", unary, .detail = "logical_not(@)"},
    {"Relu", unary, .detail = "relu(@)"},
    {"Sigmoid", unary, .detail = "sigmoid(@)"},
    {"Silu", unary, .detail = "silu(@)"},
    {"Softplus", unary, .detail = "softplus(@)"},
    {"Relu6", unary, .detail = "clip(@; min=0, max=6)"},
    {"HardSilu", unary, .detail = "hard_swish(@)"},
    {"HardSigmoid", unary, .detail = "onnx.HardSigmoid(@; alpha=0.16666666666666667)"},
    {"StopGradient", unary, .detail = "stop_gradient(@)"},
    {"Softmax", softmax, .detail = "softmax"},
    {"LogSoftmax", softmax, .detail = "log_softmax"},
    {"Cast ConvertToTensor", typed, .detail = "@"},
    {"ZerosLike", typed, .detail = "full_like(@; fill_value=0)"},
    {"OnesLike", typed, .detail = "full_like(@; fill_value=1)"},
    {"Sum", reduce, .detail = "sum"},
    {"Mean", reduce, .detail = "mean"},
    {"Max", reduce, .detail = "max"},
    {"Min", reduce, .detail = "min"},
    {"Any", reduce, .detail = "any"},
    {"All", reduce, .detail = "all"},
    {"ExpandDims", expand_or_squeeze, .detail = "Unsqueeze"},
    {"Squeeze", expand_or_squeeze, .detail = "Squeeze"},
    {"Concatenate", join, .detail = "concatenate"},
    {"Stack", join, .detail = "stack"},
    {"Divide TrueDivide", .lower = divide},
    {"Where", .lower = where},
    {"Gelu", .lower = gelu},
    {"Clip", .lower = clip},
    {"Reshape", .lower = reshape},
    {"BroadcastTo", .lower = broadcast},
    {"Transpose", .lower = transpose},
    {"GetItem", .lower = get_item},
    {0},
};
