// Runs the digit classifier on an OpenCL device, with a queue and buffers of this program's own.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdlib.h>

#include "digits_opencl.h"
#include "tally.h"

static void check(cl_int error, const char *what) {
    if (error == CL_SUCCESS)
        return;
    fprintf(stderr, "%s: OpenCL error %d\n", what, (int)error);
    exit(1);
}

static cl_mem make_buffer(cl_context owner, size_t bytes) {
    cl_int error = CL_SUCCESS;
    cl_mem buffer = clCreateBuffer(owner, CL_MEM_READ_WRITE, bytes, NULL, &error);
    check(error, "making a buffer");
    return buffer;
}

int main(int argc, char **argv) {
    static Image images[HELD_OUT];
    if (argc != 2 || !read_images(argv[1], images, HELD_OUT)) {
        fprintf(stderr, "usage: %s samples/digits/images.txt\n", argv[0]);
        return 2;
    }

    cl_platform_id platform = NULL;
    cl_device_id device = NULL;
    cl_int error = CL_SUCCESS;
    check(clGetPlatformIDs(1, &platform, NULL), "finding a platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "finding a device");
    cl_context owner = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    check(error, "making a context");
    cl_command_queue queue = clCreateCommandQueue(owner, device, 0, &error);
    check(error, "making a queue");
    float probabilities[DIGITS_PROBABILITIES_COUNT];
    cl_mem input = make_buffer(owner, sizeof images->pixels),
           output = make_buffer(owner, sizeof probabilities);

    digits_context context;
    int status = digits_init(&context, NULL, queue), right = 0;
    for (int i = 0; i < HELD_OUT && status == DIGITS_OK; i++) {
        check(clEnqueueWriteBuffer(queue, input, CL_FALSE, 0, sizeof images->pixels,
                                   images[i].pixels, 0, NULL, NULL),
              "writing");
        status = digits_run(&context, input, output);
        check(clEnqueueReadBuffer(queue, output, CL_TRUE, 0, sizeof probabilities, probabilities, 0,
                                  NULL, NULL),
              "reading");
        right += is_right(&images[i], probabilities);
    }
    if (status == DIGITS_OK)
        printf("%d of %d held-out images are right.\n", right, HELD_OUT);
    else
        fprintf(stderr, "status %d: %s\n", status, digits_message(&context));

    digits_free(&context);
    clReleaseMemObject(input);
    clReleaseMemObject(output);
    clReleaseCommandQueue(queue);
    clReleaseContext(owner);
    return status != DIGITS_OK;
}
