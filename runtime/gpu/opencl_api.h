// The part of OpenCL 1.2 that is used, as <CL/cl.h> declares it, so that no SDK is needed.
#ifndef GRAPHCC_RUNTIME_GPU_OPENCL_API_H
#define GRAPHCC_RUNTIME_GPU_OPENCL_API_H

typedef struct _cl_platform_id *gk_platform;
typedef struct _cl_device_id *gk_processor;
typedef struct _cl_context *gk_owner;
typedef struct _cl_command_queue *gk_queue;
typedef struct _cl_mem *gk_memory;
typedef struct _cl_program *gk_program;
typedef struct _cl_kernel *gk_entry;
typedef struct _cl_event *gk_event;

// clang-format off
#define GK_OPENCL_FUNCTIONS(X) \
    X(int32_t, clGetPlatformIDs, uint32_t, gk_platform *, uint32_t *) \
    X(int32_t, clGetDeviceIDs, gk_platform, uint64_t, uint32_t, gk_processor *, uint32_t *) \
    X(int32_t, clGetDeviceInfo, gk_processor, uint32_t, size_t, void *, size_t *) \
    X(gk_owner, clCreateContext, const intptr_t *, uint32_t, const gk_processor *, \
      void (GK_OPENCL_CALL *)(const char *, const void *, size_t, void *), void *, int32_t *) \
    X(gk_queue, clCreateCommandQueue, gk_owner, gk_processor, uint64_t, int32_t *) \
    X(int32_t, clGetCommandQueueInfo, gk_queue, uint32_t, size_t, void *, size_t *) \
    X(gk_program, clCreateProgramWithSource, gk_owner, uint32_t, const char **, const size_t *, \
      int32_t *) \
    X(int32_t, clBuildProgram, gk_program, uint32_t, const gk_processor *, const char *, \
      void (GK_OPENCL_CALL *)(gk_program, void *), void *) \
    X(int32_t, clGetProgramBuildInfo, gk_program, gk_processor, uint32_t, size_t, void *, size_t *) \
    X(gk_entry, clCreateKernel, gk_program, const char *, int32_t *) \
    X(gk_memory, clCreateBuffer, gk_owner, uint64_t, size_t, void *, int32_t *) \
    X(int32_t, clSetKernelArg, gk_entry, uint32_t, size_t, const void *) \
    X(int32_t, clEnqueueNDRangeKernel, gk_queue, gk_entry, uint32_t, const size_t *, const size_t *, \
      const size_t *, uint32_t, const gk_event *, gk_event *) \
    X(int32_t, clEnqueueReadBuffer, gk_queue, gk_memory, uint32_t, size_t, size_t, void *, uint32_t, \
      const gk_event *, gk_event *) \
    X(int32_t, clEnqueueWriteBuffer, gk_queue, gk_memory, uint32_t, size_t, size_t, const void *, \
      uint32_t, const gk_event *, gk_event *) \
    X(int32_t, clEnqueueFillBuffer, gk_queue, gk_memory, const void *, size_t, size_t, size_t, \
      uint32_t, const gk_event *, gk_event *) \
    X(int32_t, clEnqueueCopyBuffer, gk_queue, gk_memory, gk_memory, size_t, size_t, size_t, \
      uint32_t, const gk_event *, gk_event *) \
    X(int32_t, clFlush, gk_queue) X(int32_t, clFinish, gk_queue) \
    X(int32_t, clRetainCommandQueue, gk_queue) X(int32_t, clReleaseCommandQueue, gk_queue) \
    X(int32_t, clReleaseContext, gk_owner) X(int32_t, clReleaseProgram, gk_program) \
    X(int32_t, clReleaseKernel, gk_entry) X(int32_t, clReleaseMemObject, gk_memory)
// clang-format on

#ifdef _WIN32
#define GK_OPENCL_CALL __stdcall
#else
#define GK_OPENCL_CALL
#endif

enum {
    GK_CL_DEVICE_TYPE_GPU = 1 << 2,
    GK_CL_DEVICE_TYPE = 0x1000,
    GK_CL_DEVICE_SINGLE_FP_CONFIG = 0x101B,
    GK_CL_DEVICE_NAME = 0x102B,
    GK_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT = 1 << 7,
    GK_CL_QUEUE_CONTEXT = 0x1090,
    GK_CL_QUEUE_DEVICE = 0x1091,
    GK_CL_QUEUE_PROPERTIES = 0x1093,
    GK_CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE = 1 << 0,
    GK_CL_PROGRAM_BUILD_LOG = 0x1183,
    GK_CL_MEM_READ_WRITE = 1 << 0,
    GK_CL_MEM_OBJECT_ALLOCATION_FAILURE = -4,
    GK_CL_OUT_OF_HOST_MEMORY = -6,
    GK_CL_BUILD_PROGRAM_FAILURE = -11,
    GK_CL_INVALID_WORK_GROUP_SIZE = -54,
    GK_CL_INVALID_BUFFER_SIZE = -61
};

#endif
