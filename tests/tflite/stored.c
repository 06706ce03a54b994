// Finds the models and tensors in the file of cases.
#include "tests/tflite/stored.h"

#include "model/array.h"

Stored stored_open(Context *context) {
    Stored stored = {context, safetensors_open(context, "tests/cases/tflite.safetensors"), {0}};
    Bytes lines = stored_model(&stored, "names");
    for (const char *line = copy_string(context, lines.data, lines.size); *line;) {
        size_t length = strcspn(line, "\n");
        PUSH(context, stored.names, copy_string(context, line, length));
        line += length + 1;
    }
    cr_assert_gt(stored.names.count, 200);
    return stored;
}

Bytes stored_model(const Stored *stored, const char *name) {
    Array bytes = safetensors_get(stored->context, stored->file, name);
    return (Bytes){bytes.data, array_bytes(&bytes)};
}

ArrayList stored_tensors(const Stored *stored, const char *name, int call, const char *role,
                         int count) {
    Context *context = stored->context;
    ArrayList arrays = {0};
    for (int k = 0; k < count; k++) {
        Array array = safetensors_get(context, stored->file,
                                      format_string(context, "%s %d %s %d", name, call, role, k));
        size_t bytes = array_bytes(&array);
        array.data = memcpy(buffer_allocate(context, bytes), array.data, bytes);
        PUSH(context, arrays, array);
    }
    return arrays;
}
