// The cc engine: builds a shared library with $CC, keeps it in a cache, and loads it.
//
// A cache entry is a folder, named by a hash, that holds a source and its library. It is built
// under a private name and renamed into place, so no process sees half of one and none needs a
// lock. A hit compares the whole source, so a clash of hashes costs time but is never wrong.
#define _GNU_SOURCE // for environ
#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/file.h"
#include "base/integer.h"
#include "base/map.h"
#include "jit/cc.h"
#include "jit/engine.h"
#include "jit/openmp.h"

enum { COMMAND_NOT_FOUND = 127, MAX_LOG_BYTES = 3000 };

typedef struct {
    const char *folder, *source, *library, *log;
} Entry;

static const char *environment(const char *name, const char *otherwise) {
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

// What -march=native depends on. Machines of different kinds may share one home folder.
static uint64_t processor_hash(void) {
    uint64_t features[] = {getauxval(AT_HWCAP), getauxval(AT_HWCAP2), 0, 0, 0};
#ifdef __x86_64__
    unsigned a = 0, b = 0, c = 0, d = 0;
    __get_cpuid(1, &a, &b, &c, &d);
    features[2] = (uint64_t)a << 32 | c;
    __get_cpuid_count(7, 0, &a, &b, &c, &d);
    features[3] = (uint64_t)b << 32 | c;
    features[4] = d;
#endif
    return hash_bytes(0, features, sizeof features);
}

static Entry entry_in(Context *context, const char *folder) {
    return (Entry){folder, format_string(context, "%s/model.c", folder),
                   format_string(context, "%s/model.so", folder),
                   format_string(context, "%s/log", folder)};
}

static void remove_entry(void *resource) {
    const Entry *entry = resource;
    if (!entry->folder)
        return;
    unlink(entry->source);
    unlink(entry->library);
    unlink(entry->log);
    rmdir(entry->folder);
}

// Makes the cache if need be. NULL if there can be none, or if others could put code in it.
static const char *cache_folder(Context *context) {
    const char *base = environment("XDG_CACHE_HOME", ""), *home = environment("HOME", NULL);
    if (*base != '/' && !home)
        return NULL;
    char *path = *base == '/' ? format_string(context, "%s/graphcc/", base)
                              : format_string(context, "%s/.cache/graphcc/", home);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    struct stat status;
    bool is_private = stat(path, &status) == 0 && status.st_uid == geteuid() &&
                      !(status.st_mode & (S_IWGRP | S_IWOTH));
    return is_private ? path : NULL;
}

// A new private entry in `parent`, which is removed with the context. NULL if none can be made.
static Entry *draft_entry(Context *context, const char *parent) {
    Entry *entry = NEW(context, Entry, 1);
    context_defer(context, remove_entry, entry);
    char *folder = format_string(context, "%s/graphcc-XXXXXX", parent);
    if (!mkdtemp(folder))
        return NULL;
    *entry = (Entry){folder, "", "", ""};
    *entry = entry_in(context, folder);
    return entry;
}

// Returns the compiler's exit status. The shell splits $CC into words, as make does.
static int run_compiler(Context *context, const char *compiler, const char *flags, Entry entry) {
    char *script =
        format_string(context, "exec %s %s -shared \"$1\" -o \"$2\" -lm >\"$3\" 2>&1 </dev/null",
                      compiler, flags);
    char *arguments[] = {
        "sh", "-c", script, "sh", (char *)entry.source, (char *)entry.library, (char *)entry.log,
        NULL};
    pid_t child = 0;
    if (posix_spawn(&child, "/bin/sh", NULL, NULL, arguments, environ) != 0)
        return COMMAND_NOT_FOUND;
    int status = 0;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR) // a host that ignores SIGCHLD gets no status
            return !file_exists(entry.library);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

static void build_entry(Context *context, const Recipe *recipe, const Text *source, Entry entry) {
    Staging staging = {.context = context};
    staged_write(staging_open(&staging, entry.source), source->data, source->length);
    staging_commit(&staging);

    const char *compiler = environment(recipe->variable, recipe->compiler);
    // The code is right without OpenMP too, so a compiler that lacks it gets a second try.
    if (recipe->is_threaded &&
        run_compiler(context, compiler, format_string(context, "%s -fopenmp", recipe->flags),
                     entry) == 0)
        return;
    int status = run_compiler(context, compiler, recipe->flags, entry);
    if (status == COMMAND_NOT_FOUND)
        fail(context, "cannot run the C compiler \"%s\": set %s, or use the %s engine", compiler,
             recipe->variable, recipe->other_engine);
    if (status != 0) {
        Bytes log = file_exists(entry.log) ? file_map(context, entry.log) : (Bytes){"", 0};
        fail(context, "the C compiler \"%s\" failed:\n%.*s", compiler,
             (int)smaller((int64_t)log.size, MAX_LOG_BYTES), log.data);
    }
}

static void close_library(void *library) { dlclose(library); }

static void *open_entry(Context *context, Entry entry, const Recipe *recipe) {
    void *library = dlopen(entry.library, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return NULL;
    context_defer(context, close_library, library);
    if (recipe->is_threaded)
        adopt_openmp(library);
    return dlsym(library, recipe->symbol);
}

static bool entry_holds(Context *context, Entry entry, const Text *source) {
    if (access(entry.source, R_OK) != 0)
        return false;
    Bytes kept = file_map(context, entry.source);
    return kept.size == source->length && memcmp(kept.data, source->data, kept.size) == 0;
}

void *build_and_load(Context *context, Text source, const Recipe *recipe) {
    const char *compiler = environment(recipe->variable, recipe->compiler);
    const char *command = format_string(context, "%s %s", compiler, recipe->flags);
    text_printf(&source, "// Built for %016" PRIx64 "\n",
                hash_bytes(processor_hash(), command, strlen(command)));

    const char *cache = cache_folder(context);
    Entry kept = {0};
    if (cache) {
        uint64_t key = hash_bytes(0, source.data, source.length);
        kept = entry_in(context, format_string(context, "%s%016" PRIx64, cache, key));
        bool exists = file_exists(kept.folder);
        void *hit = exists && entry_holds(context, kept, &source)
                        ? open_entry(context, kept, recipe)
                        : NULL;
        if (hit)
            return hit;
        if (exists)
            remove_entry(&kept);
    }

    Entry *draft = cache ? draft_entry(context, cache) : NULL;
    if (!draft)
        draft = draft_entry(context, environment("TMPDIR", "/tmp"));
    if (!draft)
        fail(context, "cannot make a folder to build in: set XDG_CACHE_HOME or TMPDIR");
    build_entry(context, recipe, &source, *draft);
    void *built = open_entry(context, *draft, recipe);
    if (!built)
        fail(context, "cannot load what \"%s\" built: %s", compiler, dlerror());
    // If another process was first, its entry stays and this one goes with the context.
    if (cache && rename(draft->folder, kept.folder) == 0)
        draft->folder = NULL;
    return built;
}

HostedEntry *load_with_cc(const Schedule *schedule) {
    Text source = {.context = schedule->graph->context};
    emit_hosted(schedule, &source);
    Recipe recipe = {"CC",         "cc",  "-O2 -march=native -fPIC -fno-semantic-interposition",
                     HOSTED_ENTRY, "tcc", schedule->threads > 1};
    return (HostedEntry *)build_and_load(source.context, source, &recipe);
}
