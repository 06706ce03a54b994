// The library's use of memory. The linker sends its allocations, and libtcc's, here: see
// link_flags.
#include <dirent.h>
#include <malloc.h>

#include "tests/support/api_cycle.h"
#include "tests/support/shell.h"

enum { MAX_LIVE_BLOCKS = 4096 };

static struct {
    bool is_on;
    long count;  // of allocations
    long doomed; // the number of the one that fails; 0 for none
    long step;   // between those that are tried, if not every one is
    void *live[MAX_LIVE_BLOCKS];
    int live_count;
} watch;

// clang-format off
void *__real_malloc(size_t bytes), *__wrap_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void __real_free(void *block), __wrap_free(void *block);
__typeof__(allocate) __real_allocate, __wrap_allocate;
// clang-format on

static bool should_fail(void) { return watch.is_on && ++watch.count == watch.doomed; }

static void *note_block(void *block) {
    if (watch.is_on && watch.live_count < MAX_LIVE_BLOCKS)
        watch.live[watch.live_count++] = block;
    return block;
}

void *__wrap_malloc(size_t bytes) {
    return should_fail() ? NULL : note_block(__real_malloc(bytes));
}

void *__wrap_calloc(size_t count, size_t size) {
    return should_fail() ? NULL : note_block(__real_calloc(count, size));
}

void __wrap_free(void *block) {
    for (int k = 0; k < watch.live_count; k++)
        if (watch.live[k] == block)
            watch.live[k--] = watch.live[--watch.live_count];
    __real_free(block);
}

// Any request to the arena might be the one that needs a new block.
void *__wrap_allocate(Context *context, size_t count, size_t size) {
    return __real_allocate(context, should_fail() ? SIZE_MAX : count, size ? size : 1);
}

static int count_entries(const char *path) {
    int count = 0;
    DIR *folder = opendir(path);
    cr_assert_not_null(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

typedef graphcc_status Scenario(const char *folder, graphcc_error *error);

static void fail_each_allocation(Scenario *scenario, const char *folder) {
    int files = count_entries(folder), descriptors = count_entries("/proc/self/fd");
    for (long doomed = 1;; doomed += watch.step ? watch.step : 1) {
        graphcc_error error;
        watch.count = 0;
        watch.doomed = doomed;
        watch.is_on = true;
        graphcc_status status = scenario(folder, &error);
        watch.is_on = false;
        cr_assert_eq(watch.live_count, 0, "failing allocation %ld leaks", doomed);
        if (watch.count < doomed) {
            cr_assert_eq(status, GRAPHCC_OK, "%s", error.message);
            cr_assert_gt(doomed, 100);
            return;
        }
        cr_assert_eq(status, GRAPHCC_OUT_OF_MEMORY, "allocation %ld: status %d", doomed, status);
        cr_assert_not_null(strstr(error.message, "out of memory"));
        cr_assert_eq(count_entries(folder), files, "allocation %ld leaves a file", doomed);
        cr_assert_eq(count_entries("/proc/self/fd"), descriptors);
    }
}

static graphcc_status jit_and_run(const char *folder, graphcc_error *error) {
    (void)folder;
    return cycle_whole("2", 1, error);
}

static graphcc_status compile_onnx(const char *folder, graphcc_error *error) {
    char path[256];
    snprintf(path, sizeof path, "%s/model.c", folder);
    graphcc_model *model = NULL;
    graphcc_program *program = NULL;
    graphcc_status status =
        graphcc_model_load("tests/cases/onnx/output_is_input/model.onnx", &model, error);
    status = status ? status : graphcc_compile(model, NULL, &program, error);
    status = status ? status : graphcc_emit_files(program, path, error);
    graphcc_model_free(model);
    graphcc_program_free(program);
    return status;
}

CONTEXT_TEST(memory, every_allocation_of_a_jit_may_fail) {
    fail_each_allocation(jit_and_run, folder_new(context).path);
}

CONTEXT_TEST(memory, every_allocation_of_emitting_may_fail) {
    fail_each_allocation(compile_onnx, folder_new(context).path);
}

static graphcc_status quantize(const char *folder, graphcc_error *error) {
    (void)folder;
    float x[2][2] = {{1, 2}, {3, -1}};
    graphcc_calibration calibration = {&(graphcc_tensor){"x", "float32", 2, {2, 2}, x, sizeof x},
                                       .input_count = 1};
    graphcc_model *model = NULL, *quantized = NULL;
    graphcc_status status =
        graphcc_model_load_memory(cycle_model, strlen(cycle_model), NULL, &model, error);
    status = status ? status : graphcc_quantize(model, NULL, &calibration, &quantized, error);
    graphcc_model_free(model);
    graphcc_model_free(quantized);
    return status;
}

CONTEXT_TEST(memory, allocations_of_quantizing_may_fail) {
    watch.step = 17; // it compiles five times
    fail_each_allocation(quantize, folder_new(context).path);
}

Test(memory, a_run_allocates_nothing) {
    graphcc_program *program = NULL;
    graphcc_context *context = NULL;
    graphcc_error error;
    cr_assert_eq(cycle_prepare("2", &program, &error), GRAPHCC_OK, "%s", error.message);
    cr_assert_eq(graphcc_context_new(program, &context, &error), GRAPHCC_OK);
    watch.is_on = true;
    graphcc_status status = cycle_run(context, 3, &error);
    watch.is_on = false;
    cr_expect_eq(status, GRAPHCC_OK, "%s", error.message);
    cr_expect_eq(watch.count, 0);
    graphcc_context_free(context);
    graphcc_program_free(program);
}

// glibc counts the free blocks in its per-thread cache as in use. Full, that is a constant.
static void fill_malloc_cache(void) {
    enum { LARGEST_CACHED = 1032, BLOCKS = 16 };
    for (size_t size = 8; size <= LARGEST_CACHED; size += 16) {
        void *volatile blocks[BLOCKS];
        for (int k = 0; k < BLOCKS; k++)
            blocks[k] = malloc(size);
        for (int k = 0; k < BLOCKS; k++)
            free(blocks[k]);
    }
}

// Bytes in use on the heap, and in executable mappings.
static size_t memory_in_use(void) {
    fill_malloc_cache();
    struct mallinfo2 heap = mallinfo2();
    size_t bytes = heap.uordblks + heap.hblkhd;
    FILE *maps = fopen("/proc/self/maps", "r");
    cr_assert_not_null(maps);
    for (char line[1024]; fgets(line, sizeof line, maps);) {
        char *rest = NULL;
        size_t begin = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);
        bytes += rest[3] == 'x' ? end - begin : 0;
    }
    fclose(maps);
    return bytes;
}

Test(memory, a_thousand_cycles_do_not_grow) {
    enum { WARM_UP = 100, CYCLES = 1000, SMALLEST_BLOCK = 32 };
    graphcc_error error;
    size_t before = 0;
    for (int k = -WARM_UP; k < CYCLES; k++) {
        before = k == 0 ? memory_in_use() : before;
        cr_assert_eq(cycle_whole(k % 10 ? "1" : "2", k + WARM_UP, &error), GRAPHCC_OK, "%s",
                     error.message);
    }
    size_t after = memory_in_use();
    cr_expect_lt(after, before + (size_t)CYCLES * SMALLEST_BLOCK / 2, "%zu to %zu", before, after);
}
