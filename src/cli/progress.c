// Draws progress from a thread of its own, so that the work need not report any.
#include "cli/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"
enum { NANOSECONDS = 1000000000, TICKS_PER_SECOND = 2 };

// Returns false once the activity has ended. The lock is held.
static bool wait_for_tick(Progress *progress) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += NANOSECONDS / TICKS_PER_SECOND;
    deadline.tv_sec += deadline.tv_nsec / NANOSECONDS;
    deadline.tv_nsec %= NANOSECONDS;
    int error = 0;
    while (!progress->has_ended && !error)
        error = pthread_cond_timedwait(&progress->ended, &progress->lock, &deadline);
    return !progress->has_ended;
}

static void *draw(void *argument) {
    Progress *progress = argument;
    int ticks = 0;
    pthread_mutex_lock(&progress->lock);
    while (wait_for_tick(progress)) {
        fprintf(stderr, ERASE_LINE "graphcc: %s... %d s", progress->activity,
                ++ticks / TICKS_PER_SECOND);
        if (progress->total)
            fprintf(stderr, ", %d of %d", atomic_load(&progress->done), progress->total);
    }
    pthread_mutex_unlock(&progress->lock);
    if (ticks)
        fputs(ERASE_LINE, stderr);
    return NULL;
}

// A job in the background must not draw over the prompt.
static bool owns_terminal(void) {
    const char *terminal = getenv("TERM");
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    bool is_behind = foreground > 0 && foreground != getpgrp();
    return isatty(STDERR_FILENO) && !is_behind && !(terminal && strcmp(terminal, "dumb") == 0);
}

void progress_begin(Progress *progress, const char *activity, int total) {
    progress_end(progress);
    if (!owns_terminal())
        return;
    *progress = (Progress){.activity = activity,
                           .total = total,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .ended = PTHREAD_COND_INITIALIZER};
    if (pthread_create(&progress->thread, NULL, draw, progress) != 0)
        progress->activity = NULL;
}

void progress_end(Progress *progress) {
    if (!progress->activity)
        return;
    pthread_mutex_lock(&progress->lock);
    progress->has_ended = true;
    pthread_cond_signal(&progress->ended);
    pthread_mutex_unlock(&progress->lock);
    pthread_join(progress->thread, NULL);
    progress->activity = NULL;
}
