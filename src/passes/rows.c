// Neighbouring nests that treat some axes alike, each row of one feeding the same row of the next,
// run a tile of those rows at a time. Softmax, layer norm and attention come out so.
#include <math.h>

#include "base/integer.h"
#include "passes/passes.h"
#include "routines/gpu/spread.h"
#include "tiling/group.h"

enum {
    MAX_PASSED_OVER = 8, // unrelated nodes between two members
    PRODUCT_TILE_ROWS = 8 * GK_ROWS,
    MIN_TILES = 2,
    MAX_TILED_AXES = 8,
};

// The part of one axis that a member computes in one tile.
typedef struct {
    int axis, coordinate; // of the nest, and the output's axis that it indexes
    int64_t span;         // how many points of it a tile has
} Slice;

typedef struct {
    Node *node;
    Slice slices[MAX_TILED_AXES];
} Member;

// Slice k of every member is the same axis, for each k in `shared`. The first has the spans.
typedef struct {
    int count;
    Member members[MAX_MEMBERS];
    Axes shared;
    bool is_settled; // a reduction has fixed what a row is, and later members must keep to that
} Draft;

// On a GPU a tile is one block's, which suits only the nests that read each cell about once.
static bool is_light(const Nest *nest) {
    Expr widest = widest_load(nest, nest->body, true);
    double cells =
        widest && !widest->tensor->is_static ? (double)shape_max_count(widest->tensor->shape) : 0;
    return !((nest->body->has | nest_result(nest)->has) & HAS_CALL) &&
           (nest_is_map(nest) || count_points(nest, ~(Axes)0) <= cells);
}

// Tiling would stream constant weights from memory once for each tile.
static bool can_join(const Node *node, const Uses *uses) {
    if (can_be_tiled(node, uses) && is_for_gpu(node->nest.pool))
        return is_light(&node->nest);
    return can_be_tiled(node, uses) &&
           (!node->tuning || (node->tuning->routine == &routine_matmul &&
                              !tuned_weights(&node->nest)->tensor->is_static));
}

static bool is_plain_reduction(const Node *node) {
    return nest_is_reduction(&node->nest) && !node->tuning;
}

// Starts a slice along the axis whose variable `index` is. False unless that axis indexes a whole
// axis of the output, and is not a routine's columns.
static bool find_slice(const Node *node, Index index, Slice *slice) {
    const Nest *nest = &node->nest;
    if (index->op != OP_VARIABLE || index->value.integer >= nest->kept - (node->tuning != NULL))
        return false;
    for (int k = 0; k < nest->store.rank; k++) {
        if (nest->store.at[k] == index && nest->output->shape.at[k] == index->operands[0]) {
            *slice = (Slice){.axis = (int)index->value.integer, .coordinate = k};
            return true;
        }
    }
    return false;
}

// A nest keeps whole the axis that it runs as vectors along.
static bool find_row_slice(const Node *node, Index index, Slice *slice) {
    if (!find_slice(node, index, slice))
        return false;
    if (nest_is_map(&node->nest) && moving_axes(&node->nest) != axis_bit(slice->axis) &&
        stride_size(store_offset(&node->nest), slice->axis) == 1)
        return false;
    FOR_EACH_OF (load, expr_find(node->nest.body, OP_LOAD))
        if (is_plain_reduction(node) && (load->axes & nest_reduced_axes(&node->nest)) &&
            stride_size(load_offset(load), slice->axis) == 1)
            return false;
    return true;
}

static void start_draft(Draft *draft, Node *node) {
    *draft =
        (Draft){.count = 1, .members = {{.node = node}}, .is_settled = is_plain_reduction(node)};
    const Tuple *store = &node->nest.store;
    for (int k = 0, count = 0; k < store->rank && count < MAX_TILED_AXES; k++)
        if (find_row_slice(node, store->at[k], &draft->members[0].slices[count]))
            draft->shared |= axis_bit(count++);
}

static const Member *find_writer(const Draft *draft, const Tensor *tensor) {
    for (int k = 0; k < draft->count; k++)
        if (draft->members[k].node->nest.output == tensor)
            return &draft->members[k];
    return NULL;
}

static bool reads_draft(const Draft *draft, const Node *node, Context *context) {
    FOR_EACH_OF (input, node_inputs(context, node))
        if (find_writer(draft, input))
            return true;
    return false;
}

// Whether all that the member reads of the draft is indexed by one variable on a shared axis.
static bool shares_axis(const Draft *draft, Member *member, ExprList loads, int shared) {
    Index index = NULL;
    FOR_EACH (load, loads) {
        const Member *writer = find_writer(draft, load->tensor);
        if (!writer)
            continue;
        int coordinate = writer->slices[shared].coordinate;
        Index here = load->operands[coordinate];
        if ((index && index != here) || here->op != OP_VARIABLE ||
            here->operands[0] != load->tensor->shape.at[coordinate])
            return false;
        index = here;
    }
    return index && find_row_slice(member->node, index, &member->slices[shared]);
}

static bool add_member(Draft *draft, Node *node) {
    Member member = {.node = node};
    ExprList loads = nest_loads(&node->nest);
    Axes shared = 0, axes = 0;
    for (int k = 0; k < MAX_TILED_AXES; k++) {
        if ((draft->shared & axis_bit(k)) && shares_axis(draft, &member, loads, k) &&
            !(axes & axis_bit(member.slices[k].axis))) {
            shared |= axis_bit(k);
            axes |= axis_bit(member.slices[k].axis);
        }
    }
    if (!shared || (draft->is_settled && shared != draft->shared))
        return false;
    // A product on a cache keeps its heads for tiles, since it may have few rows.
    if (has_weights(node) && tuned_weights(&node->nest)->tensor->is_cache &&
        (moving_axes(&node->nest) & first_axes(node->tuning->batch_axes) & ~axes))
        return false;
    draft->shared = shared;
    draft->is_settled |= is_plain_reduction(node);
    draft->members[draft->count++] = member;
    return true;
}

// The shared axes that are rows of some product.
static Axes product_rows(const Draft *draft) {
    Axes rows = 0;
    for (const Member *member = draft->members; member < draft->members + draft->count; member++)
        for (int k = 0; k < MAX_TILED_AXES && member->node->tuning; k++)
            if (member->slices[k].axis >= member->node->tuning->batch_axes)
                rows |= axis_bit(k);
    return rows & draft->shared;
}

// A tile takes as much as it can of the last. A product's rows share its weights, so they go there,
// and last of all those of a fixed size, as the others may be few.
static AxisList tiled_axes(const Draft *draft) {
    AxisList axes = axis_list(draft->shared & ~product_rows(draft));
    const Member *first = draft->members;
    Axes fixed = 0;
    for (int k = 0; k < MAX_TILED_AXES; k++)
        fixed |=
            expr_is_constant(first->node->nest.box.at[first->slices[k].axis]) ? axis_bit(k) : 0;
    axis_list_append(&axes, axis_list(product_rows(draft) & ~fixed));
    axis_list_append(&axes, axis_list(product_rows(draft) & fixed));
    return axes;
}

// A run for each thread, or one row. None if a few blocks would be left with much work.
static int64_t rows_for_a_block(const Draft *draft, double rows) {
    enum { MOST_POINTS = 16 * 1024 };
    const Pool *pool = draft->members->node->nest.pool;
    double each = 1;
    for (const Member *member = draft->members; member < draft->members + draft->count; member++)
        each = fmax(each, count_points(&member->node->nest, ~(Axes)0) / rows);
    if (!draft->is_settled || (each > MOST_POINTS && 4 * rows < target_of(pool)->units))
        return 0;
    return larger((int64_t)fmin(RUN * BLOCK_THREADS / each, rows / target_of(pool)->units), 1);
}

// How many points of the shared axes a tile should have, for its largest tensor to stay in cache.
// 0 if the group should start later.
static int64_t choose_tile_rows(const Draft *draft) {
    const Member *first = &draft->members[0];
    const Pool *pool = first->node->nest.pool;
    double points = 1, largest = 1;
    int64_t least = product_rows(draft) ? PRODUCT_TILE_ROWS : 1;
    for (int k = 0; k < MAX_TILED_AXES; k++)
        if (draft->shared & axis_bit(k))
            points *= (double)first->node->nest.box.at[first->slices[k].axis]->high;
    for (const Member *member = first; member < first + draft->count; member++)
        largest = fmax(largest, (double)tensor_max_bytes(member->node->nest.output));
    if (is_for_gpu(pool))
        return rows_for_a_block(draft, points);
    // Without the copy of its weights, a product could be cut into rows too.
    if (first->node->purpose && least == 1 && largest / points > (double)second_cache(pool, 2))
        return 0;
    if ((double)least * largest / points > (double)second_cache(pool, 2))
        least = larger(least / 2, 1);
    return smaller(larger((int64_t)((double)first_cache(pool, 6) * points / largest), least),
                   larger((int64_t)points / MIN_TILES, 1));
}

// A span of about `wanted` points that leaves no ragged end, or else the least ragged.
static int64_t choose_span(Size extent, int64_t wanted) {
    if (!expr_is_constant(extent) || wanted >= extent->high)
        return smaller(wanted, extent->high);
    for (int64_t span = wanted; span * 3 >= wanted * 2; span--)
        if (extent->high % span == 0)
            return span;
    return ceil_divide(extent->high, ceil_divide(extent->high, wanted));
}

// Whether only members read the tensor.
static bool is_private(const Draft *draft, const Uses *use) {
    int inside = 0;
    FOR_EACH (reader, use->readers)
        inside += reader->kind == NODE_NEST && find_writer(draft, reader->nest.output);
    return !use->is_pinned && inside == use->readers.count;
}

// A GPU's temporaries are in shared memory, beside the scratch of a reduction.
static bool has_room(const Group *group, DType dtype, Shape shape) {
    int64_t bytes = saturating_multiply(shape_max_count(shape), dtype_bytes(dtype));
    FOR_EACH (temporary, group->temporaries)
        bytes = saturating_add(bytes, round_up(tensor_max_bytes(temporary), BUFFER_ALIGNMENT));
    return !is_for_gpu(group->tile->pool) || bytes <= SHARED_BYTES / 2;
}

static Nest slice_member(GroupBuilder *builder, const Draft *draft, const Member *member,
                         const Uses *uses) {
    const Member *first = draft->members;
    AxisList shared = tiled_axes(draft);
    Nest nest = member->node->nest;
    Shape shape = nest.output->shape;
    Tuple origin = {.rank = shape.rank};
    for (int k = 0; k < shared.count; k++) {
        Slice slice = member->slices[shared.at[k]], leading = first->slices[shared.at[k]];
        Size span = shape.at[slice.coordinate] = index_constant(nest.pool, leading.span);
        Index begin = origin.at[slice.coordinate] = index_multiply(builder->place.at[k], span);
        Size left = index_subtract(first->node->nest.box.at[leading.axis], begin);
        restrict_axis(&nest, slice.axis, begin, leading.span == 1 ? span : index_min(span, left),
                      1);
    }
    if (is_private(draft, &uses[nest.output->id]) &&
        has_room(&builder->node->group, nest.output->dtype, shape))
        group_hold(builder, nest.output, shape, origin);
    group_localize(builder, &nest);
    return nest;
}

// NULL if one tile would hold everything, or a routine could not run its slice.
static Node *finish_draft(Draft *draft, const Uses *uses) {
    Member *members = draft->members;
    Pool *pool = members->node->nest.pool;
    AxisList shared = tiled_axes(draft);
    Shape counts = {.rank = shared.count};
    int64_t rows = choose_tile_rows(draft);
    if (!rows)
        return NULL;
    for (int k = shared.count - 1; k >= 0; k--) {
        Slice *slice = &members->slices[shared.at[k]];
        Size extent = members->node->nest.box.at[slice->axis];
        slice->span = choose_span(extent, rows);
        counts.at[k] = index_divide_up(extent, index_constant(pool, slice->span));
        rows = slice->span == extent->high ? larger(rows / extent->high, 1) : 1;
    }
    if (shape_count(pool, counts)->high < MIN_TILES)
        return NULL;
    GroupBuilder builder = group_begin(pool, counts);
    Nest *nests = NEW(pool->context, Nest, draft->count);
    for (int k = 0; k < draft->count; k++) {
        const Tuning *tuning = members[k].node->tuning;
        nests[k] = slice_member(&builder, draft, &members[k], uses);
        if (tuning && !can_run_routine(&nests[k], tuning, &(Geometry){0}))
            return NULL;
    }
    for (int k = 0; k < draft->count; k++) {
        group_add(&builder, &nests[k], members[k].node, members[k].node->tuning);
        PUSH(pool->context, builder.node->group.originals, members[k].node);
    }
    return builder.node;
}

// Grows a group from the node at `first`, and puts it where its last member was.
static void try_group(Graph *graph, int first, const Uses *uses) {
    NodeList *nodes = &graph->nodes;
    Draft draft;
    start_draft(&draft, nodes->items[first]);
    int positions[MAX_MEMBERS] = {first}, count = 1;
    for (int next = first + 1; next < nodes->count && count < MAX_MEMBERS &&
                               next - positions[count - 1] <= MAX_PASSED_OVER;
         next++) {
        Node *node = nodes->items[next];
        if (!node || !reads_draft(&draft, node, graph->context))
            continue;
        if (!can_join(node, uses) || !add_member(&draft, node))
            break;
        positions[count++] = next;
    }
    Node *group = count > 1 ? finish_draft(&draft, uses) : NULL;
    for (int k = 0; group && k < count; k++)
        nodes->items[positions[k]] = k == count - 1 ? group : NULL;
}

void rows_pass(Graph *graph) {
    const Uses *uses = find_uses(graph);
    FOR_EACH (node, graph->nodes)
        if (node && can_join(node, uses))
            try_group(graph, node_at, uses);
    compact_nodes(&graph->nodes);
}
