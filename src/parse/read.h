// Models and tensors from files, whatever their format. All results live as long as the context.
#ifndef GRAPHCC_PARSE_READ_H
#define GRAPHCC_PARSE_READ_H

#include "model/model.h"

// A JSON graph, an ONNX or TFLite model, or a Tile function. The extension decides, in any case;
// without a known one, the content does.
Model *read_model(Context *context, const char *path);

// The same for bytes that outlive the context. `path` names them in messages, and weight files are
// looked for beside it.
Model *read_model_bytes(Context *context, const char *path, const void *data, size_t bytes);

// A .npy file, or an ONNX TensorProto (.pb). Only the latter can have a name; else it is "".
ModelConstant read_tensor(Context *context, const char *path);
// The same, but raw items in a .npy file are taken as `wanted` if they have its width. Nothing is
// converted.
ModelConstant read_tensor_for(Context *context, const char *path, DType wanted);

#endif
