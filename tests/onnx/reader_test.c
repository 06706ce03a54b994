// The ONNX reader, on messages written by hand. The field numbers are those of onnx.proto.
#include "base/file.h"
#include "model/array.h"
#include "parse/onnx.h"
#include "tests/onnx/wire.h"

enum {
    FLOAT32 = 1,
    INT8 = 3,
    INT64 = 7,
    TEXT = 8,
    BOOL = 9,
    FLOAT16 = 10,
    INT4 = 22,
    UINT2 = 25,
    FLOAT6 = 27
};

#define GRAPH(...) FIELDS(MESSAGE(7, __VA_ARGS__), MESSAGE(8, INTEGER(2, 20)))
#define TENSOR(size, type, ...) \
    FIELDS(INTEGER(1, size), INTEGER(2, type), STRING(8, "w"), __VA_ARGS__)
#define WITH_CONSTANT(...) GRAPH(MESSAGE(5, TENSOR(__VA_ARGS__)))
#define NODE(number, op, in, out, ...) \
    MESSAGE(number, STRING(4, op), STRING(1, in), STRING(2, out), __VA_ARGS__)
#define FUNCTION(name, ...) \
    MESSAGE(25, STRING(1, name), STRING(10, "my"), STRING(4, "in"), STRING(5, "out"), __VA_ARGS__)
#define ENTRY(key, value) MESSAGE(13, STRING(1, key), STRING(2, value))

// Beside the weights of one of the cases.
static const char path[] = "tests/cases/onnx/external_data/m.onnx";

static Model *parse(Text file) {
    return onnx_parse_model(file.context, path, file.data, file.length);
}

static void parse_only(void *file) { parse(*(Text *)file); }

static void expect_failure(Text file, const char *message) {
    cr_assert_not(context_try(file.context, parse_only, &file), "no failure like \"%s\"", message);
    cr_expect_eq(file.context->failure, FAILURE_INPUT);
    EXPECT_CONTAINS(file.context->message, message);
    file.context->place = NULL;
}

static void expect_values(Text file, const char *expected) {
    Array array = parse(file)->constants.items[0].array;
    Text values = {.context = file.context};
    for (int64_t k = 0; k < array_count(&array); k++) {
        Scalar value = scalar_read(array.data, array.dtype, k);
        text_printf(&values, "%s%g", k ? " " : "",
                    scalar_cast(value, array.dtype, DTYPE_FLOAT64).real);
    }
    cr_expect_str_eq(text_string(&values), expected);
}

CONTEXT_TEST(onnx_reader, reads_every_encoding) {
    expect_values(WITH_CONSTANT(2, FLOAT32, BYTES(9, "\0\0\x80\x3f\0\0\0\xc0")), "1 -2");
    expect_values(WITH_CONSTANT(2, FLOAT32, BYTES(4, "\0\0\x80\x3f\0\0\0\xc0")), "1 -2");
    expect_values(WITH_CONSTANT(2, FLOAT32, FLOAT(4, 1), FLOAT(4, -2)), "1 -2");
    expect_values(WITH_CONSTANT(2, FLOAT32, FLOAT(4, 5), BYTES(4, "\0\0\0\xc0")), "5 -2");
    expect_values(WITH_CONSTANT(3, INT64, INTEGER(7, -1), BYTES(7, "\x02\xac\x02")), "-1 2 300");
    expect_values(WITH_CONSTANT(2, INT8, INTEGER(5, -128), INTEGER(5, 127)), "-128 127");
    expect_values(WITH_CONSTANT(2, BOOL, INTEGER(5, 256), INTEGER(5, 0)), "1 0");
    expect_values(WITH_CONSTANT(1, FLOAT16, INTEGER(5, 0xc200)), "-3");
    expect_values(WITH_CONSTANT(3, INT4, BYTES(9, "\x78\x0f")), "-8 7 -1");
    expect_values(WITH_CONSTANT(5, UINT2, INTEGER(5, 0xe4), INTEGER(5, 2)), "0 1 2 3 2");
    expect_values(WITH_CONSTANT(5, FLOAT6, BYTES(9, "\x48\xf0\xc1\x0c")), "1 0.125 7.5 -2 1.5");
    expect_values(WITH_CONSTANT(2, FLOAT6, INTEGER(5, 8), INTEGER(5, 63)), "1 -7.5");
    expect_values(WITH_CONSTANT(0, FLOAT32, BYTES(9, "")), "");
}

CONTEXT_TEST(onnx_reader, leaves_weights_in_place) {
    for (int field = 4; field <= 9; field += 5) {
        Text file = WITH_CONSTANT(1, FLOAT32, BYTES(field, "\0\0\x80\x3f"));
        const char *data = parse(file)->constants.items[0].array.data;
        cr_expect(data > file.data && data < file.data + file.length);
    }
}

CONTEXT_TEST(onnx_reader, makes_sparse_tensors_dense) {
    Text values = FIELDS(MESSAGE(1, TENSOR(1, FLOAT32, FLOAT(4, 7))), INTEGER(3, 2), INTEGER(3, 2));
    expect_values(GRAPH(MESSAGE(15, values, MESSAGE(2, TENSOR(1, INT64, INTEGER(7, 1))))),
                  "0 7 0 0");
    expect_values(GRAPH(MESSAGE(15, values, MESSAGE(2, TENSOR(1, INT8, INTEGER(5, 3))))),
                  "0 0 0 7");
    expect_values(GRAPH(MESSAGE(15, MESSAGE(1, TENSOR(0, INT8, BYTES(9, ""))), INTEGER(3, 2))),
                  "0 0");
    Text coordinates = TENSOR(1, INT64, INTEGER(1, 2), INTEGER(7, 1), INTEGER(7, 0));
    expect_values(GRAPH(MESSAGE(15, values, MESSAGE(2, coordinates))), "0 0 7 0");
    expect_failure(GRAPH(MESSAGE(15, values, MESSAGE(2, TENSOR(1, INT64, INTEGER(7, 4))))),
                   "index 4 is out of range");
}

CONTEXT_TEST(onnx_reader, refuses_bad_tensors) {
    expect_failure(WITH_CONSTANT(2, FLOAT32, BYTES(9, "abc")),
                   "tensor \"w\": float32[2] needs 8 bytes of data, but has 3");
    expect_failure(WITH_CONSTANT(INT64_C(1) << 39, INT64, INTEGER(7, 1)), "but has 8");
    expect_failure(WITH_CONSTANT(-1, FLOAT32, FLOAT(4, 1)), "negative");
    expect_failure(WITH_CONSTANT(1, TEXT, BYTES(6, "a")), "string tensors are not supported");
    expect_failure(WITH_CONSTANT(1, 99, BYTES(9, "a")), "element type 99");
    expect_failure(WITH_CONSTANT(1, FLOAT32, INTEGER(4, 1)), "wrong type");
}

CONTEXT_TEST(onnx_reader, checks_external_data) {
    Text external = INTEGER(14, 1), file = ENTRY("location", "model.onnx");
    Model *model = parse(WITH_CONSTANT(1, INT8, external, file, ENTRY("offset", "1")));
    cr_expect_eq(*(const char *)model->constants.items[0].array.data,
                 file_map(context, model->files.items[1]).data[1]);
    expect_failure(WITH_CONSTANT(1, INT8, external), "no location");
    expect_failure(WITH_CONSTANT(1, INT8, external, ENTRY("location", "absent")), "absent");
    expect_failure(WITH_CONSTANT(1, INT8, external, ENTRY("location", "../README.md")), "folder");
    expect_failure(WITH_CONSTANT(1, INT8, external, file, ENTRY("offset", "-1")), "not a number");
    expect_failure(WITH_CONSTANT(1, INT8, external, file, ENTRY("length", "2")), "but has 2");
    expect_failure(WITH_CONSTANT(1, INT8, external, file, ENTRY("offset", "99999999999999999999")),
                   "cut off");
}

CONTEXT_TEST(onnx_reader, reads_sizes_and_attributes) {
    Text shape = MESSAGE(2, MESSAGE(1, STRING(2, "batch")), MESSAGE(1, INTEGER(1, 0)),
                         MESSAGE(1, INTEGER(1, -1)), BYTES(1, ""));
    Text attributes = FIELDS(MESSAGE(5, STRING(1, "untyped"), FLOAT(2, 0.5f)),
                             MESSAGE(5, STRING(1, "zero"), INTEGER(20, 2)),
                             MESSAGE(5, STRING(1, "none"), INTEGER(20, 7)));
    Model *model =
        parse(GRAPH(MESSAGE(11, STRING(1, "x"), MESSAGE(2, MESSAGE(1, INTEGER(1, 1), shape))),
                    NODE(1, "Elu", "x", "y", STRING(7, "ai.onnx"), attributes)));
    const Dimension *sizes = model->inputs.items[0].dimensions;
    cr_expect_str_eq(sizes[0].name, "batch");
    cr_expect(sizes[1].size == 0 && sizes[2].size == -1 && sizes[3].size == -1 && !sizes[3].name);
    cr_expect_str_eq(model->nodes.items[0].op, "onnx.Elu");
    const Attribute *read = model->nodes.items[0].attributes.items;
    cr_expect(read[0].kind == ATTRIBUTE_REAL && read[0].reals[0] == 0.5);
    cr_expect(read[1].kind == ATTRIBUTE_INTEGER && read[1].count == 1 && read[1].integers[0] == 0);
    cr_expect(read[2].is_list && read[2].count == 0);
}

CONTEXT_TEST(onnx_reader, merges_a_message_that_is_given_twice) {
    Text sizes = MESSAGE(2, MESSAGE(1, INTEGER(1, 4), STRING(2, "n")));
    Text more_sizes = MESSAGE(2, MESSAGE(1, STRING(2, "m"), INTEGER(1, 3)));
    Text input = MESSAGE(11, STRING(1, "x"), MESSAGE(2, MESSAGE(1, sizes), BYTES(4, "")),
                         MESSAGE(2, MESSAGE(1, INTEGER(1, INT8), sizes)),
                         MESSAGE(2, MESSAGE(1, more_sizes)));
    Text value = MESSAGE(5, STRING(1, "value"), MESSAGE(5, TENSOR(2, INT8, INTEGER(5, 6))),
                         MESSAGE(5, INTEGER(5, 7)));
    Text axis = MESSAGE(5, STRING(1, "axis"), INTEGER(3, 1), INTEGER(3, 2));
    Model *model = parse(FIELDS(GRAPH(input, NODE(1, "A", "x", "t", value)), BYTES(7, ""),
                                MESSAGE(7, NODE(1, "B", "t", "y", axis))));
    ModelValue x = model->inputs.items[0];
    cr_assert(x.dtype == DTYPE_INT8 && x.rank == 2 && x.dimensions[1].size == 3);
    cr_expect_str_eq(x.dimensions[0].name, "n");
    cr_assert_eq(model->nodes.count, 2);
    cr_expect_arr_eq(model->nodes.items[0].attributes.items[0].tensor->data, "\6\7", 2);
    cr_expect_eq(model->nodes.items[1].attributes.items[0].integers[0], 2);
    expect_values(WITH_CONSTANT(1, INT8, BYTES(9, "\1"), BYTES(9, "\2")),
                  "2"); // bytes do not merge
}

static Text verbatim(Context *context, const char *bytes) {
    Text text = {.context = context};
    text_add(&text, bytes);
    return text;
}

CONTEXT_TEST(onnx_reader, passes_over_groups) {
    Text start = verbatim(context, "\x2b"), end = verbatim(context, "\x2c"); // of field 5
    Text inner = FIELDS(start, BYTES(9, "\x2c"), end);
    expect_values(WITH_CONSTANT(1, INT8, INTEGER(5, 3), start, INTEGER(5, 4), inner, end), "3");
    expect_failure(WITH_CONSTANT(1, INT8, start, inner), "does not end");
    expect_failure(WITH_CONSTANT(1, INT8, end), "no field starts like this");
    expect_failure(WITH_CONSTANT(1, INT8, start, verbatim(context, "\x34")), "number of another");
    for (int k = 0; k < 10; k++)
        start = FIELDS(start, start);
    expect_failure(WITH_CONSTANT(1, INT8, start), "nest too deeply");
}

CONTEXT_TEST(onnx_reader, takes_the_highest_version_of_a_domain) {
    Model *model =
        parse(FIELDS(GRAPH(NODE(1, "F", "x", "y", STRING(7, "my"))),
                     MESSAGE(8, STRING(1, "ai.onnx"), INTEGER(2, 22)), MESSAGE(8, INTEGER(2, 21)),
                     FUNCTION("F", MESSAGE(9, INTEGER(2, 23)))));
    cr_expect(model->opsets.count == 1 && model->opsets.items[0].version == 22);
}

CONTEXT_TEST(onnx_reader, drops_the_notes_of_tools) {
    Text note = MESSAGE(5, STRING(1, "__note"), BYTES(4, "a\0b"));
    cr_expect_eq(parse(GRAPH(NODE(1, "Relu", "x", "y", note)))->nodes.items[0].attributes.count, 0);
}

CONTEXT_TEST(onnx_reader, inlines_functions) {
    Text own = STRING(7, "my"), slope = MESSAGE(5, STRING(1, "slope"), FLOAT(2, 3));
    Text alpha = MESSAGE(5, STRING(1, "alpha"), STRING(21, "slope"));
    Text function =
        FUNCTION("F", MESSAGE(11, STRING(1, "slope"), FLOAT(2, 2)),
                 NODE(7, "Elu", "in", "x", alpha), NODE(7, "Neg", "x", "out", STRING(3, "n")));
    Model *model = parse(
        FIELDS(GRAPH(NODE(1, "F", "x", "y", own, slope), NODE(1, "F", "y", "z", own)), function));
    cr_assert_eq(model->nodes.count, 4);
    const ModelNode *nodes = model->nodes.items;
    cr_expect_str_eq(nodes[0].inputs.items[0].name, "x");
    cr_expect_str_neq(nodes[0].outputs.items[0], "x");
    cr_expect_str_neq(nodes[0].outputs.items[0], nodes[2].outputs.items[0]);
    cr_expect_str_eq(nodes[0].outputs.items[0], nodes[1].inputs.items[0].name);
    cr_expect_str_eq(nodes[3].outputs.items[0], "z");
    cr_expect_str_eq(nodes[0].attributes.items[0].name, "alpha");
    cr_expect(nodes[0].attributes.items[0].reals[0] == 3 &&
              nodes[2].attributes.items[0].reals[0] == 2);
}

CONTEXT_TEST(onnx_reader, limits_nesting_and_expansion) {
    Text own = STRING(7, "my"), graph = STRING(2, "innermost");
    Text model = GRAPH(NODE(1, "F0", "x", "y", own));
    expect_failure(FIELDS(model, FUNCTION("F0", NODE(7, "F0", "in", "out", own))), "calls itself");
    Text padding = wire_bytes(context, 8, allocate(context, 1 << 14, 1), 1 << 14);
    for (int k = 0; k < 40; k++) { // each calls the next twice
        const char *name = format_string(context, "F%d", k),
                   *next = format_string(context, "F%d", k + 1);
        model = FIELDS(model, FUNCTION(name, padding, NODE(7, next, "in", "t", own),
                                       NODE(7, next, "t", "out", own)));
    }
    expect_failure(model, "expand to more than");
    for (int depth = 0; depth < 100; depth++)
        graph = NODE(1, "If", "c", "y", MESSAGE(5, STRING(1, "then_branch"), MESSAGE(6, graph)));
    expect_failure(GRAPH(graph), "nest more than 64 deep");
}

CONTEXT_TEST(onnx_reader, locates_the_end_of_a_cut_off_file) {
    Bytes whole = file_map(context, "tests/cases/onnx/if_reads_outer_scope/model.onnx");
    for (size_t length = 0; length < whole.size; length++)
        expect_failure((Text){context, duplicate(context, whole.data, length, 1), length, 0},
                       "m.onnx: byte ");
}

CONTEXT_TEST(onnx_reader, survives_any_damaged_byte) {
    Bytes whole = file_map(context, "tests/cases/onnx/if_reads_outer_scope/model.onnx");
    int failures = 0;
    for (size_t position = 0; position < whole.size; position++) {
        Text file = {context, duplicate(context, whole.data, whole.size, 1), whole.size, 0};
        file.data[position] = (char)~file.data[position];
        if (!context_try(context, parse_only, &file)) {
            cr_expect_eq(context->failure, FAILURE_INPUT, "%s", context->message);
            failures++;
        }
    }
    cr_expect_gt(failures, 0);
}
