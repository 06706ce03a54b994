// A fork shuts a gate, and waits for the threads that are already through it.
#include "base/fork.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static atomic_int forbidders;
static _Thread_local int depth;
static unsigned generation;

void fork_forbid(void) {
    if (depth++)
        return;
    pthread_mutex_lock(&gate);
    atomic_fetch_add(&forbidders, 1);
    pthread_mutex_unlock(&gate);
}

void fork_allow(void) {
    if (!--depth)
        atomic_fetch_sub(&forbidders, 1);
}

unsigned fork_generation(void) { return generation; }

static void before_fork(void) {
    pthread_mutex_lock(&gate);
    while (atomic_load(&forbidders) > (depth > 0))
        nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
}

static void in_parent(void) { pthread_mutex_unlock(&gate); }

static void in_child(void) {
    generation++;
    pthread_mutex_unlock(&gate);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, in_parent, in_child);
}
