// A model on a device, over either driver. Before this come gk_memory_bytes, the most that each
// memory holds; gk_is_on_device, for each size; GK_HOST_BYTES; and the flags GK_REPLAYS and
// GK_WAITS.
#ifndef GRAPHCC_RUNTIME_GPU_DEVICE_H
#define GRAPHCC_RUNTIME_GPU_DEVICE_H

// The control memory has a status for a bad size, after which kernels do nothing; one for a bad
// index; and the sizes that kernels measure.
enum { GK_BAD_SIZE, GK_BAD_INDEX, GK_FIRST_SIZE };

typedef struct {
    gk_driver driver;
    gk_memory memories[GK_MEMORIES]; // of the current run
    gk_memory owned[GK_MEMORIES];
    unsigned char *host; // for the steps that run there
} gk_device;

typedef struct {
    void *const *buffers;     // with an engine, the weights are among them
    unsigned char *workspace; // on the host, as are the weights
    const unsigned char *weights;
    size_t *sizes;
    void (*mark)(void *observer, int step);
    void *observer;
    gk_device *device;
} graphcc_call;

static int gk_steps(const graphcc_call *call, unsigned *team, int part, int parts);

// Gives the run a memory of the model's own, which is made on first use.
GK_HOST gk_memory gk_own(gk_device *device, int memory) {
    if (!device->owned[memory])
        device->owned[memory] = gk_allocate(&device->driver, gk_memory_bytes[memory]);
    return device->memories[memory] = device->owned[memory];
}

// NULL if the host is out of memory. Any other failure is in the driver's report.
GK_HOST gk_device *gk_device_new(gk_queue queue, int number, gk_memory workspace) {
    gk_device *device = (gk_device *)calloc(1, sizeof *device);
    if (!device || !(device->host = (unsigned char *)calloc(1, GK_HOST_BYTES + 1))) {
        free(device);
        return 0;
    }
    gk_open(&device->driver, queue, number);
    device->memories[GK_WORKSPACE] = workspace ? workspace : gk_own(device, GK_WORKSPACE);
    gk_own(device, GK_WEIGHTS);
    gk_clear(&device->driver, gk_own(device, GK_CONTROL), (size_t)gk_memory_bytes[GK_CONTROL]);
    return device;
}

GK_HOST void gk_device_free(gk_device *device) {
    if (!device)
        return;
    gk_enter(&device->driver);
    gk_wait(&device->driver);
    for (int k = 0; k < GK_MEMORIES; k++)
        if (device->owned[k])
            gk_release(device->owned[k]);
    gk_close(&device->driver);
    free(device->host);
    free(device);
}

GK_HOST void gk_upload(gk_device *device, int memory, uint64_t offset, const void *from,
                       size_t bytes) {
    if (bytes)
        gk_write(&device->driver, device->memories[memory], offset, from, bytes);
}

GK_HOST void gk_download(gk_device *device, int memory, uint64_t offset, void *to, size_t bytes) {
    if (bytes)
        gk_read(&device->driver, device->memories[memory], offset, to, bytes);
}

// `parameters` has the numbers of the entry's memories, and then its own numbers.
GK_HOST void gk_launch(gk_device *device, int entry, ptrdiff_t blocks, int64_t *parameters,
                       int memory_count, int number_count) {
    gk_memory memories[GK_MOST_PARAMETERS + 1] = {0};
    for (int k = 0; k < memory_count; k++)
        memories[k] = device->memories[parameters[k]];
    if (blocks > 0)
        gk_enqueue(&device->driver, entry, (int)blocks, memories, memory_count,
                   parameters + memory_count, number_count);
}

// Waits for the kernels, and takes their sizes. Returns the status so far.
GK_HOST int gk_fetch(const graphcc_call *call) {
    gk_device *device = call->device;
    int64_t control[GK_FIRST_SIZE + GK_SIZES] = {0};
    gk_download(device, GK_CONTROL, 0, control, sizeof control);
    for (int k = 0; k < GK_SIZES; k++)
        if (gk_is_on_device[k])
            call->sizes[k] = (size_t)control[GK_FIRST_SIZE + k];
    int status = (int)control[control[GK_BAD_INDEX] ? GK_BAD_INDEX : GK_BAD_SIZE];
    if (status)
        gk_clear(&device->driver, device->memories[GK_CONTROL], GK_FIRST_SIZE * sizeof *control);
    return device->driver.report.status ? device->driver.report.status : status;
}

GK_HOST int graphcc_execute(const graphcc_call *call) {
    gk_driver *driver = &call->device->driver;
    if (GK_REPLAYS && !call->mark)
        gk_begin_replay(driver, call->device->memories, call->sizes);
    int status = gk_steps(call, 0, 0, 1);
    gk_submit(driver);
    int fetched = GK_WAITS ? gk_fetch(call) : driver->report.status;
    return fetched ? fetched : status;
}

#endif
