// The floats of 8 bits and fewer, against what their formats define.
#include <criterion/criterion.h>
#include <math.h>

#include "ir/dtype.h"

static const struct {
    DType dtype;
    float least, most; // of the positive values
    float overflow;    // what a far larger value becomes
} formats[] = {
    {DTYPE_FLOAT8_E4M3FN, 0x1p-9f, 448, NAN},
    {DTYPE_FLOAT8_E4M3FNUZ, 0x1p-10f, 240, NAN},
    {DTYPE_FLOAT8_E5M2, 0x1p-16f, 57344, INFINITY},
    {DTYPE_FLOAT8_E5M2FNUZ, 0x1p-17f, 57344, NAN},
    {DTYPE_FLOAT4_E2M1, 0.5f, 6, 6},
    {DTYPE_FLOAT6_E2M3, 0.125f, 7.5f, 7.5f},
    {DTYPE_FLOAT6_E3M2, 0.0625f, 28, 28},
};

Test(narrow_float, rounds_to_nearest_even) {
    for (size_t k = 0; k < sizeof formats / sizeof *formats; k++) {
        const DTypeInfo *type = dtype_info(formats[k].dtype);
        uint32_t code = 0, sign = 1u << (type->bits - 1);
        cr_expect_eq(type->decode(1), formats[k].least);
        for (; type->decode(code) < formats[k].most; code++) {
            float low = type->decode(code), high = type->decode(code + 1),
                  middle = (low + high) / 2;
            cr_expect_eq(type->encode(low), code);
            cr_expect_eq(type->encode(-high), sign | (code + 1));
            cr_expect_eq(type->encode(nextafterf(middle, low)), code);
            cr_expect_eq(type->encode(middle), code + code % 2);
            cr_expect_eq(type->encode(nextafterf(middle, high)), code + 1);
        }
        cr_expect_eq(type->decode(code), formats[k].most);
        float overflow = type->decode(type->encode(1e9f));
        cr_expect(isnan(formats[k].overflow) ? isnan(overflow) : overflow == formats[k].overflow);
        cr_expect(type->bits < 8 || isnan(type->decode(type->encode(NAN))));
    }
}

Test(narrow_float, holds_powers_of_two) {
    const DTypeInfo *type = dtype_info(DTYPE_FLOAT8_E8M0);
    for (uint32_t code = 0; code < 255; code++) {
        cr_expect_eq(type->decode(code), ldexpf(1, (int)code - 127));
        cr_expect_eq(type->encode(type->decode(code) * 1.25f), code);
        cr_expect_eq(type->encode(type->decode(code) * 1.5f), code + 1);
    }
    cr_expect(isnan(type->decode(255)));
}
