// Reading whole files, and writing files so that a failure leaves the old ones as they were.
#ifndef GRAPHCC_BASE_FILE_H
#define GRAPHCC_BASE_FILE_H

#include <stdio.h>

#include "base/list.h"

typedef struct {
    const char *data; // never NULL; not terminated
    size_t size;
} Bytes;

// A read-only view of a file, for the context's lifetime. A pipe is read to its end. Fails with a
// message that names the path and the cause.
Bytes file_map(Context *context, const char *path);
// Stops counting the large files that a context has mapped as this process's memory, until they are
// read again. The context may be NULL.
void file_drop_pages(const Context *context);

bool file_exists(const char *path);
// Whether it is a device or a pipe, so that no other file can be put beside it.
bool file_is_stream(const char *path);
// Whether both paths exist and lead to one regular file.
bool file_is_same(const char *path, const char *other);

typedef struct StagedFile StagedFile;

// Output files that appear together or not at all. Start with `Staging s = {.context = context}`.
// What is not committed when the context is freed is discarded.
typedef struct {
    Context *context;
    LIST(StagedFile *) files;
} Staging;

// Starts a file that will replace `path`. A device or a pipe, like /dev/stdout, is written
// directly.
StagedFile *staging_open(Staging *staging, const char *path);
// Appends to a StagedFile. It has the form of a Sink's function.
void staged_write(void *file, const void *data, size_t bytes);
// For writing with stdio. The commit checks it for errors.
FILE *staged_stream(StagedFile *file);
// Finishes writing every file, and only then puts them in place.
void staging_commit(Staging *staging);
// Discards what is not committed now, for a context that lives on after a failure.
void staging_discard(Staging *staging);

#endif
