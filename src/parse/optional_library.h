// Binds the functions of a library that graphcc can do without. It is loaded when a file needs it,
// unless `./configure --static-deps` has built it in.
#ifndef GRAPHCC_PARSE_OPTIONAL_LIBRARY_H
#define GRAPHCC_PARSE_OPTIONAL_LIBRARY_H

#include <dlfcn.h>

#include "base/context.h"

#define LIBRARY_MEMBER(name) __typeof__(name) *(name);
#define LIBRARY_SPELLING(name) #name

// Sets the members of `api` that the X-macro NAMES lists.
#ifdef STATIC_DEPENDENCIES
#define LIBRARY_SYMBOL(name) bound->name = &(name);
#define LIBRARY_BIND(context, api, file, NAMES) \
    do {                                        \
        __typeof__(api) bound = (api);          \
        (void)(context);                        \
        NAMES(LIBRARY_SYMBOL)                   \
    } while (0)
#else
#define LIBRARY_SYMBOL(name) \
    is_whole = is_whole && (bound->name = dlsym(library, LIBRARY_SPELLING(name))) != NULL;
#define LIBRARY_BIND(context, api, file, NAMES)                                            \
    do {                                                                                   \
        __typeof__(api) bound = (api);                                                     \
        void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);               \
        bool is_whole = library;                                                           \
        NAMES(LIBRARY_SYMBOL)                                                              \
        if (library)                                                                       \
            dlclose(library);                                                              \
        if (!is_whole)                                                                     \
            fail(context, "reading this file needs the library %s; install that", (file)); \
    } while (0)
#endif

#define LIBRARY_ABSENT(context, package)                                            \
    fail(context, "this build of graphcc cannot read Keras files; install " package \
                  ", then run ./configure and build it again")

#endif
