// Settling the types of a model's inputs from the model, the options and the examples.
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "base/text.h"
#include "ops/scope.h"
#include "stream/stream.h"

static NamedSize *named_size(Build *build, const char *name) {
    NamedSize *named = map_get(&build->sizes, name);
    if (!named) {
        named = NEW(build->context, NamedSize, 1);
        *named = (NamedSize){.name = name, .example = -1};
        map_put(build->context, &build->sizes, name, named);
        PUSH(build->context, build->size_list, named);
    }
    return named;
}

static NamedSize *use_size(Build *build, const char *name) {
    NamedSize *named = named_size(build, name);
    named->is_used = true;
    return named;
}

// The model is built for a whole signal. The size that it is given is that of a block.
static void define_stream(Build *build) {
    Graph *graph = build->graph;
    const char *name = build->options->stream_size;
    Size signal = index_symbol(graph->pool, name, SHORTEST_SIGNAL, LONGEST_SIGNAL);
    graph->stream = duplicate(build->context, &(Stream){name, .signal = signal}, 1, sizeof(Stream));
    named_size(build, name)->size = signal;
    PUSH(build->context, graph->symbols, signal);
}

static bool is_streamed(const Build *build, const char *name) {
    return build->graph->stream && strcmp(build->graph->stream->name, name) == 0;
}

static void define_range(Build *build, SizeRange range) {
    Context *context = build->context;
    NamedSize *named = named_size(build, range.name);
    Size *size = is_streamed(build, range.name) ? &build->graph->stream->block : &named->size;
    if (*size)
        fail_as(context, FAILURE_USAGE, "--dim %s is given twice", range.name);
    if (range.low < 0 || range.low > range.high || range.high > MAX_TENSOR_ELEMENTS)
        fail_as(context, FAILURE_USAGE, "--dim %s must go upwards, within 0..%" PRId64, range.name,
                MAX_TENSOR_ELEMENTS);
    *size = index_symbol(build->graph->pool, range.name, range.low, range.high);
    if (range.low < range.high && size == &named->size)
        PUSH(context, build->graph->symbols, named->size);
}

void check_sizes_used(const Build *build) {
    FOR_EACH (unused, build->size_list) {
        if (unused->is_used || unused->is_bound)
            continue;
        Text known = {.context = build->context};
        Suggestion suggestion = {.written = unused->name};
        FOR_EACH (named, build->size_list) {
            if (!named->is_used && !named->is_bound)
                continue;
            suggestion_consider(&suggestion, named->name);
            text_printf(&known, "%s%s", known.length ? ", " : "; it has ", named->name);
        }
        fail_as(build->context, FAILURE_USAGE, "%s: the model has no size named \"%s\"%s",
                is_streamed(build, unused->name) ? "--stream" : "--dim", unused->name,
                suggestion.nearest ? suggestion_text(build->context, &suggestion)
                                   : text_string(&known));
    }
}

Size claim_bound(Build *build, const char *name) {
    NamedSize *named = map_get(&build->sizes, name);
    if (!named || named->is_used)
        return NULL;
    named->is_bound = true;
    return named->size;
}

void drop_bounds(const Build *build) {
    ExprList symbols = build->graph->symbols, kept = {0};
    FOR_EACH (symbol, symbols) {
        const NamedSize *named = map_get(&build->sizes, symbol->name);
        if (!named || named->size != symbol || named->is_used)
            PUSH(build->context, kept, symbol);
    }
    build->graph->symbols = kept;
}

// An integer or a settled name, or NULL.
static Size read_factor(Build *build, const char *start, size_t length) {
    while (length && start[0] == ' ')
        start++, length--;
    while (length && start[length - 1] == ' ')
        length--;
    const char *word = copy_string(build->context, start, length);
    char *end = NULL;
    int64_t number = strtoll(word, &end, 10);
    if (end != word && !*end)
        return graph_size(build->graph, number);
    const NamedSize *named = map_get(&build->sizes, word);
    return named && named->size ? use_size(build, word)->size : NULL;
}

// NULL unless it is a sum of products of such factors.
static Size read_size(Build *build, const char *text) {
    Size whole = read_factor(build, text, strlen(text));
    Size sum = graph_size(build->graph, 0), product = graph_size(build->graph, 1);
    while (!whole) {
        size_t length = strcspn(text, "+-*");
        Size factor = read_factor(build, text, length);
        if (!factor)
            return NULL;
        product = index_multiply(product, factor);
        char sign = text[length];
        if (sign != '*') {
            sum = index_add(sum, product);
            product = graph_size(build->graph, sign == '-' ? -1 : 1);
        }
        whole = sign ? NULL : sum;
        text += length + 1;
    }
    return whole;
}

Size call_named_size(const Call *call, const char *name) {
    return read_factor(call->scope->build, name, strlen(name));
}

Size parse_size(Build *build, const char *text) {
    Size size = read_size(build, text);
    if (size)
        return size;
    Suggestion suggestion = {.written = text};
    FOR_EACH (named, build->size_list)
        suggestion_consider(&suggestion, named->name);
    fail(build->context, "the size \"%s\" is not made of integers and named sizes%s", text,
         suggestion.nearest ? suggestion_text(build->context, &suggestion)
                            : "; name it in an input's shape, or add a --dim for it");
}

static const char *value_text(Context *context, const ModelValue *value) {
    Text text = {.context = context};
    text_add(&text, value->dtype ? dtype_name(value->dtype) : "");
    text_add(&text, value->rank < 0 ? "[..." : "[");
    for (int axis = 0; axis < value->rank; axis++) {
        Dimension dimension = value->dimensions[axis];
        text_add(&text, axis ? ", " : "");
        if (dimension.size >= 0)
            text_printf(&text, "%" PRId64, dimension.size);
        else
            text_add(&text, dimension.name ? dimension.name : "?");
    }
    text_add(&text, "]");
    return text_string(&text);
}

static ModelValue value_of_array(const Array *array) {
    ModelValue value = {.dtype = array->dtype, .rank = array->rank};
    for (int axis = 0; axis < array->rank; axis++)
        value.dimensions[axis].size = array->sizes[axis];
    return value;
}

// Gives a named size the value that some input has for it.
static void settle_size(Build *build, const char *name, int64_t value, const char *source) {
    NamedSize *named = use_size(build, name);
    if (!named->size)
        named->size = graph_size(build->graph, value);
    Stream *stream = is_streamed(build, name) ? build->graph->stream : NULL;
    if (stream && !stream->block)
        stream->block = graph_size(build->graph, value);
    int64_t low = named->example >= 0 ? named->example : stream ? value : named->size->low;
    int64_t high = named->example >= 0 ? named->example : stream ? value : named->size->high;
    if (value < low || value > high)
        fail(build->context, "%s makes %s %" PRId64 ", but it must be %" PRId64 "%s", source, name,
             value, low, low < high ? format_string(build->context, "..%" PRId64, high) : "");
    named->example = value;
}

// Fills in what `input` leaves open from `given`, which must agree with the rest.
static void refine(Build *build, ModelValue *input, const ModelValue *given, const char *source) {
    bool agrees = !input->dtype || !given->dtype || input->dtype == given->dtype;
    agrees &= input->rank < 0 || given->rank < 0 || input->rank == given->rank;
    for (int axis = 0; agrees && axis < input->rank && axis < given->rank; axis++) {
        int64_t own = input->dimensions[axis].size, size = given->dimensions[axis].size;
        agrees = own < 0 || size < 0 || own == size;
    }
    if (!agrees)
        fail(build->context, "input \"%s\" is %s, but %s is %s", input->name,
             value_text(build->context, input), source, value_text(build->context, given));
    if (!input->dtype)
        input->dtype = given->dtype;
    for (int axis = 0; axis < given->rank; axis++) {
        Dimension *own = &input->dimensions[axis], dimension = given->dimensions[axis];
        if (input->rank < 0 || (own->size < 0 && dimension.name))
            *own = dimension;
        else if (own->name && dimension.size >= 0)
            settle_size(build, own->name, dimension.size,
                        format_string(build->context, "%s for \"%s\"", source, input->name));
    }
    if (input->rank < 0)
        input->rank = given->rank;
}

typedef struct {
    ModelValue type;
    const Array *constant, *example;
} Input;

typedef struct {
    Build *build;
    Map by_name;
    StringList names;
    Input *inputs;
} Inputs;

static Input *find_input(const Inputs *all, const char *option, const char *name) {
    Context *context = all->build->context;
    Input *input = map_get(&all->by_name, name);
    if (!input)
        fail_as(context, FAILURE_USAGE, "%s: the model has no input named \"%s\"%s", option, name,
                suggest(context, name, all->names.items, all->names.count));
    return input;
}

// Converters write such words for every size that they know nothing of, equal or not.
static bool is_placeholder(const char *name) {
    return !name[strspn(name, "?*")] || strcmp(name, "-1") == 0 || strcmp(name, "None") == 0;
}

// An open size with no name gets one, for --dim to use. A --dim may still claim a placeholder.
static void name_open_sizes(const Build *build, ModelValue *type) {
    for (int axis = 0; axis < type->rank; axis++) {
        Dimension *dimension = &type->dimensions[axis];
        const char *name = dimension->name;
        if (dimension->size < 0 &&
            (!name || (is_placeholder(name) && !map_get(&build->sizes, name))))
            dimension->name = format_string(build->context, "%s_%d", type->name, axis);
    }
}

static void apply_options(const Inputs *all) {
    Build *build = all->build;
    const BuildOptions *options = build->options;
    FOR_EACH (given, options->input_types) {
        ModelValue *type = &find_input(all, "--input", given.name)->type;
        refine(build, type, &given, "--input");
        name_open_sizes(build, type);
    }
    FOR_EACH (constant, options->constants) {
        Input *input = find_input(all, "--const", constant.name);
        input->constant = &options->constants.items[constant_at].array;
        ModelValue given = value_of_array(input->constant);
        refine(build, &input->type, &given, "--const");
    }
    FOR_EACH (example, options->examples) {
        Input *input = map_get(&all->by_name, example.name);
        if (!input || input->constant)
            continue;
        input->example = &options->examples.items[example_at].array;
        ModelValue given = value_of_array(input->example);
        if (input->type.dtype) // whoever passes the data converts or refuses it
            given.dtype = DTYPE_NONE;
        refine(build, &input->type, &given, "the data");
    }
}

// An open size is left NULL.
static Shape input_shape(Build *build, const ModelValue *type) {
    if (!type->dtype || type->rank < 0)
        fail(build->context, "the type of input \"%s\" is open; add --input '%s=%s[SIZE,...]'",
             type->name, type->name, type->dtype ? dtype_name(type->dtype) : "float32");
    Shape shape = {.rank = type->rank};
    for (int axis = 0; axis < type->rank; axis++) {
        Dimension dimension = type->dimensions[axis];
        shape.at[axis] = dimension.size >= 0 ? graph_size(build->graph, dimension.size)
                                             : read_size(build, dimension.name);
        if (!shape.at[axis])
            use_size(build, dimension.name);
        else if (shape.at[axis]->low < 0)
            fail(build->context, "the size \"%s\" can be negative", dimension.name);
    }
    return shape;
}

const char *dim_flag(Context *context, const char *name, const char *value) {
    const char *rest = name;
    while (isalnum((unsigned char)*rest) || (*rest && strchr("_./", *rest)))
        rest++;
    const char *quote = *rest ? "'" : "";
    return format_string(context, " --dim %s%s=%s%s", quote, name, value, quote);
}

static void require_settled(const Build *build) {
    Text flags = {.context = build->context};
    const char *first = NULL;
    FOR_EACH (named, build->size_list) {
        if (named->size)
            continue;
        text_add(&flags, dim_flag(build->context, named->name, "1"));
        first = first ? first : named->name;
    }
    if (!first)
        return;
    check_sizes_used(build);
    fail(build->context,
         "the size \"%s\" is open; add%s with the size that you need, or with a range such as "
         "1..64 to choose it at run time",
         first, text_string(&flags));
}

// Time is one axis of an input, which is a multiple of the named size.
static void check_stream(Build *build, const Inputs *all, const Shape *shapes) {
    Context *context = build->context;
    const Stream *stream = build->graph->stream;
    if (!named_size(build, stream->name)->is_used)
        check_sizes_used(build);
    if (!stream->block || stream->block->high == 0)
        fail_as(context, FAILURE_USAGE, "--stream needs the length of a block; add%s",
                dim_flag(context, stream->name, "1..256"));
    FOR_EACH (name, all->names) {
        bool is_plain = !all->inputs[name_at].constant;
        for (int axis = 0; axis < shapes[name_at].rank; axis++) {
            Size size = shapes[name_at].at[axis];
            ExprList symbols = expr_find(size, OP_SYMBOL);
            if (!LIST_HAS(symbols, stream->signal))
                continue;
            if (!is_plain || size != index_scale(stream->signal, index_term(size, 0).factor))
                fail(context,
                     "--stream: input \"%s\" is %s; it must be given at run time, with one axis "
                     "that is \"%s\" or a multiple of it",
                     name, value_text(context, &all->inputs[name_at].type), stream->name);
            is_plain = false;
        }
    }
}

static Tensor *input_tensor(Build *build, const Input *input, Shape shape) {
    if (input->constant)
        return tensor_of_array(build->graph->pool, input->constant);
    Tensor *tensor = graph_input(build->graph, input->type.name, input->type.dtype, shape);
    if (input->example && !build->options->has_max_size &&
        (!build->graph->stream || shape_is_fixed(shape)))
        map_put_pointer(build->context, &build->examples, tensor, input->example);
    return tensor;
}

void define_inputs(Scope *scope) {
    Build *build = scope->build;
    Context *context = build->context;
    const Model *model = scope->model;
    Inputs all = {.build = build, .inputs = NEW(context, Input, model->inputs.count)};
    if (build->options->stream_size)
        define_stream(build);
    FOR_EACH (range, build->options->sizes)
        define_range(build, range);
    FOR_EACH (type, model->inputs) {
        all.inputs[type_at].type = type;
        name_open_sizes(build, &all.inputs[type_at].type);
        map_put(context, &all.by_name, type.name, &all.inputs[type_at]);
        PUSH(context, all.names, type.name);
    }
    apply_options(&all);
    FOR_EACH (preset, model->presets)
        if (!named_size(build, preset.name)->size)
            settle_size(build, preset.name, preset.size, "the model");
    Shape *shapes = NEW(context, Shape, model->inputs.count);
    for (int k = 0; k < model->inputs.count; k++) {
        context->place = all.inputs[k].type.place ? all.inputs[k].type.place : model->path;
        shapes[k] = input_shape(build, &all.inputs[k].type);
    }
    context->place = model->path;
    if (build->graph->stream)
        check_stream(build, &all, shapes);
    require_settled(build);
    FOR_EACH (name, all.names)
        scope_define(scope, name,
                     tensor_value(input_tensor(build, &all.inputs[name_at], shapes[name_at])));
}
