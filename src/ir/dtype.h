// Element types, and single values of them.
#ifndef GRAPHCC_IR_DTYPE_H
#define GRAPHCC_IR_DTYPE_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    DTYPE_NONE,
    DTYPE_BOOL,
    DTYPE_INT8,
    DTYPE_INT16,
    DTYPE_INT32,
    DTYPE_INT64,
    DTYPE_UINT8,
    DTYPE_UINT16,
    DTYPE_UINT32,
    DTYPE_UINT64,
    DTYPE_FLOAT16,
    DTYPE_BFLOAT16,
    DTYPE_FLOAT32,
    DTYPE_FLOAT64,
    // The types of quantized models. In memory, each element takes a whole byte.
    DTYPE_INT4,
    DTYPE_UINT4,
    DTYPE_INT2,
    DTYPE_UINT2,
    DTYPE_FLOAT8_E4M3FN,
    DTYPE_FLOAT8_E4M3FNUZ,
    DTYPE_FLOAT8_E5M2,
    DTYPE_FLOAT8_E5M2FNUZ,
    DTYPE_FLOAT8_E8M0,
    DTYPE_FLOAT4_E2M1,
    DTYPE_FLOAT6_E2M3,
    DTYPE_FLOAT6_E3M2,
    DTYPE_COUNT
} DType;

// The C type in which values are computed: float, double, int64_t or uint64_t. Narrower integers
// wrap after each operation. Narrower floats are for storage, and round only in a cast or a store.
typedef enum { CLASS_FLOAT, CLASS_DOUBLE, CLASS_SIGNED, CLASS_UNSIGNED, CLASS_COUNT } TypeClass;

typedef struct {
    const char *name;
    const char *c_type; // of an element in memory
    int bytes, bits;
    TypeClass type_class;
    // Narrow floats only. Generated code calls them gk_decode_NAME and gk_encode_NAME.
    float (*decode)(uint32_t);
    uint32_t (*encode)(float);
} DTypeInfo;

// Floats of every width use `real`. Integers and bool use `integer`; uint64 keeps its bits there.
typedef union {
    double real;
    int64_t integer;
} Scalar;

const DTypeInfo *dtype_info(DType dtype);
static inline const char *dtype_name(DType dtype) { return dtype_info(dtype)->name; }
static inline int dtype_bytes(DType dtype) { return dtype_info(dtype)->bytes; }
static inline TypeClass dtype_class(DType dtype) { return dtype_info(dtype)->type_class; }
static inline bool dtype_is_float(DType dtype) { return dtype_class(dtype) <= CLASS_DOUBLE; }
static inline bool dtype_is_integer(DType dtype) {
    return !dtype_is_float(dtype) && dtype != DTYPE_BOOL;
}

// DTYPE_NONE if no type has exactly this name.
DType dtype_from_name(const char *name);
// The type of arithmetic on `dtype`: float32 for narrow floats, otherwise itself.
DType dtype_computed(DType dtype);
// A float beats an integer, an integer beats bool, then the wider wins, then the left one.
DType dtype_common(DType left, DType right);

// The least and greatest values: infinities for floats.
Scalar dtype_lowest(DType dtype);
Scalar dtype_highest(DType dtype);

// Converts as a cast in generated code does: integers wrap, and floats truncate to integers.
Scalar scalar_cast(Scalar value, DType from, DType to);
// Element `position` of an array, which need not be aligned.
Scalar scalar_read(const void *data, DType dtype, int64_t position);
void scalar_write(void *data, DType dtype, int64_t position, Scalar value);

#endif
