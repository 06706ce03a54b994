// ONNX's TensorProto and SparseTensorProto. Private to the ONNX reader.
#ifndef GRAPHCC_PARSE_ONNX_TENSOR_H
#define GRAPHCC_PARSE_ONNX_TENSOR_H

#include "base/map.h"
#include "model/model.h"
#include "parse/protobuf.h"

// The external data files that have been mapped, each once. A zeroed one is empty.
typedef struct {
    Map by_path;
    StringList paths;
    size_t dense_bytes; // that the model's sparse tensors take
} ExternalFiles;

ModelConstant onnx_parse_tensor(Message tensor, ExternalFiles *files);
// The result is dense.
ModelConstant onnx_parse_sparse_tensor(Message sparse, ExternalFiles *files);

#endif
