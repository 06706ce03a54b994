// What the tests of every area share. Tests run from the root of the source tree.
#ifndef GRAPHCC_TESTS_SUPPORT_HARNESS_H
#define GRAPHCC_TESTS_SUPPORT_HARNESS_H

#include <criterion/criterion.h>
#include <string.h>

#include "base/text.h"

// A test whose body has a `context`. It fails, with the message, if the body calls fail().
#define CONTEXT_TEST(suite, name)                              \
    static void suite##_##name##_body(Context *);              \
    Test(suite, name) { with_context(suite##_##name##_body); } \
    static void suite##_##name##_body(Context *context)
void with_context(void (*body)(Context *));

// Turns each ' into ", so that JSON can be written in C strings.
const char *double_quoted(Context *context, const char *text);

// Ends the test, and says so, unless this machine has `what`. Criterion alone skips in silence.
#define SKIP_UNLESS(condition, what) ((condition) ? (void)0 : skip_for_want_of(what))
void skip_for_want_of(const char *what);

// Tests that need a device run on the engine in $GPU_ENGINE, "opencl" or "cuda".
const char *gpu_engine(void);
#define NEEDS_GPU() SKIP_UNLESS(gpu_engine(), "a $GPU_ENGINE, which `ninja test_gpu` sets")

#ifdef __x86_64__
#define HAS_X86(feature) __builtin_cpu_supports(feature)
#else
#define HAS_X86(feature) false
#endif

#define EXPECT_CONTAINS(text, part) \
    cr_expect(strstr(text, part) != NULL, "\"%s\" is not in:\n%s", part, text)

#endif
