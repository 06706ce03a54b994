// Making, calling and freeing handles.
#include "api/handle.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "base/fork.h"
#include "base/text.h"

typedef struct {
    Handle *handle;
    Action *action;
    const void *arguments;
} Invocation;

const char *graphcc_version(void) { return GRAPHCC_VERSION; }

graphcc_status report(graphcc_error *error, graphcc_status status, const char *format, ...) {
    if (error) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(error->message, sizeof error->message, format, arguments);
        va_end(arguments);
    }
    return status;
}

void require_argument(Context *context, const void *argument, const char *what) {
    if (!argument)
        fail_as(context, FAILURE_USAGE, "%s is null", what);
}

char *copy_argument(Context *context, const char *string, const char *what) {
    require_argument(context, string, what);
    return copy_string(context, string, strlen(string));
}

static void lock(Handle *handle) {
    fork_forbid();
    pthread_mutex_lock(&handle->lock);
}

static void unlock(Handle *handle) {
    pthread_mutex_unlock(&handle->lock);
    fork_allow();
}

// Other calls may use the context meanwhile, each with its own way out.
void handle_write(Handle *handle, graphcc_writer *write, void *target, const void *data,
                  size_t bytes) {
    Context *context = &handle->context;
    jmp_buf *escape = context->escape;
    unlock(handle);
    int result = write(target, data, bytes);
    lock(handle);
    context->escape = escape;
    if (result != 0)
        fail(context, "the writer reported an error");
}

static void invoke(void *argument) {
    const Invocation *invocation = argument;
    if (invocation->action)
        invocation->action(invocation->handle, invocation->arguments);
    staging_commit(&invocation->handle->staging);
}

graphcc_status handle_call(void *self, Action *action, const void *arguments,
                           graphcc_error *error) {
    static const graphcc_status statuses[] = {
        [FAILURE_NONE] = GRAPHCC_OK,
        [FAILURE_INPUT] = GRAPHCC_BAD_INPUT,
        [FAILURE_USAGE] = GRAPHCC_BAD_USAGE,
        [FAILURE_MEMORY] = GRAPHCC_OUT_OF_MEMORY,
        [FAILURE_INTERNAL] = GRAPHCC_INTERNAL_ERROR,
        [FAILURE_DEVICE] = GRAPHCC_DEVICE_ERROR,
    };
    Handle *handle = self;
    if (!handle)
        return report(error, GRAPHCC_BAD_USAGE, "the handle is null");
    // Models and C spell numbers in one way, whatever the host's locale is.
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return report(error, GRAPHCC_OUT_OF_MEMORY, "out of memory");
    locale_t before = uselocale(plain);
    lock(handle);
    graphcc_status status = GRAPHCC_OK;
    if (!context_try(&handle->context, invoke, &(Invocation){handle, action, arguments})) {
        staging_discard(&handle->staging);
        status = report(error, statuses[handle->context.failure], "%s", handle->context.message);
    }
    unlock(handle);
    uselocale(before);
    freelocale(plain);
    return status;
}

graphcc_status handle_new(size_t bytes, Action *set_up, const void *arguments, void *result,
                          graphcc_error *error) {
    if (!result)
        return report(error, GRAPHCC_BAD_USAGE, "the place for the result is null");
    Handle *handle = calloc(1, bytes);
    graphcc_status status = GRAPHCC_OUT_OF_MEMORY;
    if (handle) {
        atomic_init(&handle->owners, 1);
        pthread_mutex_init(&handle->lock, NULL);
        handle->staging.context = &handle->context;
        status = handle_call(handle, set_up, arguments, error);
    } else {
        report(error, status, "out of memory");
    }
    if (status != GRAPHCC_OK) {
        handle_release(handle);
        handle = NULL;
    }
    memcpy(result, &handle, sizeof(Handle *));
    return status;
}

graphcc_status handle_call_alone(Action *action, const void *arguments, graphcc_error *error) {
    Handle *handle = NULL;
    graphcc_status status = handle_new(sizeof *handle, action, arguments, &handle, error);
    handle_release(handle);
    return status;
}

void handle_borrow(Handle *handle, const Handle *other) {
    Handle *lender = (Handle *)other;
    atomic_fetch_add(&lender->owners, 1);
    context_defer(&handle->context, handle_release, lender);
}

void handle_release(void *self) {
    Handle *handle = self;
    if (!handle || atomic_fetch_sub(&handle->owners, 1) > 1)
        return;
    fork_forbid();
    context_free(&handle->context);
    fork_allow();
    pthread_mutex_destroy(&handle->lock);
    free(handle);
}
