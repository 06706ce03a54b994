// The table of TensorProto.DataType.
#include "model/onnx_type.h"

#include <inttypes.h>

enum { STRING = 8, COMPLEX64 = 14, COMPLEX128 = 15 };

static const DType types[] = {
    [1] = DTYPE_FLOAT32,
    [2] = DTYPE_UINT8,
    [3] = DTYPE_INT8,
    [4] = DTYPE_UINT16,
    [5] = DTYPE_INT16,
    [6] = DTYPE_INT32,
    [7] = DTYPE_INT64,
    [9] = DTYPE_BOOL,
    [10] = DTYPE_FLOAT16,
    [11] = DTYPE_FLOAT64,
    [12] = DTYPE_UINT32,
    [13] = DTYPE_UINT64,
    [16] = DTYPE_BFLOAT16,
    [17] = DTYPE_FLOAT8_E4M3FN,
    [18] = DTYPE_FLOAT8_E4M3FNUZ,
    [19] = DTYPE_FLOAT8_E5M2,
    [20] = DTYPE_FLOAT8_E5M2FNUZ,
    [21] = DTYPE_UINT4,
    [22] = DTYPE_INT4,
    [23] = DTYPE_FLOAT4_E2M1,
    [24] = DTYPE_FLOAT8_E8M0,
    [25] = DTYPE_UINT2,
    [26] = DTYPE_INT2,
    [27] = DTYPE_FLOAT6_E2M3,
    [28] = DTYPE_FLOAT6_E3M2,
};

DType onnx_type_find(int64_t code) {
    return code >= 0 && code < COUNT_OF(types) ? types[code] : DTYPE_NONE;
}

DType onnx_type_require(Context *context, int64_t code, const char *user) {
    if (code == STRING)
        fail(context, "%s: string tensors are not supported; pass numbers instead", user);
    if (code == COMPLEX64 || code == COMPLEX128)
        fail(context, "%s: complex tensors are not supported; use a last axis of size 2", user);
    if (onnx_type_find(code) == DTYPE_NONE)
        fail(context, "%s: ONNX element type %" PRId64 " is unknown", user, code);
    return types[code];
}
