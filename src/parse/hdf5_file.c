// Reads HDF5 with libhdf5. That library has global state, and a damaged file can make it crash or
// spin, so it runs only in a child process. The child lists what it finds as records in a pipe.
#include "parse/hdf5_file.h"

#include <stdio.h>

#include "parse/optional_library.h"

#ifdef STATIC_DEPENDENCIES
// What the static archives get for stdin, stdout and stderr: see `hold` in build.ninja.
FILE *held_stdin, *held_stdout, *held_stderr;
#endif

#ifndef LIBHDF5_NAME

Hdf5File hdf5_read(Context *context, Bytes contents) {
    (void)contents;
    LIBRARY_ABSENT(context, "libhdf5-dev");
}

#else

#include <errno.h>
#include <fcntl.h>
#include <hdf5.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "model/array.h"

// clang-format off
#define HDF5_NAMES(X) \
    X(H5open) X(H5Eset_auto2) X(H5PLset_loading_state) X(H5P_CLS_FILE_ACCESS_ID_g) X(H5Pcreate) \
    X(H5Pset_fapl_core) X(H5Pset_file_image_callbacks) X(H5Pset_file_image) X(H5Pget_layout) \
    X(H5Pget_external_count) X(H5Fopen) X(H5Lvisit) X(H5Oopen) X(H5Iget_type) X(H5Idec_ref) \
    X(H5Aiterate2) X(H5Aopen) X(H5Aget_type) X(H5Aget_space) X(H5Aread) X(H5Dget_type) \
    X(H5Dget_space) X(H5Dget_create_plist) X(H5Dget_offset) X(H5Dread) X(H5Tget_class) \
    X(H5Tget_size) X(H5Tget_order) X(H5Tget_sign) X(H5Tget_ebias) X(H5Tis_variable_str) \
    X(H5Sget_simple_extent_dims) X(H5Sget_simple_extent_npoints)
// clang-format on

enum { BASE_ALLOWANCE = 512 << 20, ALLOWANCE_PER_BYTE = 16, RECORD_COST = 1024 };
enum { BASE_SECONDS = 5, BYTES_PER_SECOND = 10 << 20 };

typedef enum { RECORD_OBJECT, RECORD_TEXT, RECORD_ELSEWHERE, RECORD_END } RecordKind;

// Its path follows it, and then its data unless that is at `offset` in the file.
typedef struct {
    RecordKind kind;
    DType dtype;
    int rank;
    hsize_t sizes[H5S_MAX_RANK];
    haddr_t offset;
    size_t path_bytes, data_bytes;
} Record;

typedef struct {
    HDF5_NAMES(LIBRARY_MEMBER)
    Bytes contents;
    size_t allowance;
    FILE *pipe; // this process's end
    pid_t child;
    const char *path; // of the object that the child is at
} Reader;

// The child. It exits at the first error, and what it allocates goes with it.

static int64_t checked(int64_t result) {
    if (result < 0)
        _exit(1);
    return result;
}

static void *child_memory(const Reader *reader, size_t count, size_t size) {
    void *memory = size && count < reader->allowance / size ? calloc(count + 1, size) : NULL;
    if (!memory)
        _exit(1);
    return memory;
}

static void send_record(const Reader *reader, Record record, const char *path, const void *data) {
    record.path_bytes = strlen(path);
    fwrite(&record, sizeof record, 1, reader->pipe);
    fwrite(path, 1, record.path_bytes, reader->pipe);
    fwrite(data, 1, record.data_bytes, reader->pipe);
}

static _Noreturn void send_last(const Reader *reader, RecordKind kind, const char *path) {
    send_record(reader, (Record){.kind = kind}, path, "");
    _exit(fflush(reader->pipe));
}

static herr_t send_attribute(hid_t object, const char *name, const H5A_info_t *info, void *data) {
    const Reader *reader = data;
    (void)info;
    hid_t attribute = checked(reader->H5Aopen(object, name, H5P_DEFAULT));
    hid_t type = checked(reader->H5Aget_type(attribute));
    if (reader->H5Tget_class(type) == H5T_STRING) {
        size_t count =
            (size_t)checked(reader->H5Sget_simple_extent_npoints(reader->H5Aget_space(attribute)));
        bool is_variable = reader->H5Tis_variable_str(type) > 0;
        size_t size = is_variable ? sizeof(char *) : reader->H5Tget_size(type);
        size_t key_bytes = strlen(reader->path) + strlen(name) + 2;
        char *key = child_memory(reader, key_bytes, 1);
        void *items = child_memory(reader, count, size);
        snprintf(key, key_bytes, "%s@%s", reader->path, name);
        checked(reader->H5Aread(attribute, type, items));
        for (size_t k = 0; k < count; k++) {
            const char *text = is_variable ? ((char **)items)[k] : (char *)items + k * size;
            size_t length = text ? strnlen(text, is_variable ? reader->allowance : size) : 0;
            send_record(reader, (Record){RECORD_TEXT, .data_bytes = length}, key, text ? text : "");
        }
        free(key);
        free(items);
    }
    reader->H5Idec_ref(attribute);
    return 0;
}

static DType element_type(const Reader *reader, hid_t type) {
    size_t size = reader->H5Tget_size(type);
    if (reader->H5Tget_order(type) != H5T_ORDER_LE)
        return DTYPE_NONE;
    if (reader->H5Tget_class(type) == H5T_INTEGER && reader->H5Tget_sign(type) == H5T_SGN_2)
        return size == 4 ? DTYPE_INT32 : size == 8 ? DTYPE_INT64 : DTYPE_NONE;
    size_t bias = reader->H5Tget_class(type) == H5T_FLOAT ? reader->H5Tget_ebias(type) : 0;
    return size == 2 && bias == 15     ? DTYPE_FLOAT16
           : size == 4 && bias == 127  ? DTYPE_FLOAT32
           : size == 8 && bias == 1023 ? DTYPE_FLOAT64
                                       : DTYPE_NONE;
}

static void send_dataset(const Reader *reader, hid_t dataset) {
    hid_t creation = checked(reader->H5Dget_create_plist(dataset));
    if (reader->H5Pget_layout(creation) == H5D_VIRTUAL || reader->H5Pget_external_count(creation))
        send_last(reader, RECORD_ELSEWHERE, reader->path);
    hid_t type = checked(reader->H5Dget_type(dataset));
    hid_t space = checked(reader->H5Dget_space(dataset));
    Record record = {RECORD_OBJECT, element_type(reader, type),
                     .offset = reader->H5Dget_offset(dataset)};
    record.rank = (int)checked(reader->H5Sget_simple_extent_dims(space, record.sizes, NULL));
    if (!record.dtype || record.offset != HADDR_UNDEF) {
        send_record(reader, record, reader->path, "");
        return;
    }
    size_t count = (size_t)checked(reader->H5Sget_simple_extent_npoints(space));
    void *data = child_memory(reader, count, reader->H5Tget_size(type));
    checked(reader->H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data));
    record.data_bytes = count * reader->H5Tget_size(type);
    send_record(reader, record, reader->path, data);
    free(data);
}

static herr_t send_object(hid_t root, const char *path, const H5L_info_t *link, void *data) {
    Reader *reader = data;
    if (link && link->type != H5L_TYPE_HARD)
        send_last(reader, RECORD_ELSEWHERE, path);
    reader->path = path;
    hid_t object = checked(reader->H5Oopen(root, link ? path : "/", H5P_DEFAULT));
    if (reader->H5Iget_type(object) == H5I_DATASET) {
        send_dataset(reader, object);
    } else {
        send_record(reader, (Record){RECORD_OBJECT, .dtype = DTYPE_NONE}, path, "");
        checked(reader->H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, send_attribute,
                                    reader));
    }
    reader->H5Idec_ref(object);
    return 0;
}

// With these the library takes the contents themselves for each copy that it would make.
static void *image_allocate(size_t bytes, H5FD_file_image_op_t operation, void *contents) {
    (void)bytes, (void)operation;
    return contents;
}

static void *image_copy(void *to, const void *from, size_t bytes, H5FD_file_image_op_t operation,
                        void *contents) {
    (void)from, (void)bytes, (void)operation, (void)contents;
    return to;
}

static herr_t image_free(void *image, H5FD_file_image_op_t operation, void *contents) {
    (void)image, (void)operation, (void)contents;
    return 0;
}

static void *contents_copy(void *contents) { return contents; }

static herr_t contents_free(void *contents) {
    (void)contents;
    return 0;
}

static _Noreturn void run_child(Reader *reader, int descriptor) {
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGINT, SIGTERM};
    for (int k = 0; k < COUNT_OF(fatal); k++)
        signal(fatal[k], SIG_DFL);
    rlim_t seconds = BASE_SECONDS + reader->contents.size / BYTES_PER_SECOND;
    setrlimit(RLIMIT_CPU, &(struct rlimit){seconds, seconds});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    reader->pipe = fdopen((int)checked(fcntl(descriptor, F_DUPFD, STDERR_FILENO + 1)), "w");
    checked(reader->pipe ? 0 : -1);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);

    checked(reader->H5open());
    checked(reader->H5Eset_auto2(H5E_DEFAULT, NULL, NULL));
    checked(reader->H5PLset_loading_state(0));
    hid_t access = checked(reader->H5Pcreate(*reader->H5P_CLS_FILE_ACCESS_ID_g));
    void *contents = (void *)reader->contents.data;
    H5FD_file_image_callbacks_t borrow = {image_allocate, image_copy,    NULL,    image_free,
                                          contents_copy,  contents_free, contents};
    checked(reader->H5Pset_fapl_core(access, 1, false));
    checked(reader->H5Pset_file_image_callbacks(access, &borrow));
    checked(reader->H5Pset_file_image(access, contents, reader->contents.size));
    // An image needs a name that no file has. The flags are H5F_ACC_RDONLY, whose macro makes
    // calls.
    hid_t file = checked(reader->H5Fopen("/dev/null/image", 0, access));
    send_object(file, "", NULL, reader);
    checked(reader->H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, send_object, reader));
    send_last(reader, RECORD_END, "");
}

// The parent, which trusts no record.

static void end_child(void *resource) {
    Reader *reader = resource;
    if (reader->pipe)
        fclose(reader->pipe);
    if (reader->child > 0 && waitpid(reader->child, NULL, WNOHANG) == 0) {
        kill(reader->child, SIGKILL);
        while (waitpid(reader->child, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    reader->pipe = NULL;
    reader->child = 0;
}

static void start_child(Context *context, Reader *reader) {
    context_defer(context, end_child, reader);
    int ends[2];
    if (pipe(ends) != 0)
        fail(context, "cannot make a pipe to read HDF5: %s", strerror(errno));
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    reader->child = fork();
    if (reader->child == 0) {
        close(ends[0]);
        run_child(reader, ends[1]);
    }
    close(ends[1]);
    reader->pipe = reader->child > 0 ? fdopen(ends[0], "r") : NULL;
    if (!reader->pipe) {
        close(ends[0]);
        fail(context, "cannot start a process to read HDF5: %s", strerror(errno));
    }
}

static _Noreturn void refuse_damaged(Context *context, Reader *reader) {
    end_child(reader);
    fail(context, "the HDF5 data is damaged or cut short, or needs a filter other than gzip");
}

static void *receive(Context *context, Reader *reader, size_t bytes) {
    if (bytes > reader->allowance || reader->allowance - bytes < RECORD_COST)
        refuse_damaged(context, reader);
    reader->allowance -= bytes + RECORD_COST;
    char *data = allocate(context, bytes + 1, 1);
    for (size_t done = 0; done < bytes; clearerr(reader->pipe)) {
        done += fread(data + done, 1, bytes - done, reader->pipe);
        if (done < bytes && (feof(reader->pipe) || errno != EINTR))
            refuse_damaged(context, reader);
    }
    return data;
}

static Array *array_of(Context *context, Reader *reader, const Record *record, const void *data) {
    Array *array = NEW(context, Array, 1);
    array->dtype = record->dtype;
    if (!array->dtype)
        return array;
    for (int axis = 0; axis < record->rank && axis < H5S_MAX_RANK; axis++)
        array_add_axis(context, array, (int64_t)record->sizes[axis]);
    size_t bytes = array_bytes(array), size = reader->contents.size;
    bool is_sent = record->offset == HADDR_UNDEF;
    if (is_sent ? bytes != record->data_bytes : bytes > size || record->offset > size - bytes)
        refuse_damaged(context, reader);
    array->data = is_sent ? data : reader->contents.data + record->offset;
    return array;
}

Hdf5File hdf5_read(Context *context, Bytes contents) {
    Reader *reader = NEW(context, Reader, 1);
    LIBRARY_BIND(context, reader, LIBHDF5_NAME, HDF5_NAMES);
    reader->contents = contents;
    reader->allowance = BASE_ALLOWANCE + ALLOWANCE_PER_BYTE * contents.size;
    start_child(context, reader);
    Hdf5File file = {0};
    for (;;) {
        const Record *record = receive(context, reader, sizeof *record);
        const char *path = receive(context, reader, record->path_bytes);
        const char *data = receive(context, reader, record->data_bytes);
        if (record->kind == RECORD_OBJECT) {
            map_put(context, &file.objects, path, array_of(context, reader, record, data));
        } else if (record->kind == RECORD_TEXT) {
            StringList *texts = map_get(&file.attributes, path);
            if (!texts)
                map_put(context, &file.attributes, path, texts = NEW(context, StringList, 1));
            PUSH(context, *texts, data);
        } else {
            end_child(reader);
            if (record->kind == RECORD_END)
                return file;
            fail(context,
                 "\"%s\" is a link or is stored in another file, which graphcc does not follow",
                 path);
        }
    }
}

#endif
