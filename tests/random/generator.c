// Grows a graph one node at a time. It knows little of the operators' rules: it proposes a
// plausible node, and keeps it if the graph still builds.
#include "tests/random/generator.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#include "base/integer.h"
#include "ir/print.h"
#include "tests/random/patterns.h"
#include "tests/support/graphs.h"

enum { MOST_AXES = 6, MOST_ELEMENTS = 60000, BATCH = -1, LENGTH = -2, DERIVED = -3 };

// A negative size is one of the run-time sizes above.
typedef struct {
    const char *name;
    DType dtype;
    int rank;
    int64_t sizes[MOST_AXES];
} Item;

typedef struct {
    StringList inputs, constants, nodes;
    StringList stand_ins; // each constant as an input, which is quicker to build with
    LIST(Item) items;
} Draft;

typedef struct {
    Context *context;
    Random random;
    Draft draft;
    int names;
    bool is_network;   // large tensors and mostly layers, which reach the tiled and grouped kernels
    bool is_quantized; // weights and results pass through 8 bits, which reaches the integer kernels
    Item x;            // the main operand of the node being proposed
    int axis;          // of x
    const char *indices; // the latest
} Generator;

static int between(Generator *g, int64_t low, int64_t high) {
    return random_between(&g->random, low, high);
}
static bool one_in(Generator *g, int n) { return random_one_in(&g->random, n); }

static int64_t awkward_size(Generator *g) {
    static const int sizes[] = {1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 9, 12, 13, 16, 17, 24, 32, 33};
    return RANDOM_ITEM(&g->random, sizes) + (g->is_network && !one_in(g, 4) ? 16 : 0);
}

static const char *joined(Context *context, StringList list) {
    Text text = {.context = context};
    FOR_EACH (item, list)
        text_printf(&text, "%s%s", item_at ? ",\n" : "", item);
    return text_string(&text);
}

static const char *size_list(Generator *g, const int64_t *sizes, int count) {
    Text text = {.context = g->context};
    for (int k = 0; k < count; k++) {
        text_add(&text, k ? "," : "");
        if (sizes[k] < 0)
            text_add(&text, sizes[k] == BATCH ? "'batch'" : sizes[k] == LENGTH ? "'length'" : "1");
        else
            text_printf(&text, "%" PRId64, sizes[k]);
    }
    return text_string(&text);
}

static int64_t item_count(const Item *item) {
    int64_t count = 1;
    for (int axis = 0; axis < item->rank; axis++)
        count *= item->sizes[axis] < 0 ? 8 : item->sizes[axis];
    return count;
}

static const char *declaration(Generator *g, Item *item, char letter) {
    item->name = format_string(g->context, "%c%d", letter, g->names++);
    return format_string(g->context, "{'name':'%s','dtype':'%s','shape':[%s]", item->name,
                         dtype_name(item->dtype), size_list(g, item->sizes, item->rank));
}

static const char *add_input(Generator *g, Item item) {
    const char *head = declaration(g, &item, 'x');
    PUSH(g->context, g->draft.inputs, format_string(g->context, "%s}", head));
    for (int axis = 0; axis < item.rank; axis++)
        item.sizes[axis] = item.sizes[axis] == DERIVED ? 1 : item.sizes[axis];
    PUSH(g->context, g->draft.items, item);
    return item.name;
}

// Floats lie within `scale` of `centre`, and so do integers if that is wide.
static const char *add_constant(Generator *g, Item item, double centre, double scale) {
    for (int axis = 0; axis < item.rank; axis++)
        item.sizes[axis] = item.sizes[axis] < 0 ? 1 : item.sizes[axis];
    const char *head = declaration(g, &item, 'c');
    Text text = {.context = g->context};
    text_printf(&text, "%s,'data':[", head);
    for (int64_t k = 0; k < item_count(&item); k++) {
        double value = dtype_is_float(item.dtype) ? centre + random_real(&g->random, -scale, scale)
                       : scale > 2 ? between(g, (int)(centre - scale), (int)(centre + scale))
                                   : between(g, 0, item.dtype == DTYPE_BOOL ? 1 : 5);
        text_printf(&text, "%s%.4g", k ? "," : "", value);
    }
    text_add(&text, "]}");
    PUSH(g->context, g->draft.constants, text_string(&text));
    PUSH(g->context, g->draft.stand_ins, format_string(g->context, "%s}", head));
    return item.name;
}

// With one scale, or one for each slice along the first or the last axis.
static const char *add_quantized_weights(Generator *g, Item item, double largest) {
    int axis = one_in(g, 2) ? 0 : item.rank - 1;
    Item scale = {.dtype = DTYPE_FLOAT32, .rank = one_in(g, 2), .sizes = {item.sizes[axis]}};
    Item zero = scale;
    zero.dtype = item.dtype = one_in(g, 3) ? DTYPE_UINT8 : DTYPE_INT8;
    double middle = item.dtype == DTYPE_UINT8 ? 128 : 0;
    const char *levels = add_constant(g, item, middle, 127);
    const char *scales = add_constant(g, scale, largest / 127, largest / 400);
    const char *zeros = middle > 0 || one_in(g, 4) ? add_constant(g, zero, middle, 9) : "";
    const char *name = format_string(g->context, "w%d", g->names++);
    PUSH(g->context, g->draft.nodes,
         format_string(g->context,
                       "{'op':'onnx.DequantizeLinear','inputs':['%s','%s','%s'],"
                       "'attrs':{'axis':%d},'outputs':['%s']}",
                       levels, scales, zeros, axis, name));
    return name;
}

static const char *add_weights(Generator *g, Item item, int64_t terms) {
    if (g->is_quantized && item.dtype == DTYPE_FLOAT32 && item.rank > 1)
        return add_quantized_weights(g, item, 1.5 / sqrt((double)larger(terms, 1)));
    return one_in(g, 5) ? add_input(g, item)
                        : add_constant(g, item, 0, 1.5 / sqrt((double)larger(terms, 1)));
}

static Item vector_of(const Generator *g, int64_t size) {
    return (Item){.dtype = g->x.dtype, .rank = 1, .sizes = {size}};
}

// A value of x's shape: an earlier one if there is any.
static const char *twin(Generator *g) {
    FOR_EACH (item, g->draft.items)
        if (item.rank == g->x.rank && item.dtype == g->x.dtype && item.name != g->x.name &&
            !memcmp(item.sizes, g->x.sizes, sizeof item.sizes) && !one_in(g, 3))
            return item.name;
    return one_in(g, 3) ? g->x.name : add_input(g, g->x);
}

// A value that broadcasts to x.
static const char *partner(Generator *g) {
    if (one_in(g, 2))
        return twin(g);
    Item item = {.dtype = g->x.dtype};
    for (int axis = between(g, 0, g->x.rank); axis < g->x.rank; axis++)
        item.sizes[item.rank++] = one_in(g, 2) ? 1 : g->x.sizes[axis];
    return add_weights(g, item, 1);
}

static const char *shuffled_axes(Generator *g, int count) {
    int64_t axes[MOST_AXES] = {0};
    for (int k = 0; k < g->x.rank; k++) {
        int other = between(g, 0, k);
        axes[k] = axes[other];
        axes[other] = k;
    }
    return size_list(g, axes, count);
}

static const char *random_list(Generator *g, int count, int low, int high) {
    int64_t values[2 * MOST_AXES];
    for (int k = 0; k < count; k++)
        values[k] = one_in(g, 2) ? low : between(g, low, high);
    return size_list(g, values, count);
}

// Copies some sizes, then merges or splits, then copies the rest.
static const char *reshape_codes(Generator *g) {
    static const char *const middles[] = {"-3,-2",      "-1",         "-4,-1,2,-2",
                                          "-4,3,-1,-2", "-4,-1,4,-2", "-4,1,-1,-2",
                                          "-1,2",       "3,-1",       "-3,-1"};
    return format_string(g->context, "%.*s%s", 2 * g->axis, "0,0,0,0,0,0,",
                         RANDOM_ITEM(&g->random, middles));
}

static const char *indices(Generator *g) {
    Item item = {.dtype = one_in(g, 2) ? DTYPE_INT32 : DTYPE_INT64, .rank = between(g, 0, 2)};
    for (int axis = 0; axis < item.rank; axis++)
        item.sizes[axis] = between(g, 1, 5);
    return add_weights(g, item, 1);
}

// Twelve rows serve three gates of four units, or four of three.
static const char *gate_weights(Generator *g, int64_t columns) {
    return add_weights(g, (Item){.dtype = g->x.dtype, .rank = 2, .sizes = {12, columns}}, columns);
}

static const char *float_input(Generator *g) {
    Item item = g->draft.items.items[between(g, 0, g->draft.items.count - 1)];
    return dtype_is_float(item.dtype) ? item.name : g->draft.items.items[0].name;
}

// What `$letter` stands for in a pattern.
static const char *expansion(Generator *g, char letter) {
    static const char *const types[] = {"float32",  "float32", "float64", "int32",   "int64",
                                        "int8",     "uint8",   "bool",    "float32", "float16",
                                        "bfloat16", "int16",   "uint16",  "uint32",  "uint64"};
    static const char *const combinations[] = {"assign", "sum", "prod", "max", "min"};
    Context *context = g->context;
    int rank = g->x.rank, spatial = (int)larger(rank - 2, 0);
    int64_t size = g->x.sizes[g->axis];
    switch (letter) {
    case 'x': return g->x.name;
    case 't': return twin(g);
    case 'y': return partner(g);
    case 'e': return float_input(g);
    case 'v': return add_weights(g, vector_of(g, size), 1);
    case 'w': return add_constant(g, vector_of(g, size), 1, 0.5);
    case 'l': return add_weights(g, vector_of(g, g->x.sizes[larger(rank - 1, 0)]), 1);
    case 'i': return g->indices = indices(g);
    case 'G': return gate_weights(g, g->x.sizes[larger(rank - 1, 0)]);
    case 'H': return gate_weights(g, one_in(g, 2) ? 3 : 4);
    case 'I': return g->indices;
    case 'c': return RANDOM_ITEM(&g->random, combinations);
    case 'a': return format_string(context, "%d", g->axis - (one_in(g, 3) ? rank : 0));
    case 'A': return shuffled_axes(g, between(g, 0, rank));
    case 'P': return shuffled_axes(g, rank);
    case 'R': return reshape_codes(g);
    case 'b': return one_in(g, 2) ? "true" : "false";
    case 'd': return RANDOM_ITEM(&g->random, types);
    case 'n': return format_string(context, "%d", between(g, 1, 3));
    case 's': return format_string(context, "%d", between(g, -4, 4));
    case 'N': return random_list(g, rank, 1, 2);
    case 'Z': return random_list(g, 2 * rank, 0, 2);
    case 'K': return random_list(g, spatial, 2, 3);
    case 'S': return random_list(g, spatial, 1, 3);
    default: return random_list(g, 2 * spatial, 0, 1); // 'z'
    }
}

static void add_nodes(Generator *g, const char *pattern) {
    const char *results[3] = {0}; // $o, $p and $q
    for (const char *at = pattern; *at; at += *at == '|') {
        Text parts[3] = {{.context = g->context}, {.context = g->context}, {.context = g->context}};
        for (int part = 0; *at && *at != '|'; at++) {
            if (*at == ' ') {
                part++;
            } else if (*at != '$') {
                text_append(&parts[part], at, 1);
            } else {
                char letter = *++at;
                text_printf(&parts[part], part == 1 ? "'%s'" : "%s",
                            strchr("opq", letter) ? results[letter - 'o'] : expansion(g, letter));
            }
        }
        results[2] = results[1];
        results[1] = results[0];
        results[0] = format_string(g->context, "v%d", g->names++);
        PUSH(g->context, g->draft.nodes,
             format_string(g->context, "{'op':'%s','inputs':[%s],'attrs':{%s},'outputs':['%s']}",
                           text_string(&parts[0]), text_string(&parts[1]), text_string(&parts[2]),
                           results[0]));
    }
}

static const char *convolution(Generator *g) {
    int spatial = g->x.rank - 2;
    int64_t channels = spatial > 0 ? g->x.sizes[1] : 0;
    if (channels < 1)
        return "relu $x";
    bool is_transposed = one_in(g, 5), is_plain = one_in(g, g->is_network ? 2 : 3);
    int64_t group = one_in(g, 4) ? channels : one_in(g, 4) ? common_divisor(channels, 6) : 1;
    int64_t filters =
        group > 1 ? between(g, 1, group == channels ? 1 + one_in(g, 4) : 5) : awkward_size(g);
    Item w = {.dtype = g->x.dtype, .rank = g->x.rank, .sizes = {group * filters, channels / group}};
    if (is_transposed)
        w = (Item){.dtype = w.dtype, .rank = w.rank, .sizes = {channels, filters}};
    int64_t common = one_in(g, 2) ? 3 : 1, terms = channels / group;
    for (int axis = 2; axis < w.rank; axis++)
        terms *= w.sizes[axis] = is_plain ? common : between(g, 1, 4);
    const char *bias =
        one_in(g, 2)
            ? ""
            : format_string(g->context, ",'%s'", add_weights(g, vector_of(g, group * filters), 1));
    const char *window = is_plain       ? "'pads':[$z]"
                         : one_in(g, 3) ? "'dilations':[$S],'pads':[$z]"
                                        : "'strides':[$S],'pads':[$z]";
    return format_string(g->context, "%s $x,'%s'%s 'group':%" PRId64 ",%s",
                         is_transposed ? "conv_transpose" : "conv", add_weights(g, w, terms), bias,
                         group, window);
}

static const char *product(Generator *g) {
    int64_t depth = g->x.sizes[larger(g->x.rank - 1, 0)];
    bool is_transposed = one_in(g, 3);
    Item w = one_in(g, 4) && g->x.rank > 2 ? g->x : (Item){.dtype = g->x.dtype, .rank = 2};
    w.sizes[w.rank - 2 + is_transposed] = depth;
    w.sizes[w.rank - 1 - is_transposed] = awkward_size(g);
    return format_string(g->context, "matmul $x,'%s' 'transpose_b':%s",
                         depth < 0 ? add_input(g, w) : add_weights(g, w, depth),
                         is_transposed ? "true" : "false");
}

static const char *through_levels(Generator *g) {
    bool is_signed = one_in(g, 2);
    return format_string(
        g->context,
        "onnx.Constant  'value_float':%.4g|onnx.Constant  'value':{'dtype':'%s','data':%d}|"
        "onnx.QuantizeLinear $x,$p,$o|onnx.DequantizeLinear $o,$q,$p",
        random_real(&g->random, 0.005, 0.03), is_signed ? "int8" : "uint8",
        (one_in(g, 4) ? 0 : between(g, 100, 150)) - (is_signed ? 128 : 0));
}

static const char *choose_pattern(Generator *g) {
    if (one_in(g, g->is_network ? 2 : 4))
        return g->x.rank > 2 + g->is_network && !one_in(g, 6) ? convolution(g) : product(g);
    bool is_layer = one_in(g, 4) != g->is_network;
    return is_layer ? random_layer(&g->random) : random_other(&g->random);
}

static const char *graph_json(const Generator *g, bool has_data, const char *outputs) {
    Context *context = g->context;
    const Draft *draft = &g->draft;
    bool adds = !has_data && draft->stand_ins.count;
    const char *json = format_string(
        context,
        "{'graphcc':1,'inputs':[%s%s%s],\n'constants':[%s],\n'nodes':[%s],\n'outputs':[%s]}",
        joined(context, draft->inputs), adds ? "," : "",
        adds ? joined(context, draft->stand_ins) : "",
        has_data ? joined(context, draft->constants) : "", joined(context, draft->nodes), outputs);
    return double_quoted(context, json);
}

BuildOptions random_graph_options(Context *context, const char *json) {
    BuildOptions options = {0};
    if (strstr(json, "\"batch\""))
        PUSH(context, options.sizes, (SizeRange){"batch", 1, 4});
    if (strstr(json, "\"length\""))
        PUSH(context, options.sizes, (SizeRange){"length", 4, 19});
    return options;
}

// Builds the draft, and records the type of its last value.
static void learn_result(void *argument) {
    Generator *g = argument;
    Item item = {.name = format_string(g->context, "v%d", g->names - 1)};
    const char *json = graph_json(g, false, format_string(g->context, "'%s'", item.name));
    BuildOptions options = random_graph_options(g->context, json);
    PUSH(g->context, options.outputs,
         item.name); // which spares it the nodes that this does not need
    const Graph *graph = graph_from_json(g->context, json, &options);
    FOR_EACH (node, graph->nodes)
        if (node->kind == NODE_CHECK && node->check.status == STATUS_SIZE)
            fail(g->context, "it works for only some sizes");
    const Tensor *result = graph->outputs.items[0];
    int64_t count = shape_max_count(result->shape);
    if (result->shape.rank > MOST_AXES || count > MOST_ELEMENTS / (g->is_network ? 1 : 4) ||
        (count == 0 && !one_in(g, 8)))
        fail(g->context, "too large, or empty");
    ExprList parts = expr_nodes(graph->pool, result->shape.at, result->shape.rank);
    FOR_EACH (part, parts)
        if (part->op == OP_SYMBOL && strcmp(part->name, "batch") != 0 &&
            strcmp(part->name, "length") != 0)
            fail(g->context, "the data decides its size");
    item.dtype = result->dtype;
    for (; item.rank < result->shape.rank; item.rank++) {
        Size size = result->shape.at[item.rank];
        item.sizes[item.rank] = expr_is_constant(size)  ? size->low
                                : size->op != OP_SYMBOL ? DERIVED
                                : size->name[0] == 'b'  ? BATCH
                                                        : LENGTH;
    }
    PUSH(g->context, g->draft.items, item);
}

static bool try_node(Generator *g, int latest, const char *(*choose)(Generator *)) {
    Draft before = g->draft;
    g->x = before.items.items[one_in(g, 4) ? between(g, 0, before.items.count - 1) : latest];
    g->axis = between(g, 0, larger(g->x.rank - 1, 0));
    add_nodes(g, choose(g));
    if (context_try(g->context, learn_result, g))
        return true;
    if (g->context->failure == FAILURE_INTERNAL)
        fail_again(g->context);
    g->draft = before;
    return false;
}

static void add_first_input(Generator *g) {
    static const int ranks[] = {1, 2, 2, 3, 3, 4, 4, 4, 4, 5};
    static const DType types[] = {DTYPE_FLOAT64, DTYPE_INT32,   DTYPE_INT8,     DTYPE_INT64,
                                  DTYPE_UINT8,   DTYPE_FLOAT16, DTYPE_BFLOAT16, DTYPE_UINT32};
    Item item = {.dtype = one_in(g, 6) ? RANDOM_ITEM(&g->random, types) : DTYPE_FLOAT32,
                 .rank = RANDOM_ITEM(&g->random, ranks)};
    if (g->is_network)
        item = (Item){.dtype = DTYPE_FLOAT32, .rank = one_in(g, 3) ? 3 : 4};
    do {
        for (int axis = 0; axis < item.rank; axis++)
            item.sizes[axis] = axis == 0 && item.rank > 2 ? between(g, 1, 2) : awkward_size(g);
        if (one_in(g, 5))
            item.sizes[0] = BATCH;
        if (one_in(g, 6))
            item.sizes[between(g, item.rank > 1, item.rank - 1)] = LENGTH;
    } while (item_count(&item) > MOST_ELEMENTS / (g->is_network ? 3 : 16));
    add_input(g, item);
}

static const char *graph_named_from(Context *context, uint64_t seed, int first_name) {
    Generator g = {
        .context = context, .names = first_name, .random = {seed}, .is_network = seed % 8 == 0};
    g.is_quantized = one_in(&g, g.is_network ? 3 : 8);
    add_first_input(&g);
    int latest = 0;
    for (int wanted = between(&g, 1, 9); wanted > 0;) {
        if (g.is_quantized && g.draft.items.items[latest].dtype == DTYPE_FLOAT32 &&
            !one_in(&g, 4) && try_node(&g, latest, through_levels))
            latest = g.draft.items.count - 1;
        if (try_node(&g, latest, choose_pattern)) {
            latest = g.draft.items.count - 1;
            wanted--;
        }
    }
    Text outputs = {.context = context};
    FOR_EACH (item, g.draft.items)
        if (item_at == latest || (item.name[0] == 'v' && one_in(&g, 6)))
            text_printf(&outputs, "%s'%s'", outputs.length ? "," : "", item.name);
    return graph_json(&g, true, text_string(&outputs));
}

const char *random_graph(Context *context, uint64_t seed) {
    return graph_named_from(context, seed, 0);
}

const char *random_graphs(Context *context, uint64_t first_seed, int count) {
    enum { NAMES_EACH = 100000 };
    json_t *all = json_loads(random_graph(context, first_seed), 0, NULL), *list = NULL;
    for (int k = 1; k < count; k++) {
        json_t *graph = json_loads(
            graph_named_from(context, first_seed + (uint64_t)k, k * NAMES_EACH), 0, NULL);
        const char *key = NULL;
        json_object_foreach(graph, key, list) json_array_extend(json_object_get(all, key), list);
        json_decref(graph);
    }
    char *text = json_dumps(all, JSON_COMPACT);
    json_decref(all);
    context_defer(context, free, text);
    return text;
}
