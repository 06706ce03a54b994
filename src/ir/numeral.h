// Values as text.
#ifndef GRAPHCC_IR_NUMERAL_H
#define GRAPHCC_IR_NUMERAL_H

#include "ir/dtype.h"

typedef struct {
    char text[32];
} Numeral;

// "true", "-3", "nan", or the fewest digits from six up that read back as the same float.
Numeral scalar_numeral(Scalar value, DType dtype);

#endif
