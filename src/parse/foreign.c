// The formats that people give by mistake, and the advice for each.
#include "parse/foreign.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "parse/npy.h"

typedef struct {
    const char *extensions[3]; // any of these names it
    const char *magic;
    size_t magic_offset;
    const char *description;
    const char *model_advice;
    const char *tensor_advice; // NULL if it is the same
} Format;

#define FROM_PYTORCH "export it to ONNX with torch.onnx.export(model, example, \"model.onnx\")"
#define FROM_KERAS "export it to ONNX with model.export(\"model.onnx\", format=\"onnx\") or tf2onnx"
#define SAVE_TENSORS "save its tensors as .npy or .safetensors"
#define WRITE_GRAPH "it has no graph: export the model to ONNX, or load it from a JSON graph"

static const Format formats[] = {
    {{NULL},
     "version https://git-lfs",
     0,
     "a Git LFS pointer, not the file itself",
     "fetch that with `git lfs pull`",
     NULL},
    {{".h5", ".hdf5"}, "\x89HDF", 0, "an HDF5 file, as Keras saves", FROM_KERAS, SAVE_TENSORS},
    {{".gguf"}, "GGUF", 0, "a GGUF file", "export the original model to ONNX", SAVE_TENSORS},
    {{".gz"}, "\x1F\x8B", 0, "compressed with gzip", "unpack it with gunzip", NULL},
    {{NULL}, "<!DOCTYPE", 0, "a web page", "download the raw file", NULL},
    {{".keras"}, NULL, 0, "a Keras model", FROM_KERAS, SAVE_TENSORS},
    {{".npz"}, NULL, 0, "a numpy archive", WRITE_GRAPH, "unzip it to get .npy files"},
    {{".pt", ".pth", ".ckpt"}, NULL, 0, "a PyTorch file", FROM_PYTORCH, SAVE_TENSORS},
    {{NULL},
     "PK\3\4",
     0,
     "a zip archive, as PyTorch and Keras save",
     "unpack it, or export the model to ONNX with torch.onnx.export or tf2onnx",
     SAVE_TENSORS},
    {{".pkl"}, "\x80\x02", 0, "a Python pickle, as PyTorch saves", FROM_PYTORCH, SAVE_TENSORS},
};

bool path_has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

bool bytes_have_at(Bytes bytes, size_t offset, const char *text) {
    size_t length = strlen(text);
    return bytes.size >= offset + length && memcmp(bytes.data + offset, text, length) == 0;
}

bool bytes_start_with(Bytes bytes, const char *prefix) { return bytes_have_at(bytes, 0, prefix); }

const char *enter_file(Context *context, const char *path) {
    const char *outer = context->place;
    context->place = outer ? format_string(context, "%s: %s", outer, path) : path;
    return outer;
}

// A .pt file is a zip archive too, so the first match in the table wins, by magic or by name.
static const Format *recognise(const char *path, Bytes contents) {
    const Format *by_name = NULL;
    for (const Format *format = formats; format < formats + COUNT_OF(formats); format++) {
        for (int i = 0; i < COUNT_OF(format->extensions) && format->extensions[i]; i++)
            if (!by_name && path_has_extension(path, format->extensions[i]))
                by_name = format;
        if (format->magic && bytes_have_at(contents, format->magic_offset, format->magic))
            return by_name ? by_name : format;
    }
    return by_name;
}

static void refuse(Context *context, const char *path, Bytes contents, bool is_model) {
    if (contents.size == 0)
        fail(context, "the file is empty");
    const Format *format = recognise(path, contents);
    if (format)
        fail(context, "this is %s; %s", format->description,
             is_model || !format->tensor_advice ? format->model_advice : format->tensor_advice);
}

void refuse_foreign_model(Context *context, const char *path, Bytes contents) {
    refuse(context, path, contents, true);
    if (bytes_start_with(contents, NPY_MAGIC) || path_has_extension(path, ".safetensors"))
        fail(context, "this is a file of tensors; " WRITE_GRAPH);
}

void refuse_foreign_tensors(Context *context, const char *path, Bytes contents) {
    refuse(context, path, contents, false);
}
