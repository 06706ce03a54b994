// The driver for OpenCL: see driver.h. gk_source has the lines of the kernels.
#ifndef GRAPHCC_RUNTIME_GPU_OPENCL_H
#define GRAPHCC_RUNTIME_GPU_OPENCL_H

#define GK_DECLARE(Result, name, ...) Result GK_OPENCL_CALL name(__VA_ARGS__);
GK_OPENCL_FUNCTIONS(GK_DECLARE)

typedef struct {
    gk_report report;
    gk_queue queue;
    gk_owner owner;
    gk_program program;
    gk_entry entries[GK_ENTRIES + 1];
} gk_driver;

GK_HOST int gk_check(gk_driver *driver, int32_t error, const char *what) {
    if (!error)
        return 1;
    int lacks_memory =
        error == GK_CL_MEM_OBJECT_ALLOCATION_FAILURE || error == GK_CL_OUT_OF_HOST_MEMORY;
    char why[128];
    snprintf(why, sizeof why, "%sOpenCL error %d",
             lacks_memory                             ? "the device has too little memory: "
             : error == GK_CL_INVALID_WORK_GROUP_SIZE ? "the device's work-groups are too small: "
                                                      : "",
             (int)error);
    gk_fail(&driver->report, lacks_memory ? GK_ERROR_MEMORY : GK_ERROR_DEVICE, what, why);
    return 0;
}
#define GK_CALL(function, ...) \
    (void)(!driver->report.status && gk_check(driver, function(__VA_ARGS__), #function))

GK_HOST void gk_enter(gk_driver *driver) { (void)driver; }

// The devices of all platforms are numbered from 0, and the GPUs come first.
GK_HOST gk_processor gk_find_device(gk_driver *driver, int number) {
    enum { MOST = 32 };
    gk_platform platforms[MOST];
    gk_processor devices[MOST];
    uint32_t platform_count = 0, seen = 0;
    clGetPlatformIDs(MOST, platforms, &platform_count);
    for (uint32_t turn = 0; turn < 2 * MOST; turn++) {
        uint32_t count = 0;
        if (turn % MOST < platform_count)
            clGetDeviceIDs(platforms[turn % MOST], 0xffffffff, MOST, devices, &count);
        for (uint32_t k = 0; k < count && k < MOST; k++) {
            uint64_t type = 0;
            GK_CALL(clGetDeviceInfo, devices[k], GK_CL_DEVICE_TYPE, sizeof type, &type, 0);
            if (!(type & GK_CL_DEVICE_TYPE_GPU) == (turn >= MOST) && seen++ == (uint32_t)number)
                return devices[k];
        }
    }
    char what[64], why[64];
    snprintf(what, sizeof what, "there is no OpenCL device %d", number);
    snprintf(why, sizeof why, "this machine has %u", (unsigned)seen);
    gk_fail(&driver->report, GK_ERROR_DEVICE, what, why);
    return 0;
}

GK_HOST void gk_make_queue(gk_driver *driver, int number) {
    gk_processor device = gk_find_device(driver, number);
    int32_t error = 0;
    gk_owner owner = device ? clCreateContext(0, 1, &device, 0, 0, &error) : 0;
    if (!gk_check(driver, error, "clCreateContext") || !owner)
        return;
    driver->queue = clCreateCommandQueue(owner, device, 0, &error);
    gk_check(driver, error, "clCreateCommandQueue");
    clReleaseContext(owner);
}

GK_HOST void gk_fail_with_log(gk_driver *driver, gk_processor device) {
    size_t bytes = 0;
    clGetProgramBuildInfo(driver->program, device, GK_CL_PROGRAM_BUILD_LOG, 0, 0, &bytes);
    char *text = (char *)calloc(bytes + 1, 1);
    if (text)
        clGetProgramBuildInfo(driver->program, device, GK_CL_PROGRAM_BUILD_LOG, bytes, text, 0);
    gk_fail(&driver->report, GK_ERROR_DEVICE, "the device cannot build the kernels",
            text ? text : "");
    free(text);
}

// Quantizing needs the division that a CPU has, which OpenCL leaves optional. Oclgrind cannot run
// all that its optimizer makes.
GK_HOST void gk_build(gk_driver *driver, gk_processor device) {
    uint64_t floats = 0;
    int32_t error = 0;
    char name[1024] = "", options[128];
    GK_CALL(clGetDeviceInfo, device, GK_CL_DEVICE_NAME, sizeof name, name, 0);
    GK_CALL(clGetDeviceInfo, device, GK_CL_DEVICE_SINGLE_FP_CONFIG, sizeof floats, &floats, 0);
    driver->program = clCreateProgramWithSource(driver->owner, sizeof gk_source / sizeof *gk_source,
                                                (const char **)gk_source, 0, &error);
    if (!gk_check(driver, error, "clCreateProgramWithSource"))
        return;
    snprintf(options, sizeof options, "-w -cl-std=CL1.2%s%s",
             floats & GK_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
                 ? " -cl-fp32-correctly-rounded-divide-sqrt"
                 : "",
             memcmp(name, "Oclgrind", 8) == 0 ? " -cl-opt-disable" : "");
    error = clBuildProgram(driver->program, 1, &device, options, 0, 0);
    if (error == GK_CL_BUILD_PROGRAM_FAILURE)
        gk_fail_with_log(driver, device);
    gk_check(driver, error, "clBuildProgram");
    for (int k = 0; k < GK_ENTRIES && !driver->report.status; k++) {
        snprintf(name, sizeof name, "gk_entry_%d", k);
        driver->entries[k] = clCreateKernel(driver->program, name, &error);
        gk_check(driver, error, "clCreateKernel");
    }
}

GK_HOST void gk_open(gk_driver *driver, gk_queue queue, int number) {
    gk_processor device = 0;
    uint64_t properties = 0;
    if (!queue)
        gk_make_queue(driver, number < 0 ? 0 : number);
    else if (gk_check(driver, clRetainCommandQueue(queue), "clRetainCommandQueue"))
        driver->queue = queue;
    queue = driver->queue;
    GK_CALL(clGetCommandQueueInfo, queue, GK_CL_QUEUE_CONTEXT, sizeof(gk_owner), &driver->owner, 0);
    GK_CALL(clGetCommandQueueInfo, queue, GK_CL_QUEUE_DEVICE, sizeof(gk_processor), &device, 0);
    GK_CALL(clGetCommandQueueInfo, queue, GK_CL_QUEUE_PROPERTIES, sizeof properties, &properties,
            0);
    if (properties & GK_CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        gk_fail(&driver->report, GK_ERROR_DEVICE, "the queue", "it must run its commands in order");
    if (!driver->report.status && GK_ENTRIES > 0)
        gk_build(driver, device);
}

GK_HOST void gk_close(gk_driver *driver) {
    for (int k = 0; driver->entries[k]; k++)
        clReleaseKernel(driver->entries[k]);
    if (driver->program)
        clReleaseProgram(driver->program);
    if (driver->queue)
        clReleaseCommandQueue(driver->queue);
}

GK_HOST gk_memory gk_allocate(gk_driver *driver, uint64_t bytes) {
    int32_t error = 0;
    if (driver->report.status)
        return 0;
    gk_memory memory =
        clCreateBuffer(driver->owner, GK_CL_MEM_READ_WRITE, (size_t)bytes, 0, &error);
    if (error == GK_CL_INVALID_BUFFER_SIZE || error == GK_CL_MEM_OBJECT_ALLOCATION_FAILURE)
        gk_fail_for_memory(&driver->report, bytes);
    return gk_check(driver, error, "clCreateBuffer") ? memory : 0;
}

GK_HOST void gk_release(gk_memory memory) { clReleaseMemObject(memory); }

GK_HOST int gk_is_misaligned(gk_memory memory) { return (void)memory, 0; }

GK_HOST void gk_wait(gk_driver *driver) { GK_CALL(clFinish, driver->queue); }

// These two are done with the host's memory when they return.
GK_HOST void gk_write(gk_driver *driver, gk_memory to, uint64_t offset, const void *from,
                      size_t bytes) {
    GK_CALL(clEnqueueWriteBuffer, driver->queue, to, 1, (size_t)offset, bytes, from, 0, 0, 0);
}

GK_HOST void gk_read(gk_driver *driver, gk_memory from, uint64_t offset, void *to, size_t bytes) {
    GK_CALL(clEnqueueReadBuffer, driver->queue, from, 1, (size_t)offset, bytes, to, 0, 0, 0);
}

GK_HOST void gk_copy(gk_driver *driver, gk_memory to, gk_memory from, size_t bytes) {
    if (bytes)
        GK_CALL(clEnqueueCopyBuffer, driver->queue, from, to, 0, 0, bytes, 0, 0, 0);
}

GK_HOST void gk_clear(gk_driver *driver, gk_memory memory, size_t bytes) {
    GK_CALL(clEnqueueFillBuffer, driver->queue, memory, "", 1, 0, bytes, 0, 0, 0);
}

GK_HOST void gk_enqueue(gk_driver *driver, int entry, int blocks, gk_memory *memories,
                        int memory_count, int64_t *numbers, int number_count) {
    const size_t threads = GK_THREADS, all = threads * (size_t)blocks;
    gk_entry kernel = driver->entries[entry];
    for (int k = 0; k < memory_count; k++)
        GK_CALL(clSetKernelArg, kernel, (uint32_t)k, sizeof(gk_memory), &memories[k]);
    for (int k = 0; k < number_count; k++)
        GK_CALL(clSetKernelArg, kernel, (uint32_t)(memory_count + k), sizeof *numbers, &numbers[k]);
    GK_CALL(clEnqueueNDRangeKernel, driver->queue, kernel, 1, 0, &all, &threads, 0, 0, 0);
}

GK_HOST void gk_begin_replay(gk_driver *driver, const gk_memory *memories, const size_t *sizes) {
    (void)driver, (void)memories, (void)sizes;
}

// Ends any run, and sets the device to work on it.
GK_HOST void gk_submit(gk_driver *driver) { GK_CALL(clFlush, driver->queue); }

#endif
