// Makes the table from the runtime's rows, so that the two cannot differ.
#include "target/formats.h"

#include <math.h>
#include <string.h>

#include "runtime/formats.h"

#define AS_ROW(constant, name, element, most, ...) {#constant, name, most},
const Format formats[] = {{"GK_FLOAT32", "float32", INFINITY}, GK_FORMATS(AS_ROW){0}};

const Format *find_format(DType dtype) {
    const Format *format = formats;
    while (format->name && strcmp(format->name, dtype_info(dtype)->name) != 0)
        format++;
    return format->name ? format : NULL;
}

const Format *format_of(Expr stored) {
    ENSURE(stored->pool->context, find_format(stored->dtype));
    return find_format(stored->dtype);
}
