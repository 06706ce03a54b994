// Tests of a run's arguments, and its results.
#include "emit/run.h"

#include <inttypes.h>

#include "emit/scalars/values.h"
#include "emit/weights.h"
#include "stream/stream.h"

void append_test_helpers(Text *text, const Interface *interface) {
    text_printf(text, "static int graphcc_is_bad(const void *pointer, size_t alignment) {\n"
                      "    return !pointer || (uintptr_t)pointer %% alignment != 0;\n"
                      "}\n\n");
    if (interface->weights == WEIGHTS_SOURCE)
        return;
    text_printf(text,
                "// The weight file ends with a hash of its contents.\n"
                "static int graphcc_is_ours(const void *weights) {\n"
                "    uint64_t hash;\n"
                "    memcpy(&hash, (const unsigned char *)weights + %" PRId64 ", sizeof hash);\n"
                "    return hash == UINT64_C(0x%016" PRIx64 ");\n"
                "}\n\n",
                weight_file_bytes(interface->schedule) - WEIGHT_HASH_BYTES,
                weight_hash(interface->schedule));
}

// The test that none of the caller's sizes is a zero that makes the count zero, after " && ".
static const char *has_elements_code(const Interface *interface, Size count) {
    const Graph *graph = interface->schedule->graph;
    Text code = {.context = graph->context};
    FOR_EACH (symbol, graph->symbols)
        if (symbol->low == 0 && !graph_measures(graph, symbol_at) &&
            index_is(expr_replace(count, symbol, index_constant(graph->pool, 0)), 0))
            text_printf(&code, " && context->%s", interface->names.size_fields.items[symbol_at]);
    return text_string(&code);
}

// A tensor that has no elements may be a null pointer.
void append_argument_tests(Text *text, const Interface *interface, bool on_device) {
    const Graph *graph = interface->schedule->graph;
    FOR_EACH (name, interface->names.parameters) {
        Size count = shape_count(graph->pool, graph_argument(graph, name_at)->shape);
        const char *has_elements = has_elements_code(interface, count);
        if (!name || count->high == 0)
            continue;
        text_add(text, *has_elements ? " ||\n        (" : " ||\n        ");
        text_printf(text,
                    on_device ? "(!%s || gk_is_misaligned(%s))" : "graphcc_is_bad(%s, sizeof *%s)",
                    name, name);
        text_printf(text, "%s%s", has_elements, *has_elements ? ")" : "");
    }
}

void append_size_tests(Text *text, const Interface *interface) {
    const Names *names = &interface->names;
    FOR_EACH (symbol, interface->schedule->graph->symbols)
        if (!graph_measures(interface->schedule->graph, symbol_at))
            text_printf(text,
                        "    if (context->%s - %" PRId64 " > %" PRId64
                        ")\n        return %s_ERROR_SIZE;\n",
                        names->size_fields.items[symbol_at], symbol->low,
                        symbol->high - symbol->low, names->macro_prefix);
}

void append_sizes(Text *text, const Interface *interface) {
    const Graph *graph = interface->schedule->graph;
    text_printf(text, "    size_t sizes[%d] = {", graph->symbols.count + 1);
    FOR_EACH (field, interface->names.size_fields)
        if (!graph_measures(graph, field_at))
            text_printf(text, "context->%s, ", field);
    text_add(text, "0};\n");
}

Writer writer_of_sizes(const Graph *graph) {
    Writer writer = writer_new(graph->context);
    FOR_EACH (symbol, graph->symbols)
        bind_local(&writer, symbol, FORM_SCALAR,
                   format_string(graph->context, "(ptrdiff_t)sizes[%d]", symbol_at));
    return writer;
}

// What a call leaves in a size that the context keeps; NULL for one that the caller sets.
static Size next_size(const Graph *graph, Size symbol) {
    int state = graph_state_of_length(graph, symbol);
    return state >= 0 ? graph->growths[state].next_length : counter_next(graph, symbol);
}

void append_empty_lengths(Text *text, const Interface *interface) {
    FOR_EACH (symbol, interface->schedule->graph->symbols)
        if (next_size(interface->schedule->graph, symbol))
            text_printf(text, "    context->%s = 0;\n",
                        interface->names.size_fields.items[symbol_at]);
}

static bool has_results(const Interface *interface) {
    return interface->schedule->graph->state_count || interface->schedule->graph->stream ||
           interface->names.axis_fields.count;
}

Writer begin_results(const Interface *interface) {
    const Graph *graph = interface->schedule->graph;
    Writer writer = writer_of_sizes(graph);
    FOR_EACH (field, interface->names.size_fields)
        if (field && graph_measures(graph, field_at))
            write_line(&writer, "context->%s = sizes[%d];", field, field_at);
    if (has_results(interface))
        write_open(&writer, "if (status == %s_OK)", interface->names.macro_prefix);
    FOR_EACH (field, interface->names.axis_fields)
        write_line(&writer, "context->%s = (size_t)%s;", field.name,
                   write_index_operand(&writer, field.size));
    FOR_EACH (symbol, graph->symbols)
        if (next_size(graph, symbol))
            write_line(&writer, "context->%s = (size_t)%s;",
                       interface->names.size_fields.items[symbol_at],
                       write_index_operand(&writer, next_size(graph, symbol)));
    return writer;
}

void end_results(Text *text, const Interface *interface, Writer *writer) {
    if (has_results(interface))
        write_close(writer);
    text_add(text, text_string(&writer->text));
}
