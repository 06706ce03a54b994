// The driver for CUDA's runtime API: see driver.h. gk_entries has the kernels.
#ifndef GRAPHCC_RUNTIME_GPU_CUDA_H
#define GRAPHCC_RUNTIME_GPU_CUDA_H

typedef void *gk_memory;
typedef cudaStream_t gk_queue;

// The launches of a run with these memories and sizes, as a graph once they have come up twice.
typedef struct {
    gk_memory memories[GK_MEMORIES];
    size_t sizes[GK_SIZES + 1];
    cudaGraphExec_t graph;
} gk_recording;

typedef struct {
    gk_report report;
    gk_queue queue, recorder;
    int number; // of the device, or -1 for the thread's current one
    gk_recording recordings[8], *current;
    unsigned recorded;
} gk_driver;

GK_HOST int gk_check(gk_driver *driver, cudaError_t error, const char *what) {
    if (error == cudaErrorNoDevice || error == cudaErrorInsufficientDriver)
        what = "there is no CUDA device to use";
    if (error != cudaSuccess)
        gk_fail(&driver->report,
                error == cudaErrorMemoryAllocation ? GK_ERROR_MEMORY : GK_ERROR_DEVICE, what,
                cudaGetErrorString(error));
    return error == cudaSuccess;
}
#define GK_CALL(function, ...) \
    (void)(!driver->report.status && gk_check(driver, function(__VA_ARGS__), #function))

GK_HOST void gk_enter(gk_driver *driver) {
    if (driver->number >= 0)
        GK_CALL(cudaSetDevice, driver->number);
}

GK_HOST void gk_open(gk_driver *driver, gk_queue queue, int number) {
    driver->queue = queue;
    driver->number = number;
    gk_enter(driver);
    GK_CALL(cudaStreamCreateWithFlags, &driver->recorder, cudaStreamNonBlocking);
}

GK_HOST void gk_close(gk_driver *driver) {
    for (size_t k = 0; k < sizeof driver->recordings / sizeof *driver->recordings; k++)
        if (driver->recordings[k].graph)
            cudaGraphExecDestroy(driver->recordings[k].graph);
    if (driver->recorder)
        cudaStreamDestroy(driver->recorder);
}

GK_HOST gk_memory gk_allocate(gk_driver *driver, uint64_t bytes) {
    void *memory = NULL;
    cudaError_t error = driver->report.status ? cudaSuccess : cudaMalloc(&memory, (size_t)bytes);
    if (error == cudaErrorMemoryAllocation) {
        cudaGetLastError(); // which the caller's next launch would otherwise report
        gk_fail_for_memory(&driver->report, bytes);
    }
    return gk_check(driver, error, "cudaMalloc") ? memory : NULL;
}

GK_HOST void gk_release(gk_memory memory) { cudaFree(memory); }

GK_HOST int gk_is_misaligned(const void *memory) { return (uintptr_t)memory % 16 != 0; }

GK_HOST void gk_wait(gk_driver *driver) { GK_CALL(cudaStreamSynchronize, driver->queue); }

// These two are done with the host's memory when they return.
GK_HOST void gk_write(gk_driver *driver, gk_memory to, uint64_t offset, const void *from,
                      size_t bytes) {
    GK_CALL(cudaMemcpyAsync, (char *)to + offset, from, bytes, cudaMemcpyHostToDevice,
            driver->queue);
    gk_wait(driver);
}

GK_HOST void gk_read(gk_driver *driver, gk_memory from, uint64_t offset, void *to, size_t bytes) {
    GK_CALL(cudaMemcpyAsync, to, (char *)from + offset, bytes, cudaMemcpyDeviceToHost,
            driver->queue);
    gk_wait(driver);
}

GK_HOST void gk_copy(gk_driver *driver, gk_memory to, gk_memory from, size_t bytes) {
    GK_CALL(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDeviceToDevice, driver->queue);
}

GK_HOST void gk_clear(gk_driver *driver, gk_memory memory, size_t bytes) {
    GK_CALL(cudaMemsetAsync, memory, 0, bytes, driver->queue);
}

GK_HOST void gk_enqueue(gk_driver *driver, int entry, int blocks, gk_memory *memories,
                        int memory_count, int64_t *numbers, int number_count) {
    void *parameters[GK_MOST_PARAMETERS + 1] = {NULL};
    for (int k = 0; k < memory_count + number_count; k++)
        parameters[k] =
            k < memory_count ? (void *)&memories[k] : (void *)&numbers[k - memory_count];
    if (!driver->current || !driver->current->graph)
        GK_CALL(cudaLaunchKernel, gk_entries[entry], dim3(blocks), dim3(GK_THREADS), parameters, 0,
                driver->current ? driver->recorder : driver->queue);
}

// Begins a run whose launches depend on nothing but its memories and sizes. A caller who is
// recording a graph of their own gets the launches.
GK_HOST void gk_begin_replay(gk_driver *driver, const gk_memory *memories, const size_t *sizes) {
#ifndef GRAPHCC_NO_GRAPH
    const unsigned room = sizeof driver->recordings / sizeof *driver->recordings;
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    GK_CALL(cudaStreamIsCapturing, driver->queue, &capture);
    if (capture != cudaStreamCaptureStatusNone || driver->report.status)
        return;
    for (gk_recording *known = driver->recordings; known < driver->recordings + room; known++) {
        if (memcmp(known->memories, memories, sizeof known->memories) != 0 ||
            memcmp(known->sizes, sizes, GK_SIZES * sizeof *sizes) != 0)
            continue;
        if (!known->graph)
            GK_CALL(cudaStreamBeginCapture, driver->recorder, cudaStreamCaptureModeThreadLocal);
        driver->current = driver->report.status ? NULL : known;
        return;
    }
    gk_recording *oldest = &driver->recordings[driver->recorded++ % room];
    if (oldest->graph)
        GK_CALL(cudaGraphExecDestroy, oldest->graph);
    oldest->graph = NULL;
    memcpy(oldest->memories, memories, sizeof oldest->memories);
    memcpy(oldest->sizes, sizes, GK_SIZES * sizeof *sizes);
#else
    (void)driver, (void)memories, (void)sizes;
#endif
}

// Ends any run, and sets the device to work on it.
GK_HOST void gk_submit(gk_driver *driver) {
    gk_recording *recording = driver->current;
    driver->current = NULL;
    if (recording && !recording->graph) {
        cudaGraph_t graph = NULL;
        gk_check(driver, cudaStreamEndCapture(driver->recorder, &graph), "cudaStreamEndCapture");
        GK_CALL(cudaGraphInstantiateWithFlags, &recording->graph, graph, 0);
        if (graph)
            cudaGraphDestroy(graph);
    }
    if (recording)
        GK_CALL(cudaGraphLaunch, recording->graph, driver->queue);
}

#endif
