// Chooses the reader for a file.
#include "parse/read.h"

#include <string.h>

#include "base/source.h"
#include "parse/foreign.h"
#include "parse/hdf5_file.h"
#include "parse/json.h"
#include "parse/keras.h"
#include "parse/npy.h"
#include "parse/onnx.h"
#include "parse/tflite.h"
#include "parse/tile.h"
#include "parse/zip.h"

typedef struct {
    const char *extension;
    const char *opening; // its first letters, for a file with some other extension
    size_t offset;       // of those
    // One of these is set.
    Model *(*parse_text)(Context *context, const char *path, const char *text);
    Model *(*parse_bytes)(Context *context, const char *path, const void *data, size_t bytes);
} FileFormat;

// An ONNX model starts with the tag of its ir_version field.
static const FileFormat file_formats[] = {
    {".json", "{\"", 0, json_parse_model, NULL},
    {".tile", "function", 0, tile_parse_model, NULL},
    {".onnx", "\x08", 0, NULL, onnx_parse_model},
    {".tflite", TFLITE_IDENTIFIER, TFLITE_IDENTIFIER_OFFSET, NULL, tflite_parse_model},
    {".keras", ZIP_MAGIC, 0, NULL, keras_parse_model},
    {".h5", HDF5_MAGIC, 0, NULL, keras_parse_model},
};

// Enough of the start of a text, in any encoding, to tell its language: the ASCII without spaces.
static void first_letters(Bytes contents, char *letters, size_t count) {
    for (size_t i = 0; i < contents.size && count > 0; i++) {
        unsigned char byte = (unsigned char)contents.data[i];
        if (byte < 0x80 && !strchr(" \t\r\n", byte)) {
            *letters++ = (char)byte;
            count--;
        }
    }
}

// A text's extension decides; then the contents do, so that a text with the wrong name is read.
static const FileFormat *find_file_format(Context *context, const char *path, Bytes contents) {
    const FileFormat *by_extension = NULL, *by_contents = NULL;
    char start[16] = "";
    first_letters(contents, start, sizeof start - 1);
    for (const FileFormat *row = file_formats; row < file_formats + COUNT_OF(file_formats); row++) {
        if (path_has_extension(path, row->extension))
            by_extension = row;
        if (bytes_have_at(row->parse_text ? (Bytes){start, strlen(start)} : contents, row->offset,
                          row->opening))
            by_contents = row;
    }
    if (!by_extension && !by_contents)
        fail(context, "this is not a model that graphcc reads; give a .onnx, .tflite, .keras, .h5, "
                      ".json or .tile file");
    return !by_contents || (by_extension && by_extension->parse_text) ? by_extension : by_contents;
}

Model *read_model_bytes(Context *context, const char *path, const void *data, size_t bytes) {
    Bytes contents = {data, bytes};
    const char *outer_place = enter_file(context, path);
    refuse_foreign_model(context, path, contents);
    const FileFormat *format = find_file_format(context, path, contents);
    const char *text = format->parse_text ? source_decode(context, data, bytes) : NULL;
    context->place = outer_place;
    return format->parse_text ? format->parse_text(context, path, text)
                              : format->parse_bytes(context, path, data, bytes);
}

Model *read_model(Context *context, const char *path) {
    Bytes contents = file_map(context, path);
    Model *model = read_model_bytes(context, path, contents.data, contents.size);
    model->mapper = context;
    return model;
}

ModelConstant read_tensor_for(Context *context, const char *path, DType wanted) {
    Bytes contents = file_map(context, path);
    const char *outer_place = enter_file(context, path);
    refuse_foreign_tensors(context, path, contents);
    ModelConstant tensor = {.name = "", .place = path};
    bool is_npy = bytes_start_with(contents, NPY_MAGIC) || path_has_extension(path, ".npy");
    if (is_npy)
        tensor.array = npy_parse(context, contents.data, contents.size, wanted);
    else if (!path_has_extension(path, ".pb"))
        fail(context, "this is not a tensor that graphcc reads; give a .npy or ONNX .pb file");
    context->place = outer_place;
    return is_npy ? tensor : onnx_read_tensor(context, path);
}

ModelConstant read_tensor(Context *context, const char *path) {
    return read_tensor_for(context, path, DTYPE_NONE);
}
