// Mapped input files and staged output files.
#define _GNU_SOURCE // for O_TMPFILE
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

#define OPEN_FILES "/proc/self/fd"

enum { MAX_STREAM_BYTES = 1 << 29, LARGE_FILE_BYTES = 1 << 28, MAX_NAME_ATTEMPTS = 1000 };

typedef struct InputFile {
    int descriptor;
    void *mapping;
    size_t size;
    struct InputFile *earlier;
} InputFile;

struct StagedFile {
    Context *context;
    const char *path;      // as the user gave it
    const char *target;    // with symbolic links followed
    const char *temporary; // NULL if the target is written directly, and after the commit
    bool is_unnamed;       // the temporary gets its name only in the commit
    FILE *stream;
};

static _Noreturn void fail_for_errno(Context *context, const char *verb, const char *path) {
    int error = errno;
    fail_as(context, error == ENOMEM ? FAILURE_MEMORY : FAILURE_INPUT, "%s: cannot %s: %s", path,
            verb, strerror(error));
}

static void close_input(InputFile *file) {
    if (file->descriptor >= 0)
        close(file->descriptor);
    file->descriptor = -1;
}

static void release_input(void *resource) {
    InputFile *file = resource;
    close_input(file);
    if (file->mapping)
        munmap(file->mapping, file->size);
}

static Bytes read_stream(Context *context, InputFile *file, const char *path) {
    Text text = {.context = context};
    char piece[16384];
    ssize_t count = 0;
    while ((count = read(file->descriptor, piece, sizeof piece)) != 0) {
        if (count < 0 && errno != EINTR)
            fail_for_errno(context, "read", path);
        if (count > 0)
            text_append(&text, piece, (size_t)count);
        if (text.length >= MAX_STREAM_BYTES)
            fail(context, "%s: a stream must be under %d MiB: save it as a file", path,
                 MAX_STREAM_BYTES >> 20);
    }
    close_input(file);
    return (Bytes){text_string(&text), text.length};
}

Bytes file_map(Context *context, const char *path) {
    InputFile *file = NEW(context, InputFile, 1);
    file->descriptor = -1;
    context_defer(context, release_input, file);
    file->descriptor = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0)
        fail_for_errno(context, "read", path);
    if (!S_ISREG(status.st_mode) || status.st_size == 0)
        return read_stream(context, file, path);

    file->size = (size_t)status.st_size;
    void *mapping = mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, file->descriptor, 0);
    if (mapping == MAP_FAILED)
        fail_for_errno(context, "read", path);
    file->mapping = mapping;
    file->earlier = context->mapped, context->mapped = file;
    close_input(file);
    return (Bytes){mapping, file->size};
}

void file_drop_pages(const Context *context) {
    for (const InputFile *file = context ? context->mapped : NULL; file; file = file->earlier)
        if (file->size >= LARGE_FILE_BYTES)
            (void)madvise(file->mapping, file->size, MADV_DONTNEED);
}

bool file_exists(const char *path) { return access(path, F_OK) == 0; }

bool file_is_same(const char *path, const char *other) {
    struct stat first, second;
    return stat(path, &first) == 0 && stat(other, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

// Standard output stays a stream when the shell has redirected it to a regular file.
bool file_is_stream(const char *path) {
    struct stat status;
    return (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) ||
           file_is_same(path, "/dev/stdout");
}

static void discard(void *resource) {
    StagedFile *file = resource;
    if (file->stream)
        (void)fclose(file->stream);
    if (file->temporary)
        unlink(file->temporary);
    file->stream = NULL;
    file->temporary = NULL;
}

// The temporary lies beside the target, because rename() cannot cross file systems.
static const char *beside_target(const StagedFile *file, const char *name) {
    const char *slash = strrchr(file->target, '/');
    return format_string(file->context, "%.*s%s", slash ? (int)(slash + 1 - file->target) : 0,
                         file->target, name);
}

// Opens a new temporary, or gives its name to the unnamed one.
static void name_temporary(StagedFile *file) {
    const char *unnamed = file->is_unnamed
                              ? format_string(file->context, OPEN_FILES "/%d", fileno(file->stream))
                              : NULL;
    for (int attempt = 0; attempt < MAX_NAME_ATTEMPTS; attempt++) {
        const char *name = beside_target(
            file, format_string(file->context, ".graphcc-%ld-%d.tmp", (long)getpid(), attempt));
        bool is_made = unnamed ? linkat(AT_FDCWD, unnamed, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0
                               : (file->stream = fopen(name, "wbxe")) != NULL;
        if (is_made)
            file->temporary = name;
        if (is_made || errno != EEXIST)
            return;
    }
}

// A file without a name vanishes if the process is killed. Not every file system has them.
static void open_temporary(StagedFile *file) {
    int descriptor = file_exists(OPEN_FILES) ? open(beside_target(file, "."),
                                                    O_TMPFILE | O_WRONLY | O_CLOEXEC, DEFFILEMODE)
                                             : -1;
    file->stream = descriptor >= 0 ? fdopen(descriptor, "wb") : NULL;
    file->is_unnamed = file->stream != NULL;
    if (file->is_unnamed)
        return;
    if (descriptor >= 0)
        close(descriptor);
    name_temporary(file);
}

StagedFile *staging_open(Staging *staging, const char *path) {
    Context *context = staging->context;
    StagedFile *file = NEW(context, StagedFile, 1);
    char resolved[PATH_MAX];
    const char *target = realpath(path, resolved) ? resolved : path;
    *file = (StagedFile){context, path,  copy_string(context, target, strlen(target)),
                         NULL,    false, NULL};
    context_defer(context, discard, file);

    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (file_is_stream(path))
        file->stream = fopen(path, "abe");
    else if (!exists || access(path, W_OK) == 0)
        open_temporary(file);
    if (!file->stream)
        fail_for_errno(context, "write", path);
    if (exists && (file->temporary || file->is_unnamed))
        (void)fchmod(fileno(file->stream), status.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO));
    PUSH(context, staging->files, file);
    return file;
}

void staged_write(void *file, const void *data, size_t bytes) {
    StagedFile *staged = file;
    if (bytes && fwrite(data, 1, bytes, staged->stream) != bytes)
        fail_for_errno(staged->context, "write", staged->path);
}

FILE *staged_stream(StagedFile *file) { return file->stream; }

static void close_staged(StagedFile *file) {
    if (file->is_unnamed)
        name_temporary(file);
    bool failed = ferror(file->stream) || (file->is_unnamed && !file->temporary);
    failed |= fclose(file->stream) != 0;
    file->stream = NULL;
    if (failed)
        fail_for_errno(file->context, "write", file->path);
}

// Returns the file that could not be put in place, or NULL. An interrupt waits until all are.
static const StagedFile *rename_all(const Staging *staging) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    const StagedFile *failed = NULL;
    FOR_EACH (file, staging->files) {
        if (!failed && file->temporary && rename(file->temporary, file->target) != 0)
            failed = file;
        if (!failed)
            file->temporary = NULL;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failed;
}

void staging_commit(Staging *staging) {
    FOR_EACH (file, staging->files)
        close_staged(file);
    const StagedFile *failed = rename_all(staging);
    if (failed)
        fail_for_errno(staging->context, "write", failed->path);
    staging->files.count = 0;
}

void staging_discard(Staging *staging) {
    FOR_EACH (file, staging->files)
        discard(file);
    staging->files.count = 0;
}
