// Recognising files that graphcc cannot read, so as to say what to do with them.
#ifndef GRAPHCC_PARSE_FOREIGN_H
#define GRAPHCC_PARSE_FOREIGN_H

#include "base/file.h"

// Whether the path ends in `extension`, in any case.
bool path_has_extension(const char *path, const char *extension);
bool bytes_have_at(Bytes bytes, size_t offset, const char *text);
bool bytes_start_with(Bytes bytes, const char *prefix);

// Adds `path` to the place of errors, and returns the place to restore afterwards.
const char *enter_file(Context *context, const char *path);

// These fail on a file that they recognise, or that is empty, and otherwise return.
void refuse_foreign_model(Context *context, const char *path, Bytes contents);
void refuse_foreign_tensors(Context *context, const char *path, Bytes contents);

#endif
