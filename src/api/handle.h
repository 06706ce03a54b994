// What the library's handles have in common, and the boundary where fail() becomes a status.
#ifndef GRAPHCC_API_HANDLE_H
#define GRAPHCC_API_HANDLE_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/file.h"
#include "graphcc.h"

// The first member of every handle.
typedef struct {
    Context context;
    atomic_int owners;    // the user, and each handle that borrows its memory
    pthread_mutex_t lock; // held while the context is in use
    Staging staging;      // the files that the current call writes
} Handle;

// The body of a public function. `self` is the handle, whose context it may allocate and fail in.
typedef void Action(void *self, const void *arguments);

// Makes a zeroed handle of `bytes` and sets it up. `result` points to the caller's pointer, which
// is NULL after a failure.
graphcc_status handle_new(size_t bytes, Action *set_up, const void *arguments, void *result,
                          graphcc_error *error);
// Files that the action stages are committed if it succeeds. `self` may be NULL, which is an error.
graphcc_status handle_call(void *self, Action *action, const void *arguments, graphcc_error *error);
// The same in a bare Handle that lasts just for the call.
graphcc_status handle_call_alone(Action *action, const void *arguments, graphcc_error *error);

// Calls the user's writer from an action that stages no files, and fails if that does. The writer
// runs with no lock held, so it may wait for a thread that forks or that uses the handle.
void handle_write(Handle *handle, graphcc_writer *write, void *target, const void *data,
                  size_t bytes);

// Keeps `other` alive as long as `handle`.
void handle_borrow(Handle *handle, const Handle *other);
void handle_release(void *self);

// Fills in `error`, if there is one, and returns `status`.
graphcc_status report(graphcc_error *error, graphcc_status status, const char *format, ...)
    PRINTF_LIKE(3);

// Fails if an argument is NULL. `what` names it.
void require_argument(Context *context, const void *argument, const char *what);
// A copy of a string that must not be NULL.
char *copy_argument(Context *context, const char *string, const char *what);

#endif
