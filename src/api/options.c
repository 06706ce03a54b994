// Options by name. A new one is a row in `settings` and a function that reads its value.
#include <ctype.h>
#include <string.h>

#include "api/objects.h"
#include "base/suggest.h"
#include "parse/c_functions.h"
#include "parse/read.h"
#include "target/formats.h"
#include "target/target.h"

enum { MAX_THREADS = 256 };

typedef struct {
    const char *name;
    const char *example; // of a value; NULL if it takes none
    // Returns false if the value does not have the example's form. It may change and keep it.
    bool (*apply)(graphcc_options *options, char *value);
    size_t flag; // without `apply`: the offset of the bool that it sets
} Setting;

// Cuts `text` at the first `separator`, and returns the rest; NULL unless both parts have text.
static char *split(char *text, const char *separator) {
    char *found = strstr(text, separator);
    if (!found || found == text || !found[strlen(separator)])
        return NULL;
    *found = '\0';
    return found + strlen(separator);
}

// The position of `word` among `words`, or a failure that lists them.
static int choose(Context *context, const char *word, const char *const *words, int count) {
    Text list = {.context = context};
    for (int k = 0; k < count; k++) {
        if (strcmp(word, words[k]) == 0)
            return k;
        text_printf(&list, "%s%s", k ? ", " : "", words[k]);
    }
    fail_as(context, FAILURE_USAGE, "\"%s\" is not one of %s", word, text_string(&list));
}

static bool set_name(graphcc_options *options, char *value) {
    if (*value)
        options->emit.name = value;
    return *value;
}

static bool set_depfile(graphcc_options *options, char *value) {
    if (*value)
        options->depfile = value;
    return *value;
}

static bool add_size(graphcc_options *options, char *value) {
    char *low = split(value, "=");
    if (!low)
        return false;
    const char *high = split(low, "..");
    SizeRange range = {value, parse_dimension_text(low), parse_dimension_text(high ? high : low)};
    if (range.low < 0 || range.high < range.low)
        return false;
    FOR_EACH (known, options->build.sizes)
        if (strcmp(known.name, range.name) == 0)
            fail_as(&options->handle.context, FAILURE_USAGE, "\"%s\" is given twice", range.name);
    PUSH(&options->handle.context, options->build.sizes, range);
    return true;
}

static bool set_max_size(graphcc_options *options, char *value) {
    int64_t size = parse_dimension_text(value);
    if (size < 0 || size > MAX_TENSOR_ELEMENTS)
        return false;
    options->build.has_max_size = true;
    options->build.max_size = size;
    return true;
}

static bool add_input_type(graphcc_options *options, char *value) {
    Context *context = &options->handle.context;
    const char *type = split(value, "=");
    if (!type)
        return false;
    ModelValue input = parse_value_type(context, value, type);
    input.place = "--input";
    PUSH(context, options->build.input_types, input);
    return true;
}

static bool add_constant_file(graphcc_options *options, char *value) {
    Context *context = &options->handle.context;
    const char *path = split(value, "=");
    if (!path)
        return false;
    ModelConstant constant = {value, path, read_tensor(context, path).array};
    PUSH(context, options->files, path);
    PUSH(context, options->build.constants, constant);
    return true;
}

static bool add_names(Context *context, StringList *names, const char *value) {
    StringList result = *names;
    for (const char *end = NULL; !end || *end; value = end + 1) {
        end = value + strcspn(value, ",");
        const char *name = trimmed(context, value, end);
        if (!*name)
            return false;
        PUSH(context, result, name);
    }
    *names = result;
    return true;
}

static bool add_outputs(graphcc_options *options, char *value) {
    return add_names(&options->handle.context, &options->build.outputs, value);
}

static bool add_state(graphcc_options *options, char *value) {
    Context *context = &options->handle.context;
    StatePair pair = {value, split(value, "=")};
    if (!pair.output)
        return false;
    FOR_EACH (known, options->build.states)
        if (strcmp(known.input, pair.input) == 0)
            fail_as(context, FAILURE_USAGE, "input \"%s\" is given twice", pair.input);
    PUSH(context, options->build.states, pair);
    return true;
}

static bool set_last_size(graphcc_options *options, char *value) {
    if (*value)
        options->build.last_size = value;
    return *value;
}

static bool set_stream_size(graphcc_options *options, char *value) {
    if (*value)
        options->build.stream_size = value;
    return *value;
}

// Repeating --grad or --vjp adds to the same request, which takes one backward pass.
static bool add_variables(graphcc_options *options, DerivativeKind kind, const char *result,
                          const char *value) {
    Context *context = &options->handle.context;
    FOR_EACH (known, options->build.derivatives)
        if (known.kind == kind && !result)
            return add_names(context, &options->build.derivatives.items[known_at].variables, value);
    DerivativeRequest request = {.kind = kind, .result = result};
    if (!add_names(context, &request.variables, value))
        return false;
    PUSH(context, options->build.derivatives, request);
    return true;
}

static bool add_gradients(graphcc_options *options, char *value) {
    return add_variables(options, DERIVATIVE_GRADIENT, NULL, value);
}

static bool add_vector_products(graphcc_options *options, char *value) {
    return add_variables(options, DERIVATIVE_VECTOR_PRODUCT, NULL, value);
}

// Exporters make names like "onnx::Add_7" and "dense:0", whose colons separate nothing.
static bool add_jacobians(graphcc_options *options, char *value) {
    char *separator = NULL;
    for (char *at = strchr(value, ':'); at; at = strchr(at + 1, ':')) {
        if (at == value || at[-1] == ':' || at[1] == ':')
            continue;
        if (!separator || isdigit((unsigned char)separator[1]))
            separator = at;
    }
    if (!separator)
        return false;
    *separator = '\0';
    return add_variables(options, DERIVATIVE_JACOBIAN, value, separator + 1);
}

static bool set_threads(graphcc_options *options, char *value) {
    int64_t threads = parse_dimension_text(value);
    if (threads < 1 || threads > MAX_THREADS)
        fail_as(&options->handle.context, FAILURE_USAGE, "\"%s\" is not a number from 1 to %d",
                value, MAX_THREADS);
    options->passes.threads = (int)threads;
    return true;
}

static bool set_max_workspace(graphcc_options *options, char *value) {
    int64_t bytes = parse_dimension_text(value);
    if (bytes < 0)
        return false;
    options->passes.has_workspace_limit = true;
    options->passes.max_workspace = bytes;
    return true;
}

static bool set_weights(graphcc_options *options, char *value) {
    static const char *const names[] = {"source", "include", "extern"};
    static const WeightsMode modes[] = {WEIGHTS_SOURCE, WEIGHTS_INCLUDE, WEIGHTS_EXTERN};
    options->emit.weights = modes[choose(&options->handle.context, value, names, COUNT_OF(names))];
    return true;
}

static bool set_weight_type(graphcc_options *options, char *value) {
    Context *context = &options->handle.context;
    StringList names = {0};
    for (const Format *format = formats; format->name; format++)
        if (format->most > 0)
            PUSH(context, names, format->name);
    PUSH(context, names, "int4");
    choose(context, value, names.items, names.count);
    options->passes.weight_type = dtype_from_name(value);
    return true;
}

static bool set_cpu(graphcc_options *options, char *value) {
    Context *context = &options->handle.context;
    StringList names = {0};
    for (const Target *target = targets; target->name; target++)
        PUSH(context, names, target->name);
    options->passes.cpu = &targets[choose(context, value, names.items, names.count)];
    return true;
}

static bool set_target(graphcc_options *options, char *value) {
    static const char *const names[] = {
        [PLATFORM_CPU] = "cpu", [PLATFORM_CUDA] = "cuda", [PLATFORM_OPENCL] = "opencl"};
    options->emit.platform =
        (Platform)choose(&options->handle.context, value, names, COUNT_OF(names));
    options->passes.is_for_gpu = options->emit.platform != PLATFORM_CPU;
    return true;
}

static bool set_device(graphcc_options *options, char *value) {
    int64_t number = parse_dimension_text(value);
    if (number < 0 || number > INT32_MAX)
        return false;
    options->device = (int)number;
    return true;
}

static bool set_dump(graphcc_options *options, char *value) {
    Context *context = &options->handle.context;
    StringList names = {0};
    for (int is_gpu = 0; is_gpu < 2; is_gpu++)
        for (int k = 0; pass_name(is_gpu, k); k++)
            if (strings_find(names, pass_name(is_gpu, k)) < 0)
                PUSH(context, names, pass_name(is_gpu, k));
    PUSH(context, names, "all");
    options->passes.dump_after = names.items[choose(context, value, names.items, names.count)];
    return true;
}

static bool add_c_source(graphcc_options *options, char *value) {
    Context *context = &options->handle.context;
    PUSH(context, options->user_code.sources, read_c_source(context, value));
    PUSH(context, options->files, value);
    return true;
}

static bool add_signature(graphcc_options *options, char *value) {
    Context *context = &options->handle.context;
    PUSH(context, options->user_code.functions, parse_c_signature(context, value));
    return true;
}

#define FLAG(member) NULL, NULL, offsetof(graphcc_options, member)
static const Setting settings[] = {
    {"name", "model", set_name, 0},
    {"dim", "batch=4 or length=1..512", add_size, 0},
    {"max-size", "1024, a whole number", set_max_size, 0},
    {"input", "A=float32[3,4]", add_input_type, 0},
    {"const", "NAME=FILE", add_constant_file, 0},
    {"output", "A,B", add_outputs, 0},
    {"state", "h=h_next", add_state, 0},
    {"stream", "time", set_stream_size, 0},
    {"last", "length", set_last_size, 0},
    {"grad", "A,B", add_gradients, 0},
    {"vjp", "A,B", add_vector_products, 0},
    {"jacobian", "Y:A,B", add_jacobians, 0},
    {"threads", "4", set_threads, 0},
    {"max-workspace", "1500000, a whole number of bytes", set_max_workspace, 0},
    {"weights", "extern", set_weights, 0},
    {"depfile", "model.d", set_depfile, 0},
    {"weight-type", "float16", set_weight_type, 0},
    {"cpu", "avx2", set_cpu, 0},
    {"target", "cuda", set_target, 0},
    {"device", "1, a whole number", set_device, 0},
    {"ops", "my_ops.c", add_c_source, 0},
    {"signature", "float snake(float x, float alpha)", add_signature, 0},
    {"dump", "all", set_dump, 0},
    {"quantized-io", FLAG(build.has_quantized_io)},
    {"O0", FLAG(passes.unoptimized)},
    {"Os", FLAG(passes.is_for_size)},
    {"no-winograd", FLAG(passes.no_winograd)},
    {"runs-once", FLAG(passes.runs_once)},
    {"verify-ir", FLAG(passes.verify)},
};

static const Setting *find_setting(Context *context, const char *name) {
    Suggestion suggestion = {.written = name};
    for (int k = 0; k < COUNT_OF(settings); k++) {
        if (strcmp(settings[k].name, name) == 0)
            return &settings[k];
        suggestion_consider(&suggestion, settings[k].name);
    }
    fail_as(context, FAILURE_USAGE, "unknown option \"%s\"%s", name,
            suggestion_text(context, &suggestion));
}

static void set_option(void *self, const void *arguments) {
    graphcc_options *options = self;
    Context *context = &options->handle.context;
    const char *const *name_and_value = arguments;
    const char *value = name_and_value[1];
    require_argument(context, name_and_value[0], "the option's name");
    const Setting *setting = find_setting(context, name_and_value[0]);
    context->place = format_string(context, "--%s", setting->name);
    if (!setting->apply && value)
        fail_as(context, FAILURE_USAGE, "it takes no value");
    if (!setting->apply)
        *(bool *)((char *)options + setting->flag) = true;
    else if (!value || !setting->apply(options, copy_argument(context, value, "the value")))
        fail_as(context, FAILURE_USAGE, "cannot read \"%s\": write it like %s", value ? value : "",
                setting->example);
}

graphcc_status graphcc_options_new(graphcc_options **options, graphcc_error *error) {
    return handle_new(sizeof **options, NULL, NULL, options, error);
}

graphcc_status graphcc_options_set(graphcc_options *options, const char *name, const char *value,
                                   graphcc_error *error) {
    return handle_call(options, set_option, (const char *[]){name, value}, error);
}

static void add_constant(void *self, const void *tensor) {
    graphcc_options *options = self;
    ModelConstant constant = copy_named_tensor(&options->handle.context, tensor);
    constant.place = "--const";
    PUSH(&options->handle.context, options->build.constants, constant);
}

graphcc_status graphcc_options_add_constant(graphcc_options *options, const graphcc_tensor *value,
                                            graphcc_error *error) {
    return handle_call(options, add_constant, value, error);
}

static void add_example(void *self, const void *tensor) {
    graphcc_options *options = self;
    ModelConstant example = copy_named_tensor(&options->handle.context, tensor);
    example.place = "the input data";
    PUSH(&options->handle.context, options->build.examples, example);
}

graphcc_status graphcc_options_add_example(graphcc_options *options, const graphcc_tensor *value,
                                           graphcc_error *error) {
    return handle_call(options, add_example, value, error);
}

typedef struct {
    const char *const *names;
    int count;
} Names;

static void set_outputs(void *self, const void *arguments) {
    graphcc_options *options = self;
    Context *context = &options->handle.context;
    const Names *given = arguments;
    StringList outputs = {0};
    for (int k = 0; k < given->count; k++) {
        require_argument(context, given->names, "the list of names");
        PUSH(context, outputs, copy_argument(context, given->names[k], "an output's name"));
    }
    options->build.outputs = outputs;
}

graphcc_status graphcc_options_set_outputs(graphcc_options *options, const char *const *names,
                                           int count, graphcc_error *error) {
    return handle_call(options, set_outputs, &(Names){names, count}, error);
}

void graphcc_options_free(graphcc_options *options) { handle_release(options); }
