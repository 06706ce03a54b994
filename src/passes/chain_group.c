// Turns a chain into a group: restricts each member to its windows, shrinks the tensors between
// them to match, and adds the nests that carry rows and totals from one tile to the next.
#include "base/map.h"
#include "base/text.h"
#include "ir/fold.h"
#include "passes/axes.h"
#include "passes/chain.h"
#include "passes/direct.h"
#include "passes/kernel.h"

typedef struct {
    const Chain *chain;
    Pool *pool;
    Node *node;               // the group's
    Index places[MAX_CUTS];   // where the tile is along each cut; negative while leading in
    Index firsts[MAX_CUTS];   // the first place
    Index lasts[MAX_CUTS];    // and the last
    Map temporaries, carries; // by the tensor that they hold a part of
} Builder;

static Index constant(const Builder *builder, int64_t value) {
    return index_constant(builder->pool, value);
}

static const Window *windows_of(const Builder *builder, const Tensor *tensor) {
    return builder->chain->demands[tensor->id].windows;
}

static Index window_origin(const Builder *builder, int cut, Window window) {
    return index_offset(index_scale(builder->places[cut], window.step), window.low);
}

// Enough places to finish the reduction, and every tensor that is needed afterwards.
static Size count_places(const Builder *builder, int number) {
    const Chain *chain = builder->chain;
    const Site *sites = chain->survey->sites.items;
    Cut cut = chain->cutting.cuts[number];
    Size count = constant(builder, 1);
    if (cut.is_reduced) {
        Size terms = sites[chain->last].node->nest.box.at[cut.along];
        count = index_max(count, index_divide_up(terms, constant(builder, cut.step)));
    }
    for (int position = chain->first; position <= chain->last; position++) {
        const Tensor *output = sites[position].node->nest.output;
        Window window = chain->members[chain->last - position].stored[number];
        if (!chain_exports(chain, output) || window.along == UNCUT)
            continue;
        Size rest = index_offset(output->shape.at[window.along], window.step - 1 - window.high);
        count = index_max(count, index_divide_up(rest, constant(builder, window.step)));
    }
    return count;
}

static void number_tiles(Builder *builder) {
    const Chain *chain = builder->chain;
    Group *group = &builder->node->group;
    Shape counts = {0};
    for (int cut = 0; cut < chain->cutting.count; cut++) {
        int64_t lead = cut == chain->cutting.count - 1 ? chain->lead : 0;
        Size count = count_places(builder, cut);
        builder->firsts[cut] = constant(builder, -lead);
        builder->lasts[cut] = index_offset(count, -1);
        tuple_push(&counts, index_offset(count, lead));
    }
    group->tile_count = shape_count(builder->pool, counts);
    group->tile = index_symbol(builder->pool, "tile", 0, group->tile_count->high - 1);
    Tuple place = shape_unflatten(counts, group->tile);
    for (int cut = 0; cut < counts.rank; cut++)
        builder->places[cut] = index_add(place.at[cut], builder->firsts[cut]);
}

static Size clamped(Index value, int64_t most) {
    return index_min(index_max(value, index_constant(value->pool, 0)),
                     index_constant(value->pool, most));
}

// Makes a map run only when `condition` is not negative, by an axis of one point or none.
static void run_only_if(Nest *map, Index condition) {
    AxisList order = {1, {NEW_AXIS}};
    axis_list_append(&order, axis_list(first_axes(map->box.rank)));
    reorder_axes(map, order, order.count);
    map->box.at[0] = clamped(index_offset(condition, 1), 1);
}

// Limits an axis to those of its values from `begin` up to `end`, which are at most `most`.
static void restrict_between(Nest *nest, int axis, Index begin, Index end, int64_t most) {
    begin = index_max(begin, index_constant(nest->pool, 0));
    end = index_min(end, nest->box.at[axis]);
    restrict_axis(nest, axis, begin, clamped(index_subtract(end, begin), most), 1);
}

// A member's nest, limited to the cells of its output that are new in this tile.
static Nest restrict_to_tile(const Builder *builder, const Site *site, const ChainMember *member) {
    const Chain *chain = builder->chain;
    Nest nest = site->node->nest;
    Index inside = NULL; // not negative if the coordinates that are fixed lie in the tile
    for (int cut = 0; cut < chain->cutting.count; cut++) {
        Window stored = member->stored[cut], axis = member->axes[cut];
        if (stored.along == UNCUT)
            continue;
        Index position = site->node->nest.store.at[stored.along];
        Index begin = index_subtract(window_origin(builder, cut, stored),
                                     index_lowest(position, position->axes));
        Index end = index_offset(begin, window_span(stored));
        if (axis.along == UNCUT) {
            Index margin = index_min(index_scale(begin, -1), index_offset(end, -1));
            inside = inside ? index_min(inside, margin) : margin;
            continue;
        }
        Size factor = constant(builder, link_to(&site->store, stored.along)->factor);
        restrict_between(&nest, axis.along, index_divide_up(begin, factor),
                         index_divide_up(end, factor), window_span(axis));
    }
    if (inside)
        run_only_if(&nest, inside);
    return nest;
}

static Tuple local_position(const Builder *builder, const Tensor *whole, Tuple position) {
    for (int cut = 0; cut < builder->chain->cutting.count; cut++) {
        Window window = windows_of(builder, whole)[cut];
        if (window.along != UNCUT)
            position.at[window.along] =
                index_subtract(position.at[window.along], window_origin(builder, cut, window));
    }
    return position;
}

static Expr localize_load(Expr e, void *data) {
    const Builder *builder = data;
    Tensor *temporary = e->op == OP_LOAD ? map_get_pointer(&builder->temporaries, e->tensor) : NULL;
    return temporary ? expr_load(temporary, local_position(builder, e->tensor, load_position(e)))
                     : e;
}

// Adds a nest that does some of the work of `source`. It runs as plain loops unless it is `tuned`
// and the routine can still take it.
static void add_nest(Builder *builder, const Nest *nest, Node *source, bool is_tuned) {
    Context *context = builder->pool->context;
    Node *member = node_new(nest, source->origins);
    member->nest.output->is_static = false;
    if (is_tuned && source->tuning && can_run_routine(nest, source->tuning, &(Geometry){0}))
        member->tuning = source->tuning;
    if (is_tuned && source->tuning && source->tuning->has_weights && !has_transform(member))
        fold_data(tuned_weights(source)->tensor);
    PUSH(context, builder->node->group.members, member);
    node_add_origins(context, builder->node, member);
}

static Tensor *add_part(Builder *builder, const Tensor *whole, const char *role, DType dtype,
                        Shape shape, TensorList *list) {
    Tensor *part = tensor_new(builder->pool, dtype, shape);
    if (whole->name)
        part->name = format_string(builder->pool->context, "%s.%s", whole->name, role);
    PUSH(builder->pool->context, *list, part);
    return part;
}

// Copies a carry to or from the rows of its temporary that start at `offset`.
static void copy_carry(Builder *builder, Node *source, int64_t offset, bool is_saving) {
    const Tensor *whole = source->nest.output;
    Tensor *carry = map_get_pointer(&builder->carries, whole);
    Tensor *temporary = map_get_pointer(&builder->temporaries, whole);
    int along = windows_of(builder, whole)[builder->chain->cutting.count - 1].along;
    Nest copy = nest_over(builder->pool, carry->shape);
    Tuple shifted = tuple_with(copy.store, along, index_offset(copy.store.at[along], offset));
    copy.body = is_saving ? expr_load(temporary, shifted) : expr_load(carry, copy.store);
    copy.output = is_saving ? carry : temporary;
    copy.store = is_saving ? copy.store : shifted;
    add_nest(builder, &copy, source, false);
}

// Makes the temporary for a node's output, with the rows that the tile before left for it.
static void begin_temporary(Builder *builder, Node *node) {
    Context *context = builder->pool->context;
    Group *group = &builder->node->group;
    const Tensor *whole = node->nest.output;
    const Window *windows = windows_of(builder, whole);
    int last = builder->chain->cutting.count - 1;
    Shape shape = whole->shape;
    for (int cut = 0; cut <= last; cut++)
        if (windows[cut].along != UNCUT)
            shape.at[windows[cut].along] = constant(builder, window_span(windows[cut]));
    map_put_pointer(context, &builder->temporaries, whole,
                    add_part(builder, whole, "tile", whole->dtype, shape, &group->temporaries));
    int64_t overlap = chain_overlap(builder->chain, last, windows[last]);
    if (!overlap)
        return;
    shape.at[windows[last].along] = constant(builder, overlap);
    map_put_pointer(context, &builder->carries, whole,
                    add_part(builder, whole, "overlap", whole->dtype, shape, &group->carried));
    copy_carry(builder, node, 0, false);
}

// Splits a reduction into three nests: one starts its totals in the first tile, one adds each
// tile's terms, and one finishes the totals in the last.
static void add_running_totals(Builder *builder, Nest nest, Node *source) {
    const Chain *chain = builder->chain;
    Index since_first = constant(builder, 0), until_last = since_first;
    for (int cut = 0; cut < chain->cutting.count; cut++) {
        Window axis = chain->members[0].axes[cut];
        Index place = builder->places[cut], begin = window_origin(builder, cut, axis);
        if (!chain->cutting.cuts[cut].is_reduced)
            continue;
        restrict_between(&nest, axis.along, begin, index_offset(begin, axis.step), axis.step);
        since_first = index_add(since_first, index_subtract(place, builder->firsts[cut]));
        until_last = index_add(until_last, index_subtract(builder->lasts[cut], place));
    }
    nest_rewrite(&nest, localize_load, builder);

    Nest start = nest_over(builder->pool, tuple_slice(nest.box, 0, nest.kept)), finish = start;
    Shape shape = start.box;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.at[axis] = constant(builder, shape.at[axis]->high);
    DType dtype = nest.body->dtype;
    Tensor *totals =
        add_part(builder, nest.output, "totals", dtype, shape, &builder->node->group.carried);
    Expr total = expr_load(totals, start.store), part = expr_accumulator(builder->pool, dtype);

    finish.body = expr_replace(nest.finish, part, total);
    finish.output = nest.output;
    finish.store = nest.store;
    start.body = nest.initial;
    start.output = nest.output = totals;
    nest.store = start.store;
    nest.initial = combine_identity(builder->pool, nest.combine, dtype);
    nest.finish = expr_binary(combine_op(nest.combine), total, part);
    run_only_if(&start, index_scale(since_first, -1));
    run_only_if(&finish, index_scale(until_last, -1));
    add_nest(builder, &start, source, false);
    add_nest(builder, &nest, source, true);
    add_nest(builder, &finish, source, false);
}

static bool is_last_writer(const Chain *chain, int position) {
    const Site *sites = chain->survey->sites.items;
    for (int later = position + 1; later <= chain->last; later++)
        if (sites[later].node->nest.output == sites[position].node->nest.output)
            return false;
    return true;
}

static void add_member(Builder *builder, int position) {
    const Chain *chain = builder->chain;
    const Site *site = &chain->survey->sites.items[position];
    const ChainMember *member = &chain->members[chain->last - position];
    Node *node = member->is_transformed ? site->node : without_transform(site->node);
    const Tensor *whole = node->nest.output;
    int last_cut = chain->cutting.count - 1;
    Nest nest = restrict_to_tile(builder, site, member);
    if (position == chain->last && chain->cutting.cuts[last_cut].is_reduced) {
        add_running_totals(builder, nest, node);
        return;
    }
    nest_rewrite(&nest, localize_load, builder);
    if (chain_holds(chain, whole)) {
        if (chain->survey->lives[whole->id].first == position)
            begin_temporary(builder, node);
        nest.output = map_get_pointer(&builder->temporaries, whole);
        nest.store = local_position(builder, whole, nest.store);
    }
    add_nest(builder, &nest, node, true);
    if (map_get_pointer(&builder->carries, whole) && is_last_writer(chain, position))
        copy_carry(builder, node, windows_of(builder, whole)[last_cut].step, true);
}

Node *chain_group(const Chain *chain, bool is_ordered) {
    Pool *pool = chain->survey->pool;
    Builder builder = {.chain = chain, .pool = pool, .node = NEW(pool->context, Node, 1)};
    Group *group = &builder.node->group;
    builder.node->kind = NODE_GROUP;
    group->is_ordered = is_ordered;
    number_tiles(&builder);
    for (int position = chain->first; position <= chain->last; position++) {
        PUSH(pool->context, group->originals, chain->survey->sites.items[position].node);
        add_member(&builder, position);
    }
    ENSURE(pool->context, is_ordered || !group->carried.count);
    return builder.node;
}
