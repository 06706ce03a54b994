// Makes the attributes of a node from a TFLite operator: its options, and its tensors' scales.
#include <inttypes.h>
#include <string.h>

#include "base/integer.h"
#include "base/text.h"
#include "model/array.h"
#include "parse/tflite_reader.h"

enum { CODE_SMALL, CODE_CUSTOM, CODE_BUILTIN = 3 };

#define CUSTOM_PREFIX "custom."

// In the order of their codes.
static const char builtin_names[] =
    "ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE "
    "EMBEDDING_LOOKUP FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D "
    "LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 "
    "RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS "
    "SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER "
    "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE "
    "UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT "
    "LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG "
    "PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE "
    "EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD "
    "REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV "
    "REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU "
    "SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND COS WHERE "
    "RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE "
    "NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM "
    "BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D "
    "IMAG REAL COMPLEX_ABS HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL "
    "CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS "
    "RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE "
    "RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 "
    "UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT STABLEHLO_LOGISTIC STABLEHLO_ADD "
    "STABLEHLO_DIVIDE STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_RESHAPE STABLEHLO_CLAMP "
    "STABLEHLO_CONCATENATE STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CONVOLUTION STABLEHLO_SLICE "
    "STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE STABLEHLO_ABS STABLEHLO_AND STABLEHLO_COSINE "
    "STABLEHLO_EXPONENTIAL STABLEHLO_FLOOR STABLEHLO_LOG STABLEHLO_MINIMUM STABLEHLO_NEGATE "
    "STABLEHLO_OR STABLEHLO_POWER STABLEHLO_REMAINDER STABLEHLO_RSQRT STABLEHLO_SELECT "
    "STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_SCATTER STABLEHLO_COMPARE STABLEHLO_CONVERT "
    "STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD STABLEHLO_IOTA "
    "STABLEHLO_DOT_GENERAL STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT STABLEHLO_WHILE "
    "STABLEHLO_GATHER STABLEHLO_TRANSPOSE DILATE STABLEHLO_RNG_BIT_GENERATOR REDUCE_WINDOW "
    "STABLEHLO_COMPOSITE STABLEHLO_SHIFT_LEFT STABLEHLO_CBRT STABLEHLO_CASE ";

// Older files have just a byte for the code.
const char *tflite_operator_name(TfliteReader *reader, FlatTable operator) {
    FlatTable table =
        flat_table_item(flat_tables(reader->root, MODEL_CODES),
                        flat_integer(operator, OPERATOR_CODE, DTYPE_UINT32), "operator code");
    int64_t code = larger(flat_integer(table, CODE_SMALL, DTYPE_UINT8),
                          flat_integer(table, CODE_BUILTIN, DTYPE_INT32));
    const char *rest = builtin_names;
    for (int64_t k = 0; k < code && *rest; k++)
        rest = strchr(rest, ' ') + 1;
    if (!*rest)
        return format_string(reader->context, "builtin.%" PRId64, code);
    const char *name = copy_string(reader->context, rest, strcspn(rest, " "));
    if (strcmp(name, "CUSTOM") != 0)
        return name;
    return format_string(reader->context, CUSTOM_PREFIX "%s",
                         tflite_text(reader, flat_string(table, CODE_CUSTOM)));
}

ModelNode tflite_node(TfliteReader *reader, const char *op, const char *const *inputs) {
    ModelNode node = {.name = "", .place = reader->model->path, .op = op};
    for (; *inputs; inputs++)
        PUSH(reader->context, node.inputs, (Operand){.name = *inputs});
    return node;
}

void tflite_add_node(TfliteReader *reader, Model *model, ModelNode node) {
    if (++reader->node_count > MAX_NODES)
        fail(reader->context, TOO_MANY_NODES, MAX_NODES);
    PUSH(reader->context, model->nodes, node);
}

// Copies one value of `bytes` bytes.
static void add_attribute(Context *context, ModelNode *node, const char *name, AttributeKind kind,
                          const void *value, size_t bytes) {
    PUSH(context, node->attributes,
         (Attribute){name, kind, false, 1, .integers = duplicate(context, value, 1, bytes)});
}

static void add_integer(Context *context, ModelNode *node, const char *name, int64_t value) {
    add_attribute(context, node, name, ATTRIBUTE_INTEGER, &value, sizeof value);
}

static void add_string(Context *context, ModelNode *node, const char *name, const char *value) {
    add_attribute(context, node, name, ATTRIBUTE_STRING, (const void *)&value, sizeof value);
}

static void add_sizes(Context *context, ModelNode *node, const char *name, const int64_t *sizes,
                      int count) {
    PUSH(context, node->attributes,
         (Attribute){name, ATTRIBUTE_INTEGER, true, count,
                     .integers = duplicate(context, sizes, (size_t)count, sizeof *sizes)});
}

static void read_list(Context *context, ModelNode *node, const char *name, FlatVector list) {
    int64_t items[MAX_RANK];
    if (list.count > MAX_RANK)
        fail(context, "%s has %d entries, but no tensor has more than %d axes", name, list.count,
             MAX_RANK);
    for (int k = 0; k < list.count; k++)
        items[k] = flat_item(list, k).integer;
    add_sizes(context, node, name, items, list.count);
}

static void read_option(Context *context, ModelNode *node, const Parameter *parameter,
                        FlatTable options, int field) {
    const char *name = parameter->name;
    int64_t byte = flat_integer(options, field, DTYPE_UINT8);
    switch (parameter->type) {
    case PARAMETER_BOOL: add_integer(context, node, name, byte != 0); break;
    case PARAMETER_INT:
        add_integer(context, node, name, flat_integer(options, field, DTYPE_INT32));
        break;
    case PARAMETER_REAL: {
        double real = flat_scalar(options, field, DTYPE_FLOAT32).real;
        add_attribute(context, node, name, ATTRIBUTE_REAL, &real, sizeof real);
        break;
    }
    case PARAMETER_DTYPE:
        add_string(context, node, name, dtype_name(tflite_dtype(context, byte)));
        break;
    case PARAMETER_CHOICE:
        if (byte >= parameter->choices.count)
            fail(context, "%s is number %" PRId64 ", which is not supported", name, byte);
        add_string(context, node, name, parameter->choices.items[byte]);
        break;
    case PARAMETER_INTS:
        read_list(context, node, name, flat_vector(options, field, DTYPE_INT32));
        break;
    default: break;
    }
}

// A row lists the fields of its options in the schema's order, and then "dtype". A custom operator
// has them by name.
static void read_options(Context *context, ModelNode *node, const Signature *signature,
                         FlatTable operator) {
    FlatTable options = flat_table(operator, OPERATOR_OPTIONS);
    FlatFile custom = {context, flat_string(operator, OPERATOR_CUSTOM_OPTIONS)};
    bool is_custom = strncmp(signature->name, CUSTOM_PREFIX, strlen(CUSTOM_PREFIX)) == 0;
    FOR_EACH (parameter, signature->parameters) {
        double number = 0;
        if (strcmp(parameter.name, "dtype") == 0)
            break;
        if (is_custom && flex_number(&custom, parameter.name, &number))
            add_attribute(context, node, parameter.name, ATTRIBUTE_REAL, &number, sizeof number);
        else if (!is_custom && flat_has(options, parameter_at))
            read_option(context, node, &parameter, options, parameter_at);
    }
}

static const char *zero_points_constant(TfliteReader *reader, const char *name, DType dtype,
                                        const Quantization *quantization) {
    FlatVector given = quantization->zero_points;
    Array zeros = quantization->scales;
    if (!given.count)
        return "";
    tflite_spend(reader, array_count(&zeros) * dtype_bytes(dtype));
    zeros.dtype = dtype;
    void *data = allocate(reader->context, array_bytes(&zeros), 1);
    bool is_zero = true;
    for (int k = 0; k < array_count(&zeros); k++) {
        Scalar zero = flat_item(given, k < given.count ? k : 0);
        if (!scalar_fits(zero, DTYPE_INT64, dtype))
            fail(reader->context, "the zero point of \"%s\" is %" PRId64 ", which %s cannot hold",
                 name, zero.integer, dtype_name(dtype));
        scalar_write(data, dtype, k, zero);
        is_zero &= !zero.integer;
    }
    zeros.data = data;
    return is_zero ? ""
                   : tflite_add_constant(
                         reader, format_string(reader->context, "%s/zero_points", name), zeros);
}

// As ONNX has it, which is the form in which the passes keep weights narrow.
static const char *dequantized(const Subgraph *subgraph, const char *name, DType dtype,
                               const Quantization *quantization) {
    enum { ONNX_FLOAT = 1 };
    TfliteReader *reader = subgraph->reader;
    Context *context = reader->context;
    const char *scales = tflite_add_constant(reader, format_string(context, "%s/scales", name),
                                             quantization->scales);
    const char *zeros = zero_points_constant(reader, name, dtype, quantization);
    ModelNode node =
        tflite_node(reader, "onnx.DequantizeLinear", (const char *[]){name, scales, zeros, NULL});
    add_integer(context, &node, "axis", quantization->axis);
    add_integer(context, &node, "block_size", quantization->block_size);
    add_integer(context, &node, "output_dtype", ONNX_FLOAT);
    name = tflite_new_name(reader, format_string(context, "%s/dequantized", name));
    PUSH(context, node.outputs, name);
    tflite_add_node(reader, subgraph->model, node);
    return name;
}

// An integer operator takes a scale for each channel only of its weights. Those of its bias are
// implied.
static void add_channel_scales(const Subgraph *subgraph, const Signature *signature,
                               ModelNode *node, int position, int64_t tensor) {
    Context *context = subgraph->reader->context;
    Quantization quantization = tflite_quantization(subgraph, tensor);
    bool is_product = signature_parameter(signature, "channel_scales");
    if (is_product && position > 1 && position < node->inputs.count)
        return;
    bool is_symmetric = true;
    tflite_spend(subgraph->reader, quantization.zero_points.count);
    for (int k = 0; k < quantization.zero_points.count; k++)
        is_symmetric &= !flat_item(quantization.zero_points, k).integer;
    if (!is_product || position != 1 || quantization.block_size || !is_symmetric)
        fail(context,
             "tensor \"%s\" has several scales, which an integer operator takes only for the "
             "channels of its weights, and with zero points of 0",
             tflite_tensor_name(subgraph, tensor));
    add_attribute(context, node, "channel_scales", ATTRIBUTE_TENSOR, &quantization.scales,
                  sizeof(Array));
}

// CAST takes levels as plain integers, and so does any operator take its axes and indices.
static bool wants_floats(const Signature *signature, DType operand, DType result) {
    return result && dtype_is_float(result) && strcmp(signature->name, "CAST") != 0 &&
           (dtype_info(operand)->bits <= 16 || strcmp(signature->name, "DEQUANTIZE") == 0);
}

static void add_scales(const Subgraph *subgraph, const int64_t *tensors, DType result,
                       const Signature *signature, ModelNode *node) {
    Context *context = subgraph->reader->context;
    int count = node->inputs.count + node->outputs.count;
    double *scales = NEW(context, double, count);
    int64_t *zeros = NEW(context, int64_t, count);
    bool is_quantized = false;
    for (int k = 0; k < count; k++) {
        if (tensors[k] < 0)
            continue;
        Quantization given = tflite_quantization(subgraph, tensors[k]);
        DType dtype = tflite_tensor_dtype(subgraph, tensors[k]);
        if (!given.scales.data)
            continue;
        if (k < node->inputs.count && wants_floats(signature, dtype, result)) {
            Operand *operand = &node->inputs.items[k];
            operand->name = dequantized(subgraph, operand->name, dtype, &given);
        } else if (given.block_size || array_count(&given.scales) > 1) {
            add_channel_scales(subgraph, signature, node, k, tensors[k]);
        } else {
            scales[k] = scalar_read(given.scales.data, DTYPE_FLOAT32, 0).real;
            zeros[k] = tflite_zero_point(&given);
            is_quantized = true;
        }
    }
    if (!is_quantized)
        return;
    PUSH(context, node->attributes,
         (Attribute){"scales", ATTRIBUTE_REAL, true, count, .reals = scales});
    add_sizes(context, node, "zero_points", zeros, count);
}

void tflite_describe(const Subgraph *subgraph, FlatTable operator, const int64_t * tensors,
                     const Signature *signature, ModelNode *node) {
    Context *context = subgraph->reader->context;
    int64_t output = tensors[node->inputs.count];
    Array result = output < 0 ? (Array){0} : tflite_tensor_type(subgraph, output);
    read_options(context, node, signature, operator);
    if (result.dtype)
        add_string(context, node, "dtype", dtype_name(result.dtype));
    add_scales(subgraph, tensors, result.dtype, signature, node);
    if (signature_parameter(signature, "declared_shape"))
        add_sizes(context, node, "declared_shape", result.sizes, result.rank);
}
