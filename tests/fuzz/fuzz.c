// libFuzzer's entry points, and the way from a model to C.
#include "tests/fuzz/fuzz.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "jit/engine.h"
#include "parse/read.h"
#include "passes/pipeline.h"
#include "tests/support/random.h"

// NOLINTBEGIN(readability-identifier-naming)
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t bytes, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t bytes, size_t room);
// NOLINTEND(readability-identifier-naming)

static void discard(void *target, const void *data, size_t bytes) {
    (void)target, (void)data, (void)bytes;
}

static void settle_input(Context *context, BuildOptions *options, ModelValue input,
                         Random *random) {
    static const DType types[] = {DTYPE_FLOAT32, DTYPE_FLOAT32, DTYPE_FLOAT32, DTYPE_INT32,
                                  DTYPE_UINT8,   DTYPE_FLOAT16, DTYPE_BOOL};
    input.dtype = input.dtype ? input.dtype : RANDOM_ITEM(random, types);
    if (input.rank < 0) {
        input.rank = random_between(random, 0, 3);
        for (int axis = 0; axis < input.rank; axis++)
            input.dimensions[axis] = (Dimension){4, NULL};
    }
    for (Dimension *size = input.dimensions; size < input.dimensions + input.rank; size++) {
        bool is_new = size->name != NULL;
        FOR_EACH (range, options->sizes)
            is_new = is_new && strcmp(range.name, size->name) != 0;
        if (is_new)
            PUSH(context, options->sizes, (SizeRange){size->name, random_between(random, 0, 4), 4});
        if (size->size < 0 && !size->name)
            size->size = 4;
    }
    PUSH(context, options->input_types, input);
}

static void compile_model(Context *context, const Model *model, Random *random) {
    BuildOptions options = {0};
    FOR_EACH (input, model->inputs)
        settle_input(context, &options, input, random);
    if (model->inputs.count && random_one_in(random, 8)) {
        DerivativeRequest request = {.kind = DERIVATIVE_GRADIENT};
        PUSH(context, request.variables, model->inputs.items[0].name);
        PUSH(context, options.derivatives, request);
    }
    PassOptions passes = {.verify = true, .threads = random_one_in(random, 4) ? 3 : 1};
    passes.unoptimized = random_one_in(random, 8);
    passes.is_for_size = random_one_in(random, 8);
    passes.has_workspace_limit = random_one_in(random, 16);
    passes.max_workspace = 256;
    passes.weight_type = random_one_in(random, 8) ? DTYPE_INT8 : DTYPE_NONE;
    const Schedule *schedule = compile_graph(build_graph(context, model, &options), &passes);
    EmitOptions emit = {.name = "model", .weights = WEIGHTS_EXTERN};
    emit_header(schedule, &emit, (Sink){discard, NULL});
    emit_source(schedule, &emit, (Sink){discard, NULL});
    if (random_one_in(random, 4)) // which shows that the code is valid C
        engine_load(schedule, ENGINE_TCC);
}

// The folder does not exist, so that no model can read a file.
void compile_bytes(Context *context, const char *name, Bytes input) {
    const char *path = format_string(context, "/nonexistent/%s", name);
    Random random = {hash_bytes(0, input.data, input.size)};
    compile_model(context, read_model_bytes(context, path, input.data, input.size), &random);
}

void compile_constant(Context *context, Array constant) {
    static const char json[] =
        "{\"graphcc\":1,\"outputs\":[\"y\",\"w\"],"
        "\"nodes\":[{\"op\":\"add\",\"inputs\":[\"w\",1],\"outputs\":[\"y\"]}]}";
    Model *model = read_model_bytes(context, "model.json", json, strlen(json));
    PUSH(context, model->constants, (ModelConstant){"w", "model.json", constant});
    compile_model(context, model, &(Random){1});
}

typedef struct {
    Context context;
    Bytes input;
} Attempt;

static void attempt(void *argument) {
    Attempt *run = argument;
    fuzz_one(&run->context, run->input);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    Attempt run = {.input = {(const char *)data, bytes}};
    if (!context_try(&run.context, attempt, &run) && run.context.failure != FAILURE_INPUT &&
        run.context.failure != FAILURE_USAGE) {
        fprintf(stderr, "%s\n", run.context.message);
        abort();
    }
    context_free(&run.context);
    return 0;
}

// Most changes of bytes just break a text's syntax. So half of the changes put a number from the
// edge of some range in place of another.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t bytes, size_t room, unsigned seed) {
    static const char *const numbers[] = {"0",
                                          "1",
                                          "2",
                                          "3",
                                          "7",
                                          "17",
                                          "-1",
                                          "-2",
                                          "-9",
                                          "33",
                                          "65",
                                          "4097",
                                          "65536",
                                          "2147483647",
                                          "-2147483648",
                                          "4294967296",
                                          "1099511627776",
                                          "4611686018427387904",
                                          "9223372036854775807",
                                          "-9223372036854775808",
                                          "1e38",
                                          "0.5"};
    Random random = {seed};
    size_t begin = bytes ? random_bits(&random) % bytes : 0;
    while (begin < bytes &&
           !(isdigit(data[begin]) && begin > 0 && strchr("[(,: ", data[begin - 1])))
        begin++;
    size_t end = begin;
    while (end < bytes && (isdigit(data[end]) || data[end] == '.'))
        end++;
    const char *number = RANDOM_ITEM(&random, numbers);
    size_t length = strlen(number), total = bytes - (end - begin) + length;
    if (begin == end || total > room || random_one_in(&random, 2))
        return LLVMFuzzerMutate(data, bytes, room);
    memmove(data + begin + length, data + end, bytes - end);
    for (size_t k = 0; k < length; k++)
        data[begin + k] = (uint8_t)number[k];
    return total;
}
