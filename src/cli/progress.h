// A line on the terminal that says what a long command is doing.
#ifndef GRAPHCC_CLI_PROGRESS_H
#define GRAPHCC_CLI_PROGRESS_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

// A zeroed one is idle.
typedef struct {
    const char *activity; // NULL while idle
    int total;            // of the steps; 0 if they are not counted
    atomic_int done;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t ended;
    bool has_ended;
} Progress;

// Shows an activity like "compiling" once it has lasted a moment, if standard error is a terminal.
void progress_begin(Progress *progress, const char *activity, int total);
// Erases the line. Call it before printing anything. It does nothing while idle.
void progress_end(Progress *progress);

#endif
