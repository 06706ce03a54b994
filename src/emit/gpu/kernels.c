// Writes the loops of a team, or fills in a template. The values in them are those of scalar C.
#include "emit/gpu/kernels.h"

#include <inttypes.h>
#include <string.h>

#include "emit/gpu/runs.h"
#include "emit/runtime_text.h"
#include "emit/scalars/values.h"

// These stand for the kernel's parameters, as declared and as passed on, until they are all known.
#define DECLARED "\002"
#define PASSED "\003"

enum {
    RADIX = 8,       // the sums that one member adds up
    SHORT_STEP = 64, // the most nodes in a body that is unrolled
};

int find_tensor(TensorList tensors, const Tensor *tensor) {
    FOR_EACH (known, tensors)
        if (tensor && known->id == tensor->id)
            return known_at;
    return -1;
}

static const char *space_of(Parameter parameter, TensorList shared) {
    return !parameter.tensor                            ? ""
           : find_tensor(shared, parameter.tensor) >= 0 ? "GK_LOCAL "
                                                        : "GK_GLOBAL ";
}

static const char *with_spaces(Context *context, const char *code, ParameterList parameters,
                               TensorList shared) {
    FOR_EACH (parameter, parameters)
        code = replaced(context, code, format_string(context, SPACE_OF "%s ", parameter.name),
                        space_of(parameter, shared));
    return code;
}

static const char *list_parameters(Context *context, ParameterList parameters,
                                   const TensorList *shared) {
    Text text = {.context = context};
    FOR_EACH (parameter, parameters) {
        text_add(&text, shared ? space_of(parameter, *shared) : "");
        text_printf(&text, "%s, ",
                    shared ? parameter_declaration(context, parameter) : parameter.name);
    }
    return text_string(&text);
}

static int count_lanes(const Nest *nest, int axis) { return (int)nest->box.at[axis]->high; }

static Expr at_lane(const Nest *nest, Expr e, int axis, int lane) {
    Tuple values = tuple_with(shape_variables(nest->box), axis, index_constant(nest->pool, lane));
    return expr_substitute(e, &values);
}

static ExprList each_lane(const Nest *nest, Expr e, int axis) {
    ExprList values = {0};
    for (int lane = 0; lane < count_lanes(nest, axis); lane++)
        PUSH(nest->pool->context, values, at_lane(nest, e, axis, lane));
    return values;
}

// The lanes of `axis` share what does not depend on their totals. Each value goes to `results`.
static void write_lanes(Writer *writer, const Nest *nest, Expr value, int axis, const char *totals,
                        const char *results) {
    Context *context = writer->context;
    ExprList accumulators = expr_find(value, OP_ACCUMULATOR);
    ExprList values = each_lane(nest, value, axis);
    load_runs(writer, values);
    for (int lane = 0; lane < values.count; lane++) {
        Expr own = values.items[lane];
        FOR_EACH (accumulator, accumulators) {
            // A cell that no tensor has, so that each lane has its own.
            Tensor *cells =
                tensor_new(nest->pool, accumulator->dtype, TUPLE(index_constant(nest->pool, 1)));
            Expr total = expr_load(cells, TUPLE(index_constant(nest->pool, 0)));
            bool wraps = dtype_is_integer(total->dtype) && dtype_bytes(total->dtype) >= 4;
            bind_local(
                writer, total, FORM_SCALAR,
                format_string(context, "(%s)(%s)%s[%d]", value_type(total->dtype),
                              wraps ? dtype_info(total->dtype)->c_type : value_type(total->dtype),
                              totals, lane));
            own = expr_replace(own, accumulator, total);
        }
        write_line(writer, "%s[%d] = %s;", results, lane, write_scalar(writer, own));
    }
}

// All loads come before the first store, which could otherwise be in their way.
static void write_stores(Writer *writer, const Nest *nest, Expr value, int axis,
                         const char *totals) {
    write_line(writer, "%s results[%d];", value_type(nest->output->dtype), count_lanes(nest, axis));
    write_lanes(writer, nest, value, axis, totals, "results");
    store_runs(writer, nest->output, each_lane(nest, nest->store.at[0], axis));
}

static void write_hook(Writer *writer, const Grid *grid, const Hook *hook) {
    int lane_axis = hook->nest.box.rank - 1;
    Text position = {.context = writer->context};
    for (int axis = 0; axis < lane_axis; axis++)
        text_printf(&position, "ptrdiff_t i%d, ", axis);
    write_open(writer, "GK_DEVICE void " KERNEL_NAME "_%s(" DECLARED "%s%s *values)", hook->name,
               text_string(&position), dtype_info(grid->number)->c_type);
    if (!expr_equals(hook->nest.guard, 1))
        write_open(writer, "if (%s)", write_scalar(writer, hook->nest.guard));
    if (hook->nest.output)
        write_stores(writer, &hook->nest, hook->nest.body, lane_axis, "values");
    else
        write_lanes(writer, &hook->nest, hook->nest.body, lane_axis, "values", "values");
    close_blocks(writer, writer->depth);
    text_add(&writer->text, "\n");
}

// Returns the hooks.
static const char *write_template(Writer *writer, const Grid *grid) {
    Context *context = writer->context;
    const char *opening = "gk_template(void) {\n";
    const char *body = strstr(runtime_text(context, grid->template), opening) + strlen(opening);
    body = copy_string(context, body, strlen(body) - strlen("}\n"));
    writer->depth = 0;
    FOR_EACH (hook, grid->hooks) {
        write_hook(writer, grid, &hook);
        body = replaced(context, body, format_string(context, "gk_hook_%s(", hook.name),
                        format_string(context, KERNEL_NAME "_%s(" PASSED, hook.name));
    }
    const char *hooks = text_string(&writer->text);
    writer->text = (Text){.context = context};
    writer->depth = 1;
    if (strstr(body, "number"))
        write_line(writer, "typedef %s number;", dtype_info(grid->number)->c_type);
    FOR_EACH (setting, grid->settings)
        write_line(writer,
                   *setting.name < 'a' ? "enum { %s = %s };"
                                       : "const ptrdiff_t %s = GK_WORK(blocks, %s);",
                   setting.name, write_index(writer, setting.value));
    text_add(&writer->text, body);
    return hooks;
}

static const char *total_type(const Nest *nest) {
    return nest->body->dtype == DTYPE_INT32 ? "int32_t" : value_type(nest->body->dtype);
}

static void write_combination(Writer *writer, const Nest *nest, int lane, Expr term) {
    Expr total = expr_accumulator(nest->pool, nest->body->dtype);
    write_scalar(writer, term); // where the other lanes can share its parts
    write_open(writer, "%s", "");
    bind_local(writer, total, FORM_SCALAR,
               format_string(writer->context, "(%s)totals[%d]", value_type(total->dtype), lane));
    write_line(writer, "totals[%d] = (%s)%s;", lane, total_type(nest),
               write_scalar(writer, expr_binary(combine_op(nest->combine), total, term)));
    write_close(writer);
}

static void open_loops(Writer *writer, const Grid *grid) {
    const Nest *nest = &grid->nest;
    int step_axis = nest->box.rank - 1;
    for (int axis = FIRST_LOOP_AXIS; axis < step_axis; axis++) {
        const char *end = write_index(writer, nest->box.at[axis]);
        int nodes = expr_parts(nest->body).count * count_lanes(nest, LANE_AXIS) *
                    count_lanes(nest, step_axis);
        write_line(writer, axis == step_axis - 1 && nodes <= SHORT_STEP ? "GK_UNROLL_SOME"
                                                                        : "GK_NO_UNROLL");
        write_open(writer, "for (ptrdiff_t i%d = %s; i%d < %s; i%d += %d)", axis,
                   grid->team > 1 ? "member" : "0", axis, end, axis, grid->team);
    }
}

static void write_terms(Writer *writer, const Grid *grid) {
    const Nest *nest = &grid->nest;
    int step_axis = nest->box.rank - 1, depth = writer->depth;
    open_loops(writer, grid);
    ExprList terms = {0};
    FOR_EACH_OF (step, each_lane(nest, nest->body, step_axis))
        PUSH_ALL(writer->context, terms, each_lane(nest, step, LANE_AXIS));
    load_runs(writer, terms);
    FOR_EACH (term, terms)
        write_combination(writer, nest, term_at % count_lanes(nest, LANE_AXIS), term);
    close_blocks(writer, writer->depth - depth);
}

// In rounds, each of which leaves an eighth of the members with the totals of all. So member 0 ends
// with them.
static void write_meeting(Writer *writer, const Grid *grid) {
    const Nest *nest = &grid->nest;
    int lanes = count_lanes(nest, LANE_AXIS),
        apart = grid->is_team_adjacent ? 1 : BLOCK_THREADS / grid->team;
    Tensor *cells = tensor_new(nest->pool, nest->body->dtype, TUPLE(index_constant(nest->pool, 1)));
    Expr other = expr_load(cells, TUPLE(index_constant(nest->pool, 0)));
    write_line(writer, "GK_LOCAL %s *cells = (GK_LOCAL %s *)scratch + GK_THREAD;", total_type(nest),
               total_type(nest));
    for (int members = grid->team; members > 1;) {
        int left = members > RADIX ? members / RADIX : 1;
        for (int lane = 0; lane < lanes; lane++)
            write_line(writer, "if (member < %d) cells[%d] = totals[%d];", members,
                       lane * BLOCK_THREADS, lane);
        write_line(writer, "GK_SYNC;");
        write_open(writer, "if (member < %d)", left);
        write_open(writer, "for (int k = 1; k < %d; k++)", members / left);
        for (int lane = 0; lane < lanes; lane++) {
            define_local(writer, other, FORM_SCALAR, value_type(other->dtype),
                         format_string(writer->context, "cells[k * %d + %d]", left * apart,
                                       lane * BLOCK_THREADS));
            write_combination(writer, nest, lane, other);
        }
        close_blocks(writer, 2);
        members = left;
    }
    write_line(writer, "GK_SYNC;");
}

static void write_reduction(Writer *writer, const Grid *grid) {
    const Nest *nest = &grid->nest;
    const char *initial = write_scalar(writer, nest->initial);
    Expr identity = combine_identity(nest->pool, nest->combine, nest->body->dtype);
    if (grid->team > 1 && identity != nest->initial)
        initial = format_string(writer->context, "member ? %s : %s", write_scalar(writer, identity),
                                initial);
    write_line(writer, "%s totals[%d];", total_type(nest), count_lanes(nest, LANE_AXIS));
    for (int lane = 0; lane < count_lanes(nest, LANE_AXIS); lane++)
        write_line(writer, "totals[%d] = %s;", lane, initial);
    if (grid->team > 1)
        write_open(writer, "if (i0 < items)");
    write_terms(writer, grid);
    if (grid->team > 1) {
        write_close(writer);
        write_meeting(writer, grid);
        write_open(writer, "if (member == 0 && i0 < items)");
    }
    write_line(writer, "(void)totals[0];");
    write_stores(writer, nest, nest->finish, LANE_AXIS, "totals");
}

static void write_scatter(Writer *writer, const Grid *grid) {
    const Nest *nest = &grid->nest;
    open_loops(writer, grid);
    write_open(writer, "if (%s)", write_scalar(writer, nest->guard));
    Expr value = nest->body;
    if (nest->combine != COMBINE_ASSIGN)
        value = expr_binary(combine_op(nest->combine), expr_load(nest->output, nest->store), value);
    write_scalar_store(writer, nest->output, nest->store.at[0],
                       write_scalar(writer, expr_cast(value, nest->output->dtype)));
}

// With a team, all the threads of a block go round together, for the sake of the barriers.
static void write_points(Writer *writer, const Grid *grid) {
    const Nest *nest = &grid->nest;
    bool is_adjacent = grid->is_team_adjacent;
    int each = BLOCK_THREADS / grid->team, near = is_adjacent ? grid->team : each;
    write_line(writer, "const ptrdiff_t items = GK_WORK(blocks, %s);",
               write_index(writer, nest->box.at[ITEM_AXIS]));
    if (grid->team == 1) {
        write_open(writer,
                   "for (ptrdiff_t i0 = (ptrdiff_t)block * %d + GK_THREAD; i0 < items; i0 += "
                   "(ptrdiff_t)blocks * %d)",
                   each, each);
    } else {
        write_line(writer, "const int member = GK_THREAD %c %d;", is_adjacent ? '%' : '/', near);
        write_line(writer, "ptrdiff_t first = (ptrdiff_t)block * %d;", each);
        write_open(writer, "do");
        write_line(writer, "const ptrdiff_t i0 = first + GK_THREAD %c %d;", is_adjacent ? '/' : '%',
                   near);
    }
    if (nest_is_map(nest))
        write_stores(writer, nest, nest->body, LANE_AXIS, NULL);
    else if (nest_is_scatter(nest))
        write_scatter(writer, grid);
    else
        write_reduction(writer, grid);
    close_blocks(writer, writer->depth - 1);
    if (grid->team > 1)
        write_line(writer, "while ((first += (ptrdiff_t)blocks * %d) < items);", each);
}

const char *define_grid(Functions *functions, const Kernel *kernel, TensorList shared,
                        ParameterList *parameters) {
    Context *context = functions->definitions.context;
    Writer writer = writer_new(context);
    const char *hooks = "";
    if (kernel->grid->template)
        hooks = write_template(&writer, kernel->grid);
    else
        write_points(&writer, kernel->grid);
    *parameters = writer.parameters;
    const char *declared = list_parameters(context, *parameters, &shared);
    const char *body = replaced(context, text_string(&writer.text), PASSED,
                                list_parameters(context, *parameters, NULL));
    hooks = replaced(context, hooks, DECLARED, declared);
    return define_function(
        functions, kernel->node, with_spaces(context, hooks, *parameters, shared),
        format_string(context,
                      "GK_DEVICE void " KERNEL_NAME
                      "(%sint block, int blocks, GK_LOCAL unsigned char *scratch)",
                      declared),
        with_spaces(context, body, *parameters, shared));
}

const char *define_value(Functions *functions, const Node *node, Expr value,
                         ParameterList *parameters) {
    Context *context = functions->definitions.context;
    Writer writer = writer_new(context);
    writer.is_strict = true;
    write_line(&writer, "return %s;", write_scalar(&writer, flatten_loads(value)));
    *parameters = writer.parameters;
    const char *declared = list_parameters(context, *parameters, &(TensorList){0});
    return define_function(functions, node, "",
                           format_string(context, "GK_DEVICE int64_t " KERNEL_NAME "(%.*s)",
                                         (int)strlen(declared) - 2, *declared ? declared : "void"),
                           text_string(&writer.text));
}
