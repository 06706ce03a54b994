// Runs the digit classifier with CUDA, on a stream and in memory of this program's own.
#include <cuda_runtime.h>
#include <stdlib.h>

#include "digits_cuda.h"
#include "tally.h"

static void check(cudaError_t error) {
    if (error == cudaSuccess)
        return;
    fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
    exit(1);
}

int main(int argc, char **argv) {
    static Image images[HELD_OUT];
    if (argc != 2 || !read_images(argv[1], images, HELD_OUT)) {
        fprintf(stderr, "usage: %s samples/digits/images.txt\n", argv[0]);
        return 2;
    }

    cudaStream_t stream = NULL;
    float probabilities[DIGITS_PROBABILITIES_COUNT], *input = NULL, *output = NULL;
    check(cudaSetDevice(0));
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaMalloc(&input, sizeof images->pixels));
    check(cudaMalloc(&output, sizeof probabilities));

    digits_context context;
    int status = digits_init(&context, NULL, stream), right = 0;
    for (int i = 0; i < HELD_OUT && status == DIGITS_OK; i++) {
        check(cudaMemcpyAsync(input, images[i].pixels, sizeof images->pixels,
                              cudaMemcpyHostToDevice, stream));
        status = digits_run(&context, input, output);
        check(cudaMemcpyAsync(probabilities, output, sizeof probabilities, cudaMemcpyDeviceToHost,
                              stream));
        check(cudaStreamSynchronize(stream));
        right += is_right(&images[i], probabilities);
    }
    if (status == DIGITS_OK)
        printf("%d of %d held-out images are right.\n", right, HELD_OUT);
    else
        fprintf(stderr, "status %d: %s\n", status, digits_message(&context));

    digits_free(&context);
    cudaFree(input);
    cudaFree(output);
    cudaStreamDestroy(stream);
    return status != DIGITS_OK;
}
