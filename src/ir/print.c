// The IR as text. A large subexpression with several uses is printed once, and named $1, $2...
#include "ir/print.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/map.h"
#include "ir/function.h"
#include "ir/loop.h"
#include "ir/numeral.h"
#include "ir/procedure.h"
#include "routines/routine.h"

// How tightly an expression binds.
typedef enum { LEVEL_ANY, LEVEL_LOGIC, LEVEL_TEST, LEVEL_SUM, LEVEL_PRODUCT, LEVEL_ATOM } Level;

enum { SHORT_NODES = 12 }; // a subexpression with no more nodes than this is simply repeated

typedef struct {
    int uses;
    int size;   // nodes that printing it would visit
    int number; // of its name; 0 if it has none
} Usage;

typedef struct {
    Text *text;
    Map usages;
    ExprList named;
} Printer;

typedef struct {
    const char *sign;
    Level level;
} Infix;

static Infix infix_of(Op op) {
    switch (op) {
    case OP_ADD: return (Infix){"+", LEVEL_SUM};
    case OP_SUBTRACT: return (Infix){"-", LEVEL_SUM};
    case OP_PRODUCT:
    case OP_MULTIPLY: return (Infix){"*", LEVEL_PRODUCT};
    case OP_QUOTIENT:
    case OP_DIVIDE: return (Infix){"/", LEVEL_PRODUCT};
    case OP_MODULO: return (Infix){"%", LEVEL_PRODUCT};
    case OP_AND: return (Infix){"&", LEVEL_LOGIC};
    case OP_EQUAL: return (Infix){"==", LEVEL_TEST};
    case OP_LESS: return (Infix){"<", LEVEL_TEST};
    case OP_LESS_EQUAL: return (Infix){"<=", LEVEL_TEST};
    case OP_NONNEGATIVE: return (Infix){NULL, LEVEL_TEST};
    case OP_SUM: return (Infix){NULL, LEVEL_SUM};
    default: return (Infix){NULL, LEVEL_ATOM};
    }
}

static Printer printer_for(Text *text, ExprList nodes) {
    Printer printer = {.text = text};
    FOR_EACH (e, nodes) {
        map_put_pointer(text->context, &printer.usages, e, NEW(text->context, Usage, 1));
        for (int k = 0; k < e->count && e->op != OP_VARIABLE; k++)
            ((Usage *)map_get_pointer(&printer.usages, e->operands[k]))->uses++;
    }
    FOR_EACH (e, nodes) {
        Usage *usage = map_get_pointer(&printer.usages, e);
        usage->size = 1;
        for (int k = 0; k < e->count && e->op != OP_VARIABLE; k++)
            usage->size += ((Usage *)map_get_pointer(&printer.usages, e->operands[k]))->size;
        if (usage->uses > 1 && usage->size > SHORT_NODES) {
            PUSH(text->context, printer.named, e);
            *usage = (Usage){.size = 1, .number = printer.named.count};
        }
    }
    return printer;
}

static void print_expr(Printer *printer, Expr e, Level least);

static void print_list(Printer *printer, const Expr *items, int count) {
    for (int k = 0; k < count; k++) {
        text_add(printer->text, k ? ", " : "");
        print_expr(printer, items[k], LEVEL_ANY);
    }
}

// Prints the terms of one sign, without that sign. Returns whether there were any.
static bool print_terms(Printer *printer, Index e, int sign, const char *first, const char *later) {
    bool any = false;
    int count = index_term_count(e);
    for (int k = 0; k <= count; k++) {
        int64_t factor = sign * (k < count ? index_term(e, k).factor : index_constant_term(e));
        if (factor <= 0)
            continue;
        text_add(printer->text, any ? later : first);
        any = true;
        if (factor != 1 || k == count)
            text_printf(printer->text, "%" PRId64 "%s", factor, k < count ? " * " : "");
        if (k < count) {
            Index product = index_term(e, k).product;
            bool is_plain = factor == 1 || product->op == OP_PRODUCT;
            print_expr(printer, product, is_plain ? LEVEL_PRODUCT : LEVEL_ATOM);
        }
    }
    return any;
}

static void print_comparison(Printer *printer, Index gap) {
    if (!print_terms(printer, gap, -1, "", " + "))
        text_add(printer->text, "0");
    text_add(printer->text, " <= ");
    if (!print_terms(printer, gap, 1, "", " + "))
        text_add(printer->text, "0");
}

static const char *function_name(Expr e) {
    switch (e->op) {
    case OP_CAST: return dtype_name(e->dtype);
    case OP_SELECT: return "select";
    case OP_CALL: return called_function(e)->name;
    case OP_OVERRIDE: return "override";
    case OP_LEAST: return "min";
    case OP_MOST: return "max";
    case OP_CLAMP: return "clamp";
    default: return primitive_info(e->op)->name;
    }
}

static void print_operation(Printer *printer, Expr e) {
    Infix infix = infix_of(e->op);
    if (!infix.sign) {
        text_printf(printer->text, "%s(", function_name(e));
        print_list(printer, e->operands, e->count);
        text_add(printer->text, ")");
        return;
    }
    print_expr(printer, e->operands[0], infix.level + (infix.level == LEVEL_TEST));
    for (int k = 1; k < e->count; k++) {
        text_printf(printer->text, " %s ", infix.sign);
        print_expr(printer, e->operands[k], infix.level + (e->op != OP_AND));
    }
}

static void print_definition(Printer *printer, Expr e) {
    Text *text = printer->text;
    switch (e->op) {
    case OP_CONSTANT: text_add(text, scalar_numeral(e->value, e->dtype).text); break;
    case OP_SYMBOL: text_add(text, e->name); break;
    case OP_VARIABLE: text_printf(text, "i%" PRId64, e->value.integer); break;
    case OP_ACCUMULATOR: text_add(text, "total"); break;
    case OP_NONNEGATIVE: print_comparison(printer, e->operands[0]); break;
    case OP_SUM:
        print_terms(printer, e, -1, print_terms(printer, e, 1, "", " + ") ? " - " : "-", " - ");
        break;
    case OP_LOAD:
        text_printf(text, "%s[", tensor_text(e->tensor));
        print_list(printer, e->operands, e->count);
        text_add(text, "]");
        break;
    default: print_operation(printer, e);
    }
}

static void print_expr(Printer *printer, Expr e, Level least) {
    const Usage *usage = map_get_pointer(&printer->usages, e);
    if (usage && usage->number) {
        text_printf(printer->text, "$%d", usage->number);
        return;
    }
    bool is_enclosed = infix_of(e->op).level < least;
    text_add(printer->text, is_enclosed ? "(" : "");
    print_definition(printer, e);
    text_add(printer->text, is_enclosed ? ")" : "");
}

static void print_named(Printer *printer) {
    for (int k = 0; k < printer->named.count; k++) {
        text_printf(printer->text, "%s$%d = ", k ? ", " : " with ", k + 1);
        print_definition(printer, printer->named.items[k]);
    }
}

const char *expr_text(Expr e) {
    Text text = {.context = e->pool->context};
    Printer printer = printer_for(&text, expr_parts(e));
    print_expr(&printer, e, LEVEL_ANY);
    print_named(&printer);
    return text_string(&text);
}

const char *shape_text(Context *context, Shape shape) {
    Text text = {.context = context};
    text_add(&text, "[");
    for (int axis = 0; axis < shape.rank; axis++)
        text_printf(&text, "%s%s", axis ? ", " : "", expr_text(shape.at[axis]));
    text_add(&text, "]");
    return text_string(&text);
}

const char *type_text(const Tensor *tensor) {
    Context *context = tensor->pool->context;
    return format_string(context, "%s%s", dtype_name(tensor->dtype),
                         shape_text(context, tensor->shape));
}

const char *tensor_text(const Tensor *tensor) {
    return tensor->name ? tensor->name : format_string(tensor->pool->context, "t%d", tensor->id);
}

static void print_axes(Text *text, const Nest *nest, int begin, int end) {
    for (int axis = begin; axis < end; axis++)
        text_printf(text, "%si%d < %s", axis > begin ? ", " : " for ", axis,
                    expr_text(nest->box.at[axis]));
}

static void print_terms_of(Printer *printer, const Nest *nest) {
    print_expr(printer, nest->body, LEVEL_ANY);
    print_axes(printer->text, nest, nest->kept, nest->box.rank);
    if (!expr_equals(nest->guard, 1)) {
        text_add(printer->text, " if ");
        print_expr(printer, nest->guard, LEVEL_ANY);
    }
}

static void print_reduction(Printer *printer, const Nest *nest) {
    static const char *const names[] = {"", "sum", "product", "max", "min"};
    Text *text = printer->text;
    if (nest->finish->op != OP_ACCUMULATOR) {
        print_expr(printer, nest->finish, LEVEL_ANY);
        text_add(text, " where total = ");
    }
    text_printf(text, "%s(", names[nest->combine]);
    print_terms_of(printer, nest);
    if (nest->initial != combine_identity(nest->pool, nest->combine, nest->initial->dtype))
        text_printf(text, " from %s", expr_text(nest->initial));
    text_add(text, ")");
}

static void print_nest(Text *text, const Node *node) {
    const Nest *nest = &node->nest;
    static const char *const signs[] = {"=", "+=", "*=", "max=", "min="};
    Printer printer = printer_for(text, nest_nodes(nest));
    text_printf(text, "%s: %s", tensor_text(nest->output), type_text(nest->output));
    if (nest->base)
        text_printf(text, " = %s, then", tensor_text(nest->base));
    if (!nest_is_whole(nest)) {
        text_add(text, " at [");
        print_list(&printer, nest->store.at, nest->store.rank);
        text_add(text, "]");
        print_axes(text, nest, 0, nest->kept);
    }
    text_printf(text, " %s ", signs[nest->base ? nest->combine : COMBINE_ASSIGN]);
    if (nest_is_reduction(nest))
        print_reduction(&printer, nest);
    else
        print_terms_of(&printer, nest);
    if (node->tuning)
        text_printf(text, " by %s", node->tuning->routine->name);
    if (node->tuning && node->tuning->transformed)
        text_printf(text, "(%d, %s)", node->tuning->side, tensor_text(node->tuning->transformed));
    print_named(&printer);
}

static void print_call(Text *text, const ProcedureCall *call) {
    FOR_EACH (output, call->outputs)
        text_printf(text, "%s%s: %s", output_at ? ", " : "", tensor_text(output),
                    type_text(output));
    text_printf(text, " = %s(%s", call->procedure->name, shape_text(text->context, call->sizes));
    FOR_EACH (input, call->inputs)
        text_printf(text, ", %s", tensor_text(input));
    text_add(text, ")");
}

static void print_indented(Text *text, const Node *node, int indent);

static void print_group(Text *text, const Group *group, int indent) {
    text_printf(text, "group %s < %s%s", expr_text(group->tile), expr_text(group->tile_count),
                group->is_ordered ? " in order" : "");
    for (int k = 0; k < group->temporaries.count; k++)
        text_printf(text, "%s%s", k ? ", " : " with ", tensor_text(group->temporaries.items[k]));
    FOR_EACH (carried, group->carried)
        text_printf(text, "%s%s", carried_at ? ", " : " carrying ", tensor_text(carried));
    text_add(text, " {\n");
    FOR_EACH (member, group->members)
        print_indented(text, member, indent + 4);
    text_printf(text, "%*s}", indent, "");
}

static void print_loop(Text *text, const Loop *loop, int indent) {
    text_printf(text, "loop %s < %s", expr_text(loop->counter), expr_text(loop->count));
    if (!expr_equals(loop->condition, 1))
        text_printf(text, " while %s", expr_text(loop->condition));
    FOR_EACH (carry, loop->carries)
        text_printf(text, "%s%s = %s", carry_at ? ", " : " with ", tensor_text(carry.state),
                    carry.initial ? tensor_text(carry.initial) : "0");
    text_add(text, " {\n");
    FOR_EACH (member, loop->body)
        print_indented(text, member, indent + 4);
    FOR_EACH (copy, loop->advance)
        print_indented(text, copy, indent + 4);
    text_printf(text, "%*s}", indent, "");
}

static void print_indented(Text *text, const Node *node, int indent) {
    text_printf(text, "%*s", indent, "");
    switch (node->kind) {
    case NODE_NEST: print_nest(text, node); break;
    case NODE_GROUP: print_group(text, &node->group, indent); break;
    case NODE_LOOP: print_loop(text, node->loop, indent); break;
    case NODE_CALL: print_call(text, &node->call); break;
    case NODE_MEASURE:
        text_printf(text, "size %s = %s", expr_text(node->measure.symbol),
                    expr_text(node->measure.value));
        break;
    case NODE_CHECK:
        text_printf(text, "check %s else status %d", expr_text(node->check.condition),
                    (int)node->check.status);
        break;
    }
    for (int k = 0; k < node->origins.count; k++)
        text_printf(text, "%s%s", k ? ", " : "  # ", node->origins.items[k]->op);
    text_add(text, "\n");
}

void print_node(Text *text, const Node *node) { print_indented(text, node, 0); }

void print_graph(Text *text, const Graph *graph) {
    Context *context = graph->context;
    FOR_EACH (symbol, graph->symbols)
        text_printf(text, "size %s: %" PRId64 "..%" PRId64 "\n", expr_text(symbol), symbol->low,
                    symbol->high);
    FOR_EACH (input, graph->inputs)
        text_printf(text, "input %s: %s\n", tensor_text(input), type_text(input));
    bool *is_shown = NEW(context, bool, graph->pool->tensor_count);
    FOR_EACH (node, graph->nodes) {
        FOR_EACH_OF (input, node_inputs(context, node)) {
            if (input->is_static && !is_shown[input->id])
                text_printf(text, "constant %s: %s\n", tensor_text(input), type_text(input));
            is_shown[input->id] = true;
        }
        FOR_EACH_OF (output, node_outputs(context, node))
            is_shown[output->id] = true;
        print_node(text, node);
    }
    FOR_EACH (output, graph->outputs)
        text_printf(text, "output %s\n", tensor_text(output));
}
