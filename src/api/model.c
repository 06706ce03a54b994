// Loading and saving models.
#include <string.h>

#include "api/objects.h"
#include "parse/read.h"
#include "parse/write.h"

static void load_file(void *self, const void *path) {
    graphcc_model *model = self;
    Context *context = &model->handle.context;
    model->model = read_model(context, copy_argument(context, path, "the path"));
}

graphcc_status graphcc_model_load(const char *path, graphcc_model **model, graphcc_error *error) {
    return handle_new(sizeof **model, load_file, path, model, error);
}

typedef struct {
    Bytes bytes;
    const char *path;
} Memory;

static void load_memory(void *self, const void *arguments) {
    graphcc_model *model = self;
    Context *context = &model->handle.context;
    const Memory *memory = arguments;
    size_t size = memory->bytes.size;
    require_argument(context, memory->bytes.data, "the data");
    const void *copy = memcpy(buffer_allocate(context, size), memory->bytes.data, size);
    const char *path = copy_argument(context, memory->path ? memory->path : "model", "the path");
    model->model = read_model_bytes(context, path, copy, size);
}

graphcc_status graphcc_model_load_memory(const void *data, size_t bytes, const char *path,
                                         graphcc_model **model, graphcc_error *error) {
    return handle_new(sizeof **model, load_memory, &(Memory){{data, bytes}, path}, model, error);
}

typedef struct {
    const graphcc_model *model;
    const char *path;
} Saving;

static void save(void *self, const void *arguments) {
    Handle *handle = self;
    Context *context = &handle->context;
    const Saving *saving = arguments;
    require_argument(context, saving->model, "the model");
    require_argument(context, saving->path, "the path");
    const char *weights_path = with_extension(context, saving->path, ".safetensors");
    if (strcmp(weights_path, saving->path) == 0)
        fail_as(context, FAILURE_USAGE, "%s: name the JSON file; the weights go beside it",
                saving->path);

    FILE *json = staged_stream(staging_open(&handle->staging, saving->path));
    ConstantList large =
        write_json_model(context, json, saving->model->model, base_name(weights_path));
    if (!large.count)
        return;
    if (file_is_stream(saving->path))
        fail_as(context, FAILURE_USAGE,
                "%s: the model's weights need a file beside it: name a file", saving->path);
    write_safetensors(context, staged_stream(staging_open(&handle->staging, weights_path)), large);
}

graphcc_status graphcc_model_save(const graphcc_model *model, const char *path,
                                  graphcc_error *error) {
    return handle_call_alone(save, &(Saving){model, path}, error);
}

void graphcc_model_free(graphcc_model *model) { handle_release(model); }

const char *graphcc_model_input_name(const graphcc_model *model, int position) {
    if (!model || position < 0 || position >= model->model->inputs.count)
        return NULL;
    return model->model->inputs.items[position].name;
}

const char *graphcc_model_input_dtype(const graphcc_model *model, int position) {
    bool exists = graphcc_model_input_name(model, position);
    DType dtype = exists ? model->model->inputs.items[position].dtype : DTYPE_NONE;
    return dtype ? dtype_name(dtype) : NULL;
}

static graphcc_declaration declare(const Model *model, const ModelValue *value) {
    graphcc_declaration declared = {value->name, value->dtype ? dtype_name(value->dtype) : NULL,
                                    .rank = value->rank};
    for (int axis = 0; axis < value->rank; axis++) {
        declared.shape[axis] = value->dimensions[axis].size;
        declared.size_names[axis] = value->dimensions[axis].name;
    }
    FOR_EACH (pair, model->states)
        declared.is_state |= !strcmp(pair.input, value->name) || !strcmp(pair.output, value->name);
    return declared;
}

graphcc_declaration graphcc_model_input(const graphcc_model *model, int position) {
    return graphcc_model_input_name(model, position)
               ? declare(model->model, &model->model->inputs.items[position])
               : (graphcc_declaration){0};
}

graphcc_declaration graphcc_model_output(const graphcc_model *model, int position) {
    return model && position >= 0 && position < model->model->outputs.count
               ? declare(model->model, &model->model->outputs.items[position])
               : (graphcc_declaration){0};
}

const char *graphcc_model_file(const graphcc_model *model, int position) {
    bool exists = model && position >= 0 && position < model->model->files.count;
    return exists ? model->model->files.items[position] : NULL;
}
