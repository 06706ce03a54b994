// Checking a model's names, and putting its nodes in an order that they can be built in.
#include "base/suggest.h"
#include "base/text.h"
#include "ops/scope.h"

enum { MAX_CYCLE_NAMES = 12 };

typedef enum { UNSEEN, OPEN, DONE } Progress;

// What defines a name: a node, or else an input or a constant.
typedef struct Source {
    const ModelNode *node;
    const char *place;
    StringList reads;
    int next; // how many of them have been followed
    Progress progress;
    bool is_needed;
} Source;

typedef LIST(Source *) SourceList;

typedef struct {
    Context *context;
    Scope *scope;
    Map sources; // by name
    StringList names;
    SourceList nodes, order;
} Sorter;

static void add_reads(Context *context, const ModelNode *node, StringList *reads, int depth);

// Adds the names that a subgraph reads from around it.
static void add_outer_reads(Context *context, const Model *model, StringList *reads, int depth) {
    Map known = {0};
    StringList inner = model_output_names(context, model);
    for (int k = 0; k < model->inputs.count; k++)
        map_put(context, &known, model->inputs.items[k].name, model);
    for (int k = 0; k < model->constants.count; k++)
        map_put(context, &known, model->constants.items[k].name, model);
    FOR_EACH (node, model->nodes) {
        FOR_EACH (name, node.outputs)
            map_put(context, &known, name, model);
        add_reads(context, &node, &inner, depth);
    }
    FOR_EACH (name, inner) {
        if (!map_get(&known, name))
            PUSH(context, *reads, name);
        map_put(context, &known, name, model);
    }
}

static void add_reads(Context *context, const ModelNode *node, StringList *reads, int depth) {
    FOR_EACH (operand, node->inputs)
        if (operand.name && operand.name[0])
            PUSH(context, *reads, operand.name);
    FOR_EACH (attribute, node->attributes)
        if (attribute.kind == ATTRIBUTE_GRAPH)
            add_outer_reads(context, attribute.graph, reads, scope_deeper(context, depth));
}

static void point_at(const Sorter *sorter, const Source *source) {
    if (source->node)
        sorter->context->place = node_place(sorter->scope, source->node);
    else if (source->place)
        sorter->context->place = source->place;
}

static Source *new_source(const Sorter *sorter, const ModelNode *node, const char *place) {
    Source *source = NEW(sorter->context, Source, 1);
    *source = (Source){.node = node, .place = place, .progress = node ? UNSEEN : DONE};
    return source;
}

static void define(Sorter *sorter, const char *name, Source *source) {
    const Source *earlier = map_get(&sorter->sources, name);
    if (earlier) {
        point_at(sorter, source);
        fail(sorter->context, "\"%s\" is defined twice (first at %s); rename one of them", name,
             earlier->node    ? node_place(sorter->scope, earlier->node)
             : earlier->place ? earlier->place
                              : "an input or constant");
    }
    map_put(sorter->context, &sorter->sources, name, source);
    PUSH(sorter->context, sorter->names, name);
}

static void define_all(Sorter *sorter, const Model *model) {
    FOR_EACH (input, model->inputs)
        define(sorter, input.name, new_source(sorter, NULL, input.place));
    FOR_EACH (constant, model->constants)
        define(sorter, constant.name, new_source(sorter, NULL, constant.place));
    for (int k = 0; k < model->nodes.count; k++) {
        const ModelNode *node = &model->nodes.items[k];
        Source *source = new_source(sorter, node, node->place);
        add_reads(sorter->context, node, &source->reads, sorter->scope->depth);
        PUSH(sorter->context, sorter->nodes, source);
        FOR_EACH (name, node->outputs)
            if (name[0])
                define(sorter, name, source);
    }
}

static bool is_defined(const Sorter *sorter, const char *name) {
    return map_get(&sorter->sources, name) || scope_find(sorter->scope->outer, name);
}

static _Noreturn void fail_undefined(const Sorter *sorter, Failure failure, const char *role,
                                     const char *name) {
    fail_as(sorter->context, failure, "%s \"%s\" is not an input, a constant or a node's output%s",
            role, name, suggest(sorter->context, name, sorter->names.items, sorter->names.count));
}

// The open nodes from `start` to the top of the stack each read the next, and the last the first.
static _Noreturn void fail_cycle(const Sorter *sorter, SourceList stack, const Source *start) {
    int first = 0;
    while (stack.items[first] != start)
        first++;
    const Source *last = stack.items[stack.count - 1];
    Text text = {.context = sorter->context};
    text_printf(&text, "\"%s\"", last->reads.items[last->next - 1]);
    for (int k = first; k < stack.count && k < first + MAX_CYCLE_NAMES; k++)
        text_printf(&text, "%s needs \"%s\"", k > first ? ", which" : "",
                    stack.items[k]->reads.items[stack.items[k]->next - 1]);
    point_at(sorter, start);
    fail(sorter->context, "the nodes form a cycle: %s%s", text_string(&text),
         stack.count > first + MAX_CYCLE_NAMES ? ", and so on" : "");
}

// Appends a node to the order, after all that it reads.
static void place_node(Sorter *sorter, Source *root, SourceList *stack) {
    root->progress = OPEN;
    PUSH(sorter->context, *stack, root);
    while (stack->count) {
        Source *top = stack->items[stack->count - 1];
        if (top->next == top->reads.count) {
            top->progress = DONE;
            PUSH(sorter->context, sorter->order, top);
            stack->count--;
            continue;
        }
        const char *name = top->reads.items[top->next++];
        if (!is_defined(sorter, name)) {
            point_at(sorter, top);
            fail_undefined(sorter, FAILURE_INPUT, "the name", name);
        }
        Source *source = map_get(&sorter->sources, name);
        if (source && source->progress == OPEN)
            fail_cycle(sorter, *stack, source);
        if (source && source->progress == UNSEEN) {
            source->progress = OPEN;
            PUSH(sorter->context, *stack, source);
        }
    }
}

static void mark_needed(const Sorter *sorter, StringList names) {
    FOR_EACH (name, names) {
        Source *source = map_get(&sorter->sources, name);
        if (source)
            source->is_needed = true;
        map_put(sorter->context, &sorter->scope->needed, name, name);
    }
}

static void check_wanted(const Sorter *sorter, StringList wanted) {
    const Scope *scope = sorter->scope;
    bool is_option = !scope->outer && scope->build->options->outputs.count;
    FOR_EACH (name, wanted) {
        if (is_defined(sorter, name))
            continue;
        if (is_option)
            fail_undefined(sorter, FAILURE_USAGE, "--output", name);
        point_at(sorter, &(Source){.place = scope->model->outputs.items[name_at].place});
        fail_undefined(sorter, FAILURE_INPUT, "output", name);
    }
}

static void note_unused(const Sorter *sorter, const Source *source) {
    Scope *scope = sorter->scope;
    PUSH(sorter->context, scope->unused, ((UnusedNode){source->node, source->reads}));
    scope->build->has_unused = true;
    if (!scope->build->checks_unused)
        return;
    FOR_EACH (name, source->reads)
        map_put(sorter->context, &scope->needed, name, name);
    FOR_EACH (name, source->node->outputs)
        map_put(sorter->context, &scope->needed, name, name);
}

ModelNodeList order_nodes(Scope *scope, StringList wanted) {
    Sorter sorter = {.context = scope->build->context, .scope = scope};
    define_all(&sorter, scope->model);
    SourceList stack = {0};
    FOR_EACH (source, sorter.nodes)
        if (source->progress == UNSEEN)
            place_node(&sorter, source, &stack);
    check_wanted(&sorter, wanted);
    mark_needed(&sorter, wanted);
    for (int k = sorter.order.count - 1; k >= 0; k--)
        if (sorter.order.items[k]->is_needed)
            mark_needed(&sorter, sorter.order.items[k]->reads);
    ModelNodeList needed = {0};
    FOR_EACH (source, sorter.order) {
        if (source->is_needed)
            PUSH(sorter.context, needed, source->node);
        else
            note_unused(&sorter, source);
    }
    return needed;
}
