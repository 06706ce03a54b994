// Makes identifiers that are valid and distinct, and comments that cannot become code.
#include "emit/names.h"

#include "base/map.h"
#include "base/text.h"
#include "stream/stream.h"

enum { MAX_COMMENT_BYTES = 400 };

static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_lower(char c) { return c >= 'a' && c <= 'z'; }

// One underscore stands for each other character, however many bytes it has in UTF-8.
static const char *identifier(Context *context, const char *name, bool is_upper) {
    Text text = {.context = context};
    for (; *name; name++) {
        char c = *name;
        if (!is_digit(c) && !is_lower(c) && (c < 'A' || c > 'Z'))
            c = '_';
        if (is_upper && is_lower(c))
            c = (char)(c - 'a' + 'A');
        if (((unsigned char)*name & 0xc0) != 0x80)
            text_append(&text, &c, 1);
    }
    return text_string(&text);
}

static const char *distinct(Context *context, Map *taken, const char *wanted) {
    int *repeats = map_get(taken, wanted);
    const char *name = wanted;
    while (map_get(taken, name))
        name = format_string(context, "%s_%d", wanted, 1 + ++*repeats);
    map_put(context, taken, name, NEW(context, int, 1));
    return name;
}

static void name_tensors(Context *context, Names *names, Map *taken, TensorList tensors,
                         int state_count, const char *role) {
    FOR_EACH (tensor, tensors) {
        const char *name = tensor->name ? tensor->name : "";
        const char *macro =
            format_string(context, "%s_%s", names->macro_prefix, identifier(context, name, true));
        // The role keeps a parameter clear of keywords and of the user's macros.
        const char *parameter =
            format_string(context, "%s_%s", role, identifier(context, name, false));
        PUSH(context, names->tensor_macros, distinct(context, taken, macro));
        bool is_state = tensor_at >= tensors.count - state_count;
        PUSH(context, names->parameters, is_state ? NULL : distinct(context, taken, parameter));
    }
}

// The macros of a size end in _MAX, and so may those of a tensor.
static void reserve_tensor_macros(Context *context, Map *taken, const char *macro, int rank) {
    distinct(context, taken, format_string(context, "%s_COUNT", macro));
    for (int axis = 0; axis < rank; axis++)
        distinct(context, taken, format_string(context, "%s_DIM%d", macro, axis));
}

// The caller sets it, or it counts what a node selects and is part of an output's shape.
static bool is_public(const Graph *graph, int symbol) {
    if (!graph_measures(graph, symbol))
        return true;
    Size size = graph->symbols.items[symbol];
    FOR_EACH (output, graph->outputs) {
        ExprList used =
            expr_find_under(graph->pool, output->shape.at, output->shape.rank, OP_SYMBOL);
        if (LIST_HAS(graph->counts, size) && LIST_HAS(used, size))
            return true;
    }
    return false;
}

static void name_sizes(const Graph *graph, Names *names, Map *taken) {
    Context *context = graph->context;
    FOR_EACH (symbol, graph->symbols) {
        bool is_counter = counter_next(graph, symbol);
        const char *field = format_string(context, "%s_%s", is_counter ? "stream" : "dim",
                                          identifier(context, symbol->name, false));
        const char *macro =
            format_string(context, "%s_%s", names->macro_prefix, identifier(context, field, true));
        bool is_shown = is_public(graph, symbol_at);
        PUSH(context, names->size_fields, is_shown ? distinct(context, taken, field) : NULL);
        PUSH(context, names->size_macros,
             is_shown && !is_counter ? distinct(context, taken, macro) : NULL);
    }
    FOR_EACH (output, graph->outputs) {
        const char *parameter = names->parameters.items[graph->inputs.count + output_at];
        int rank = parameter && !shape_is_fixed(output->shape) ? output->shape.rank : 0;
        for (int axis = 0; axis < rank; axis++) {
            const char *field = format_string(context, "%s_dim%d", parameter, axis);
            PUSH(context, names->axis_fields,
                 (AxisField){distinct(context, taken, field), output->shape.at[axis]});
        }
    }
}

Names choose_names(const Graph *graph, const char *name) {
    Context *context = graph->context;
    Names names = {.prefix = identifier(context, name && *name ? name : "model", false)};
    if (is_digit(*names.prefix))
        names.prefix = format_string(context, "_%s", names.prefix);
    names.macro_prefix = identifier(context, names.prefix, true);
    Map taken = {0};
    name_tensors(context, &names, &taken, graph->inputs, graph->state_count, "in");
    name_tensors(context, &names, &taken, graph->outputs, graph->state_count, "out");
    for (int k = 0; k < graph->state_count; k++) {
        const char *state = identifier(context, graph_state(graph, k)->name, false);
        PUSH(context, names.state_fields,
             distinct(context, &taken, format_string(context, "state_%s", state)));
    }
    FOR_EACH (input, graph->inputs)
        reserve_tensor_macros(context, &taken, names.tensor_macros.items[input_at],
                              input->shape.rank);
    FOR_EACH (output, graph->outputs)
        reserve_tensor_macros(context, &taken,
                              names.tensor_macros.items[graph->inputs.count + output_at],
                              output->shape.rank);
    name_sizes(graph, &names, &taken);
    return names;
}

const char *comment_text(Context *context, const char *text) {
    Text safe = {.context = context};
    for (char previous = 0; *text && safe.length < MAX_COMMENT_BYTES; previous = *text++) {
        unsigned char c = (unsigned char)*text;
        bool is_mark = (previous == '?' && c == '?') || (previous == '*' && c == '/') ||
                       (previous == '/' && c == '*');
        if (c < ' ' || c > '~' || c == '\\' || is_mark)
            text_printf(&safe, "%%%02X", c);
        else
            text_append(&safe, text, 1);
    }
    text_add(&safe, *text ? "..." : "");
    return text_string(&safe);
}
