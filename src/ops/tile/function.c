// The `function` operator: binds a Tile function's header, and lowers its statements in turn.
#include "ir/print.h"
#include "ops/call.h"
#include "ops/tile/lowering.h"
#include "shape/broadcast.h"

typedef struct {
    Lowering lowering;
    TileFunction function;
    Call *call;
    Map dimensions; // name to the Size that it was first bound to
} Application;

static void bind_dimension(Application *application, Token name, Size size, const TileInput *input,
                           const Tensor *tensor) {
    Lowering *lowering = &application->lowering;
    Size bound = map_get(&application->dimensions, name.text);
    if (!bound) {
        map_put(lowering->context, &application->dimensions, name.text, size);
        tile_define(lowering, name, tile_size_value(size));
    } else if (!size_match(lowering->graph, bound, size)) {
        TILE_FAIL(lowering->source, name.at, "%s is %s already, but %s is %s, which makes it %s",
                  name.text, expr_text(bound), input->name.text,
                  shape_text(lowering->context, tensor->shape), expr_text(size));
    }
}

static void bind_input(Application *application, const TileInput *input, Tensor *tensor) {
    Lowering *lowering = &application->lowering;
    tile_define(lowering, input->name, (TileValue){.tensor = tensor});
    if (input->has_dimensions && input->dimensions.count != tensor->shape.rank)
        TILE_FAIL(lowering->source, input->name.at, "%s is declared with rank %d, but is %s",
                  input->name.text, input->dimensions.count,
                  shape_text(lowering->context, tensor->shape));
    FOR_EACH (name, input->dimensions)
        bind_dimension(application, name, tensor->shape.at[name_at], input, tensor);
}

static void lower_statement(Lowering *lowering, const TileStatement *statement,
                            const Origin *node) {
    Origin origin = {statement->name.text, node->op, node->place};
    lowering->graph->origin = duplicate(lowering->context, &origin, 1, sizeof origin);
    lowering->source->focus = statement->name.at;
    TileValue value = statement->contraction
                          ? (TileValue){.tensor = tile_contract(lowering, statement->contraction)}
                          : tile_evaluate(lowering, &statement->value);
    if (value.tensor && !value.tensor->name)
        value.tensor->name = statement->name.text;
    tile_define(lowering, statement->name, value);
    lowering->graph->origin = node;
}

static void apply(void *argument) {
    Application *application = argument;
    Lowering *lowering = &application->lowering;
    Call *call = application->call;
    const TileFunction *function = &application->function;
    if (function->inputs.count != call->input_count ||
        function->outputs.count != call->output_count)
        fail(call->context,
             "the function's inputs and outputs number %d and %d, but the node's %d and %d",
             function->inputs.count, function->outputs.count, call->input_count,
             call->output_count);
    TensorList tensors = call_inputs(call, 0);
    FOR_EACH (input, function->inputs)
        bind_input(application, &input, tensors.items[input_at]);
    FOR_EACH (statement, function->statements)
        lower_statement(lowering, &statement, call->graph->origin);
    FOR_EACH (name, function->outputs) {
        if (!map_get(&lowering->values, name.text) || map_get(&application->dimensions, name.text))
            TILE_FAIL(lowering->source, name.at, "no statement assigns the output %s", name.text);
        call_set_output(call, name_at, tile_tensor(lowering, tile_lookup(lowering, name)));
    }
}

static Tensor *build_function(Call *call) {
    Text text = {.context = call->context};
    FOR_EACH_OF (line, call_strings(call, "tile"))
        text_printf(&text, "%s%s", line_at ? "\n" : "", line);
    TileSource source = {
        .context = call->context, .text = text_string(&text), .file = call_string(call, "file")};
    Application application = {
        .lowering = {.context = call->context, .graph = call->graph, .source = &source},
        .function = tile_parse(&source),
        .call = call};
    tile_with_diagnostics(&source, apply, &application);
    return NULL;
}

static const Operator rows[] = {
    {"function(x?...; tile: strings, file: string?) -> y...", build_function,
     .summary = "Applies a [Tile](tile.md) function, given as one string or as a list of lines. "
                "Inputs and outputs are matched by position. `file` names the source in errors."},
};

const Family tile_family = FAMILY("Tile", rows);
