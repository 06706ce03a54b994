// .tflite files in the tool's commands, and what the header says of integers.
#include <stdio.h>

#include "parse/write.h"
#include "tests/support/shell.h"
#include "tests/tflite/stored.h"

#define OPEN_BATCH "0055_int8" // with an int8[1, 12, 5, 2] input
#define WITH_STATE "0018_int8" // a convolution over a variable, which CALL_ONCE fills
#define FLOAT_ENDS "0099_int8_float_io"

static void write_array(Folder folder, const char *name, Array array) {
    FILE *file = fopen(folder_path(folder, name), "wb");
    cr_assert(file);
    write_npy(folder.context, file, &array);
    cr_assert(!fclose(file));
}

// It has m.tflite, and the first call's tensors as a data set.
static Folder folder_with(Context *context, const char *name, int output_count) {
    Stored stored = stored_open(context);
    Folder folder = folder_new(context);
    Bytes model = stored_model(&stored, name);
    FILE *file = fopen(folder_path(folder, "m.tflite"), "wb");
    cr_assert(file && fwrite(model.data, model.size, 1, file) == 1 && !fclose(file));
    shell_ok(folder, "mkdir test_data_set_0");
    write_array(folder, "test_data_set_0/input_0.npy",
                stored_tensors(&stored, name, 0, "input", 1).items[0]);
    FOR_EACH_OF (output, stored_tensors(&stored, name, 0, "output", output_count))
        write_array(folder, format_string(context, "test_data_set_0/output_%d.npy", output_at),
                    output);
    return folder;
}

CONTEXT_TEST(commands, each_reads_the_format) {
    Folder folder = folder_with(context, WITH_STATE, 1);
    shell_ok(folder, "graphcc verify . --model m.tflite --per-node && graphcc bench m.tflite "
                     "--engine tcc --repeat 1");
    shell_ok(folder, "graphcc run m.tflite test_data_set_0/input_0.npy -o y.npy && cmp y.npy "
                     "test_data_set_0/output_0.npy");
    shell_ok(folder, "graphcc convert m.tflite -o m.json && graphcc verify . --model m.json");
    shell_ok(folder, "cp m.tflite m.bin && graphcc verify . --model m.bin");
    const char *report = shell_ok(folder, "graphcc inspect m.tflite");
    EXPECT_CONTAINS(report, "(tflite.CONV_2D)");
    EXPECT_CONTAINS(report, "state  started: bool[]");
}

CONTEXT_TEST(commands, an_open_batch_has_the_size_in_the_file) {
    Folder folder = folder_with(context, OPEN_BATCH, 2);
    EXPECT_CONTAINS(shell_ok(folder, "graphcc inspect m.tflite"), "int8[1, 12, 5, 2]");
    EXPECT_CONTAINS(shell_ok(folder, "graphcc inspect m.tflite --dim batch=3"),
                    "int8[3, 13, 5, 3]");
    shell_ok(folder, "graphcc convert m.tflite -o m.json");
    EXPECT_CONTAINS(shell_ok(folder, "graphcc inspect m.json"), "int8[1, 12, 5, 2]");
    EXPECT_CONTAINS(shell_ok(folder, "graphcc inspect m.json --dim batch=1..4"),
                    "int8[batch, 13, 5, 3]");
    shell_ok(folder, "graphcc verify . --model m.tflite --dim batch=1..4");
}

CONTEXT_TEST(commands, the_header_has_the_scales) {
    Folder folder = folder_with(context, OPEN_BATCH, 2);
    const char *header = shell_ok(folder, "graphcc m.tflite -o m.c && cat m.h");
    EXPECT_CONTAINS(header, "_X_0_SCALE 0.03");
    EXPECT_CONTAINS(header, "_X_0_ZERO_POINT (-25)");
    EXPECT_CONTAINS(header, "_ZERO_POINT (114)");
    EXPECT_CONTAINS(header, "_SCALE 0.00390625f");
    folder = folder_with(context, FLOAT_ENDS, 1);
    cr_expect_null(strstr(shell_ok(folder, "graphcc m.tflite -o m.c && cat m.h"), "_SCALE"));
    header = shell_ok(folder, "graphcc m.tflite -o m.c --quantized-io && cat m.h");
    EXPECT_CONTAINS(header, "_X_0_ZERO_POINT (9)");
    EXPECT_CONTAINS(header, "_ZERO_POINT (-128)");
    cr_expect_null(strstr(header, "float *"));
}

// `twice` is read with two scales, and so has none.
CONTEXT_TEST(commands, the_header_has_the_scales_of_onnx_integers) {
    Folder folder = folder_new(context);
    folder_write_json(
        folder, "m.json",
        "{'graphcc':1,'outputs':['y','z','joined','sum'],'inputs':["
        "{'name':'x','dtype':'int8','shape':[2,3]},{'name':'a','dtype':'int8','shape':[2,2]},"
        "{'name':'part','dtype':'int8','shape':[2]},{'name':'twice','dtype':'int8','shape':[2]}],"
        "'constants':[{'name':'half','dtype':'float32','data':0.5},{'name':'two','dtype':'float32',"
        "'data':2},"
        "{'name':'three','dtype':'int8','data':3},{'name':'minus','dtype':'int8','data':-7},"
        "{'name':'w','dtype':'int8','data':[[1,2],[3,4]]}],'nodes':["
        "{'op':'onnx.Transpose','inputs':['x'],'outputs':['t']},"
        "{'op':'onnx.DequantizeLinear','inputs':['t','half','three'],'outputs':['real']},"
        "{'op':'onnx.QuantizeLinear','inputs':['real','two','minus'],'outputs':['q']},"
        "{'op':'onnx.Flatten','inputs':['q'],'outputs':['y'],'attrs':{'axis':0}},"
        "{'op':'onnx.QLinearMatMul','inputs':['a','two','three','w','half','three','half','minus'],"
        "'outputs':['z']},"
        "{'op':'onnx.com.microsoft.QLinearConcat','inputs':['two','three','part','half','minus'],"
        "'outputs':['joined'],'attrs':{'axis':0}},"
        "{'op':'onnx.com.microsoft.QLinearAdd','inputs':['twice','two','three','twice','half','"
        "three','two'],"
        "'outputs':['sum']}]}");
    cr_expect_str_eq(shell_ok(folder, "graphcc m.json -o m.c && sed -n 's/^#define "
                                      "M_\\(.*\\(SCALE\\|POINT\\)\\)/\\1/p' m.h | xargs"),
                     "X_SCALE 0.5f X_ZERO_POINT (3) A_SCALE 2.0f A_ZERO_POINT (3) "
                     "PART_SCALE 0.5f PART_ZERO_POINT (-7) Y_SCALE 2.0f Y_ZERO_POINT (-7) "
                     "Z_SCALE 0.5f Z_ZERO_POINT (-7) JOINED_SCALE 2.0f JOINED_ZERO_POINT (3) "
                     "SUM_SCALE 2.0f SUM_ZERO_POINT (0)\n");
}
