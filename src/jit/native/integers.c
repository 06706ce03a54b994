// The primitives of int32 on strips.
#include "schedule/integers.h"
#include "jit/native/native.h"
#include "runtime/simd/integers.h"

GK_INLINE gk_ints get(const int32_t *strip, int at) {
    return gk_ints_load(strip + at, 4, 1, GK_INTS);
}

GK_INLINE void put(int32_t *strip, int at, gk_ints value) {
    gk_ints_store(strip + at, value, 4, GK_INTS);
}

GK_INLINE void load_as(const gk_segments *segments, int32_t *strip, const char *from, int size,
                       int is_signed, gk_access access) {
    for (int k = 0, count = segments->count, pitch = segments->pitch; k < count;
         k++, strip += pitch) {
        const char *first = from + segment_offset(segments, k, access) * size;
        int at = 0, length = segments->at[k].length;
        for (; access.column_stride == 1 && at + GK_INTS <= length; at += GK_INTS)
            put(strip, at, gk_ints_load(first + (ptrdiff_t)at * size, size, is_signed, GK_INTS));
        for (; access.column_stride == 0 && at < length; at += GK_INTS)
            put(strip, at, gk_ints_splat(gk_int_at(first, 0, size, is_signed)));
        for (int rest = at; rest < pitch; rest += GK_INTS)
            put(strip, rest, gk_ints_splat(0));
        for (; at < length; at++)
            strip[at] = gk_int_at(first, at * access.column_stride, size, is_signed);
    }
}

static void load(const gk_segments *segments, int32_t *strip, const void *from, int size,
                 int is_signed, const gk_access *access) {
    if (size == 1 && is_signed)
        load_as(segments, strip, from, 1, 1, *access);
    else if (size == 4)
        load_as(segments, strip, from, 4, 1, *access);
    else
        load_as(segments, strip, from, size, is_signed, *access);
}

GK_INLINE void store_as(const gk_segments *segments, char *to, const int32_t *strip, int size,
                        gk_access access) {
    for (int k = 0, count = segments->count, pitch = segments->pitch; k < count;
         k++, strip += pitch) {
        char *first = to + segment_offset(segments, k, access) * size;
        int at = 0, length = segments->at[k].length;
        for (; access.column_stride == 1 && at + GK_INTS <= length; at += GK_INTS)
            gk_ints_store(first + (ptrdiff_t)at * size, get(strip, at), size, GK_INTS);
        for (; at < length; at++)
            gk_set_int(first, at * access.column_stride, strip[at], size);
    }
}

static void store(const gk_segments *segments, void *to, const int32_t *strip, int size,
                  const gk_access *access) {
    if (size == 1)
        store_as(segments, to, strip, 1, *access);
    else
        store_as(segments, to, strip, size, *access);
}

static void fill(int32_t *strip, int32_t value, int size) {
    for (int at = 0; at < size; at += GK_INTS)
        put(strip, at, gk_ints_splat(value));
}

static void truncate_floats(int32_t *strip, const float *values, int size) {
    for (int at = 0; at < size; at += GK_INTS)
        put(strip, at, gk_ints_of_floats(values + at, GK_INTS));
}

#define DEFINE_APPLY(OP, name)                                                                 \
    static void apply_##OP(int32_t *strip, const int32_t *a, const int32_t *b, int32_t number, \
                           int size) {                                                         \
        for (int at = 0; b && at < size; at += GK_INTS)                                        \
            put(strip, at, gk_ints_##name(get(a, at), get(b, at)));                            \
        for (int at = 0; !b && at < size; at += GK_INTS)                                       \
            put(strip, at, gk_ints_##name(get(a, at), gk_ints_splat(number)));                 \
    }
INTEGER_PRIMITIVES(DEFINE_APPLY)

void NATIVE_NAME(add_integers)(gk_library *library) {
    library->load_ints = load;
    library->store_ints = store;
    library->fill_ints = fill;
    library->truncate = truncate_floats;
#define ADD_APPLY(OP, name) library->apply_ints[OP_##OP] = apply_##OP;
    INTEGER_PRIMITIVES(ADD_APPLY)
}
