// Keeps OpenMP loaded, and working in the child of a fork.
#define _GNU_SOURCE // for dladdr
#include "jit/openmp.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

enum { OMP_PAUSE_SOFT = 1 };

typedef int Pause(int kind);
static _Atomic(Pause *) pause_gcc_openmp;

// gcc's library gives each thread a pool, and in a child would wait for the pool of the thread that
// forked. Once that is dismissed, each process starts a new one when it needs it.
static void dismiss_pool(void) {
    Pause *pause = atomic_load(&pause_gcc_openmp);
    if (pause)
        pause(OMP_PAUSE_SOFT);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(dismiss_pool, NULL, NULL);
}

void adopt_openmp(void *library) {
    void *function = dlsym(library, "omp_get_thread_num");
    Dl_info found;
    if (!function || !dladdr(function, &found))
        return;
    // Its threads outlive the model, so the code that they run in must too.
    dlopen(found.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
    if (!dlsym(library, "__kmpc_fork_call")) // LLVM's library sees to forks itself
        atomic_store(&pause_gcc_openmp, (Pause *)dlsym(library, "omp_pause_resource_all"));
}
