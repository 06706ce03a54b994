// Telling formats apart, and reading tensors from .npy and safetensors files.
#include "parse/write.h"
#include "tests/parse/reading.h"

CONTEXT_TEST(files, foreign_models_get_advice) {
    const struct {
        const char *path;
        Bytes contents;
        const char *words;
    } cases[] = {
        {"m.onnx", BYTES("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"},
        {"m.PT", BYTES("PK\3\4...."), "torch.onnx.export"},
        {"m.onnx", BYTES("PK\3\4...."), "zip archive"},
        {"m.json", BYTES("{\"learner\":{}}"), "convert_xgboost"},
        {"m.model", BYTES("{L\0\0\0\0\0\0\0\7learner{L"), "convert_xgboost"},
        {"m.txt", BYTES("tree\nversion=v4\n"), "convert_lightgbm"},
        {"m.gguf", BYTES("GGUF\3"), "graphcc-export"},
        {"m.bin", BYTES("\x80\x04\x95..."), "skl2onnx"},
        {"m.safetensors", BYTES("\2\0\0\0\0\0\0\0{}"), "no graph"},
        {"m.onnx", BYTES(""), "m.onnx: the file is empty"},
        {"notes.txt", BYTES("hello"), ".onnx, .tflite, .keras, .h5, .json or .tile"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const char *message = model_refusal(context, cases[i].path, cases[i].contents);
        EXPECT_CONTAINS(message, cases[i].words);
    }
}

CONTEXT_TEST(files, content_decides_without_an_extension) {
    cr_expect_eq(
        model_from_json(context, "pipe", " {'graphcc': 1, 'outputs': ['y']}")->outputs.count, 1);
    const Model *model = model_from_json(context, "pipe", "function (A) -> (B) { B = A; }");
    cr_expect_str_eq(model->nodes.items[0].op, "function");
}

static Bytes npy_file(Context *context, int version, const char *header, Bytes elements) {
    Text file = {.context = context};
    uint32_t length = (uint32_t)strlen(header);
    text_add(&file, "\x93NUMPY");
    text_append(&file, (char[]){(char)version, 0}, 2);
    text_append(&file, &length, version == 1 ? 2 : 4);
    text_add(&file, header);
    text_append(&file, elements.data, elements.size);
    return (Bytes){file.data, file.length};
}

#define HEADER(type, order, shape) \
    "{'descr': '" type "', 'fortran_order': " #order ", 'shape': " shape ", }\n"

CONTEXT_TEST(files, npy_as_numpy_writes_it) {
    const struct {
        int version;
        const char *header;
        Bytes elements;
        const char *expected;
    } cases[] = {
        {1, HEADER("<f4", False, "()"), BYTES("\0\0\xC0\x3F"), "float32[] 1.5"},
        {2, HEADER(">i2", False, "(2,)"), BYTES("\1\2\xFF\xFE"), "int16[2] 258 -2"},
        {3, HEADER("|u1", True, "(2, 3)"), BYTES("\1\4\2\5\3\6"), "uint8[2, 3] 1 2 3 4 5 6"},
        {1, HEADER(">u2", True, "(2L, 1L, 2L)"), BYTES("\0\1\0\3\0\2\0\4"),
         "uint16[2, 1, 2] 1 2 3 4"},
        {1, HEADER("|V2", False, "(1,)"), BYTES("\xC0\x3F"), "bfloat16[1] 1.5"},
        {1, HEADER("<f1", False, "(2,)"), BYTES("\x3E\xC0"), "float8_e5m2[2] 1.5 -2"},
        {1, HEADER("|b1", True, "(0, 3)"), BYTES(""), "bool[0, 3]"},
    };
    Folder folder = folder_new(context);
    for (int i = 0; i < COUNT_OF(cases); i++) {
        folder_write_bytes(folder, "a b.NPY",
                           npy_file(context, cases[i].version, cases[i].header, cases[i].elements));
        Array array = read_tensor(context, folder_path(folder, "a b.NPY")).array;
        cr_expect_str_eq(array_text(context, &array), cases[i].expected);
    }
}

CONTEXT_TEST(files, npy_round_trips_every_type) {
    Folder folder = folder_new(context);
    const char *path = folder_path(folder, "a.npy");
    for (DType dtype = DTYPE_BOOL; dtype < DTYPE_COUNT; dtype++) {
        Array array = {dtype, 1, {2}, "\1\0\0\1\0\0\1\0\1\0\0\1\0\0\1\0"};
        Staging staging = {.context = context};
        write_npy(context, staged_stream(staging_open(&staging, path)), &array);
        staging_commit(&staging);
        Array again = read_tensor_for(context, path, dtype).array;
        cr_expect_str_eq(array_text(context, &again), array_text(context, &array));
        cr_expect_eq((uintptr_t)again.data % 64, 0);
    }
}

static const char *with_file(Context *context, const char *members) {
    return format_string(
        context, "{'graphcc': 1, 'constants': [{'name': 'w', %s}], 'outputs': ['w']}", members);
}

static Bytes safetensors_file(Context *context, const char *header, Bytes elements) {
    Text file = {.context = context};
    text_append(&file, &(uint64_t){strlen(header)}, sizeof(uint64_t));
    text_add(&file, double_quoted(context, header));
    text_append(&file, elements.data, elements.size);
    return (Bytes){file.data, file.length};
}

// Laid out like a Hugging Face cache, where the model's folder holds links.
static const char *model_beside_weights(Context *context) {
    Folder folder = folder_new(context);
    shell_ok(folder, "mkdir model && ln -s ../blob model/w.safetensors");
    folder_write_bytes(
        folder, "blob",
        safetensors_file(
            context,
            "{'__metadata__': {}, 'w': {'dtype': 'I8', 'shape': [2], 'data_offsets': [0, 2]},"
            " 'fc.bias': {'dtype': 'BF16', 'shape': [], 'data_offsets': [2, 4]},"
            " 'e4': {'dtype': 'F8_E4M3FNUZ', 'shape': [2], 'data_offsets': [2, 4]},"
            " 'e5': {'dtype': 'F8_E5M2FNUZ', 'shape': [2], 'data_offsets': [2, 4]},"
            " 'nibbles': {'dtype': 'F4', 'shape': [4], 'data_offsets': [2, 4]},"
            " 'odd': {'dtype': 'C64', 'shape': [0], 'data_offsets': [4, 4]},"
            " 'short': {'dtype': 'F32', 'shape': [2], 'data_offsets': [0, 4]},"
            " 'past': {'dtype': 'F32', 'shape': [], 'data_offsets': [4, 8]}}",
            BYTES("\1\xFF\xC0\x3F")));
    folder_write_bytes(
        folder, "model/w.npy",
        npy_file(context, 1, HEADER("<f8", False, "(1,)"), BYTES("\0\0\0\0\0\0\xF8\x3F")));
    folder_write_bytes(folder, "model/cut.npy",
                       npy_file(context, 1, HEADER("<f8", False, "(9,)"), BYTES("\0")));
    folder_write_bytes(folder, "model/text.npy",
                       npy_file(context, 1, HEADER("<U3", False, "(0,)"), BYTES("")));
    folder_write(folder, "model/lfs.safetensors", "version https://git-lfs.github.com/spec/v1\n");
    return folder_path(folder, "model/m.json");
}

CONTEXT_TEST(files, constants_from_files) {
    static const char *const cases[][2] = {
        {"'file': 'w.safetensors'", "int8[2] 1 -1"},
        {"'file': './sub/../w.safetensors', 'key': 'fc.bias'", "bfloat16[] 1.5"},
        {"'file': 'w.safetensors', 'key': 'e4'", "float8_e4m3fnuz[2] -1 0.9375"},
        {"'file': 'w.safetensors', 'key': 'e5'", "float8_e5m2fnuz[2] -1 0.875"},
        {"'file': 'w.safetensors', 'key': 'nibbles'", "float4_e2m1[4] 0 -2 -6 1.5"},
        {"'file': 'w.npy', 'dtype': 'float32', 'shape': [1]", "float32[1] 1.5"},
    };
    const char *path = model_beside_weights(context);
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Model *model = model_from_json(context, path, with_file(context, cases[i][0]));
        cr_expect_str_eq(array_text(context, &model->constants.items[0].array), cases[i][1]);
        cr_expect_eq(model->files.count, 2);
    }
}

CONTEXT_TEST(files, bad_weight_files) {
    static const char *const cases[][2] = {
        {"'file': 'w.safetensors', 'key': 'fc.bais'", "did you mean \"fc.bias\"?"},
        {"'file': 'w.safetensors', 'key': 'odd'", "unsupported type C64"},
        {"'file': 'w.safetensors', 'key': 'short'", "does not match its 4 bytes"},
        {"'file': 'w.safetensors', 'key': 'past'", "cut off"},
        {"'file': 'lfs.safetensors'", "git lfs pull"},
        {"'file': 'w.npy', 'key': 'w'", "not a safetensors file"},
        {"'file': 'w.npy', 'shape': [2]", "w.npy holds [1]"},
        {"'file': 'w.npy', 'dtype': 'int32'", "1.5, which int32 cannot hold"},
        {"'file': 'cut.npy'", "needs 72 bytes"},
        {"'file': 'text.npy'", "'<U3' is not supported"},
    };
    const char *path = model_beside_weights(context);
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const char *message = json_refusal(context, path, with_file(context, cases[i][0]));
        EXPECT_CONTAINS(message, cases[i][1]);
    }
}
