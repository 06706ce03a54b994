// One list of functions gives both their declarations and their addresses.
#include "jit/c_library.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// clang-format off
// All of C99's. Each has a float, a double and a long double form. T stands for that type.
#define MATH_FUNCTIONS(X) \
    X(T, acos, T) X(T, acosh, T) X(T, asin, T) X(T, asinh, T) X(T, atan, T) X(T, atanh, T) \
    X(T, cbrt, T) X(T, ceil, T) X(T, cos, T) X(T, cosh, T) X(T, erf, T) X(T, erfc, T) X(T, exp, T) \
    X(T, exp2, T) X(T, expm1, T) X(T, fabs, T) X(T, floor, T) X(T, lgamma, T) X(T, log, T) \
    X(T, log10, T) X(T, log1p, T) X(T, log2, T) X(T, logb, T) X(T, nearbyint, T) X(T, rint, T) \
    X(T, round, T) X(T, sin, T) X(T, sinh, T) X(T, sqrt, T) X(T, tan, T) X(T, tanh, T) \
    X(T, tgamma, T) X(T, trunc, T) X(T, atan2, T, T) X(T, copysign, T, T) X(T, fdim, T, T) \
    X(T, fmax, T, T) X(T, fmin, T, T) X(T, fmod, T, T) X(T, hypot, T, T) X(T, nextafter, T, T) \
    X(T, pow, T, T) X(T, remainder, T, T) X(T, fma, T, T, T) X(T, ldexp, T, int) \
    X(T, scalbn, T, int) X(T, scalbln, T, long) X(T, frexp, T, int *) X(T, modf, T, T *) \
    X(T, remquo, T, T, int *) X(T, nexttoward, T, long double) X(T, nan, const char *) \
    X(int, ilogb, T) X(long, lrint, T) X(long, lround, T) X(long long, llrint, T) \
    X(long long, llround, T)
#define OTHER_FUNCTIONS(X) \
    X(void *, memcpy, void *, const void *, size_t) X(void *, memmove, void *, const void *, size_t) \
    X(void *, memset, void *, int, size_t) X(int, abs, int) X(long, labs, long) \
    X(long long, llabs, long long)

#define DECLARE(Result, name, ...) #Result " " #name "(" #__VA_ARGS__ ");\n"
#define DECLARE_FLOAT(Result, name, ...) DECLARE(Result, name##f, __VA_ARGS__)
#define DECLARE_LONG(Result, name, ...) DECLARE(Result, name##l, __VA_ARGS__)

const char c_library_text[] =
    "typedef signed char int8_t; typedef unsigned char uint8_t;\n"
    "typedef short int16_t; typedef unsigned short uint16_t;\n"
    "typedef int int32_t; typedef unsigned uint32_t;\n"
    "typedef long long int64_t; typedef unsigned long long uint64_t;\n"
    "typedef __PTRDIFF_TYPE__ ptrdiff_t; typedef __SIZE_TYPE__ size_t, uintptr_t;\n"
    "#define INT32_MAX 2147483647\n"
    "#define INT32_MIN (-INT32_MAX - 1)\n"
    "#define INT64_MAX 9223372036854775807LL\n"
    "#define INT64_MIN (-INT64_MAX - 1)\n"
    "#define UINT64_MAX 18446744073709551615ULL\n"
    "#define INFINITY __inf__\n"
    "#define NAN __nan__\n"
    "#define T double\n" MATH_FUNCTIONS(DECLARE) "#undef T\n"
    "#define T float\n" MATH_FUNCTIONS(DECLARE_FLOAT) "#undef T\n"
    "#define T long double\n" MATH_FUNCTIONS(DECLARE_LONG) "#undef T\n"
    OTHER_FUNCTIONS(DECLARE);
// clang-format on

// The conversions for which libtcc calls its own run-time library.
static uint64_t unsigned_from_float(float x) { return (uint64_t)x; }
static uint64_t unsigned_from_double(double x) { return (uint64_t)x; }
static float float_from_unsigned(uint64_t x) { return (float)x; }
static double double_from_unsigned(uint64_t x) { return (double)x; }
static uint64_t unsigned_from_long(long double x) { return (uint64_t)x; }
static int64_t signed_from_long(long double x) { return (int64_t)x; }
static long double long_from_unsigned(uint64_t x) { return (long double)x; }

// With which its newer versions negate.
static const float float_sign = -0.0f;
static const double double_sign = -0.0;

#define BIND(Result, name, ...) {#name, (const void *)(name)},
#define BIND_MATH(Result, name, ...) BIND(T, name, T) BIND(T, name##f, T) BIND(T, name##l, T)

// clang-format off
const Symbol c_library_symbols[] = {
    MATH_FUNCTIONS(BIND_MATH)
    OTHER_FUNCTIONS(BIND)
    {"__fixunssfdi", (const void *)unsigned_from_float},
    {"__fixunsdfdi", (const void *)unsigned_from_double},
    {"__floatundisf", (const void *)float_from_unsigned},
    {"__floatundidf", (const void *)double_from_unsigned},
    {"__fixunsxfdi", (const void *)unsigned_from_long},
    {"__fixxfdi", (const void *)signed_from_long},
    {"__floatundixf", (const void *)long_from_unsigned},
    {"__mzerosf", &float_sign},
    {"__mzerodf", &double_sign},
    {NULL, NULL},
};
// clang-format on
