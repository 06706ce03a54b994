// Reads and writes .npy files: a magic string, a Python dictionary, and the elements.
#include "parse/npy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "model/array.h"
#include "parse/write.h"

enum { MAGIC_BYTES = sizeof NPY_MAGIC - 1, HEADER_ALIGNMENT = 64 };

// numpy's letter for each type that it has. The others are raw items, 'V'.
static char type_letter(DType dtype) {
    static const char letters[DTYPE_COUNT] = {
        [DTYPE_BOOL] = 'b',   [DTYPE_INT8] = 'i',    [DTYPE_INT16] = 'i',   [DTYPE_INT32] = 'i',
        [DTYPE_INT64] = 'i',  [DTYPE_UINT8] = 'u',   [DTYPE_UINT16] = 'u',  [DTYPE_UINT32] = 'u',
        [DTYPE_UINT64] = 'u', [DTYPE_FLOAT16] = 'f', [DTYPE_FLOAT32] = 'f', [DTYPE_FLOAT64] = 'f'};
    return (char)(letters[dtype] ? letters[dtype] : 'V');
}

static const char *type_code(Context *context, DType dtype) {
    return format_string(context, "%c%d", type_letter(dtype), dtype_bytes(dtype));
}

// The text that follows `'key':` in the header.
static const char *header_value(Context *context, const char *header, const char *key) {
    const char *value = strstr(header, key);
    if (!value || !(value = strchr(value, ':')))
        fail(context, "the .npy header has no '%s'", key);
    return value + 1 + strspn(value + 1, " ");
}

static DType parse_type(Context *context, const char *value, DType wanted, bool *is_big_endian) {
    if (*value != '\'' && *value != '"')
        fail(context, "the array holds records; save one numeric field of it");
    const char *code = copy_string(context, value + 1, strcspn(value + 1, "'\""));
    *is_big_endian = *code == '>';
    const char *bare = code + strspn(code, "<>|=");
    if (strcmp(bare, type_code(context, wanted)) == 0 && wanted != DTYPE_NONE)
        return wanted;
    if (strcmp(bare, "f1") == 0) // ml_dtypes calls only this one a float, and the others raw
        return DTYPE_FLOAT8_E5M2;
    if (strcmp(bare, "V1") == 0)
        fail(context, "the array holds raw bytes, so the model must state which narrow type it is");
    for (DType dtype = DTYPE_BOOL; dtype < DTYPE_COUNT; dtype++)
        if (strcmp(bare, type_code(context, dtype)) == 0)
            return dtype;
    fail(context, "the element type '%s' is not supported; save the array .astype(\"float32\")",
         code);
}

static void parse_shape(Context *context, const char *value, Array *array) {
    const char *at = *value == '(' ? value + 1 : "";
    for (at += strspn(at, " "); *at >= '0' && *at <= '9'; at += strspn(at, "L, ")) {
        char *end = NULL;
        array_add_axis(context, array, strtoll(at, &end, 10));
        at = end;
    }
    if (*at != ')')
        fail(context, "the .npy header has a malformed shape");
}

// A copy in row-major order with little-endian elements.
static const void *rearranged(Context *context, const Array *array, bool is_fortran,
                              bool is_big_endian) {
    int width = dtype_bytes(array->dtype);
    int64_t strides[MAX_RANK] = {0};
    int64_t stride = width;
    for (int i = 0; i < array->rank; i++) {
        int axis = is_fortran ? i : array->rank - 1 - i;
        strides[axis] = stride;
        stride *= array->sizes[axis];
    }
    char *copy = buffer_allocate(context, array_bytes(array));
    const char *source = array->data;
    int64_t position[MAX_RANK] = {0};
    int64_t offset = 0;
    for (char *to = copy, *end = copy + array_bytes(array); to < end; to += width) {
        for (int byte = 0; byte < width; byte++)
            to[byte] = source[offset + (is_big_endian ? width - 1 - byte : byte)];
        for (int axis = array->rank - 1; axis >= 0; axis--) {
            offset += strides[axis];
            if (++position[axis] < array->sizes[axis])
                break;
            offset -= position[axis] * strides[axis];
            position[axis] = 0;
        }
    }
    return copy;
}

Array npy_parse(Context *context, const void *data, size_t bytes, DType wanted) {
    const char *file = data;
    if (bytes < MAGIC_BYTES + 6 || memcmp(file, NPY_MAGIC, MAGIC_BYTES) != 0)
        fail(context, "this is not a .npy file; write one with numpy.save");
    int version = (unsigned char)file[MAGIC_BYTES];
    if (version < 1 || version > 3)
        fail(context, "version %d of .npy is not supported; 1 to 3 are", version);
    DType length_type = version == 1 ? DTYPE_UINT16 : DTYPE_UINT32;
    size_t start = MAGIC_BYTES + 2 + (size_t)dtype_bytes(length_type);
    size_t length = (size_t)scalar_read(file + MAGIC_BYTES + 2, length_type, 0).integer;
    if (length > bytes - start)
        fail(context, "the file is cut off in its header");

    const char *header = copy_string(context, file + start, length);
    bool is_big_endian = false;
    Array array = {.data = file + start + length};
    array.dtype =
        parse_type(context, header_value(context, header, "descr"), wanted, &is_big_endian);
    parse_shape(context, header_value(context, header, "shape"), &array);
    bool is_fortran = *header_value(context, header, "fortran_order") == 'T';
    if (array_bytes(&array) > bytes - start - length)
        fail(context, "the file is cut off: %s%s needs %zu bytes, and it has %zu",
             dtype_name(array.dtype), array_shape_text(context, &array), array_bytes(&array),
             bytes - start - length);
    if (is_fortran || is_big_endian)
        array.data = rearranged(context, &array, is_fortran, is_big_endian);
    return array;
}

void write_npy(Context *context, FILE *file, const Array *array) {
    bool has_order = dtype_bytes(array->dtype) > 1 && type_letter(array->dtype) != 'V';
    Text header = {.context = context};
    text_printf(&header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                has_order ? '<' : '|', type_code(context, array->dtype));
    for (int axis = 0; axis < array->rank; axis++)
        text_printf(&header, "%s%" PRId64, axis ? ", " : "", array->sizes[axis]);
    text_add(&header, array->rank == 1 ? ",), }" : "), }");
    while ((MAGIC_BYTES + 4 + header.length + 1) % HEADER_ALIGNMENT)
        text_add(&header, " ");
    text_add(&header, "\n");

    uint16_t length = (uint16_t)header.length;
    fwrite(NPY_MAGIC "\1", 1, MAGIC_BYTES + 2, file); // the terminator is the minor version
    fwrite(&length, sizeof length, 1, file);
    fputs(text_string(&header), file);
    if (array_bytes(array))
        fwrite(array->data, 1, array_bytes(array), file);
}
