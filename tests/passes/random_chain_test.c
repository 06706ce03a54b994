// Random convolutional networks, within random limits, against the evaluator. CHAIN_SEED and
// CHAIN_COUNT choose others, or more, and --verbose shows each seed.
#include <inttypes.h>
#include <stdlib.h>

#include "tests/passes/check.h"
#include "tests/support/limit.h"
#include "tests/support/random.h"

// The last layer's output is named by `layers`. Its sides are at least `side`.
typedef struct {
    Random random;
    Text constants, nodes, outputs;
    int layers, channels, side;
} Network;

static int between(Network *network, int low, int high) {
    return random_between(&network->random, low, high);
}

static int random_channels(Network *network) {
    static const int choices[] = {1, 3, 8, 16, 20, 32};
    return choices[between(network, 0, COUNT_OF(choices) - 1)];
}

// Starts a layer that reads the last one.
static void begin_layer(Network *network, const char *op) {
    text_printf(&network->nodes, "t%d = %s t%d ", network->layers + 1, op, network->layers);
    network->layers++;
}

// Keeps the values near 1, though the weights are all positive.
static void add_filter(Network *network, const char *op, int outputs, int inputs, int taps,
                       const char *attributes) {
    begin_layer(network, op);
    text_printf(&network->constants, "w%d:%d,%d,%d,%d ", network->layers, outputs, inputs, taps,
                taps);
    text_printf(&network->nodes, "w%d {%s};", network->layers, attributes);
    begin_layer(network, "multiply");
    text_printf(&network->nodes, "%f;", 1.0 / (inputs * taps * taps));
}

// Returns attributes that make the padding at least as wide as the window's reach.
static const char *padding(Network *network, int reach, int stride) {
    int top = between(network, 0, reach), left = between(network, 0, reach);
    network->side = (network->side + stride - 1) / stride;
    return format_string(network->nodes.context, "'pads': [%d, %d, %d, %d], 'strides': [%d, %d]",
                         top, left, reach - top, reach - left, stride, stride);
}

static void add_convolution(Network *network, int channels, int stride) {
    int taps = between(network, 0, 1) ? 3 : between(network, 1, 4);
    int dilation = between(network, 0, 4) ? 1 : 2;
    int groups = channels == network->channels && between(network, 0, 1) ? channels : 1;
    const char *attributes =
        format_string(network->nodes.context, "%s, 'dilations': [%d, %d], 'group': %d",
                      padding(network, (taps - 1) * dilation, stride), dilation, dilation, groups);
    add_filter(network, "conv", channels, network->channels / groups, taps, attributes);
    network->channels = channels;
}

static void add_branch(Network *network, bool is_residual) {
    int fork = network->layers, channels = network->channels;
    if (between(network, 0, 1))
        add_convolution(network, random_channels(network), 1);
    add_convolution(network, is_residual ? channels : random_channels(network), 1);
    begin_layer(network, is_residual ? "subtract" : "concatenate");
    text_printf(&network->nodes, is_residual ? "t%d;" : "t%d {'axis': 1};", fork);
    network->channels += is_residual ? 0 : channels;
}

static void add_layer(Network *network) {
    Text *nodes = &network->nodes;
    int kind = between(network, 0, 9), taps = between(network, 2, 3);
    if (kind <= 2) {
        add_convolution(network, random_channels(network), kind == 0 ? between(network, 2, 3) : 1);
    } else if (kind <= 4) {
        add_branch(network, kind == 3);
    } else if (kind == 5) {
        begin_layer(network, "max_pool");
        text_printf(nodes, "{'kernel_shape': [%d, %d], %s};", taps, taps,
                    padding(network, taps - 1, between(network, 1, 2)));
    } else if (kind == 6 && network->side < 8) {
        add_filter(network, "onnx.ConvTranspose", network->channels, network->channels, taps,
                   "'strides': [2, 2]");
        network->side *= 2;
    } else if (kind == 7) {
        begin_layer(network, "softmax");
        text_printf(nodes, "{'axis': %d};", between(network, 1, 3));
    } else if (kind == 8) {
        begin_layer(network, "transpose");
        text_add(nodes, "{'axes': [0, 1, 3, 2]};");
    } else {
        text_printf(&network->outputs, "t%d ", network->layers + 1);
        begin_layer(network, "tanh");
        text_add(nodes, ";");
    }
}

static Sketch random_sketch(Network *network, bool has_open_height) {
    Context *context = network->nodes.context;
    network->channels = random_channels(network);
    network->side = between(network, 4, 12);
    const char *height = format_string(context, "%d", between(network, network->side, 30));
    const char *input =
        format_string(context, "t0:%d,%d,%s,%d", between(network, 1, 2), network->channels,
                      has_open_height ? "'height'" : height, network->side);
    for (int count = between(network, 2, 5); count > 0; count--)
        add_layer(network);
    static const char *const ends[] = {"negate", "sum", "max"};
    int end = between(network, 0, COUNT_OF(ends) - 1);
    begin_layer(network, ends[end]);
    text_add(&network->nodes, end == 0 ? "" : "{'axes': [2, 3]}");
    text_printf(&network->outputs, "t%d", network->layers);
    return (Sketch){input, text_string(&network->constants), text_string(&network->nodes),
                    text_string(&network->outputs)};
}

typedef struct {
    Context context;
    uint64_t seed;
    bool has_split;
} Trial;

static void try_network(void *data) {
    Trial *trial = data;
    Context *context = &trial->context;
    Text empty = {.context = context};
    Network network = {{trial->seed}, empty, empty, empty, 0, 0, 0};
    BuildOptions build = {0};
    if (trial->seed % 3 == 0)
        PUSH(context, build.sizes, (SizeRange){"height", 1, 24});
    Sketch sketch = random_sketch(&network, build.sizes.count);
    const int64_t height = between(&network, 1, 24);

    PassOptions options = {.is_for_size = trial->seed % 5 == 0,
                           .threads = 1 + (int)(trial->seed % 2)};
    int64_t usual =
        compile_graph(sketched_with(context, sketch, &build), &options)->workspace_bytes;
    int64_t least = least_workspace(sketched_with(context, sketch, &build), options, 0);
    options.has_workspace_limit = true;
    options.max_workspace = least + (usual - least) * between(&network, 0, 2) / 4;
    const Schedule *schedule = expect_compiles_right(sketched_with(context, sketch, &build),
                                                     &options, ENGINE_TCC, &height);
    ENSURE(context, schedule->workspace_bytes <= options.max_workspace);
    FOR_EACH (step, schedule->steps)
        trial->has_split |= step.parts.count > 0;
}

static uint64_t setting(const char *name, uint64_t usual) {
    const char *value = getenv(name);
    return value ? strtoull(value, NULL, 10) : usual;
}

Test(split, takes_random_networks) {
    uint64_t first = setting("CHAIN_SEED", 0), count = setting("CHAIN_COUNT", 30), split = 0;
    for (uint64_t seed = first; seed < first + count; seed++) {
        Trial trial = {.seed = seed};
        cr_log_info("seed %" PRIu64, seed);
        cr_expect(context_try(&trial.context, try_network, &trial), "seed %" PRIu64 ": %s", seed,
                  trial.context.message);
        split += trial.has_split;
        context_free(&trial.context);
    }
    cr_expect_geq(split, count / 2);
}
