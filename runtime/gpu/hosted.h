// What the code of a GPU engine exports, as graphcc_hosted_device.
#ifndef GRAPHCC_RUNTIME_GPU_HOSTED_H
#define GRAPHCC_RUNTIME_GPU_HOSTED_H

typedef struct {
    // Gives NULL if the host is out of memory. `weights` has the data of each of the schedule's.
    void *(*open)(int number, void *const *weights);
    // A HostedEntry whose buffers are host memory, and whose workspace is what `open` gave.
    int (*run)(void *const *buffers, void *device, size_t *sizes,
               void (*mark)(void *observer, int step), void *observer);
    // The status of the driver's first failure, or 0.
    int (*report)(void *device, const char **message);
    void (*close)(void *device);
} gk_hosted_device;

#endif
