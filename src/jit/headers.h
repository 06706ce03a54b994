// The types and macros of C99's headers, for the user's C under libtcc.
#ifndef GRAPHCC_JIT_HEADERS_H
#define GRAPHCC_JIT_HEADERS_H

#include "base/text.h"

// What <float.h>, <limits.h>, <math.h>, <stdbool.h>, <stddef.h> and <stdint.h> have beyond
// c_library_text.
void append_standard_headers(Text *text);

#endif
