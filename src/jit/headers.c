// Each type and value is that of the headers which graphcc was built with.
#include "jit/headers.h"

#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <string.h>

// clang-format off
#define TYPE(Type) {#Type, _Generic((Type)0, \
    signed char: "signed char", unsigned char: "unsigned char", short: "short", \
    unsigned short: "unsigned short", int: "int", unsigned: "unsigned", long: "long", \
    unsigned long: "unsigned long", long long: "long long", \
    unsigned long long: "unsigned long long", float: "float", double: "double", \
    long double: "long double")}
#define TYPES(bits) \
    TYPE(int_least##bits##_t), TYPE(uint_least##bits##_t), TYPE(int_fast##bits##_t), \
    TYPE(uint_fast##bits##_t)

static const struct {
    const char *name, *meaning;
} types[] = {
    TYPES(8), TYPES(16), TYPES(32), TYPES(64), TYPE(intptr_t), TYPE(intmax_t), TYPE(uintmax_t),
    TYPE(wchar_t), TYPE(float_t), TYPE(double_t),
};

#define INTEGER(name) {#name, (uint64_t)(name), _Generic((name), int: "", unsigned: "U", \
    long: "L", unsigned long: "UL", long long: "LL", unsigned long long: "ULL")}
#define LIMITS(kind) INTEGER(INT##kind##_MIN), INTEGER(INT##kind##_MAX), INTEGER(UINT##kind##_MAX)
#define FLOAT_FORMAT(kind) \
    INTEGER(kind##_MANT_DIG), INTEGER(kind##_DIG), INTEGER(kind##_MIN_EXP), \
    INTEGER(kind##_MIN_10_EXP), INTEGER(kind##_MAX_EXP), INTEGER(kind##_MAX_10_EXP)

static const struct {
    const char *name;
    uint64_t value;
    const char *suffix;
} integers[] = {
    LIMITS(8), LIMITS(16), INTEGER(UINT32_MAX), LIMITS(_LEAST8), LIMITS(_LEAST16), LIMITS(_LEAST32),
    LIMITS(_LEAST64), LIMITS(_FAST8), LIMITS(_FAST16), LIMITS(_FAST32), LIMITS(_FAST64), LIMITS(PTR),
    LIMITS(MAX), INTEGER(PTRDIFF_MIN), INTEGER(PTRDIFF_MAX), INTEGER(SIZE_MAX),
    INTEGER(SIG_ATOMIC_MIN), INTEGER(SIG_ATOMIC_MAX), INTEGER(WCHAR_MIN), INTEGER(WCHAR_MAX),
    INTEGER(WINT_MIN), INTEGER(WINT_MAX),

    INTEGER(CHAR_BIT), INTEGER(MB_LEN_MAX), INTEGER(CHAR_MIN), INTEGER(CHAR_MAX),
    INTEGER(SCHAR_MIN), INTEGER(SCHAR_MAX), INTEGER(UCHAR_MAX), INTEGER(SHRT_MIN),
    INTEGER(SHRT_MAX), INTEGER(USHRT_MAX), LIMITS(), INTEGER(LONG_MIN), INTEGER(LONG_MAX),
    INTEGER(ULONG_MAX), INTEGER(LLONG_MIN), INTEGER(LLONG_MAX), INTEGER(ULLONG_MAX),

    FLOAT_FORMAT(FLT), FLOAT_FORMAT(DBL), FLOAT_FORMAT(LDBL), INTEGER(FLT_RADIX),
    INTEGER(FLT_EVAL_METHOD), INTEGER(DECIMAL_DIG),

    INTEGER(FP_NAN), INTEGER(FP_INFINITE), INTEGER(FP_ZERO), INTEGER(FP_SUBNORMAL),
    INTEGER(FP_NORMAL), INTEGER(FP_ILOGB0), INTEGER(FP_ILOGBNAN), INTEGER(MATH_ERRNO),
    INTEGER(MATH_ERREXCEPT),
};

#define REAL(name) {#name, name, _Generic((name), float: "F", double: "", long double: "L")}
#define FLOAT_LIMITS(kind) REAL(kind##_MIN), REAL(kind##_MAX), REAL(kind##_EPSILON)

static const struct {
    const char *name;
    long double value;
    const char *suffix;
} reals[] = {
    FLOAT_LIMITS(FLT), FLOAT_LIMITS(DBL), FLOAT_LIMITS(LDBL), REAL(M_E), REAL(M_LOG2E),
    REAL(M_LOG10E), REAL(M_LN2), REAL(M_LN10), REAL(M_PI), REAL(M_PI_2), REAL(M_PI_4), REAL(M_1_PI),
    REAL(M_2_PI), REAL(M_2_SQRTPI), REAL(M_SQRT2), REAL(M_SQRT1_2),
};
// clang-format on

// Each macro evaluates its arguments once.
static const char macros[] =
    "#define bool _Bool\n#define true 1\n#define false 0\n"
    "#define __bool_true_false_are_defined 1\n"
    "#define NULL ((void *)0)\n"
    "#define offsetof(Type, member) ((size_t)&((Type *)0)->member)\n"
    "#define INT8_C(n) n\n#define INT16_C(n) n\n#define INT32_C(n) n\n#define INT64_C(n) n##LL\n"
    "#define UINT8_C(n) n\n#define UINT16_C(n) n\n#define UINT32_C(n) n##U\n"
    "#define UINT64_C(n) n##ULL\n#define INTMAX_C(n) n##LL\n#define UINTMAX_C(n) n##ULL\n"
    "#define FLT_ROUNDS 1\n"
    "#define math_errhandling (MATH_ERRNO | MATH_ERREXCEPT)\n"
    "#define HUGE_VALF INFINITY\n#define HUGE_VAL ((double)INFINITY)\n"
    "#define HUGE_VALL ((long double)INFINITY)\n"
    "#define GRAPHCC_BY_TYPE(x, name) _Generic(x, long double: name##l, float: name##f, "
    "default: name)\n"
    "#define fpclassify(x) GRAPHCC_BY_TYPE(x, graphcc_classify)(x)\n"
    "#define signbit(x) GRAPHCC_BY_TYPE(x, graphcc_sign)(x)\n"
    "#define isnan(x) (fpclassify(x) == FP_NAN)\n"
    "#define isinf(x) (fpclassify(x) == FP_INFINITE)\n"
    "#define isnormal(x) (fpclassify(x) == FP_NORMAL)\n"
    "#define isfinite(x) !(1 << fpclassify(x) & (1 << FP_NAN | 1 << FP_INFINITE))\n"
    "#define isgreater(a, b) ((a) > (b))\n#define isgreaterequal(a, b) ((a) >= (b))\n"
    "#define isless(a, b) ((a) < (b))\n#define islessequal(a, b) ((a) <= (b))\n"
    "#define islessgreater(a, b) (GRAPHCC_BY_TYPE((a) + (b), graphcc_order)(a, b) == 1)\n"
    "#define isunordered(a, b) (GRAPHCC_BY_TYPE((a) + (b), graphcc_order)(a, b) == 0)\n"
    "#define GRAPHCC_HELPERS(T, f, least) "
    "static inline int graphcc_classify##f(T x) { return x != x ? FP_NAN : x == 0 ? FP_ZERO : "
    "fabs##f(x) == INFINITY ? FP_INFINITE : fabs##f(x) < least ? FP_SUBNORMAL : FP_NORMAL; } "
    "static inline int graphcc_sign##f(T x) { return copysign##f(1, x) < 0; } "
    "static inline int graphcc_order##f(T a, T b) { return (a < b) + (a > b) + 2 * (a == b); }\n"
    "GRAPHCC_HELPERS(float, f, FLT_MIN) GRAPHCC_HELPERS(double, , DBL_MIN)\n"
    "GRAPHCC_HELPERS(long double, l, LDBL_MIN)\n";

void append_standard_headers(Text *text) {
    for (int k = 0; k < COUNT_OF(types); k++)
        text_printf(text, "typedef %s %s;\n", types[k].meaning, types[k].name);
    for (int k = 0; k < COUNT_OF(integers); k++) {
        uint64_t value = integers[k].value;
        bool is_negative = value > INT64_MAX && !strchr(integers[k].suffix, 'U');
        text_printf(text, "#define %s (%s%" PRIu64 "%s%s)\n", integers[k].name,
                    is_negative ? "-" : "", is_negative ? ~value : value, integers[k].suffix,
                    is_negative ? " - 1" : "");
    }
    for (int k = 0; k < COUNT_OF(reals); k++)
        text_printf(text, "#define %s %.*Le%s\n", reals[k].name, DECIMAL_DIG, reals[k].value,
                    reals[k].suffix);
    text_add(text, macros);
}
