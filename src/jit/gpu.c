// The engines for GPUs. Both run the code that a generated file has: libtcc compiles that for
// OpenCL, and nvcc that for CUDA. A driver is loaded when it is first asked for, and stays, as its
// threads do.
#define _GNU_SOURCE // for RTLD_DEFAULT
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "jit/cc.h"
#include "jit/engine.h"
#include "jit/tcc.h"
#include "runtime/gpu/opencl_api.h"

static void *load_driver(Context *context, const char *platform, const char *file) {
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        fail_as(context, FAILURE_DEVICE, "there is no %s device, or no driver for one: %s",
                platform, dlerror());
    return library;
}

static void *find_symbol(Context *context, void *library, const char *name) {
    void *function = dlsym(library, name);
    if (!function)
        fail_as(context, FAILURE_DEVICE, "the driver is too old: it has no %s", name);
    return function;
}

static const gk_hosted_device *load_for_opencl(const Schedule *schedule) {
    Context *context = schedule->graph->context;
    // One that the process has already, such as a checker's, comes first.
    void *library = dlsym(RTLD_DEFAULT, "clGetPlatformIDs")
                        ? RTLD_DEFAULT
                        : load_driver(context, "OpenCL", "libOpenCL.so.1");
    SymbolList symbols = {0};
#define BIND(Result, name, ...) \
    PUSH(context, symbols, (Symbol){#name, find_symbol(context, library, #name)});
    GK_OPENCL_FUNCTIONS(BIND)
    PUSH(context, symbols, (Symbol){"calloc", (const void *)calloc});
    PUSH(context, symbols, (Symbol){"memcmp", (const void *)memcmp});
    PUSH(context, symbols, (Symbol){"free", (const void *)free});
    PUSH(context, symbols, (Symbol){"snprintf", (const void *)snprintf});
    Text source = {.context = context};
    text_add(&source,
             "typedef ptrdiff_t intptr_t;\nvoid *calloc(size_t, size_t);\nvoid free(void *);\n"
             "int memcmp(const void *, const void *, size_t);\n"
             "int snprintf(char *, size_t, const char *, ...);\n");
    Dialect dialect = link_to_library(schedule, "", &symbols);
    emit_hosted_gpu(schedule, PLATFORM_OPENCL, &dialect, &source);
    return compile_in_process(context, text_string(&source), symbols, HOSTED_DEVICE,
                              FAILURE_INTERNAL);
}

// As "90" for sm_90.
static int find_architecture(Context *context, int number) {
    enum { MAJOR = 75, MINOR = 76 }; // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*
    void *library = load_driver(context, "CUDA", "libcuda.so.1");
    int (*start)(unsigned) = (int (*)(unsigned))find_symbol(context, library, "cuInit");
    int (*get)(int *, int) = (int (*)(int *, int))find_symbol(context, library, "cuDeviceGet");
    int (*ask)(int *, int, int) =
        (int (*)(int *, int, int))find_symbol(context, library, "cuDeviceGetAttribute");
    int device = 0, major = 0, minor = 0, error = start(0);
    error = error ? error : get(&device, number);
    error = error ? error : ask(&major, MAJOR, device);
    error = error ? error : ask(&minor, MINOR, device);
    if (error)
        fail_as(context, FAILURE_DEVICE, "there is no CUDA device %d: the driver gives error %d",
                number, error);
    return 10 * major + minor;
}

static const gk_hosted_device *load_for_cuda(const Schedule *schedule, int number) {
    Context *context = schedule->graph->context;
    // The CUDA runtime in the library must not be unloaded under the driver.
    const char *flags =
        format_string(context, "-x cu -O2 -arch=sm_%d -Xcompiler -fPIC -Xlinker -z,nodelete",
                      find_architecture(context, number));
    Text source = {.context = context};
    emit_hosted_gpu(schedule, PLATFORM_CUDA, &(Dialect){.is_hosted = true, .declarations = ""},
                    &source);
    return build_and_load(context, source,
                          &(Recipe){"NVCC", "nvcc", flags, HOSTED_DEVICE, "opencl", false});
}

const gk_hosted_device *load_for_gpu(const Schedule *schedule, Platform platform, int number) {
    return platform == PLATFORM_CUDA ? load_for_cuda(schedule, number) : load_for_opencl(schedule);
}

void *open_gpu(Context *context, const gk_hosted_device *code, int number, void *const *weights) {
    void *device = code->open(number, weights);
    if (!device)
        fail_as(context, FAILURE_MEMORY, "out of memory");
    context_defer(context, code->close, device);
    const char *message = NULL;
    int status = code->report(device, &message);
    if (status)
        fail_as(context, status == STATUS_MEMORY ? FAILURE_MEMORY : FAILURE_DEVICE, "%s", message);
    return device;
}
