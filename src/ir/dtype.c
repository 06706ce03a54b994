// The table of element types, and conversions between them.
#include "ir/dtype.h"

#include "runtime/scalar.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "model files are read in place");

#define TINY_FLOAT(name, bits) \
    { #name, "uint8_t", 1, bits, CLASS_FLOAT, gk_decode_##name, gk_encode_##name }

static const DTypeInfo types[DTYPE_COUNT] = {
    [DTYPE_NONE] = {"none", "void", 0, 0, CLASS_SIGNED, NULL, NULL},
    [DTYPE_BOOL] = {"bool", "uint8_t", 1, 1, CLASS_SIGNED, NULL, NULL},
    [DTYPE_INT8] = {"int8", "int8_t", 1, 8, CLASS_SIGNED, NULL, NULL},
    [DTYPE_INT16] = {"int16", "int16_t", 2, 16, CLASS_SIGNED, NULL, NULL},
    [DTYPE_INT32] = {"int32", "int32_t", 4, 32, CLASS_SIGNED, NULL, NULL},
    [DTYPE_INT64] = {"int64", "int64_t", 8, 64, CLASS_SIGNED, NULL, NULL},
    [DTYPE_UINT8] = {"uint8", "uint8_t", 1, 8, CLASS_UNSIGNED, NULL, NULL},
    [DTYPE_UINT16] = {"uint16", "uint16_t", 2, 16, CLASS_UNSIGNED, NULL, NULL},
    [DTYPE_UINT32] = {"uint32", "uint32_t", 4, 32, CLASS_UNSIGNED, NULL, NULL},
    [DTYPE_UINT64] = {"uint64", "uint64_t", 8, 64, CLASS_UNSIGNED, NULL, NULL},
    [DTYPE_FLOAT16] = {"float16", "uint16_t", 2, 16, CLASS_FLOAT, gk_decode_float16,
                       gk_encode_float16},
    [DTYPE_BFLOAT16] = {"bfloat16", "uint16_t", 2, 16, CLASS_FLOAT, gk_decode_bfloat16,
                        gk_encode_bfloat16},
    [DTYPE_FLOAT32] = {"float32", "float", 4, 32, CLASS_FLOAT, NULL, NULL},
    [DTYPE_FLOAT64] = {"float64", "double", 8, 64, CLASS_DOUBLE, NULL, NULL},
    [DTYPE_INT4] = {"int4", "int8_t", 1, 4, CLASS_SIGNED, NULL, NULL},
    [DTYPE_UINT4] = {"uint4", "uint8_t", 1, 4, CLASS_UNSIGNED, NULL, NULL},
    [DTYPE_INT2] = {"int2", "int8_t", 1, 2, CLASS_SIGNED, NULL, NULL},
    [DTYPE_UINT2] = {"uint2", "uint8_t", 1, 2, CLASS_UNSIGNED, NULL, NULL},
    [DTYPE_FLOAT8_E4M3FN] = TINY_FLOAT(float8_e4m3fn, 8),
    [DTYPE_FLOAT8_E4M3FNUZ] = TINY_FLOAT(float8_e4m3fnuz, 8),
    [DTYPE_FLOAT8_E5M2] = TINY_FLOAT(float8_e5m2, 8),
    [DTYPE_FLOAT8_E5M2FNUZ] = TINY_FLOAT(float8_e5m2fnuz, 8),
    [DTYPE_FLOAT8_E8M0] = TINY_FLOAT(float8_e8m0, 8),
    [DTYPE_FLOAT4_E2M1] = TINY_FLOAT(float4_e2m1, 4),
    [DTYPE_FLOAT6_E2M3] = TINY_FLOAT(float6_e2m3, 6),
    [DTYPE_FLOAT6_E3M2] = TINY_FLOAT(float6_e3m2, 6),
};

const DTypeInfo *dtype_info(DType dtype) { return &types[dtype]; }

DType dtype_from_name(const char *name) {
    for (DType dtype = DTYPE_BOOL; dtype < DTYPE_COUNT; dtype++)
        if (strcmp(types[dtype].name, name) == 0)
            return dtype;
    return DTYPE_NONE;
}

DType dtype_computed(DType dtype) { return types[dtype].decode ? DTYPE_FLOAT32 : dtype; }

DType dtype_common(DType left, DType right) {
    if (dtype_is_float(left) != dtype_is_float(right))
        return dtype_is_float(left) ? left : right;
    return types[right].bits > types[left].bits ? right : left;
}

Scalar dtype_highest(DType dtype) {
    if (dtype_is_float(dtype))
        return (Scalar){.real = INFINITY};
    int bits = types[dtype].bits - (dtype != DTYPE_BOOL && dtype_class(dtype) == CLASS_SIGNED);
    return (Scalar){.integer = (int64_t)(gk_shift_left(1, (uint64_t)bits) - 1)};
}

Scalar dtype_lowest(DType dtype) {
    if (dtype_is_float(dtype))
        return (Scalar){.real = -INFINITY};
    bool is_signed = dtype != DTYPE_BOOL && dtype_class(dtype) == CLASS_SIGNED;
    return (Scalar){.integer = is_signed ? ~dtype_highest(dtype).integer : 0};
}

static int64_t wrap(int64_t value, DType dtype) {
    if (dtype == DTYPE_BOOL)
        return value != 0;
    int spare = 64 - types[dtype].bits;
    uint64_t high = gk_shift_left((uint64_t)value, (uint64_t)spare);
    return dtype_class(dtype) == CLASS_SIGNED ? gk_shift_right((int64_t)high, spare)
                                              : (int64_t)(high >> spare);
}

static float to_float(Scalar value, DType from) {
    if (dtype_is_float(from))
        return (float)value.real;
    return from == DTYPE_UINT64 ? (float)(uint64_t)value.integer : (float)value.integer;
}

static float to_odd_float(Scalar value, DType from) {
    if (dtype_is_float(from))
        return gk_odd_float(value.real);
    return from == DTYPE_UINT64 ? gk_odd_float_of_unsigned((uint64_t)value.integer)
                                : gk_odd_float_of_signed(value.integer);
}

Scalar scalar_cast(Scalar value, DType from, DType to) {
    if (types[to].decode)
        return (Scalar){.real = types[to].decode(types[to].encode(to_odd_float(value, from)))};
    if (to == DTYPE_FLOAT32)
        return (Scalar){.real = to_float(value, from)};
    if (to == DTYPE_FLOAT64 && from == DTYPE_UINT64)
        return (Scalar){.real = (double)(uint64_t)value.integer};
    if (to == DTYPE_FLOAT64)
        return dtype_is_float(from) ? value : (Scalar){.real = (double)value.integer};
    if (!dtype_is_float(from))
        return (Scalar){.integer = wrap(value.integer, to)};
    if (to == DTYPE_BOOL)
        return (Scalar){.integer = value.real != 0};
    if (to == DTYPE_UINT64)
        return (Scalar){.integer = (int64_t)gk_truncate_unsigned(value.real)};
    return (Scalar){.integer = wrap(gk_truncate(value.real), to)};
}

Scalar scalar_read(const void *data, DType dtype, int64_t position) {
    const DTypeInfo *type = &types[dtype];
    Scalar bits = {.integer = 0};
    memcpy(&bits, (const char *)data + position * type->bytes, (size_t)type->bytes);
    if (type->type_class == CLASS_FLOAT)
        return (Scalar){.real =
                            (type->decode ? type->decode : gk_bits_float)((uint32_t)bits.integer)};
    return dtype == DTYPE_FLOAT64 ? bits : (Scalar){.integer = wrap(bits.integer, dtype)};
}

void scalar_write(void *data, DType dtype, int64_t position, Scalar value) {
    const DTypeInfo *type = &types[dtype];
    if (type->type_class == CLASS_FLOAT)
        value.integer = (type->encode ? type->encode : gk_float_bits)((float)value.real);
    memcpy((char *)data + position * type->bytes, &value, (size_t)type->bytes);
}
