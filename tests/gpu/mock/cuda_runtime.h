// As much of CUDA as graphcc and its sample use, on the CPU, so that the host code of the CUDA
// target runs without a GPU. The threads of a block are coroutines. It proves nothing about a real
// driver.
#pragma once
#include <ucontext.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#define __global__
#define __device__
#define __shared__ static
#define __forceinline__ inline
#define __launch_bounds__(threads, blocks)

enum cudaError_t {
    cudaSuccess,
    cudaErrorInvalidValue,
    cudaErrorMemoryAllocation,
    cudaErrorInsufficientDriver,
    cudaErrorNoDevice,
    cudaErrorLaunchFailure,
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice };
enum cudaStreamCaptureStatus { cudaStreamCaptureStatusNone, cudaStreamCaptureStatusActive };
enum { cudaStreamNonBlocking, cudaStreamCaptureModeThreadLocal };

struct dim3 {
    unsigned x;
    dim3(unsigned x = 0) : x(x) {}
};
typedef std::vector<std::function<void()>> *cudaGraph_t, *cudaGraphExec_t;
typedef struct CUstream_st {
    cudaGraph_t capture;
} * cudaStream_t;

inline dim3 threadIdx, blockIdx;

namespace mock {

// What tests set and read.
inline size_t room = SIZE_MAX;
inline cudaError_t launch_error;
inline int launches, replays;
inline std::map<const char *, size_t> allocations;

inline ucontext_t scheduler, threads[1024];
inline std::function<void()> kernel;
inline unsigned running;

inline bool is_on_device(const void *memory, size_t bytes) {
    auto block = allocations.upper_bound((const char *)memory);
    return block-- != allocations.begin() &&
           (const char *)memory + bytes <= block->first + block->second;
}

inline void run_block(unsigned count) {
    enum { STACK = 1 << 17 };
    static std::vector<char> stacks(count * STACK);
    for (unsigned k = 0; k < count; k++) {
        getcontext(&threads[k]);
        threads[k].uc_stack = {&stacks[k * STACK], 0, STACK};
        threads[k].uc_link = &scheduler;
        makecontext(
            &threads[k], [] { kernel(), running--; }, 0);
    }
    for (running = count; running;) {
        if (running != count)
            abort(); // some threads left, while others wait at a barrier
        for (threadIdx = count; threadIdx.x--;)
            swapcontext(&scheduler, &threads[threadIdx.x]);
    }
}

// Every parameter has 64 bits, and a function ignores those past its own.
template <size_t... k>
void call(const void *entry, const std::vector<int64_t> &values, std::index_sequence<k...>) {
    ((void (*)(decltype(k)...))entry)(values[k]...);
}

inline cudaError_t submit(cudaStream_t stream, std::function<void()> work) {
    stream && stream->capture ? stream->capture->push_back(work) : work();
    return cudaSuccess;
}

} // namespace mock

inline void __syncthreads() { swapcontext(&mock::threads[threadIdx.x], &mock::scheduler); }

inline cudaError_t cudaLaunchKernel(const void *entry, dim3 blocks, dim3 threads, void **parameters,
                                    size_t, cudaStream_t stream) {
    std::vector<int64_t> values(128);
    for (int k = 0; parameters[k]; k++)
        memcpy(&values[k], parameters[k], sizeof values[k]);
    mock::launches++;
    return mock::launch_error ? mock::launch_error : mock::submit(stream, [=] {
        mock::kernel = [&] { mock::call(entry, values, std::make_index_sequence<128>()); };
        for (blockIdx = blocks; blockIdx.x--;)
            mock::run_block(threads.x);
    });
}

template <typename T> cudaError_t cudaMalloc(T **memory, size_t bytes) {
    if (bytes > mock::room)
        return cudaErrorMemoryAllocation;
    *memory = (T *)memset(aligned_alloc(256, (bytes + 255) / 256 * 256), 0xff, bytes);
    mock::allocations[(const char *)*memory] = bytes;
    return cudaSuccess;
}

inline cudaError_t cudaFree(void *memory) {
    mock::allocations.erase((const char *)memory);
    return free(memory), cudaSuccess;
}

inline cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                                   cudaStream_t stream) {
    if (mock::is_on_device(to, bytes) != (kind != cudaMemcpyDeviceToHost) ||
        mock::is_on_device(from, bytes) != (kind != cudaMemcpyHostToDevice))
        return cudaErrorInvalidValue;
    return mock::submit(stream, [=] { memcpy(to, from, bytes); });
}

inline cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t stream) {
    return mock::is_on_device(to, bytes) ? mock::submit(stream, [=] { memset(to, value, bytes); })
                                         : cudaErrorInvalidValue;
}

inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) {
    return *stream = new CUstream_st{}, cudaSuccess;
}
inline cudaError_t cudaStreamDestroy(cudaStream_t stream) { return delete stream, cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return stream && stream->capture ? cudaErrorInvalidValue : cudaSuccess;
}

inline cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus *status) {
    return *status = cudaStreamCaptureStatus(stream && stream->capture), cudaSuccess;
}
inline cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int) {
    return stream->capture = new std::vector<std::function<void()>>, cudaSuccess;
}
inline cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    return *graph = std::exchange(stream->capture, nullptr), cudaSuccess;
}
inline cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *copy, cudaGraph_t graph, int) {
    return *copy = new auto(*graph), cudaSuccess;
}
inline cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
    for (auto &work : *graph)
        mock::submit(stream, work);
    return mock::replays++, cudaSuccess;
}
inline cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return delete graph, cudaSuccess; }
#define cudaGraphExecDestroy cudaGraphDestroy

inline cudaError_t cudaSetDevice(int number) { return number ? cudaErrorNoDevice : cudaSuccess; }
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline const char *cudaGetErrorString(cudaError_t) { return "an error of the mock"; }
