// The attention layers.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "parse/keras/reader.h"

// Each is the position of a kernel, which its bias follows.
enum { QUERY = 0, KEY = 2, GATE = 4, VALUE = 6, OUTPUT = 8 };

static Token both(const Use *use, Token a, Token b) {
    return a && b ? emit(use, "logical_and(%s, %s)", a, b) : a ? a : b;
}

static Token mask_along(const Use *use, const Flow *mask, int axis) {
    return mask && mask->token ? emit(use, "expand_dims(%s; axis=%d)", mask->token, axis) : NULL;
}

static Token causal_mask(const Use *use, Token scores) {
    return emit(use, "tril(onnx.Expand(cast(1; dtype='bool'), onnx.Shape(%s; start=-2)))", scores);
}

// To [batch, heads, positions, features]. All the axes between the first and the last are
// positions.
static Token project(const Use *use, Flow x, int position) {
    weight_array(use, position, 3);
    Token rows = x.token;
    for (int rank = x.rank; rank > 3; rank--)
        rows = emit(use, "reshape(%s; shape=[0, -3, -2])", rows);
    Token sums = emit(use, "matmul(%s, flatten(%s))", rows, weight(use, position));
    if (weight(use, position + 1))
        sums = emit(use, "add(%s, reshape(%s; shape=[-1]))", sums, weight(use, position + 1));
    return emit(use, "transpose(reshape(%s; shape=[0, 0, %" PRId64 ", -1]); axes=[0, 2, 1, 3])",
                sums, weight_array(use, position, 3)->sizes[1]);
}

static Token project_shared(const Use *use, Flow x, int position) {
    int64_t heads = weight_array(use, QUERY, 3)->sizes[1],
            own = weight_array(use, position, 3)->sizes[1];
    Token y = project(use, x, position);
    return own && own != heads
               ? emit(use, "repeat(%s; repeats=[%" PRId64 "], axis=1)", y, heads / own)
               : y;
}

static bool unmasks(const Use *use) {
    return use->reader->version >= MULTI_HEAD_UNMASKS &&
           strcmp(use->layer->class_name, "MultiHeadAttention") == 0;
}

// Over [batch, heads, queries, keys], or NULL.
static Token visible_keys(const Use *use, Flow value, Flow key) {
    Flow query_mask = flow_argument(use, 3, "query_mask"),
         value_mask = flow_argument(use, 4, "value_mask");
    Flow key_mask = flow_argument(use, 5, "key_mask"),
         given = flow_argument(use, 6, "attention_mask");
    if (unmasks(use))
        query_mask.token = NULL;
    Token mask = mask_along(use, query_mask.token ? &query_mask : use->x.mask, -1);
    mask = both(use, mask, mask_along(use, value_mask.token ? &value_mask : value.mask, -2));
    mask = both(use, mask, mask_along(use, key_mask.token ? &key_mask : key.mask, -2));
    if (mask)
        mask = emit(use, "expand_dims(%s; axis=1)", mask);
    return both(use, mask, given.rank == 3 ? mask_along(use, &given, 1) : given.token);
}

static void check_attention_axes(const Use *use) {
    Numbers axes = option(use, "attention_axes") ? option_axes(use, "attention_axes", use->x.rank)
                                                 : (Numbers){0};
    for (int axis = 0; axes.count && axis < use->x.rank; axis++)
        if (numbers_have(axes, axis) != (axis > 0 && axis < use->x.rank - 1))
            refuse_option(use, "attention_axes");
    if (option(use, "sliding_window"))
        refuse_option(use, "sliding_window");
}

static Flow multi_head(Use *use) {
    Flow value = flow_argument(use, 1, "value"), key = flow_argument(use, 2, "key");
    if (!value.token)
        fail(use->context, "it is given no value");
    check_attention_axes(use);
    Token mask = visible_keys(use, value, key);
    Token inputs[] = {use->x.token, value.token, key.token};
    for (int k = 0; unmasks(use) && k < COUNT_OF(inputs) && inputs[k]; k++)
        map_put(use->context, &use->reader->unmasked, inputs[k], use->layer);
    bool is_causal = is_set(argument(use, 9, "use_causal_mask"));
    bool shows_scores = is_set(argument(use, 7, "return_attention_scores"));
    if (use->x.rank != 3 && (use->x.rank < 3 || mask || is_causal || shows_scores))
        require_input_rank(use, 3);
    Token q = project(use, use->x, QUERY), k = project_shared(use, key.token ? key : value, KEY);
    Token v = project_shared(use, value, VALUE), y = NULL;
    if (mask || shows_scores) {
        Token scores = emit(use, "matmul(multiply(%s, %#.9g), %s; transpose_b=1)", q,
                            1 / sqrt((double)weight_array(use, QUERY, 3)->sizes[2]), k);
        mask = both(use, mask, is_causal ? causal_mask(use, scores) : NULL);
        Token shares = mask ? emit(use, "softmax(select(%s, %s, -1e9))", mask, scores)
                            : emit(use, "softmax(%s)", scores);
        // A query that sees no key takes the mean of the values, except on this path of Keras 3.
        if (mask && use->reader->version >= SOFTMAX_ZEROES_MASKED &&
            (shows_scores || option_flag(use, "dropout")))
            shares = emit(use, "select(%s, %s, 0)", mask, shares);
        if (shows_scores)
            PUSH(use->context, use->more, (Flow){shares, 4, NULL});
        y = emit(use, "matmul(%s, %s)", shares, v);
    } else {
        y = emit(use, "attention(%s, %s, %s; causal=%d)", q, k, v, is_causal);
    }
    if (weight(use, GATE))
        y = emit(use, "multiply(%s, sigmoid(%s))", y, project(use, use->x, GATE));
    const Array *kernel = weight_array(use, OUTPUT, -1);
    y = emit(use,
             "tensordot(reshape(transpose(%s; axes=[0, 2, 1, 3]); shape=[0, 0, -3]), reshape(%s; "
             "shape=[-3, -2]); axes_a=[2], axes_b=[0])",
             y, weight(use, OUTPUT));
    if (use->x.rank > 3)
        y = emit(use,
                 "onnx.Reshape(%s, concatenate(onnx.Shape(%s; end=-1), onnx.Shape(%s; start=2)))",
                 y, use->x.token, y);
    return (Flow){biased(use, y, weight(use, OUTPUT + 1)), use->x.rank + kernel->rank - 3, NULL};
}

static Token single_head_scores(const Use *use, Token key) {
    Token scale = weight(use, 0);
    bool is_additive = use->layer->weights.count == 1;
    if (!is_additive && !weight(use, 1)) {
        Token scores = emit(use, "matmul(%s, %s; transpose_b=1)", use->x.token, key);
        return scale ? emit(use, "multiply(%s, %s)", scores, scale) : scores;
    }
    Token sums =
        emit(use, "add(expand_dims(%s; axis=-2), expand_dims(%s; axis=-3))", use->x.token, key);
    if (is_additive)
        return emit(use, "sum(multiply(tanh(%s), %s); axes=[-1])", sums, scale ? scale : "1");
    return emit(use, "multiply(sum(tanh(multiply(%s, %s)); axes=[-1]), %s)", sums,
                scale ? scale : "1", weight(use, 1));
}

static Flow single_head(Use *use) {
    require_inputs(use, 2, 3);
    Flow value = use->inputs.items[1];
    Token scores = single_head_scores(use, use->inputs.items[use->inputs.count - 1].token);
    bool is_causal = is_set(argument(use, 4, "use_causal_mask")) || option_flag(use, "causal");
    Token mask = mask_along(use, value.mask, -2);
    mask = both(use, mask, is_causal ? causal_mask(use, scores) : NULL);
    Token shares = mask ? emit(use, "softmax(select(%s, %s, -1e9))", mask, scores)
                        : emit(use, "softmax(%s)", scores);
    if (mask && use->reader->version >= ATTENTION_ZEROES_MASKED)
        shares = emit(use, "select(%s, %s, 0)", mask, shares);
    if (is_set(argument(use, 3, "return_attention_scores")))
        PUSH(use->context, use->more, (Flow){shares, use->x.rank, NULL});
    Token y = emit(use, "matmul(%s, %s)", shares, value.token);
    if (use->x.mask)
        y = emit(use, "select(%s, %s, 0)", mask_along(use, use->x.mask, -1), y);
    return (Flow){y, use->x.rank, NULL};
}

#define PROJECTION(name) name "_dense/kernel " name "_dense/bias?use_bias "

const LayerKind keras_attention[] = {
    {"MultiHeadAttention GroupedQueryAttention GroupQueryAttention", multi_head,
     PROJECTION("query") PROJECTION(
         "key") "gate_dense/kernel?use_gate gate_dense/bias?use_gate&use_bias " PROJECTION("value")
         PROJECTION("output"),
     .keeps_mask = true},
    {"Attention", single_head, "scale?use_scale concat_score_weight?score_mode=concat",
     .keeps_mask = true},
    {"AdditiveAttention", single_head, "scale?use_scale", .keeps_mask = true},
    {0},
};
