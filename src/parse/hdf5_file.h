// The arrays and the text attributes of an HDF5 file in memory.
#ifndef GRAPHCC_PARSE_HDF5_FILE_H
#define GRAPHCC_PARSE_HDF5_FILE_H

#include "base/file.h"
#include "base/map.h"
#include "model/model.h"

#define HDF5_MAGIC "\x89HDF"

// A path is "group/dataset", and the root's is "".
typedef struct {
    Map objects;    // an Array for each path; DTYPE_NONE for a group, or for what is not numbers
    Map attributes; // a StringList for each "path@name"
} Hdf5File;

// Its arrays may borrow from `contents`. A file that refers to other files is refused.
Hdf5File hdf5_read(Context *context, Bytes contents);

#endif
