// The formats that people give by mistake, and the advice for each.
#include "parse/foreign.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "parse/hdf5_file.h"
#include "parse/npy.h"
#include "parse/zip.h"

typedef struct {
    const char *extensions[3]; // any of these names it
    const char *magic;
    size_t magic_offset;
    const char *description;
    const char *model_advice;
    const char *tensor_advice; // NULL if it is the same
} Format;

#define FROM_PYTORCH "export it to ONNX with torch.onnx.export(model, example, \"model.onnx\")"
#define FROM_XGBOOST "load it in Python, and convert it to ONNX with onnxmltools.convert_xgboost"
#define FROM_LIGHTGBM "load it in Python, and convert it to ONNX with onnxmltools.convert_lightgbm"
#define FROM_GGUF "export the Hugging Face model that it was made from, with graphcc-export"
#define FROM_PICKLE                                                                  \
    "load it in Python, and export it to ONNX: with torch.onnx.export for PyTorch, " \
    "skl2onnx.to_onnx for scikit-learn, or onnxmltools for XGBoost and LightGBM"
#define SAVE_TENSORS "save its tensors as .npy or .safetensors"
#define WRITE_GRAPH "it has no graph: export the model to ONNX, or load it from a JSON graph"

static const Format formats[] = {
    {{NULL},
     "version https://git-lfs",
     0,
     "a Git LFS pointer, not the file itself",
     "fetch that with `git lfs pull`",
     NULL},
    {{NULL}, "{\"learner\":", 0, "an XGBoost model", FROM_XGBOOST, NULL},
    {{".ubj", ".xgb"}, "learner{", 10, "an XGBoost model", FROM_XGBOOST, NULL},
    {{NULL}, "binf", 0, "an XGBoost model", FROM_XGBOOST, NULL},
    {{".lgb"}, "tree\nversion=", 0, "a LightGBM model", FROM_LIGHTGBM, NULL},
    {{NULL}, "tree\r\nversion=", 0, "a LightGBM model", FROM_LIGHTGBM, NULL},
    {{".gguf"}, "GGUF", 0, "a GGUF file", FROM_GGUF, SAVE_TENSORS},
    {{".gz"}, "\x1F\x8B", 0, "compressed with gzip", "unpack it with gunzip", NULL},
    {{NULL}, "<!DOCTYPE", 0, "a web page", "download the raw file", NULL},
    {{".npz"}, NULL, 0, "a numpy archive", WRITE_GRAPH, "unzip it to get .npy files"},
    {{".pt", ".pth", ".ckpt"}, NULL, 0, "a PyTorch file", FROM_PYTORCH, SAVE_TENSORS},
    {{".pt2"}, NULL, 0, "a PyTorch file", FROM_PYTORCH, SAVE_TENSORS},
    {{NULL},
     ZIP_MAGIC,
     0,
     "a zip archive, as PyTorch saves",
     "unpack it, or " FROM_PYTORCH,
     SAVE_TENSORS},
    {{".pkl", ".joblib"}, "\x80\x02", 0, "a Python pickle", FROM_PICKLE, SAVE_TENSORS},
    {{".pickle"}, "\x80\x04\x95", 0, "a Python pickle", FROM_PICKLE, SAVE_TENSORS},
    {{NULL}, "\x80\x05\x95", 0, "a Python pickle", FROM_PICKLE, SAVE_TENSORS},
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

// Keras puts metadata.json first in an archive, which tells one that has no name.
static bool is_keras(const char *path, Bytes contents) {
    enum { FIRST_MEMBER_NAME = 30 };
    return bytes_start_with(contents, HDF5_MAGIC) ||
           (bytes_start_with(contents, ZIP_MAGIC) &&
            (path_has_extension(path, ".keras") ||
             bytes_have_at(contents, FIRST_MEMBER_NAME, "metadata.json")));
}

void refuse_foreign_model(Context *context, const char *path, Bytes contents) {
    if (is_keras(path, contents))
        return;
    refuse(context, path, contents, true);
    if (bytes_start_with(contents, NPY_MAGIC) || path_has_extension(path, ".safetensors"))
        fail(context, "this is a file of tensors; " WRITE_GRAPH);
}

void refuse_foreign_tensors(Context *context, const char *path, Bytes contents) {
    if (is_keras(path, contents))
        fail(context, "this is a Keras or HDF5 file; " SAVE_TENSORS);
    refuse(context, path, contents, false);
}
