// C99's headers under libtcc: each expression must give what it gives in this file.
#include <float.h>
#include <limits.h>
#include <math.h>

#include "jit/compiler.h"
#include "jit/headers.h"
#include "tests/support/harness.h"

typedef struct {
    const char *text;
    long double value;
    size_t size;
} Sample;

// NOLINTBEGIN(bugprone-*, misc-redundant-expression)
// clang-format off
#define IS(...) {#__VA_ARGS__, (long double)(__VA_ARGS__), sizeof(__VA_ARGS__)}
#define FORMS(name, ...) IS(name(__VA_ARGS__)), IS(name##f(__VA_ARGS__)), IS(name##l(__VA_ARGS__))
#define UNARY(name) FORMS(name, 0.75f)
#define BINARY(name) FORMS(name, 7.5, 2)
#define WIDTH(kind, KIND) \
    IS((int##kind##_t)-1), IS((uint##kind##_t)-1), IS(INT##KIND##_MIN), IS(INT##KIND##_MAX), \
    IS(UINT##KIND##_MAX)
#define WIDTHS(bits) \
    WIDTH(bits, bits), WIDTH(_least##bits, _LEAST##bits), WIDTH(_fast##bits, _FAST##bits), \
    IS(INT##bits##_C(1) - 2), IS(UINT##bits##_C(1) - 2)
#define FORMAT(kind) \
    IS(kind##_MANT_DIG), IS(kind##_DIG), IS(kind##_MIN_EXP), IS(kind##_MIN_10_EXP), \
    IS(kind##_MAX_EXP), IS(kind##_MAX_10_EXP), IS(kind##_MIN), IS(kind##_MAX), IS(kind##_EPSILON), \
    IS(fpclassify(kind##_MIN / 2) == FP_SUBNORMAL), IS(!isnormal(kind##_MIN)), \
    IS(!isfinite(kind##_MAX)), IS(!isinf(kind##_MAX))
#define ORDER(name) IS(!name(1.0f, 2.0)), IS(!name(2.0f, 2.0f)), IS(!name(3.0L, 2.0)), IS(!name(NAN, 2.0))

static void expect_samples(Context *context, const Sample *samples, int count) {
    Text source = {.context = context};
    append_standard_headers(&source);
    text_add(&source, "void fill(long double *values, size_t *sizes) {\n");
    for (int k = 0; k < count; k++)
        text_printf(&source, "values[%d] = %s; sizes[%d] = sizeof(%s);\n", k, samples[k].text, k,
                    samples[k].text);
    text_add(&source, "}\n");
    void (*fill)(long double *, size_t *) = (void (*)(long double *, size_t *))compile_in_process(
        context, text_string(&source), (SymbolList){0}, "fill", FAILURE_INPUT);
    long double *values = NEW(context, long double, count);
    size_t *sizes = NEW(context, size_t, count);
    fill(values, sizes);
    for (int k = 0; k < count; k++) {
        // The compiler rounds a function of constants exactly, and libm need not.
        long double expected = samples[k].value, last_place = sizes[k] == sizeof(float) ? FLT_EPSILON : DBL_EPSILON;
        bool is_near = strchr(samples[k].text, '.') && fabsl(values[k] / expected - 1) <= 2 * last_place;
        cr_expect(sizes[k] == samples[k].size && (values[k] == expected || is_near),
                  "%s is %Lg in %zu bytes, not %Lg in %zu", samples[k].text, values[k], sizes[k],
                  expected, samples[k].size);
    }
}

CONTEXT_TEST(headers, math) {
    const Sample samples[] = {
        UNARY(acos), UNARY(asin), UNARY(atan), UNARY(cos), UNARY(sin), UNARY(tan), FORMS(acosh, 1.5),
        UNARY(asinh), UNARY(atanh), UNARY(cosh), UNARY(sinh), UNARY(tanh), UNARY(exp), UNARY(exp2),
        UNARY(expm1), UNARY(ilogb), UNARY(log), UNARY(log10), UNARY(log1p), UNARY(log2), UNARY(logb),
        UNARY(cbrt), UNARY(fabs), UNARY(sqrt), UNARY(erf), UNARY(erfc), UNARY(lgamma), UNARY(tgamma),
        UNARY(ceil), UNARY(floor), UNARY(nearbyint), UNARY(rint), UNARY(lrint), UNARY(llrint),
        UNARY(round), UNARY(lround), UNARY(llround), UNARY(trunc), BINARY(atan2), BINARY(ldexp),
        BINARY(scalbn), BINARY(scalbln), BINARY(hypot), BINARY(pow), BINARY(fmod), BINARY(remainder),
        BINARY(copysign), BINARY(nextafter), BINARY(nexttoward), BINARY(fdim), BINARY(fmax),
        BINARY(fmin), FORMS(fma, 2, 3, 4), FORMS(frexp, 12, (int[1]){0}),
        FORMS(remquo, 7, 2, (int[1]){0}), IS(modf(2.5, (double[1]){0})),
        IS(modff(2.5, (float[1]){0})), IS(modfl(2.5, (long double[1]){0})), IS(!isnan(nan(""))),
        IS(!isnan(nanf(""))), IS(!isnan(nanl(""))), IS(HUGE_VAL), IS(HUGE_VALF), IS(HUGE_VALL),
        IS(-INFINITY), IS(!isfinite(NAN)), IS(!isinf(-HUGE_VAL)), IS(!isfinite(HUGE_VALL)),
        IS(!signbit(-0.0)), IS(!signbit(1.0f)), IS(!signbit(-2.0L)), IS(fpclassify(0.0)),
        IS(FP_NAN), IS(FP_INFINITE), IS(FP_ZERO), IS(FP_NORMAL), IS(FP_ILOGB0), IS(FP_ILOGBNAN),
        ORDER(isgreater), ORDER(isgreaterequal), ORDER(isless), ORDER(islessequal),
        ORDER(islessgreater), ORDER(isunordered), IS((float_t)1), IS((double_t)1),
        IS(math_errhandling), IS(M_PI), IS(M_E), IS(M_SQRT1_2), IS(M_2_SQRTPI),
        IS(-fabsf(2.0f)), IS(-fabs(2.0)), IS(-fabsl(2.0L)), IS((uint64_t)exp2l(63)),
        IS((int64_t)fminl(-3, 0)), IS((uint64_t)llrint(-1)),
    };
    expect_samples(context, samples, COUNT_OF(samples));
}

CONTEXT_TEST(headers, types_and_limits) {
    const Sample samples[] = {
        WIDTHS(8), WIDTHS(16), WIDTHS(32), WIDTHS(64), WIDTH(ptr, PTR), WIDTH(max, MAX),
        IS(INTMAX_C(1) << 40), IS(UINTMAX_C(1) - 2), IS(PTRDIFF_MIN), IS(PTRDIFF_MAX), IS(SIZE_MAX),
        IS(SIG_ATOMIC_MIN), IS(SIG_ATOMIC_MAX), IS(WCHAR_MIN), IS(WCHAR_MAX), IS(WINT_MIN),
        IS(WINT_MAX), IS(CHAR_BIT), IS(CHAR_MIN), IS(CHAR_MAX), IS(SCHAR_MIN), IS(SCHAR_MAX),
        IS(UCHAR_MAX), IS(MB_LEN_MAX), IS(SHRT_MIN), IS(SHRT_MAX), IS(USHRT_MAX), IS(INT_MIN),
        IS(INT_MAX), IS(UINT_MAX), IS(LONG_MIN), IS(LONG_MAX), IS(ULONG_MAX), IS(LLONG_MIN),
        IS(LLONG_MAX), IS(ULLONG_MAX), FORMAT(FLT), FORMAT(DBL), FORMAT(LDBL), IS(FLT_RADIX),
        IS(FLT_ROUNDS), IS(FLT_EVAL_METHOD), IS(DECIMAL_DIG), IS((bool)2), IS(true), IS((wchar_t)-1),
        IS(offsetof(struct { char c; double d; }, d)),
    };
    expect_samples(context, samples, COUNT_OF(samples));
}
// clang-format on
// NOLINTEND(bugprone-*, misc-redundant-expression)
