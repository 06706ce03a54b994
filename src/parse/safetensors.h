// Reading safetensors files.
#ifndef GRAPHCC_PARSE_SAFETENSORS_H
#define GRAPHCC_PARSE_SAFETENSORS_H

#include "base/file.h"
#include "model/model.h"

typedef struct Safetensors Safetensors;

// The one key of a header that is not a tensor's name.
#define SAFETENSORS_METADATA "__metadata__"

const Safetensors *safetensors_open(Context *context, const char *path);
// The same for contents that outlive the context.
const Safetensors *safetensors_parse(Context *context, const char *path, Bytes contents);
// A view of the file. Only the tensors that are asked for need to have a supported type.
Array safetensors_get(Context *context, const Safetensors *file, const char *key);

bool safetensors_has_type(DType dtype);

#endif
