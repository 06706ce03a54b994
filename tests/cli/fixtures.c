// Writing the fixtures.
#include "tests/cli/fixtures.h"

#include "api/objects.h"
#include "model/array.h"
#include "parse/write.h"

#define WEIGHTS "{'name': 'w', 'dtype': 'float32', 'shape': [3, 2], 'data': [1, 0, 0, 3, 0, 1]}"

static const char dense[] =
    "{'graphcc': 1, 'inputs': [{'name': 'x', 'dtype': 'float32', 'shape': [2, 3]}],\n"
    " 'constants': [" WEIGHTS ",\n"
    "  {'name': 'b', 'dtype': 'float32', 'shape': [2], 'data': [-1, 1]}],\n"
    " 'nodes': [{'name': 'fc', 'op': 'matmul', 'inputs': ['x', 'w'], 'outputs': ['p']},\n"
    "  {'name': 'bias', 'op': 'add', 'inputs': ['p', 'b'], 'outputs': ['q']},\n"
    "  {'name': 'act', 'op': 'relu', 'inputs': ['q'], 'outputs': ['y']}],\n"
    " 'outputs': ['y']}\n";

static const char pair[] =
    "{'graphcc': 1, 'inputs': [{'name': 'a', 'dtype': 'float32', 'shape': ['n']},"
    " {'name': 'b', 'dtype': 'float32', 'shape': ['n']}],"
    " 'nodes': [{'op': 'add', 'inputs': ['a', 'b'], 'outputs': ['sum']},"
    " {'op': 'subtract', 'inputs': ['a', 'b'], 'outputs': ['difference']}],"
    " 'outputs': ['sum', 'difference']}";

static const char sized[] =
    "{'graphcc': 1, 'inputs': [{'name': 'x', 'dtype': 'float32', 'shape': ['batch', 'length', 3]}],"
    " 'constants': [" WEIGHTS "], 'nodes': ["
    " {'op': 'reshape', 'inputs': ['x'], 'outputs': ['rows'], 'attrs': {'shape': [-3, 0]}},"
    " {'op': 'matmul', 'inputs': ['rows', 'w'], 'outputs': ['p']},"
    " {'op': 'reshape', 'inputs': ['p'], 'outputs': ['y'],"
    "  'attrs': {'shape': ['batch', 'length', 2]}}], 'outputs': ['y']}";

static const char gather[] =
    "{'graphcc': 1, 'opset': 13, 'inputs': [{'name': 'i', 'dtype': 'int64', 'shape': [1]}],"
    " 'constants': [{'name': 't', 'dtype': 'float32', 'shape': [3], 'data': [10, 20, 30]}],"
    " 'nodes': [{'op': 'onnx.Gather', 'inputs': ['t', 'i'], 'outputs': ['y']}], 'outputs': ['y']}";

void write_tensor(Folder folder, const char *name, const char *type, const double *values) {
    Context *context = folder.context;
    ModelValue value = parse_value_type(context, name, type);
    Array array = {.dtype = value.dtype};
    for (int axis = 0; axis < value.rank; axis++)
        array_add_axis(context, &array, value.dimensions[axis].size);
    char *data = NEW(context, char, array_bytes(&array));
    for (int64_t k = 0; k < array_count(&array); k++)
        scalar_write(data, array.dtype, k,
                     scalar_cast((Scalar){.real = values[k]}, DTYPE_FLOAT64, array.dtype));
    array.data = data;
    Staging staging = {.context = context};
    write_npy(context, staged_stream(staging_open(&staging, folder_path(folder, name))), &array);
    staging_commit(&staging);
}

Folder sample_folder(Context *context) {
    Folder folder = folder_new(context);
    folder_write_json(folder, "dense.json", dense);
    folder_write_json(folder, "pair.json", pair);
    folder_write_json(folder, "sized.json", sized);
    folder_write_json(folder, "gather.json", gather);
    write_tensor(folder, "x.npy", "float32[2,3]", VALUES(1, 2, 3, 4, 5, 6));
    write_tensor(folder, "a.npy", "float32[2]", VALUES(1, 2));
    write_tensor(folder, "b.npy", "float32[2]", VALUES(10, 20));
    return folder;
}

void expect_program(Folder folder, const char *compiler, const char *sources, const char *body) {
    folder_write(folder, "main.c",
                 format_string(folder.context,
                               "#include <assert.h>\n#include <stdio.h>\n#include <string.h>\n"
                               "#include \"model.h\"\n"
                               "#define ALIGNED(bytes) __attribute__((aligned(bytes)))\n"
                               "static ALIGNED(MODEL_WORKSPACE_ALIGN) unsigned char\n"
                               "    workspace[MODEL_WORKSPACE_BYTES];\n"
                               "int main(void) {\n"
                               "model_context c;\nmodel_init(&c, workspace);\n%s\nreturn 0;\n}\n",
                               body));
    shell_ok(folder, "%s -I. main.c %s -lm -o main && ./main", compiler, sources);
}
