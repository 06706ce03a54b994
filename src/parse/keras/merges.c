// The layers that merge tensors, and their masks.
#include <string.h>

#include "base/text.h"
#include "parse/keras/reader.h"

static Flow with_mask(const Use *use, Flow y, Token mask) {
    if (mask)
        y.mask = duplicate(use->context, &(Flow){mask, y.rank - 1, NULL}, 1, sizeof(Flow));
    return y;
}

static Token merged_mask(const Use *use) {
    bool is_old = use->reader->version < MERGES_SKIP_MASKED;
    Token mask = NULL;
    FOR_EACH (input, use->inputs) {
        if (!input.mask && !is_old)
            return NULL;
        if (input.mask)
            mask = mask ? emit(use, "logical_%s(%s, %s)", is_old ? "and" : "or", mask,
                               input.mask->token)
                        : input.mask->token;
    }
    return mask;
}

static Token wide_mask(const Use *use, Flow x) {
    return x.mask && use->reader->version >= MERGES_SKIP_MASKED
               ? emit(use, "expand_dims(%s; axis=-1)", x.mask->token)
               : NULL;
}

// A masked step has no say in a product, a maximum or a minimum.
static Flow elementwise(Use *use) {
    const char *op = use->layer->kind->detail;
    bool is_product = strcmp(op, "multiply") == 0,
         is_extreme = !strcmp(op, "maximum") || !strcmp(op, "minimum");
    Flow y = {0};
    Token kept = NULL; // the steps of y that count, or NULL for all
    FOR_EACH (input, use->inputs)
        y.rank = input.rank > y.rank ? input.rank : y.rank;
    FOR_EACH (input, use->inputs) {
        Token x = input.token, mask = is_product || is_extreme ? wide_mask(use, input) : NULL;
        if (input.rank < y.rank)
            x = emit(use, "expand_dims(%s; axis=1, num_newaxis=%d)", x, y.rank - input.rank);
        if (mask && (is_product || y.token))
            x = emit(use, "select(%s, %s, %s)", mask, x, is_product ? "1" : y.token);
        if (kept && is_extreme)
            y.token = emit(use, "select(%s, %s, %s)", kept, y.token, x);
        kept = !y.token ? mask : kept && mask ? emit(use, "logical_or(%s, %s)", kept, mask) : NULL;
        y.token = y.token ? emit(use, "%s(%s, %s)", op, y.token, x) : x;
    }
    if (kept && is_product)
        y.token = emit(use, "select(%s, %s, 0)", kept, y.token);
    return with_mask(use, y, merged_mask(use));
}

static Flow average(Use *use) {
    Flow sum = elementwise(use);
    sum.token = emit(use, "divide(%s, %d.0)", sum.token, use->inputs.count);
    return sum;
}

static Flow concatenate(Use *use) {
    int axis = option_integer(use, "axis");
    Text parts = {.context = use->context}, masks = {.context = use->context};
    bool has_mask = false;
    FOR_EACH (input, use->inputs) {
        text_printf(&parts, "%s%s", input_at ? ", " : "", input.token);
        has_mask = has_mask || input.mask;
    }
    Flow y = {emit(use, "concatenate(%s; axis=%d)", text_string(&parts), axis), use->x.rank, NULL};
    if (!has_mask)
        return y;
    FOR_EACH (input, use->inputs) {
        Token mask = emit(use, "full_like(%s; fill_value=1, dtype='bool')", input.token);
        if (input.mask)
            mask = emit(use, "logical_and(%s, expand_dims(%s; axis=-1, num_newaxis=%d))", mask,
                        input.mask->token, input.rank - input.mask->rank);
        text_printf(&masks, "%s%s", input_at ? ", " : "", mask);
    }
    return with_mask(use, y,
                     emit(use, "%s(concatenate(%s; axis=%d); axes=[-1])",
                          use->reader->version < MERGES_SKIP_MASKED ? "all" : "any",
                          text_string(&masks), axis));
}

// The letters are "a" for the batch, "b" for the sum, and others for the axes that stay.
static Flow dot(Use *use) {
    require_inputs(use, 2, 2);
    Numbers axes = option_numbers(use, "axes", 2);
    Text equation = {.context = use->context}, result = {.context = use->context};
    Token tokens[2] = {0};
    text_add(&result, "a");
    FOR_EACH (input, use->inputs) {
        int summed = resolved_axis(use, axes.at[input_at], input.rank);
        if (summed == 0 || input.rank > MAX_RANK / 4)
            refuse_option(use, "axes");
        text_add(&equation, input_at ? ",a" : "a");
        for (int axis = 1; axis < input.rank; axis++) {
            char letter = (char)(axis == summed ? 'b' : 'b' + result.length);
            text_append(&equation, &letter, 1);
            text_append(&result, &letter, axis != summed);
        }
        tokens[input_at] = input.token;
        if (option_flag(use, "normalize"))
            tokens[input_at] =
                emit(use, "divide(%s, maximum(sqrt(sum(square(%s); axes=[%d], keepdims=1)), 1e-7))",
                     input.token, input.token, summed);
    }
    Token y = emit(use, "einsum(%s, %s; equation='%s->%s')", tokens[0], tokens[1],
                   text_string(&equation), text_string(&result));
    return result.length > 1 ? (Flow){y, (int)result.length, NULL}
                             : (Flow){emit(use, "expand_dims(%s; axis=1)", y), 2, NULL};
}

// Of keras.applications.InceptionResNetV2.
static Flow scaled_sum(Use *use) {
    require_inputs(use, 2, 2);
    return (Flow){emit(use, "add(%s, multiply(%s, %#.9g))", use->x.token,
                       use->inputs.items[1].token, option_real(use, "scale", 1)),
                  use->x.rank, NULL};
}

// How Keras 2 records arithmetic on tensors.
static Flow tensorflow_operator(Use *use) {
    static const char *const operators[][2] = {{"__operators__.add", "add"},
                                               {"math.add", "add"},
                                               {"math.subtract", "subtract"},
                                               {"math.multiply", "multiply"},
                                               {"math.truediv", "divide"}};
    for (int k = 0; k < COUNT_OF(operators); k++) {
        if (!option_is(use, "function", operators[k][0]))
            continue;
        Flow y = flow_argument(use, 1, "y");
        if (!y.token)
            fail(use->context, "it is given no y");
        return (Flow){
            emit(use, "%s(cast(%s; dtype='float32'), %s)", operators[k][1], use->x.token, y.token),
            y.rank > use->x.rank ? y.rank : use->x.rank, NULL};
    }
    refuse_option(use, "function");
}

const LayerKind keras_merges[] = {
    {"Add", elementwise, .detail = "add"},
    {"Subtract", elementwise, .detail = "subtract"},
    {"Multiply", elementwise, .detail = "multiply"},
    {"Maximum", elementwise, .detail = "maximum"},
    {"Minimum", elementwise, .detail = "minimum"},
    {"Average", average, .detail = "add"},
    {"Concatenate", .lower = concatenate},
    {"Dot", .lower = dot},
    {"CustomScaleLayer", .lower = scaled_sum},
    {"TFOpLambda", .lower = tensorflow_operator},
    {0},
};
