// Reads zip archives with minizip.
#include "parse/zip.h"

#include "parse/optional_library.h"

#ifndef LIBMINIZIP_NAME

Bytes zip_member(Context *context, Bytes archive, const char *name) {
    (void)archive, (void)name;
    LIBRARY_ABSENT(context, "libminizip-dev");
}

#else

#include <string.h>
#include <unzip.h>

// clang-format off
#define ZIP_NAMES(X) \
    X(unzOpen2_64) X(unzClose) X(unzLocateFile) X(unzGetCurrentFileInfo64) X(unzOpenCurrentFile) \
    X(unzReadCurrentFile) X(unzCloseCurrentFile)
// clang-format on

enum { BASE_ALLOWANCE = 512 << 20, ALLOWANCE_PER_BYTE = 16, LONGEST_READ = 1 << 30 };

typedef struct {
    ZIP_NAMES(LIBRARY_MEMBER)
    Bytes contents;
    ZPOS64_T position;
    unzFile file;
} Zip;

static voidpf open_memory(voidpf zip, const void *name, int mode) {
    (void)name, (void)mode;
    return zip;
}

static uLong read_memory(voidpf opaque, voidpf stream, void *into, uLong bytes) {
    Zip *zip = opaque;
    (void)stream;
    if (bytes > zip->contents.size - zip->position)
        bytes = zip->contents.size - zip->position;
    memcpy(into, zip->contents.data + zip->position, bytes);
    zip->position += bytes;
    return bytes;
}

static ZPOS64_T tell_memory(voidpf zip, voidpf stream) {
    (void)stream;
    return ((Zip *)zip)->position;
}

static long seek_memory(voidpf opaque, voidpf stream, ZPOS64_T offset, int origin) {
    Zip *zip = opaque;
    (void)stream;
    offset += origin == ZLIB_FILEFUNC_SEEK_CUR   ? zip->position
              : origin == ZLIB_FILEFUNC_SEEK_END ? zip->contents.size
                                                 : 0;
    if (offset > zip->contents.size)
        return -1;
    zip->position = offset;
    return 0;
}

static int succeed(voidpf zip, voidpf stream) {
    (void)zip, (void)stream;
    return 0;
}

static void close_archive(void *resource) {
    Zip *zip = resource;
    zip->unzClose(zip->file);
}

Bytes zip_member(Context *context, Bytes archive, const char *name) {
    Zip *zip = NEW(context, Zip, 1);
    LIBRARY_BIND(context, zip, LIBMINIZIP_NAME, ZIP_NAMES);
    zip->contents = archive;
    zlib_filefunc64_def memory = {.zopen64_file = open_memory,
                                  .zread_file = read_memory,
                                  .ztell64_file = tell_memory,
                                  .zseek64_file = seek_memory,
                                  .zclose_file = succeed,
                                  .zerror_file = succeed,
                                  .opaque = zip};
    zip->file = zip->unzOpen2_64("", &memory);
    if (!zip->file)
        fail(context, "the zip archive is damaged or cut short");
    context_defer(context, close_archive, zip);
    int status = zip->unzLocateFile(zip->file, name, 1);
    if (status == UNZ_END_OF_LIST_OF_FILE)
        return (Bytes){0};
    unz_file_info64 member;
    if (status || zip->unzGetCurrentFileInfo64(zip->file, &member, NULL, 0, NULL, 0, NULL, 0) ||
        zip->unzOpenCurrentFile(zip->file))
        fail(context, "the zip archive is damaged at %s", name);
    size_t size = member.uncompressed_size, done = 0;
    if (size > BASE_ALLOWANCE + ALLOWANCE_PER_BYTE * archive.size)
        fail(context, "%s would unpack to more than %d times the archive", name,
             ALLOWANCE_PER_BYTE);
    char *data = allocate_bulk(context, size + 1);
    for (int got = 1; got > 0 && done<size; done += got> 0 ? (size_t)got : 0)
        got = zip->unzReadCurrentFile(zip->file, data + done,
                                      size - done < LONGEST_READ ? (unsigned)(size - done)
                                                                 : LONGEST_READ);
    if (zip->unzCloseCurrentFile(zip->file) || done != size)
        fail(context, "the zip archive is damaged: %s does not match its checksum", name);
    return (Bytes){data, size};
}

#endif
