// libtcc where it would end the process. tests/memory fails each of its allocations.
#include <libtcc.h>
#include <stdio.h>

#include "jit/compiler.h"
#include "jit/sandbox.h"
#include "tests/support/harness.h"

static void ignore(void *target, const char *message) { (void)target, (void)message; }

// Every version answers this option by calling exit.
static void make_it_exit(void *unused) {
    (void)unused;
    TCCState *state = tcc_new();
    tcc_set_error_func(state, NULL, ignore);
    tcc_set_options(state, "-dumpversion");
}

CONTEXT_TEST(sandbox, libtcc_works_again_after_an_exit) {
    cr_assert_not_null(freopen("/dev/null", "w", stdout));
    cr_assert_eq(sandbox_run(make_it_exit, NULL), FAILURE_INTERNAL);
    int (*answer)(void) = (int (*)(void))compile_in_process(
        context, "int answer(void) { return 42; }", (SymbolList){0}, "answer", FAILURE_INPUT);
    cr_expect_eq(answer(), 42);
}
