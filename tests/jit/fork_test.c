// The library in the child of a fork.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/api_cycle.h"
#include "tests/support/graphs.h"
#include "tests/support/shell.h"

enum { HANG_SECONDS = 60, FORKS = 40 };

typedef struct {
    graphcc_engine engine;
    graphcc_program *program;
    graphcc_context *context;
    atomic_bool is_done;
} Parent;

static void prepare(Parent *parent) {
    graphcc_error error;
    graphcc_status status = cycle_prepare_for(parent->engine, "3", &parent->program, &error);
    status = status ? status : graphcc_context_new(parent->program, &parent->context, &error);
    status = status ? status : cycle_run(parent->context, 0, &error);
    cr_assert_eq(status, GRAPHCC_OK, "%s", error.message);
}

// Runs what it has inherited, compiles that again, runs it and frees it.
static graphcc_status go_on(Parent *parent, graphcc_error *error) {
    graphcc_context *own = NULL;
    graphcc_status status = cycle_run(parent->context, 1, error);
    status = status ? status : graphcc_jit(parent->program, parent->engine, error);
    status = status ? status : graphcc_context_new(parent->program, &own, error);
    status = status ? status : cycle_run(own, 2, error);
    graphcc_context_free(own);
    graphcc_context_free(parent->context);
    graphcc_program_free(parent->program);
    return status ? status : cycle_whole("2", 3, error);
}

static int child_status(Parent *parent) {
    pid_t child = fork();
    if (child == 0) {
        alarm(HANG_SECONDS);
        _exit(go_on(parent, NULL));
    }
    int status = -1;
    if (child < 0 || waitpid(child, &status, 0) != child)
        return -1;
    char name[64]; // LLVM's OpenMP leaves this behind after _exit
    snprintf(name, sizeof name, "/__KMP_REGISTERED_LIB_%d_%d", (int)child, (int)getuid());
    shm_unlink(name);
    return status;
}

static void finish(Parent *parent) {
    graphcc_error error;
    cr_expect_eq(go_on(parent, &error), GRAPHCC_OK, "%s", error.message);
}

static void *keep_compiling(void *argument) {
    Parent *parent = argument;
    graphcc_status status = GRAPHCC_OK;
    while (!status && !atomic_load(&parent->is_done)) {
        status = cycle_whole("2", 0, NULL);
        status = status ? status : graphcc_jit(parent->program, parent->engine, NULL);
    }
    return status ? parent : NULL;
}

static void expect_children_to_work(graphcc_engine engine) {
    Parent parent = {.engine = engine};
    prepare(&parent);
    cr_assert_eq(child_status(&parent), 0);
#ifdef __SANITIZE_ADDRESS__ // whose own locks a child would inherit from the other thread
    finish(&parent);
    skip_for_want_of("a malloc that is safe across fork, under AddressSanitizer");
#endif
    pthread_t other;
    cr_assert_eq(pthread_create(&other, NULL, keep_compiling, &parent), 0);
    int status = 0;
    for (int k = 0; k < FORKS && !status; k++)
        status = child_status(&parent) || cycle_run(parent.context, k, NULL);
    atomic_store(&parent.is_done, true);
    void *failed = NULL;
    pthread_join(other, &failed);
    cr_assert(!status && !failed);
    finish(&parent);
}

Test(fork, under_tcc) { expect_children_to_work(GRAPHCC_ENGINE_TCC); }

static void expect_children_to_work_with(Context *context, const char *cc) {
    cr_assert_eq(setenv("XDG_CACHE_HOME", folder_new(context).path, 1), 0);
    cr_assert_eq(setenv("CC", cc, 1), 0);
    expect_children_to_work(GRAPHCC_ENGINE_CC);
}

CONTEXT_TEST(fork, under_gcc_openmp) { expect_children_to_work_with(context, "gcc -fopenmp"); }

CONTEXT_TEST(fork, under_clang_openmp) {
    SKIP_UNLESS(clang_has_openmp(), "OpenMP for clang");
    expect_children_to_work_with(context, "clang -fopenmp");
}

static void *fork_once(void *parent) { return child_status(parent) ? parent : NULL; }

// As a writer in Python waits for the interpreter's lock, which a thread holds while it forks.
static int wait_for_a_fork(void *argument, const void *data, size_t bytes) {
    (void)data, (void)bytes;
    pthread_t other;
    void *failed = NULL;
    return pthread_create(&other, NULL, fork_once, argument) || pthread_join(other, &failed) ||
           failed;
}

Test(fork, does_not_wait_for_a_writer) {
    alarm(HANG_SECONDS);
    Parent parent = {.engine = GRAPHCC_ENGINE_TCC};
    prepare(&parent);
    cr_expect_eq(graphcc_emit(parent.program, GRAPHCC_SOURCE, wait_for_a_fork, &parent, NULL),
                 GRAPHCC_OK);
    finish(&parent);
}
