// The vector primitives on strips.
#include "emit/strips.h"
#include "jit/native/native.h"
#include "runtime/vector_math.h"

GK_INLINE gk_vector get(const void *strip, int at) {
    return gk_load((const float *)strip + at, GK_LANES);
}

GK_INLINE void put(void *strip, int at, gk_vector value) {
    gk_store((float *)strip + at, value, GK_LANES);
}

GK_INLINE gk_vector truth(gk_mask mask) { return gk_select(mask, gk_splat(1), gk_splat(0)); }

static int block(gk_runs *runs, ptrdiff_t rows, int most_rows, ptrdiff_t columns) {
    int length = (int)gk_least(columns, GK_STRIP_FLOATS);
    runs->count = (int)gk_least(rows, most_rows);
    runs->pitch = (length + GK_LANES - 1) / GK_LANES * GK_LANES;
    runs->is_dense = runs->pitch == length;
    for (int k = 0; k < runs->count; k++) {
        runs->at[k].row = k;
        runs->at[k].column = 0;
        runs->at[k].length = length;
    }
    return runs->size = runs->count * runs->pitch;
}

GK_INLINE ptrdiff_t run_offset(const gk_runs *runs, int k, gk_access access) {
    return (access.has_offsets ? runs->offsets[k] : runs->at[k].row * access.row_stride) +
           runs->at[k].column * access.column_stride;
}

GK_INLINE bool is_contiguous(const gk_runs *runs, gk_access access) {
    return runs->is_dense && access.column_stride == 1 && !access.has_offsets &&
           (runs->count == 1 || access.row_stride == runs->pitch);
}

GK_INLINE void load_floats(const gk_runs *runs, float *strip, const float *from, gk_access access,
                           ptrdiff_t stride) {
    for (int k = 0, count = runs->count, pitch = runs->pitch; k < count; k++, strip += pitch) {
        const float *first = from + run_offset(runs, k, access);
        int at = 0, length = runs->at[k].length;
        for (; at + GK_LANES <= length; at += GK_LANES)
            put(strip, at,
                stride == 1 ? get(first, at)
                            : gk_load_strided(first + at * stride, stride, GK_LANES));
        if (at < length)
            put(strip, at,
                stride == 1 ? gk_load(first + at, length - at)
                            : gk_load_strided(first + at * stride, stride, length - at));
    }
}

GK_INLINE float element(const void *from, DType dtype, ptrdiff_t at) {
    switch (dtype) {
    case DTYPE_BOOL: return ((const uint8_t *)from)[at] ? 1.0F : 0.0F;
    case DTYPE_INT8: return ((const int8_t *)from)[at];
    case DTYPE_UINT8: return ((const uint8_t *)from)[at];
    case DTYPE_INT32: return (float)((const int32_t *)from)[at];
    case DTYPE_INT64: return (float)((const int64_t *)from)[at];
    case DTYPE_FLOAT16: return gk_decode_float16(((const uint16_t *)from)[at]);
    case DTYPE_BFLOAT16: return gk_decode_bfloat16(((const uint16_t *)from)[at]);
    default: return (float)scalar_cast(scalar_read(from, dtype, at), dtype, DTYPE_FLOAT32).real;
    }
}

static void convert(const gk_runs *runs, float *strip, const void *from, DType dtype,
                    gk_access access) {
    for (int k = 0; k < runs->count; k++, strip += runs->pitch) {
        ptrdiff_t first = run_offset(runs, k, access);
        put(strip, runs->pitch - GK_LANES, gk_splat(0));
        for (int at = 0; at < runs->at[k].length; at++)
            strip[at] = element(from, dtype, first + at * access.column_stride);
    }
}

GK_INLINE void load_narrow(const gk_runs *runs, float *strip, const char *from, int type,
                           gk_access access) {
    const ptrdiff_t bytes = type == GK_FLOAT16 ? 2 : 1;
    for (int k = 0, count = runs->count, pitch = runs->pitch; k < count; k++, strip += pitch) {
        const char *first = from + run_offset(runs, k, access) * bytes;
        int at = 0, length = runs->at[k].length;
        for (; at + GK_LANES <= length; at += GK_LANES)
            put(strip, at, gk_load_narrow(first + at * bytes, type, GK_LANES));
        if (at < length)
            put(strip, at, gk_load_narrow_strided(first + at * bytes, 1, type, length - at));
    }
}

static const float *load(const gk_runs *runs, float *strip, const void *from, int dtype,
                         const gk_access *access) {
    if (access->column_stride == 1 && dtype == DTYPE_UINT8)
        load_narrow(runs, strip, from, GK_UINT8, *access);
    else if (access->column_stride == 1 && dtype == DTYPE_INT8)
        load_narrow(runs, strip, from, GK_INT8, *access);
    else if (access->column_stride == 1 && dtype == DTYPE_FLOAT16)
        load_narrow(runs, strip, from, GK_FLOAT16, *access);
    else if (dtype != DTYPE_FLOAT32)
        convert(runs, strip, from, (DType)dtype, *access);
    else if (is_contiguous(runs, *access))
        return from;
    else if (access->column_stride == 1)
        load_floats(runs, strip, from, *access, 1);
    else if (access->column_stride == 0)
        load_floats(runs, strip, from, *access, 0);
    else
        load_floats(runs, strip, from, *access, access->column_stride);
    return strip;
}

GK_INLINE void store_floats(const gk_runs *runs, float *to, const float *strip, gk_access access) {
    for (int k = 0, count = runs->count, pitch = runs->pitch; k < count; k++, strip += pitch) {
        float *first = to + run_offset(runs, k, access);
        int at = 0, length = runs->at[k].length;
        if (access.column_stride == 1 && length == GK_PANEL) { // a row of a product's tile
            GK_UNROLL
            for (int v = 0; v < GK_PANEL; v += GK_LANES)
                put(first, v, get(strip, v));
            continue;
        }
        for (; access.column_stride == 1 && at + GK_LANES <= length; at += GK_LANES)
            put(first, at, get(strip, at));
        for (; at < length; at++)
            first[at * access.column_stride] = strip[at];
    }
}

static void store(const gk_runs *runs, float *to, const float *strip, const gk_access *access) {
    if (access->column_stride == 1 && !access->has_offsets)
        store_floats(runs, to, strip, (gk_access){access->row_stride, 1, 0});
    else
        store_floats(runs, to, strip, *access);
}

static void store_levels(const gk_runs *runs, void *to, const float *strip,
                         const gk_access *given) {
    gk_access access = *given;
    for (int k = 0, count = runs->count, pitch = runs->pitch; k < count; k++, strip += pitch) {
        uint8_t *first = (uint8_t *)to + run_offset(runs, k, access);
        int at = 0, length = runs->at[k].length;
        for (; access.column_stride == 1 && at + GK_LANES <= length; at += GK_LANES)
            gk_store_levels(first + at, get(strip, at), GK_LANES);
        for (; at < length; at += GK_LANES)
            gk_store_levels_strided(first + at * access.column_stride, access.column_stride,
                                    get(strip, at), gk_lanes_left(at, length));
    }
}

GK_INLINE void quantize_runs(const gk_runs *runs, uint8_t *to, const float *strip, int zero,
                             int type, gk_access access) {
    for (int k = 0, count = runs->count, pitch = runs->pitch; k < count; k++, strip += pitch) {
        uint8_t *first = to + run_offset(runs, k, access);
        int at = 0, length = runs->at[k].length;
        for (; at + GK_LANES <= length; at += GK_LANES)
            gk_store_quantized(first + at, get(strip, at), zero, type, GK_LANES);
        if (at < length)
            gk_store_quantized(first + at, get(strip, at), zero, type, length - at);
    }
}

static void store_quantized(const gk_runs *runs, void *to, const float *quotients, int zero,
                            int dtype, const gk_access *access) {
    gk_access adjacent = {access->row_stride, 1, access->has_offsets};
    if (dtype == DTYPE_INT8)
        quantize_runs(runs, to, quotients, zero, GK_INT8, adjacent);
    else
        quantize_runs(runs, to, quotients, zero, GK_UINT8, adjacent);
}

static void zero_nan(float *strip, const float *from, int size) {
    for (int at = 0; at < size; at += GK_LANES)
        put(strip, at, gk_zero_nan(get(from, at)));
}

static void test(const gk_runs *runs, float *strip, ptrdiff_t origin, const gk_access *given) {
    gk_access access = *given;
    for (int k = 0, count = runs->count, pitch = runs->pitch; k < count; k++, strip += pitch) {
        ptrdiff_t first = origin + run_offset(runs, k, access);
        for (int at = 0; at < pitch; at++)
            strip[at] = first + at * access.column_stride >= 0 ? 1.0F : 0.0F;
    }
}

static void fill(float *strip, float value, int size) {
    for (int at = 0; at < size; at += GK_LANES)
        put(strip, at, gk_splat(value));
}

static void spread(const gk_runs *runs, float *strip) {
    for (int at = 0; at < runs->size; at += runs->pitch)
        fill(strip + at, strip[at], runs->pitch);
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

static float reduce(const gk_runs *runs, int how, const float *strip, float total) {
    int length = runs->at[0].length;
    switch (how) {
    case GK_SUM: return reduce_by(GK_SUM, strip, length, total);
    case GK_PRODUCT: return reduce_by(GK_PRODUCT, strip, length, total);
    case GK_MAX: return reduce_by(GK_MAX, strip, length, total);
    default: return reduce_by(GK_MIN, strip, length, total);
    }
}

// The primitives that the vector layer has. The evaluator's loops serve for the others.
// clang-format off
#define VECTOR_PRIMITIVES(X) \
    X(NEGATE, -a) X(ABS, gk_abs(a)) X(SQRT, gk_sqrt(a)) X(SIGMOID, gk_sigmoid(a)) \
    X(EXP, gk_exp(a)) X(EXPM1, gk_expm1(a)) X(LOG, gk_log(a)) X(LOG1P, gk_log1p(a)) \
    X(ERF, gk_erf(a)) X(TANH, gk_tanh(a)) X(ROUND_EVEN, gk_round_even(a)) \
    X(ADD, a + b) X(SUBTRACT, a - b) X(MULTIPLY, a * b) X(DIVIDE, a / b) \
    X(MAX, gk_max(a, b)) X(MIN, gk_min(a, b)) X(XOR, truth(a != b)) \
    X(EQUAL, truth(a == b)) X(LESS, truth(a < b)) X(LESS_EQUAL, truth(a <= b))
// clang-format on

#define DEFINE_APPLY(OP, code)                                                    \
    GK_INLINE gk_vector compute_##OP(gk_vector a, gk_vector b) {                  \
        (void)b;                                                                  \
        return code;                                                              \
    }                                                                             \
    static void apply_##OP(void *strip, const void *a, const void *b, int size) { \
        _Pragma("GCC unroll 4") for (int at = 0; at < size; at += GK_LANES)       \
            put(strip, at, compute_##OP(get(a, at), get(b, at)));                 \
    }
VECTOR_PRIMITIVES(DEFINE_APPLY)

#define DEFINE_APPLY_SCALAR(OP)                                                      \
    static void apply_scalar_##OP(float *strip, const float *a, float b, int size) { \
        _Pragma("GCC unroll 4") for (int at = 0; at < size; at += GK_LANES)          \
            put(strip, at, compute_##OP(get(a, at), gk_splat(b)));                   \
    }
SCALAR_OPERAND_PRIMITIVES(DEFINE_APPLY_SCALAR)

void NATIVE_NAME(add_strips)(gk_library *library) {
    _Static_assert((int)OP_CAST <= GK_TABLE_ROWS, "every primitive has a row");
    library->block = block;
    library->load = load;
    library->store = store;
    library->store_levels = store_levels;
    library->store_quantized = store_quantized;
    library->zero_nan = zero_nan;
    library->test = test;
    library->spread = spread;
    library->fill = fill;
    library->select = choose;
    library->reduce = reduce;
    for (Op op = 0; op_is_primitive(op); op++)
        library->apply[op] = primitive_info(op)->apply[CLASS_FLOAT];
#define ADD_APPLY(OP, code) library->apply[OP_##OP] = apply_##OP;
    VECTOR_PRIMITIVES(ADD_APPLY)
#define ADD_APPLY_SCALAR(OP) library->apply_scalar[OP_##OP] = apply_scalar_##OP;
    SCALAR_OPERAND_PRIMITIVES(ADD_APPLY_SCALAR)
}
