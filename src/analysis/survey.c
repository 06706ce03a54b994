// Finds the lifetimes of tensors, and reads each nest's indices as links.
#include "analysis/survey.h"

#include "base/integer.h"
#include "ir/axes.h"
#include "routines/routine.h"
#include "schedule/kernel.h"

// With these bounds, arithmetic on links and windows cannot overflow.
enum { MAX_LINK_FACTOR = 1 << 20 };
#define MAX_LINK_REST MAX_TENSOR_ELEMENTS

int64_t block_bytes(int64_t bytes) { return round_up(bytes, BUFFER_ALIGNMENT); }

int64_t workspace_bytes_of(const Tensor *tensor) {
    return tensor->role == TENSOR_INTERNAL ? block_bytes(tensor_max_bytes(tensor)) : 0;
}

const Link *link_to(const Access *store, int coordinate) {
    for (int k = 0; k < store->links.count; k++)
        if (store->links.items[k].coordinate == coordinate)
            return &store->links.items[k];
    return NULL;
}

static bool is_modest_factor(Size factor) {
    return factor && expr_is_constant(factor) && factor->low > 0 && factor->low <= MAX_LINK_FACTOR;
}

// Rewrites a / d + b, where `a` moves along the axis, as the one quotient (a + d * b) / d.
static Index as_dividend(Index index, int axis, int64_t *divisor) {
    *divisor = 1;
    for (int k = 0; k < index_term_count(index); k++) {
        Term term = index_term(index, k);
        Index quotient = term.product;
        if (quotient->op == OP_QUOTIENT && term.factor == 1 && (quotient->axes & axis_bit(axis)) &&
            is_modest_factor(quotient->operands[1])) {
            *divisor = quotient->operands[1]->low;
            return index_add(quotient->operands[0],
                             index_scale(index_subtract(index, quotient), *divisor));
        }
    }
    return index;
}

static bool find_link(const Nest *nest, Index index, Link *link) {
    Index dividend = as_dividend(index, link->axis, &link->divisor);
    Size factor = index_stride(dividend, link->axis);
    if (!is_modest_factor(factor))
        return false;
    Index rest = index_subtract(dividend, index_multiply(factor, nest_variable(nest, link->axis)));
    link->factor = factor->low;
    link->low = rest->low;
    link->high = rest->high;
    return rest->low >= -MAX_LINK_REST && rest->high <= MAX_LINK_REST;
}

static Access survey_load(const Nest *nest, Expr load) {
    Access access = {.tensor = load->tensor};
    for (int coordinate = 0; coordinate < load->count; coordinate++) {
        AxisList axes = axis_list(load->operands[coordinate]->axes);
        for (int k = 0; k < axes.count; k++) {
            Link link = {.axis = axes.at[k], .coordinate = coordinate};
            if (find_link(nest, load->operands[coordinate], &link))
                PUSH(nest->pool->context, access.links, link);
        }
    }
    return access;
}

// Whether choosing a range of the link's axis chooses exactly the stores to a range of cells.
static bool find_store_link(const Nest *nest, Index index, Link *link) {
    if (!find_link(nest, index, link) || link->divisor != 1)
        return false;
    link->is_block = index->axes != axis_bit(link->axis);
    return !link->is_block || (link->high - link->low < link->factor &&
                               index_is(index_lowest(index, index->axes), link->low));
}

static Access survey_store(const Nest *nest) {
    Access access = {.tensor = nest->output};
    Axes used = 0;
    for (int coordinate = 0; coordinate < nest->store.rank; coordinate++) {
        Index index = nest->store.at[coordinate];
        Link link = {.axis = NO_AXIS, .coordinate = coordinate};
        bool is_linked = !index->axes && nest_is_map(nest);
        AxisList axes = axis_list(index->axes & ~used);
        for (int k = 0; k < axes.count && !is_linked; k++) {
            link.axis = axes.at[k];
            is_linked = find_store_link(nest, index, &link);
            used |= is_linked ? axis_bit(link.axis) : 0;
        }
        if (is_linked && !(index->has & HAS_LOAD) && nest->output->shape.at[coordinate]->high > 1)
            PUSH(nest->pool->context, access.links, link);
    }
    return access;
}

static Axes unit_stride_axes(const Nest *nest, Index offset) {
    Axes axes = 0;
    for (int axis = 0; axis < nest->box.rank; axis++)
        axes |= stride_size(offset, axis) == 1 ? axis_bit(axis) : 0;
    return axes;
}

static void survey_nest(Survey *survey, Site *site) {
    const Nest *nest = &site->node->nest;
    site->store = survey_store(nest);
    site->contiguous = unit_stride_axes(nest, store_offset(nest));
    Axes linked = 0;
    FOR_EACH (link, site->store.links)
        linked |= axis_bit(link.coordinate);
    survey->lives[nest->output->id].divisible &= linked;
    FOR_EACH_OF (load, nest_loads(nest)) {
        if (survey->lives[load->tensor->id].first < 0)
            continue;
        PUSH(nest->pool->context, site->loads, survey_load(nest, load));
        site->contiguous |= unit_stride_axes(nest, load_offset(load));
    }
}

static bool can_join(const Node *node) {
    enum { SPARE_AXES = 16 }; // for the tests that a chain adds, and for the kernels
    const Nest *nest = &node->nest;
    return node->kind == NODE_NEST && !nest_is_scatter(nest) && !nest->output->is_static &&
           shape_max_count(nest->box) > 0 && nest->box.rank <= MAX_AXES - SPARE_AXES;
}

static void find_lives(Survey *survey) {
    Context *context = survey->pool->context;
    for (int id = 0; id < survey->pool->tensor_count; id++)
        survey->lives[id] = (Life){.first = -1, .divisible = ~(Axes)0};
    FOR_EACH (site, survey->sites) {
        FOR_EACH_OF (input, node_inputs(context, site.node))
            survey->lives[input->id].last = site_at;
        FOR_EACH_OF (output, node_outputs(context, site.node)) {
            Life *life = &survey->lives[output->id];
            life->first = life->first < 0 ? site_at : life->first;
            life->last = site_at;
        }
    }
}

static bool runs_in_place(const Survey *survey, int position) {
    const Node *node = survey->sites.items[position].node;
    FOR_EACH_OF (input, node_inputs(survey->pool->context, node)) {
        Life life = survey->lives[input->id];
        if (node->kind == NODE_NEST && life.first >= 0 && life.last == position &&
            workspace_bytes_of(input) && can_overwrite(&node->nest, input))
            return true;
    }
    return false;
}

static void count_whole_bytes(Survey *survey) {
    Context *context = survey->pool->context;
    int64_t *freed = NEW(context, int64_t, survey->sites.count), live = 0;
    for (int position = 0; position < survey->sites.count; position++) {
        Site *site = &survey->sites.items[position];
        FOR_EACH_OF (output, node_outputs(context, site->node)) {
            Life life = survey->lives[output->id];
            int64_t bytes = life.first == position ? workspace_bytes_of(output) : 0;
            site->new_bytes += bytes;
            freed[life.last] += bytes;
        }
        site->live_bytes = live;
        live += site->new_bytes - freed[position];
        if (runs_in_place(survey, position))
            site->new_bytes = 0;
    }
}

static int64_t routine_scratch_bytes(const Node *node, int threads) {
    const Tensor *scratch = lower_to_routine(node)->scratch;
    return scratch ? workspace_bytes_of(scratch) * larger(threads, 1) : 0;
}

static int64_t count_scratch_bytes(const Graph *graph, const Site *site, int threads) {
    if (site->node->tuning)
        return routine_scratch_bytes(site->node, threads);
    if (site->node->kind != NODE_LOOP)
        return 0;
    Graph alone = *graph;
    alone.nodes = (NodeList){0};
    alone.state_count = 0;
    PUSH(graph->context, alone.nodes, site->node);
    Schedule *schedule = make_schedule(&alone, threads);
    plan_buffers(schedule);
    return larger(schedule->workspace_bytes - site->new_bytes, 0);
}

Survey *survey_nodes(const Graph *graph, NodeList nodes, int threads) {
    Context *context = graph->context;
    Survey *survey = NEW(context, Survey, 1);
    survey->pool = graph->pool;
    survey->lives = NEW(context, Life, graph->pool->tensor_count);
    FOR_EACH (node, nodes)
        PUSH(context, survey->sites, (Site){.node = node, .can_join = can_join(node)});
    find_lives(survey);
    count_whole_bytes(survey);
    for (Site *site = survey->sites.items; site < survey->sites.items + nodes.count; site++) {
        site->scratch_bytes = count_scratch_bytes(graph, site, threads);
        site->direct_scratch_bytes =
            has_transform(site->node)
                ? routine_scratch_bytes(without_transform(site->node), threads)
                : site->scratch_bytes;
        if (site->can_join)
            survey_nest(survey, site);
    }
    return survey;
}
