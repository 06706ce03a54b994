// The operators that prepare features: those of ai.onnx.ml, and TfIdfVectorizer.

#include "base/integer.h"
#include "ops/onnx/ml.h"
#include "ops/shared/indexing.h"
#include "ops/shared/reduce.h"

// An attribute with one number, or with one for each feature, in a map over the first input.
static Expr for_each_feature(const Call *call, const char *name, DType dtype) {
    Tensor *x = call_input(call, 0), *numbers = call_tensor(call, name);
    if (!broadcasts_to(call->graph, numbers->shape, x->shape))
        fail(call->context, "%s needs one value, or one for each feature: %s", name,
             describe_shape(x, "X"));
    return broadcast_load(build_cast(call->graph, numbers, dtype), shape_variables(x->shape));
}

static Tensor *scaler(Call *call) {
    Tensor *x = call_input(call, 0);
    DType dtype = dtype_fractional(x->dtype);
    Expr value = expr_cast(element_of(x), dtype);
    if (has_numbers(call, "offset"))
        value = expr_subtract(value, for_each_feature(call, "offset", dtype));
    if (has_numbers(call, "scale"))
        value = expr_multiply(value, for_each_feature(call, "scale", dtype));
    return build_map(call->graph, x->shape, value, DTYPE_FLOAT32);
}

static Expr is_same(Expr a, Expr b) {
    Expr both_nan = expr_not(expr_or(expr_equal(a, a), expr_equal(b, b)));
    return expr_or(expr_equal(a, b), both_nan);
}

static Tensor *imputer(Call *call) {
    Tensor *x = call_input(call, 0);
    bool is_real = dtype_is_float(x->dtype);
    const char *fills = is_real ? "imputed_value_floats" : "imputed_value_int64s";
    if (!has_numbers(call, fills))
        fail(call->context, "an input of %s needs the attribute \"%s\"", dtype_name(x->dtype),
             fills);
    Expr missing =
        call_scalar(call, is_real ? "replaced_value_float" : "replaced_value_int64", x->dtype);
    return graph_map(call->graph, x->shape,
                     expr_select(is_same(element_of(x), missing),
                                 for_each_feature(call, fills, x->dtype), element_of(x)));
}

static Tensor *binarizer(Call *call) {
    Tensor *x = call_input(call, 0);
    Expr threshold = call_scalar(call, "threshold", dtype_fractional(x->dtype));
    return build_map(call->graph, x->shape, expr_less(threshold, element_of(x)), x->dtype);
}

// A sample whose norm is zero is left as it is.
static Tensor *normalizer(Call *call) {
    enum { MAX, L1, L2 };
    Tensor *x = sample_matrix(call, DTYPE_FLOAT32);
    int kind = call_choice(call, "norm");
    Expr value = element_of(x);
    Expr term = kind == L2   ? expr_multiply(value, value)
                : kind == L1 ? expr_unary(OP_ABS, value)
                             : value;
    Tensor *norms = build_reduce_term(call->graph, kind == MAX ? COMBINE_MAX : COMBINE_SUM,
                                      x->shape, term, axis_bit(1), DTYPE_FLOAT32);
    Expr norm = reduced_element(kind == L2 ? build_unary(call->graph, OP_SQRT, norms) : norms,
                                x->shape, axis_bit(1));
    Expr result =
        expr_select(expr_equal(norm, expr_like(norm, 0)), value, expr_divide(value, norm));
    return build_reshape(call->graph, graph_map(call->graph, x->shape, result),
                         call_input(call, 0)->shape);
}

static Tensor *extract_features(Call *call) {
    Tensor *x = call_input(call, 0), *positions = call_input(call, 1);
    require_rank(x, "X", 1, MAX_RANK);
    if (rank_of(x) == 1)
        x = build_unsqueeze(call->graph, x, axis_bit(0));
    positions =
        build_reshape(call->graph, positions, TUPLE(shape_count(call->pool, positions->shape)));
    return build_gather(call->graph, x, positions, rank_of(x) - 1, INDEXING_STRICT);
}

// Each input is cut, or padded with zeros, to its stated width.
static Tensor *join_features(Call *call) {
    TensorList inputs = call_inputs(call, 0), parts = {0};
    ExprList widths = size_list(call, "inputdimensions");
    require_count(call, "inputdimensions", widths.count, inputs.count);
    Index zero = graph_size(call->graph, 0);
    FOR_EACH (x, inputs) {
        Tensor *matrix =
            build_flatten(call->graph, build_cast(call->graph, x, DTYPE_FLOAT32), rank_of(x) > 1);
        Index growth = index_subtract(widths.items[x_at], size_of(matrix, 1));
        PUSH(call->context, parts,
             build_pad(call->graph, matrix, TUPLE(zero, zero), TUPLE(zero, growth), PAD_CONSTANT,
                       NULL));
    }
    return build_concatenate(call->graph, parts, 1);
}

// The position of the last of `keys` that each element of x equals, or -1.
static Tensor *look_up(const Call *call, Tensor *x, Tensor *keys) {
    Nest nest = nest_over(call->pool, x->shape);
    Index key = nest_add_axis(&nest, size_of(keys, 0)), none = graph_size(call->graph, -1);
    nest_reduce(&nest, COMBINE_MAX,
                expr_select(is_same(element_of(x), item_of(keys, key)), key, none));
    nest.initial = none;
    return graph_add(call->graph, &nest, DTYPE_INT64);
}

static Tensor *one_hot_encoder(Call *call) {
    refuse_strings(call, "cats_strings");
    Tensor *x = build_cast(call->graph, call_input(call, 0), DTYPE_INT64);
    Tensor *categories = class_labels(call, "cats_int64s"), *found = look_up(call, x, categories);
    require_rank_limit(call->context, rank_of(x) + 1);
    Expr is_known = expr_less_equal(graph_size(call->graph, 0), element_of(found));
    if (!call_flag(call, "zeros") &&
        !build_check_all(call->graph, x->shape, is_known, STATUS_INDEX))
        fail(call->context, "a value is in none of the categories");
    Shape shape = tuple_join(x->shape, categories->shape);
    return build_map(call->graph, shape,
                     expr_equal(element_of(found), shape_variables(shape).at[rank_of(x)]),
                     DTYPE_FLOAT32);
}

// The one of an encoder's lists of integers, of floats or in a tensor that the node has.
static Tensor *encoder_list(const Call *call, const char *integers, const char *reals,
                            const char *tensor) {
    Tensor *list = call_tensor(call, has_numbers(call, integers) ? integers
                                     : has_numbers(call, reals)  ? reals
                                                                 : tensor);
    if (!list || rank_of(list) != 1)
        fail(call->context, "it needs a list in %s, %s or %s", integers, reals, tensor);
    return has_numbers(call, reals) ? build_cast(call->graph, list, DTYPE_FLOAT32) : list;
}

static Tensor *label_encoder(Call *call) {
    refuse_strings(call, "keys_strings");
    refuse_strings(call, "values_strings");
    Tensor *keys = encoder_list(call, "keys_int64s", "keys_floats", "keys_tensor");
    Tensor *values = encoder_list(call, "values_int64s", "values_floats", "values_tensor");
    require_shape(call->graph, values, "the values", keys->shape);
    const char *fallback = call_has(call, "default_tensor") ? "default_tensor"
                           : dtype_is_float(values->dtype)  ? "default_float"
                                                            : "default_int64";
    Tensor *found = look_up(call, call_input(call, 0), keys);
    Expr value =
        item_of(values, index_clamp(element_of(found), index_offset(size_of(keys, 0), -1)));
    return graph_map(call->graph, found->shape,
                     expr_select(expr_less(element_of(found), graph_size(call->graph, 0)),
                                 call_scalar(call, fallback, values->dtype), value));
}

// The maps from labels to probabilities stay the tensor that they would be made of.
static Tensor *zip_map(Call *call) { return call_input(call, 0); }

// How often each row of grams[count, length] occurs in each row of x, with any allowed gap.
static Tensor *count_grams(const Call *call, Tensor *x, Tensor *grams) {
    int64_t length = size_of(grams, 1)->high;
    int64_t gaps =
        length > 1 ? smaller(call_integer(call, "max_skip_count"), size_of(x, 1)->high) + 1 : 1;
    Nest nest = nest_over(call->pool, TUPLE(size_of(x, 0), size_of(grams, 0)));
    Index stride = index_offset(nest_add_axis(&nest, graph_size(call->graph, gaps)), 1);
    Index start = nest_add_axis(&nest, size_of(x, 1));
    nest_require(&nest,
                 index_less(index_add(start, index_scale(stride, length - 1)), size_of(x, 1)));
    Expr matches = expr_bool(call->pool, true);
    for (int64_t k = 0; k < length; k++) {
        Expr word = expr_load(x, TUPLE(nest.store.at[0], index_add(start, index_scale(stride, k))));
        Expr wanted = expr_load(grams, TUPLE(nest.store.at[1], graph_size(call->graph, k)));
        matches = expr_and(matches, expr_equal(word, wanted));
    }
    nest_reduce(&nest, COMBINE_SUM, expr_cast(matches, DTYPE_FLOAT32));
    return graph_add(call->graph, &nest, DTYPE_FLOAT32);
}

// The counts of all the grams in the pool, in its order. Those of unwanted lengths are zero.
static Tensor *count_pool(const Call *call, Tensor *x) {
    enum { MAX_GRAM_LENGTH = 64 };
    Tensor *pool = class_labels(call, "pool_int64s");
    Integers starts = call_integers(call, "ngram_counts");
    if (starts.count < 1 || starts.count > MAX_GRAM_LENGTH ||
        call_integer(call, "max_skip_count") < 0)
        fail(call->context, "it needs 1 to %d ngram_counts, and a max_skip_count of 0 or more",
             MAX_GRAM_LENGTH);
    TensorList counts = {0};
    for (int length = 1; length <= starts.count; length++) {
        int64_t total = size_of(pool, 0)->high, begin = starts.at[length - 1];
        int64_t end = length < starts.count ? starts.at[length] : total;
        if (begin < 0 || end < begin || end > total || (end - begin) % length)
            fail(call->context, "ngram_counts does not divide the pool into whole grams");
        Shape shape =
            shape_of_constants(call->pool, 2, (int64_t[]){(end - begin) / length, length});
        Tensor *grams = build_narrow(call->graph, pool, 0, graph_size(call->graph, begin),
                                     graph_size(call->graph, end - begin));
        bool is_wanted = length >= call_integer(call, "min_gram_length") &&
                         length <= call_integer(call, "max_gram_length");
        PUSH(call->context, counts,
             is_wanted
                 ? count_grams(call, x, build_reshape(call->graph, grams, shape))
                 : build_filled(call->graph, TUPLE(size_of(x, 0), shape.at[0]), DTYPE_FLOAT32, 0));
    }
    return build_concatenate(call->graph, counts, 1);
}

static Tensor *term_frequencies(Call *call) {
    enum { TF, IDF, TFIDF };
    Graph *graph = call->graph;
    refuse_strings(call, "pool_strings");
    Tensor *counts = count_pool(call, sample_matrix(call, DTYPE_INT64));
    Integers columns = call_integers(call, "ngram_indexes");
    int64_t last = 0;
    for (int k = 0; k < columns.count; k++)
        last = larger(last, smaller(columns.at[k], MAX_TENSOR_ELEMENTS));
    int mode = call_choice(call, "mode");
    if (mode == IDF)
        counts = build_with_number(graph, OP_MIN, counts, 1);
    Shape grams = TUPLE(size_of(counts, 1));
    bool has_weights = mode != TF && has_numbers(call, "weights"); // in the order of the pool
    if (has_weights)
        counts = build_axiswise(graph, OP_MULTIPLY, counts,
                                attribute_as(call, "weights", DTYPE_FLOAT32, grams), 1);
    Shape shape = TUPLE(size_of(counts, 0), graph_size(graph, last + 1));
    counts =
        build_scatter(graph, build_filled(graph, shape, DTYPE_FLOAT32, 0),
                      attribute_as(call, "ngram_indexes", DTYPE_INT64, grams), counts, 1,
                      mode == IDF && !has_weights ? COMBINE_MAX : COMBINE_SUM, INDEXING_STRICT);
    return rank_of(call_input(call, 0)) == 1 ? build_squeeze(graph, counts, axis_bit(0)) : counts;
}

static const Operator rows[] = {
    ROW(1, ML "Scaler(X; offset: reals?, scale: reals?)", scaler),
    ROW(1,
        ML "Imputer(X; imputed_value_floats: reals?, imputed_value_int64s: ints?, "
           "replaced_value_float: real = 0, replaced_value_int64: int = 0)",
        imputer),
    ROW(1, ML "Binarizer(X; threshold: real = 0)", binarizer),
    ROW(1, ML "Normalizer(X; norm: MAX|L1|L2 = MAX)", normalizer),
    ROW(1, ML "ArrayFeatureExtractor(X, Y)", extract_features),
    ROW(1, ML "FeatureVectorizer(X...; inputdimensions: ints)", join_features),
    ROW(1, ML "OneHotEncoder(X; cats_int64s: ints?, cats_strings: strings?, zeros: int = 1)",
        one_hot_encoder),
    ROW(2,
        ML "LabelEncoder(X; keys_int64s: ints?, keys_floats: reals?, keys_strings: strings?, "
           "keys_tensor: tensor?, values_int64s: ints?, values_floats: reals?, "
           "values_strings: strings?, values_tensor: tensor?, default_int64: int = -1, "
           "default_float: real = -0.0, default_string: string?, default_tensor: tensor?)",
        label_encoder),
    ROW(1, ML "ZipMap(X; classlabels_int64s: ints?, classlabels_strings: strings?)", zip_map),
    ROW(9,
        "TfIdfVectorizer(X; mode: TF|IDF|TFIDF, min_gram_length: int, max_gram_length: int, "
        "max_skip_count: int, ngram_counts: ints, ngram_indexes: ints, pool_int64s: ints?, "
        "pool_strings: strings?, weights: reals?)",
        term_frequencies),
};

const Family onnx_features = FAMILY("Features", rows);
