// The scalar functions of runtime/scalar.h that have two forms.
#include <criterion/criterion.h>

#include "runtime/scalar.h"

Test(scalar, truncates_floats_as_it_does_doubles) {
    const uint32_t fractions[] = {0, 1, 0x123457, 0x400000, 0x7fffff};
    for (uint32_t sign_and_exponent = 0; sign_and_exponent < 512; sign_and_exponent++) {
        for (size_t k = 0; k < sizeof fractions / sizeof *fractions; k++) {
            uint32_t bits = sign_and_exponent << 23 | fractions[k];
            float x = 0;
            memcpy(&x, &bits, sizeof x);
            cr_assert_eq(gk_truncate_float(x), gk_truncate(x), "for %a", x);
        }
    }
}
