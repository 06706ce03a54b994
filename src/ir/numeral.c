// Prints a value so that it reads back the same.
#include "ir/numeral.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

Numeral scalar_numeral(Scalar value, DType dtype) {
    Numeral numeral = {"nan"};
    if (dtype == DTYPE_BOOL)
        return value.integer ? (Numeral){"true"} : (Numeral){"false"};
    if (!dtype_is_float(dtype)) {
        snprintf(numeral.text, sizeof numeral.text, dtype == DTYPE_UINT64 ? "%" PRIu64 : "%" PRId64,
                 value.integer);
        return numeral;
    }
    for (int digits = 6; digits <= 17 && !isnan(value.real); digits++) {
        snprintf(numeral.text, sizeof numeral.text, "%.*g", digits, value.real);
        Scalar read = {.real = strtod(numeral.text, NULL)};
        if (scalar_cast(read, DTYPE_FLOAT64, dtype).real == value.real)
            break;
    }
    return numeral;
}
