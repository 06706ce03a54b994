// Activations, products, normalizations and the layers that reshape.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "parse/keras/reader.h"

static const struct {
    const char *name, *formula;
} activations[] = {
    {"linear", "@"},
    {"relu", "relu(@)"},
    {"relu6", "clip(@; min=0, max=6)"},
    {"leaky_relu", "leaky_relu(@; alpha=0.2)"},
    {"elu", "elu(@)"},
    {"celu", "elu(@)"},
    {"selu", "selu(@; alpha=1.6732632423543772, gamma=1.0507009873554805)"},
    {"gelu", "gelu(@)"},
    {"silu", "silu(@)"},
    {"swish", "silu(@)"},
    {"mish", "mish(@)"},
    {"tanh", "tanh(@)"},
    {"sigmoid", "sigmoid(@)"},
    {"softmax", "softmax(@)"},
    {"log_softmax", "log_softmax(@)"},
    {"softplus", "softplus(@)"},
    {"softsign", "softsign(@)"},
    {"exponential", "exp(@)"},
    {"log_sigmoid", "negate(softplus(negate(@)))"},
    {"hard_sigmoid", "onnx.HardSigmoid(@; alpha=0.16666666666666667)"},
    {"hard_silu", "hard_swish(@)"},
    {"hard_swish", "hard_swish(@)"},
    {"hard_tanh", "clip(@; min=-1, max=1)"},
    {"hard_shrink", "onnx.Shrink(@)"},
    {"soft_shrink", "onnx.Shrink(@; bias=0.5)"},
    {"tanh_shrink", "subtract(@, tanh(@))"},
    {"sparse_sigmoid", "onnx.HardSigmoid(@; alpha=0.5)"},
    {"sparse_plus", "select(less(@, 1), multiply(square(relu(add(@, 1))), 0.25), @)"},
    {"squareplus", "multiply(add(@, sqrt(add(square(@), 4))), 0.5)"},
};

const char *activation_formula(const Use *use, const char *name) {
    if (use->reader->version < KERAS_3 && strcmp(name, "hard_sigmoid") == 0)
        return "hard_sigmoid(@)";
    for (int k = 0; k < COUNT_OF(activations); k++)
        if (strcmp(name, activations[k].name) == 0)
            return activations[k].formula;
    return NULL;
}

// An activation may also be a layer, such as LeakyReLU(0.1).
Flow apply_activation(const Use *use, const char *key, Flow x) {
    json_t *value = option(use, key);
    if (json_is_object(json_object_get(value, "config")))
        return apply_inner(use, keras_read_layer(use->reader, value), one_flow(use->context, x))
            .items[0];
    const char *formula = activation_formula(use, option_text(use, key, "linear"));
    if (!formula)
        refuse_option(use, key);
    return (Flow){emit_on(use, formula, x.token), x.rank, NULL};
}

Token biased(const Use *use, Token x, Token bias) {
    return bias ? emit(use, "add(%s, %s)", x, bias) : x;
}

static Flow like_input(const Use *use, Token token) { return (Flow){token, use->x.rank, NULL}; }

static Flow by_formula(Use *use) {
    require_inputs(use, 1, 1);
    return like_input(use, emit_on(use, use->layer->kind->detail, use->x.token));
}

static Flow identity(Use *use) {
    for (int k = 1; k < use->inputs.count; k++)
        PUSH(use->context, use->more, use->inputs.items[k]);
    return use->x;
}

static Flow activation(Use *use) { return apply_activation(use, "activation", use->x); }

static Flow relu(Use *use) {
    Token x = use->x.token;
    double slope = option_real(use, "negative_slope", 0),
           most = option_real(use, "max_value", INFINITY);
    double threshold = option_real(use, "threshold", option_real(use, "theta", 0));
    if (threshold == 0 && slope == 0 && most < INFINITY)
        return like_input(use, emit(use, "clip(%s; min=0, max=%.17g)", x, most));
    Token y = threshold == 0 ? emit(use, "relu(%s)", x)
                             : emit(use, "select(greater(%s, %#.9g), %s, 0)", x, threshold, x);
    if (most < INFINITY)
        y = emit(use, "clip(%s; min=0, max=%.17g)", y, most);
    if (slope != 0)
        y = emit(use, "subtract(%s, multiply(relu(subtract(%#.9g, %s)), %#.9g))", y, threshold, x,
                 slope);
    return like_input(use, y);
}

static Flow with_alpha(Use *use) {
    double alpha = option_real(use, "negative_slope", option_real(use, "alpha", 1));
    return like_input(
        use, emit(use, "%s(%s; alpha=%.17g)", use->layer->kind->detail, use->x.token, alpha));
}

static Flow with_weight(Use *use) {
    return like_input(
        use, emit(use, "%s(%s, %s)", use->layer->kind->detail, use->x.token, weight(use, 0)));
}

static Flow softmax(Use *use) {
    Numbers axes = option_axes(use, "axis", use->x.rank);
    Token x = use->x.token, mask = use->x.mask ? use->x.mask->token : NULL;
    if (mask)
        x = emit(use, "select(%s, %s, -1e9)", mask, x);
    Token y = axes.count == 1 ? emit(use, "softmax(%s; axis=%" PRId64 ")", x, axes.at[0])
                              : emit(use, "exp(subtract(%s, logsumexp(%s; axes=%s, keepdims=1)))",
                                     x, x, listed(use, axes));
    return like_input(use, mask && use->reader->version >= SOFTMAX_ZEROES_MASKED
                               ? emit(use, "select(%s, %s, 0)", mask, y)
                               : y);
}

static Flow dense(Use *use) {
    weight_array(use, 0, 2);
    Token product = emit(use, "matmul(%s, %s)", use->x.token, weight(use, 0));
    return apply_activation(use, "activation",
                            like_input(use, biased(use, product, weight(use, 1))));
}

static int count_letters(const char *start, const char *end) {
    int count = 0;
    for (; start < end; start++)
        count += *start != '.' && *start != ' ';
    return count;
}

static Flow einsum_dense(Use *use) {
    const char *equation = option_text(use, "equation", NULL);
    const char *comma = strchr(equation, ','), *arrow = strstr(equation, "->");
    if (!comma || !arrow)
        refuse_option(use, "equation");
    int rank = use->x.rank - count_letters(equation, comma) +
               count_letters(arrow + 2, arrow + strlen(arrow));
    Token product = emit(use, "einsum(%s, %s; equation=%s)", use->x.token, weight(use, 0),
                         quoted(use, equation));
    return apply_activation(use, "activation",
                            (Flow){biased(use, product, weight(use, 1)), rank, NULL});
}

static Flow masked(const Use *use, Token token, int rank, Token mask) {
    return (Flow){token, rank,
                  duplicate(use->context, &(Flow){mask, rank - 1, NULL}, 1, sizeof(Flow))};
}

static Flow embedding(Use *use) {
    weight_array(use, 0, 2);
    Token rows =
        emit(use, "onnx.Gather(%s, cast(%s; dtype='int64'))", weight(use, 0), use->x.token);
    if (!option_flag(use, "mask_zero"))
        return (Flow){rows, use->x.rank + 1, NULL};
    return masked(use, rows, use->x.rank + 1, emit(use, "not_equal(%s, 0)", use->x.token));
}

static Flow masking(Use *use) {
    Token mask = emit(use, "any(not_equal(%s, %#.9g); axes=[-1])", use->x.token,
                      option_real(use, "mask_value", 0));
    return masked(use, emit(use, "select(expand_dims(%s; axis=-1), %s, 0)", mask, use->x.token),
                  use->x.rank, mask);
}

// Gives a tensor that has just these axes of the input a size of 1 on the others.
static Token spread(const Use *use, Token values, Numbers axes) {
    Numbers others = {0};
    for (int axis = 0; axis < use->x.rank; axis++)
        if (!numbers_have(axes, axis))
            numbers_add(use, &others, axis);
    return values && others.count ? emit(use, "onnx.Unsqueeze(%s, %s)", values, listed(use, others))
                                  : values;
}

static Token scaled(const Use *use, Token x, Numbers axes, Token gamma, Token beta) {
    return biased(use, gamma ? emit(use, "multiply(%s, %s)", x, spread(use, gamma, axes)) : x,
                  spread(use, beta, axes));
}

static Flow batch_normalization(Use *use) {
    Token gamma = weight(use, 0), beta = weight(use, 1), mean = weight(use, 2);
    gamma = gamma ? gamma : emit(use, "full_like(%s; fill_value=1)", mean);
    beta = beta ? beta : emit(use, "full_like(%s; fill_value=0)", mean);
    return like_input(use, emit(use, "batch_norm(%s, %s, %s, %s, %s; axis=%d, epsilon=%.17g)",
                                use->x.token, gamma, beta, mean, weight(use, 3),
                                option_integer(use, "axis"), option_real(use, "epsilon", 1e-3)));
}

static Flow layer_normalization(Use *use) {
    Numbers axes = option_axes(use, "axis", use->x.rank);
    Token x = use->x.token, gamma = weight(use, 0), beta = weight(use, 1);
    double epsilon = option_real(use, "epsilon", 1e-3);
    bool is_centred = !option_flag(use, "rms_scaling");
    if (is_centred && axes.count == 1 && axes.at[0] == use->x.rank - 1)
        return like_input(use, emit(use, "layer_norm(%s, %s, %s; epsilon=%.17g)", x,
                                    gamma ? gamma : "_", beta ? beta : "_", epsilon));
    const char *list = listed(use, axes);
    Token top =
        is_centred ? emit(use, "subtract(%s, mean(%s; axes=%s, keepdims=1))", x, x, list) : x;
    Token y = emit(use, "multiply(%s, rsqrt(add(variance(%s; axes=%s, keepdims=1), %#.9g)))", top,
                   x, list, epsilon);
    return like_input(use, scaled(use, y, axes, gamma, beta));
}

static Flow rms_normalization(Use *use) {
    Token x = use->x.token;
    return like_input(
        use,
        emit(use,
             "multiply(multiply(%s, rsqrt(add(mean(square(%s); axes=%s, keepdims=1), %#.9g))), %s)",
             x, x, listed(use, option_axes(use, "axis", use->x.rank)),
             option_real(use, "epsilon", 1e-6), weight(use, 0)));
}

static Flow unit_normalization(Use *use) {
    Token x = use->x.token;
    return like_input(
        use, emit(use, "multiply(%s, minimum(rsqrt(sum(square(%s); axes=%s, keepdims=1)), 1e12))",
                  x, x, listed(use, option_axes(use, "axis", use->x.rank))));
}

static Flow group_normalization(Use *use) {
    int axis = resolved_axis(use, option_integer(use, "axis"), use->x.rank),
        groups = option_integer(use, "groups");
    Token gamma = weight(use, 0), beta = weight(use, 1);
    if (groups == -1 && (gamma || beta))
        groups = (int)weight_array(use, gamma ? 0 : 1, 1)->sizes[0];
    Token y = emit(use, "group_norm(%s, %s, %s; groups=%d, epsilon=%.17g)",
                   move_axis(use, use->x, axis, 1), gamma ? gamma : "_", beta ? beta : "_", groups,
                   option_real(use, "epsilon", 1e-3));
    return like_input(use, move_axis(use, like_input(use, y), 1, axis));
}

// The mean or the variance: adapted, or given for the last of the axes.
static Token statistic(const Use *use, int position, const char *key) {
    Numbers axes = option(use, "axis") ? option_axes(use, "axis", use->x.rank) : (Numbers){0};
    if (!option(use, "mean"))
        return spread(use, weight(use, position), axes);
    Flow given = constant_in(use, option(use, key), key);
    Numbers last = {0};
    for (int axis = use->x.rank - 1; axis >= 0 && last.count < given.rank; axis--)
        if (numbers_have(axes, axis))
            numbers_add(use, &last, axis);
    return last.count == given.rank ? spread(use, given.token, last) : given.token;
}

static Flow normalization(Use *use) {
    Token mean = statistic(use, 0, "mean");
    Token deviation = emit(use, "maximum(sqrt(%s), 1e-7)", statistic(use, 1, "variance"));
    if (option_flag(use, "invert"))
        return like_input(use,
                          emit(use, "add(multiply(%s, %s), %s)", use->x.token, deviation, mean));
    return like_input(use,
                      emit(use, "divide(subtract(%s, %s), %s)", use->x.token, mean, deviation));
}

static Flow rescaling(Use *use) {
    Token scale = constant_in(use, option(use, "scale"), "scale").token;
    Token offset = constant_in(use, option(use, "offset"), "offset").token;
    return like_input(use, emit(use, "add(multiply(cast(%s; dtype='float32'), %s), %s)",
                                use->x.token, scale, offset));
}

static Flow flatten(Use *use) {
    Token x = has_channels_first(use) && use->x.rank > 1
                  ? move_axis(use, use->x, 1, use->x.rank - 1)
                  : use->x.token;
    return (Flow){emit(use, "flatten(%s)", x), 2, NULL};
}

// The option lists the axes after the batch, for which both operators take 0.
static Flow rearrange(Use *use) {
    bool is_reshape = option(use, "target_shape");
    const char *key = is_reshape ? "target_shape" : "dims";
    Numbers given = numbers_in(use, option(use, key), key), all = {.count = 1};
    for (int k = 0; k < given.count; k++) {
        if (given.at[k] == 0 || given.at[k] < -1)
            refuse_option(use, key);
        numbers_add(use, &all, given.at[k]);
    }
    return (Flow){emit(use, "%s(%s; %s=%s)", is_reshape ? "reshape" : "transpose", use->x.token,
                       is_reshape ? "shape" : "axes", listed(use, all)),
                  all.count, NULL};
}

static Flow repeat_vector(Use *use) {
    require_input_rank(use, 2);
    return (Flow){emit(use, "tile(expand_dims(%s; axis=1); reps=[1, %d, 1])", use->x.token,
                       option_integer(use, "n")),
                  3, NULL};
}

#define KERNEL_AND_BIAS "kernel bias?use_bias"
#define GAMMA_AND_BETA "gamma?scale beta?center"

const LayerKind keras_layers[] = {
    {"Identity Dropout SpatialDropout1D SpatialDropout2D SpatialDropout3D AlphaDropout "
     "GaussianDropout "
     "GaussianNoise ActivityRegularization StochasticDepth",
     identity, .keeps_mask = true},
    {"RandomBrightness RandomColorDegeneration RandomColorJitter RandomContrast "
     "RandomElasticTransform "
     "RandomErasing RandomFlip RandomGaussianBlur RandomGrayscale RandomHue RandomInvert "
     "RandomPerspective "
     "RandomPosterization RandomRotation RandomSaturation RandomSharpness RandomShear "
     "RandomTranslation "
     "RandomZoom RandomHeight RandomWidth AugMix CutMix MixUp RandAugment",
     by_formula, .detail = "cast(@; dtype='float32')"},
    {"Activation", activation, .keeps_mask = true},
    {"ReLU ThresholdedReLU", relu, .keeps_mask = true},
    {"LeakyReLU", with_alpha, NULL, "leaky_relu", true},
    {"ELU", with_alpha, NULL, "elu", true},
    {"PReLU", with_weight, "alpha", "prelu", true},
    {"LayerScale", with_weight, "gamma", "multiply", false},
    {"Softmax", softmax, .keeps_mask = true},
    {"Dense", dense, KERNEL_AND_BIAS, .keeps_mask = true},
    {"EinsumDense", einsum_dense, .weights = "kernel bias?bias_axes"},
    {"Embedding", embedding, .weights = "embeddings"},
    {"Masking", .lower = masking},
    {"BatchNormalization", batch_normalization, GAMMA_AND_BETA " !moving_mean !moving_variance",
     .keeps_mask = true},
    {"LayerNormalization", layer_normalization, "gamma?scale|rms_scaling beta?center&~rms_scaling",
     .keeps_mask = true},
    {"GroupNormalization", group_normalization, GAMMA_AND_BETA, .keeps_mask = true},
    {"RMSNormalization", rms_normalization, .weights = "scale"},
    {"UnitNormalization", unit_normalization, .keeps_mask = true},
    {"Normalization", normalization, "!mean?~mean !variance?~mean !count?~mean",
     .keeps_mask = true},
    {"Rescaling", rescaling, .keeps_mask = true},
    {"Flatten", .lower = flatten},
    {"Reshape Permute", .lower = rearrange},
    {"RepeatVector", .lower = repeat_vector},
    {0},
};
