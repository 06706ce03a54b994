// What the drivers have in common. Before this come the model's numbers: GK_THREADS, GK_ENTRIES,
// GK_ARGUMENTS, GK_SIZES and GK_MOST_PARAMETERS.
//
// A driver is one header, cuda.h or opencl.h, that defines gk_memory, gk_queue, gk_driver and the
// same few functions on them. Its first failure stays in its report, and after that it does
// nothing.
#ifndef GRAPHCC_RUNTIME_GPU_DRIVER_H
#define GRAPHCC_RUNTIME_GPU_DRIVER_H

#ifdef __GNUC__
#define GK_HOST static __attribute__((unused))
#else
#define GK_HOST static
#endif

// The memories that kernels reach: the inputs, the outputs, and these.
enum { GK_WORKSPACE = GK_ARGUMENTS, GK_WEIGHTS, GK_CONTROL, GK_MEMORIES };
enum { GK_ERROR_DEVICE = 5, GK_ERROR_MEMORY };

typedef struct {
    int status;
    char message[1024];
} gk_report;

GK_HOST void gk_fail(gk_report *report, int status, const char *what, const char *why) {
    if (report->status)
        return;
    report->status = status;
    snprintf(report->message, sizeof report->message, "%.100s: %.900s", what, why);
}

GK_HOST void gk_fail_for_memory(gk_report *report, uint64_t bytes) {
    char why[64];
    snprintf(why, sizeof why, "the model needs %llu bytes more", (unsigned long long)bytes);
    gk_fail(report, GK_ERROR_MEMORY, "the device has too little memory", why);
}

#endif
