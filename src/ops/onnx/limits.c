// The operators that are out of scope, and the newest opsets.
#include "ops/onnx/limits.h"

#include <string.h>

static const char no_strings[] =
    "string tensors are not supported, so encode text outside the model";
static const char no_maps[] = "maps are not supported, so pass a tensor instead";

static const struct {
    const char *prefix, *reason;
} exclusions[] = {
    {"onnx.String", no_strings},
    {"onnx.RegexFullMatch", no_strings},
    {"onnx.ai.onnx.ml.CategoryMapper", no_strings},
    {"onnx.ai.onnx.ml.CastMap", no_maps},
    {"onnx.ai.onnx.ml.DictVectorizer", no_maps},
    {"onnx.ImageDecoder", "image decoding is not supported, so pass the pixels instead"},
    {"onnx.ai.onnx.preview.training.", "the training domain is not supported, but --grad is"},
    {"onnx.com.microsoft.nchwc.",
     "it is laid out for one CPU, so save the model at ORT_ENABLE_EXTENDED, not ORT_ENABLE_ALL"},
    {"onnx.com.microsoft.", "it is one of ONNX Runtime's own that graphcc lacks, so use the model "
                            "from before its optimizer ran"},
};

static const Opset newest[] = {{"", 29}, {"ai.onnx.ml", 5}, {"ai.onnx.preview", 1}};

const char *onnx_exclusion(const char *op) {
    for (int k = 0; k < COUNT_OF(exclusions); k++)
        if (strncmp(op, exclusions[k].prefix, strlen(exclusions[k].prefix)) == 0)
            return exclusions[k].reason;
    return NULL;
}

void onnx_check_opsets(Context *context, const Model *model) {
    FOR_EACH (opset, model->opsets)
        for (int k = 0; k < COUNT_OF(newest); k++)
            if (strcmp(opset.domain, newest[k].domain) == 0 && opset.version > newest[k].version)
                fail(context, "opset %d of %s is too new; export the model at opset %d or below",
                     opset.version, *opset.domain ? opset.domain : "ai.onnx", newest[k].version);
}
