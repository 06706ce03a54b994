// Zip archives in memory.
#ifndef GRAPHCC_PARSE_ZIP_H
#define GRAPHCC_PARSE_ZIP_H

#include "base/file.h"

#define ZIP_MAGIC "PK\3\4"

// A member, unpacked and checked against its CRC. Its data is NULL if there is none of that name.
Bytes zip_member(Context *context, Bytes archive, const char *name);

#endif
