// The vector primitives on strips.
#include "emit/strips/values.h"
#include "jit/native/native.h"
#include "runtime/simd/math.h"

GK_INLINE gk_vector get(const void *strip, int at) {
    return gk_load((const float *)strip + at, GK_LANES);
}

GK_INLINE void put(void *strip, int at, gk_vector value) {
    gk_store((float *)strip + at, value, GK_LANES);
}

GK_INLINE gk_vector truth(gk_mask mask) { return gk_select(mask, gk_splat(1), gk_splat(0)); }

static int block(gk_segments *segments, ptrdiff_t rows, int most_rows, ptrdiff_t columns) {
    int length = (int)gk_least(columns, GK_STRIP_FLOATS);
    segments->count = (int)gk_least(rows, most_rows);
    segments->pitch = (length + GK_LANES - 1) / GK_LANES * GK_LANES;
    segments->is_dense = segments->pitch == length;
    for (int k = 0; k < segments->count; k++) {
        segments->at[k].row = k;
        segments->at[k].column = 0;
        segments->at[k].length = length;
    }
    return segments->size = segments->count * segments->pitch;
}

GK_INLINE bool is_a_strip(const gk_segments *segments, gk_access access) {
    return segments->is_dense && access.column_stride == 1 && !access.has_offsets &&
           (segments->count == 1 || access.row_stride == segments->pitch);
}

GK_INLINE gk_vector load_lanes(const void *from, ptrdiff_t stride, int format, int lanes) {
    if (format == GK_FLOAT32)
        return stride == 1 ? gk_load(from, lanes) : gk_load_strided(from, stride, lanes);
    return stride == 1 ? gk_load_narrow(from, format, lanes)
                       : gk_load_narrow_strided(from, stride, format, lanes);
}

GK_INLINE float *load_as(const gk_segments *segments, float *strip, const char *from, int format,
                         gk_access access, ptrdiff_t stride) {
    const ptrdiff_t bytes = gk_format_bytes(format);
    for (int k = 0, count = segments->count, pitch = segments->pitch; k < count; k++) {
        const char *first = from + segment_offset(segments, k, access) * bytes;
        float *to = strip + (ptrdiff_t)k * pitch;
        int at = 0, length = segments->at[k].length;
        for (; at + GK_LANES <= length; at += GK_LANES)
            put(to, at, load_lanes(first + at * stride * bytes, stride, format, GK_LANES));
        if (at < length)
            put(to, at, load_lanes(first + at * stride * bytes, stride, format, length - at));
    }
    return strip;
}

GK_INLINE float element(const void *from, DType dtype, ptrdiff_t at) {
    switch (dtype) {
    case DTYPE_BOOL: return ((const uint8_t *)from)[at] ? 1.0F : 0.0F;
    case DTYPE_INT32: return (float)((const int32_t *)from)[at];
    case DTYPE_INT64: return (float)((const int64_t *)from)[at];
    default: return (float)scalar_cast(scalar_read(from, dtype, at), dtype, DTYPE_FLOAT32).real;
    }
}

static void convert(const gk_segments *segments, float *strip, const char *from, DType dtype,
                    gk_access access) {
    const ptrdiff_t bytes = dtype_bytes(dtype);
    bool is_plain = access.column_stride == 1 && (dtype == DTYPE_INT32 || dtype == DTYPE_INT64);
    for (int k = 0; k < segments->count; k++, strip += segments->pitch) {
        ptrdiff_t first = segment_offset(segments, k, access);
        int at = 0, length = segments->at[k].length;
        put(strip, segments->pitch - GK_LANES, gk_splat(0));
        for (; is_plain && at + GK_LANES <= length; at += GK_LANES)
            put(strip, at, gk_load_integers(from + (first + at) * bytes, (int)bytes, GK_LANES));
        for (; at < length; at++)
            strip[at] = element(from, dtype, first + at * access.column_stride);
    }
}

GK_INLINE void gather_as(const gk_segments *segments, float *strip, const char *from,
                         const float *offsets, ptrdiff_t last, int format, gk_access access) {
    for (int k = 0; k < segments->count; k++) {
        const char *first = from + segment_offset(segments, k, access) * gk_format_bytes(format);
        int at = k * segments->pitch, end = at + segments->at[k].length;
        for (; at + GK_LANES <= end; at += GK_LANES)
            put(strip, at, gk_gather(first, get(offsets, at), last, format, GK_LANES));
        if (at < end)
            put(strip, at, gk_gather(first, get(offsets, at), last, format, end - at));
    }
}

static void gather(const gk_segments *segments, float *strip, const void *from,
                   const float *offsets, ptrdiff_t last, int format, const gk_access *access) {
    if (format == GK_FLOAT32)
        gather_as(segments, strip, from, offsets, last, GK_FLOAT32, *access);
    else
        gather_as(segments, strip, from, offsets, last, format, *access);
}

static const float *load(const gk_segments *segments, float *strip, const void *from, int dtype,
                         int format, const gk_access *access) {
    ptrdiff_t stride = access->column_stride;
#define LOAD_AS(constant, step)                   \
    if (format == (constant) && stride == (step)) \
        return load_as(segments, strip, from, constant, *access, step);
#define LOAD_NARROW(constant, ...) LOAD_AS(constant, 1)
    if (dtype == DTYPE_BOOL)
        format = GK_UINT8;
    else if (format == GK_FLOAT32 && dtype != DTYPE_FLOAT32)
        return convert(segments, strip, from, (DType)dtype, *access), strip;
    if (format == GK_FLOAT32 && is_a_strip(segments, *access))
        return from;
    GK_FORMATS(LOAD_NARROW)
    LOAD_AS(GK_UINT8, 3) // the colours of an image
    LOAD_AS(GK_FLOAT32, 1)
    LOAD_AS(GK_FLOAT32, 0)
    LOAD_AS(GK_FLOAT32, 2)
    LOAD_AS(GK_FLOAT32, 3)
    return format == GK_FLOAT32 ? load_as(segments, strip, from, GK_FLOAT32, *access, stride)
                                : load_as(segments, strip, from, format, *access, stride);
}

GK_INLINE void store_lanes(void *to, gk_vector v, int format, int zero, int lanes) {
    if (format == GK_FLOAT32)
        gk_store(to, v, lanes);
    else if (gk_format_bytes(format) > 1)
        gk_store_narrow(to, v, format, lanes);
    else
        gk_store_quantized(to, v, zero, format, lanes);
}

GK_INLINE void store_as(const gk_segments *segments, char *to, const float *strip, int format,
                        int zero, gk_access access) {
    const ptrdiff_t bytes = gk_format_bytes(format), stride = access.column_stride;
    for (int k = 0, count = segments->count, pitch = segments->pitch; k < count;
         k++, strip += pitch) {
        char *first = to + segment_offset(segments, k, access) * bytes;
        int at = 0, length = segments->at[k].length;
        if (stride == 1 && length == GK_PANEL) { // a row of a product's tile
            GK_UNROLL
            for (int v = 0; v < GK_PANEL; v += GK_LANES)
                store_lanes(first + v * bytes, get(strip, v), format, zero, GK_LANES);
            continue;
        }
        for (; stride == 1 && at + GK_LANES <= length; at += GK_LANES)
            store_lanes(first + at * bytes, get(strip, at), format, zero, GK_LANES);
        if (format == GK_FLOAT32 && stride == 1 && at < length && GK_LANES == 16) {
            gk_store((float *)first + at, get(strip, at), length - at);
            continue;
        }
        for (; format == GK_FLOAT32 && stride == 2 && at + GK_LANES <= length; at += GK_LANES)
            gk_store_strided((float *)first + at * stride, 2, get(strip, at), GK_LANES);
        for (; format == GK_FLOAT32 && at < length; at++)
            ((float *)first)[at * stride] = strip[at];
        for (uint16_t narrow[GK_LANES]; format != GK_FLOAT32 && at < length; at += GK_LANES) {
            store_lanes(narrow, get(strip, at), format, zero, GK_LANES);
            for (int lane = 0; lane < gk_lanes_left(at, length); lane++)
                memcpy(first + (at + lane) * stride * bytes, (char *)narrow + lane * bytes,
                       bytes == 1 ? 1 : 2);
        }
    }
}

static void store(const gk_segments *segments, void *to, const float *strip, int format, int zero,
                  const gk_access *access) {
#define STORE_NARROW(constant, ...) \
    if (format == (constant))       \
        store_as(segments, to, strip, constant, zero, *access);
    GK_FORMATS(STORE_NARROW)
    if (format != GK_FLOAT32)
        return;
    if (access->column_stride == 1 && !access->has_offsets)
        store_as(segments, to, strip, GK_FLOAT32, 0, (gk_access){access->row_stride, 1, 0});
    else
        store_as(segments, to, strip, GK_FLOAT32, 0, *access);
}

static void test(const gk_segments *segments, float *strip, ptrdiff_t origin,
                 const gk_access *given) {
    gk_access access = *given;
    for (int k = 0, count = segments->count, pitch = segments->pitch; k < count;
         k++, strip += pitch) {
        ptrdiff_t first = origin + segment_offset(segments, k, access);
        for (int at = 0; at < pitch; at++)
            strip[at] = first + at * access.column_stride >= 0 ? 1.0F : 0.0F;
    }
}

static void ramp(const gk_segments *segments, float *strip, ptrdiff_t origin,
                 const gk_access *given) {
    gk_access access = *given;
    for (int k = 0; k < segments->count; k++, strip += segments->pitch) {
        gk_vector values =
            gk_ramp(origin + segment_offset(segments, k, access), access.column_stride);
        for (int at = 0; at < segments->pitch;
             at += GK_LANES, values += (float)(access.column_stride * GK_LANES))
            put(strip, at, values);
    }
}

static void round_to(float *strip, const float *values, int format, int size) {
#define ROUND_AS(constant, ...)                                         \
    for (int at = 0; format == (constant) && at < size; at += GK_LANES) \
        put(strip, at, gk_round_to(get(values, at), constant));
    GK_WEIGHT_FORMATS(ROUND_AS)
}

static void fill(float *strip, float value, int size) {
    for (int at = 0; at < size; at += GK_LANES)
        put(strip, at, gk_splat(value));
}

static void repeat(void *array, int size) {
    uint64_t first;
    memcpy(&first, array, sizeof first);
    for (ptrdiff_t at = 1; at < size; at++)
        memcpy((char *)array + at * 8, &first, sizeof first);
}

static void spread(const gk_segments *segments, float *strip) {
    for (int at = 0; at < segments->size; at += segments->pitch)
        fill(strip + at, strip[at], segments->pitch);
}

static void choose(float *strip, const float *condition, const float *then, const float *otherwise,
                   int size) {
    for (int at = 0; at < size; at += GK_LANES)
        put(strip, at, gk_select(get(condition, at) != 0, get(then, at), get(otherwise, at)));
}

// Several totals hide the latency of combining.
GK_INLINE float reduce_by(int how, const float *strip, int length, float total) {
    enum { CHAINS = 4 };
    gk_vector totals[CHAINS];
    GK_UNROLL
    for (int k = 0; k < CHAINS; k++)
        totals[k] = gk_identity(how);
    int at = 0;
    for (; at + CHAINS * GK_LANES <= length; at += CHAINS * GK_LANES) {
        GK_UNROLL
        for (int k = 0; k < CHAINS; k++)
            totals[k] = gk_combine(how, totals[k], get(strip, at + k * GK_LANES));
    }
    gk_vector all = gk_combine(how, gk_combine(how, totals[0], totals[1]),
                               gk_combine(how, totals[2], totals[3]));
    for (; at < length; at += GK_LANES)
        all = gk_accumulate(how, all, get(strip, at), gk_lanes_left(at, length));
    gk_vector result = gk_combine(how, gk_splat(total), gk_splat(gk_reduce(how, all)));
    return GK_LANE(result, 0);
}

static float reduce(const gk_segments *segments, int how, const float *strip, float total) {
    int length = segments->at[0].length;
    switch (how) {
    case GK_SUM: return reduce_by(GK_SUM, strip, length, total);
    case GK_PRODUCT: return reduce_by(GK_PRODUCT, strip, length, total);
    case GK_MAX: return reduce_by(GK_MAX, strip, length, total);
    default: return reduce_by(GK_MIN, strip, length, total);
    }
}

// The evaluator's loops serve for the primitives that the vector layer lacks.
#define DEFINE_APPLY(OP, code)                                                    \
    GK_INLINE gk_vector compute_##OP(gk_vector a, gk_vector b) {                  \
        (void)b;                                                                  \
        return code;                                                              \
    }                                                                             \
    static void apply_##OP(void *strip, const void *a, const void *b, int size) { \
        _Pragma("GCC unroll 4") for (int at = 0; at < size; at += GK_LANES)       \
            put(strip, at, compute_##OP(get(a, at), get(b, at)));                 \
    }
#define DEFINE_UNARY(OP, function) DEFINE_APPLY(OP, function(a))
#define DEFINE_BINARY(OP, function) DEFINE_APPLY(OP, function(a, b))
#define DEFINE_INFIX(OP, sign) DEFINE_APPLY(OP, a sign b)
#define DEFINE_TEST(OP, sign) DEFINE_APPLY(OP, truth(a sign b))
#define TESTS(X) INFIX_TESTS(X) X(XOR, !=)
UNARY_PRIMITIVES(DEFINE_UNARY)
BINARY_PRIMITIVES(DEFINE_BINARY)
INFIX_PRIMITIVES(DEFINE_INFIX)
TESTS(DEFINE_TEST)

#define DEFINE_APPLY_SCALAR(OP, code)                                                \
    static void apply_scalar_##OP(float *strip, const float *a, float b, int size) { \
        _Pragma("GCC unroll 4") for (int at = 0; at < size; at += GK_LANES)          \
            put(strip, at, compute_##OP(get(a, at), gk_splat(b)));                   \
    }
SCALAR_OPERAND_PRIMITIVES(DEFINE_APPLY_SCALAR)

DEFINE_UNARY(CAST, gk_zero_nan)

void NATIVE_NAME(add_strips)(gk_library *library) {
    _Static_assert((int)OP_CAST < GK_TABLE_ROWS, "every primitive has a row");
    *library = (gk_library){block,
                            load,
                            gather,
                            store,
                            test,
                            ramp,
                            round_to,
                            spread,
                            fill,
                            choose,
                            reduce,
                            repeat,
                            .apply[OP_CAST] = apply_CAST};
    for (Op op = 0; op_is_primitive(op); op++) {
        library->apply[op] = primitive_info(op)->apply[CLASS_FLOAT];
        library->apply_wide[0][op] = primitive_info(op)->apply[dtype_class(DTYPE_FLOAT64)];
        library->apply_wide[1][op] = primitive_info(op)->apply[dtype_class(DTYPE_INT64)];
    }
#define ADD_APPLY(OP, code) library->apply[OP_##OP] = apply_##OP;
    UNARY_PRIMITIVES(ADD_APPLY)
    SCALAR_OPERAND_PRIMITIVES(ADD_APPLY)
    TESTS(ADD_APPLY)
#define ADD_APPLY_SCALAR(OP, code) library->apply_scalar[OP_##OP] = apply_scalar_##OP;
    SCALAR_OPERAND_PRIMITIVES(ADD_APPLY_SCALAR)
}
