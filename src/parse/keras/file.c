// Opens a Keras file. A .keras file is a zip archive of config.json and model.weights.h5, and an
// .h5 file has the same description as an attribute.
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "parse/foreign.h"
#include "parse/json_document.h"
#include "parse/keras.h"
#include "parse/keras/reader.h"
#include "parse/zip.h"

static json_t *parse_json(Context *context, const char *path, const char *part, Bytes text) {
    return document_parse(context, format_string(context, "%s: %s", path, part),
                          copy_string(context, text.data, text.size))
        ->root;
}

static int version_number(Context *context, const char *text) {
    char *end = NULL;
    long major = text ? strtol(text, &end, 10) : 0;
    if (major != 2 && major != 3)
        fail(context, "it is from Keras %s, but graphcc reads the files of Keras 2 and 3",
             text ? text : "of no version");
    long minor = *end ? strtol(end + 1, NULL, 10) : 0;
    return (int)(100 * major + (minor < 0 || minor > 99 ? 99 : minor));
}

static Layer *open_archive(KerasReader *reader, Bytes contents) {
    Context *context = reader->context;
    const char *path = reader->model->path;
    Bytes config = zip_member(context, contents, "config.json");
    Bytes metadata = zip_member(context, contents, "metadata.json");
    if (!config.data || !metadata.data)
        fail(context,
             "this zip archive is not a Keras model: it lacks config.json or metadata.json");
    json_t *version =
        json_object_get(parse_json(context, path, "metadata.json", metadata), "keras_version");
    reader->version = version_number(context, json_string_value(version));
    Layer *model = keras_read_layer(reader, parse_json(context, path, "config.json", config));
    Bytes weights = zip_member(context, contents, "model.weights.h5");
    if (!weights.data)
        fail(context,
             "the archive lacks model.weights.h5; save it again with model.save(\"model.keras\")");
    reader->weights = hdf5_read(context, weights);
    keras_find_weights(reader, model);
    return model;
}

static const char *attribute(const KerasReader *reader, const char *key) {
    const StringList *texts = map_get(&reader->weights.attributes, key);
    return texts ? texts->items[0] : NULL;
}

static Layer *open_legacy(KerasReader *reader, Bytes contents) {
    Context *context = reader->context;
    reader->weights = hdf5_read(context, contents);
    const char *config = attribute(reader, "@model_config");
    if (!config)
        fail(context, "this HDF5 file has no model in it, as after Keras's save_weights; save the "
                      "whole model with model.save(\"model.keras\")");
    const char *version = attribute(reader, "@keras_version");
    reader->version = version_number(
        context, version ? version : attribute(reader, "model_weights@keras_version"));
    const char *backend = attribute(reader, "@backend");
    if (backend && strcmp(backend, "theano") == 0)
        fail(context,
             "it is from Theano, whose kernels are flipped; load it in Keras and save it again");
    Layer *model = keras_read_layer(reader, parse_json(context, reader->model->path, "model_config",
                                                       (Bytes){config, strlen(config)}));
    keras_find_legacy_weights(reader, model);
    return model;
}

Model *keras_parse_model(Context *context, const char *path, const void *data, size_t bytes) {
    const char *outer_place = context->place;
    context->place = path;
    Bytes contents = {data, bytes};
    Model *model = NEW(context, Model, 1);
    model->path = path;
    PUSH(context, model->files, path);
    KerasReader reader = {context, model, .body = model};
    bool is_archive = bytes_start_with(contents, ZIP_MAGIC);
    if (!is_archive && !bytes_start_with(contents, HDF5_MAGIC))
        fail(context, "this is not a Keras model: it is neither a zip archive nor HDF5");
    Layer *root = is_archive ? open_archive(&reader, contents) : open_legacy(&reader, contents);
    reader.layer = root;
    context->place = root->place;
    if (root->kind != &keras_models[0] && root->kind != &keras_models[1])
        fail(context, "this is a single layer; save it within a keras.Sequential");
    Use use = {&reader, context, .layer = root};
    FlowList outputs = one_flow(context, root->kind->lower(&use));
    PUSH_ALL(context, outputs, use.more);
    FOR_EACH (output, outputs)
        PUSH(context, model->outputs,
             (ModelValue){.name = name_of(&reader, output.token), .rank = -1});
    context->place = outer_place;
    return model;
}
