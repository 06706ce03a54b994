// Turns a chain into a group: restricts each member to its windows, shrinks the tensors between
// them to match, and adds the nests that carry rows and totals from one tile to the next.
#include "ir/fold.h"
#include "tiling/chain.h"
#include "tiling/group.h"

typedef struct {
    const Chain *chain;
    Pool *pool;
    GroupBuilder group;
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
    Shape counts = {0};
    for (int cut = 0; cut < chain->cutting.count; cut++) {
        int64_t lead = cut == chain->cutting.count - 1 ? chain->lead : 0;
        Size count = count_places(builder, cut);
        builder->firsts[cut] = constant(builder, -lead);
        builder->lasts[cut] = index_offset(count, -1);
        tuple_push(&counts, index_offset(count, lead));
    }
    builder->group = group_begin(builder->pool, counts);
    for (int cut = 0; cut < counts.rank; cut++)
        builder->places[cut] = index_add(builder->group.place.at[cut], builder->firsts[cut]);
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

// The nest runs as plain loops if the routine can no longer take it.
static void add_tuned(Builder *builder, const Nest *nest, const Node *source) {
    bool can_run = source->tuning && can_run_routine(nest, source->tuning, &(Geometry){0});
    if (has_weights(source) && !(can_run && has_transform(source)))
        fold_data(tuned_weights(&source->nest)->tensor);
    group_add(&builder->group, nest, source, can_run ? source->tuning : NULL);
}

static Tensor *add_carried(Builder *builder, Tensor *part) {
    PUSH(builder->pool->context, builder->group.node->group.carried, part);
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
    group_add(&builder->group, &copy, source, NULL);
}

// Makes the temporary for a node's output, with the rows that the tile before left for it.
static void begin_temporary(Builder *builder, Node *node) {
    Context *context = builder->pool->context;
    const Tensor *whole = node->nest.output;
    const Window *windows = windows_of(builder, whole);
    int last = builder->chain->cutting.count - 1;
    Shape shape = whole->shape;
    Tuple origin = {.rank = shape.rank};
    for (int cut = 0; cut <= last; cut++) {
        if (windows[cut].along == UNCUT)
            continue;
        shape.at[windows[cut].along] = constant(builder, window_span(windows[cut]));
        origin.at[windows[cut].along] = window_origin(builder, cut, windows[cut]);
    }
    map_put_pointer(context, &builder->temporaries, whole,
                    group_hold(&builder->group, whole, shape, origin));
    int64_t overlap = chain_overlap(builder->chain, last, windows[last]);
    if (!overlap)
        return;
    shape.at[windows[last].along] = constant(builder, overlap);
    map_put_pointer(context, &builder->carries, whole,
                    add_carried(builder, group_part(whole, "overlap", whole->dtype, shape)));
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
    group_localize(&builder->group, &nest);

    Nest start = nest_over(builder->pool, tuple_slice(nest.box, 0, nest.kept)), finish = start;
    Shape shape = start.box;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.at[axis] = constant(builder, shape.at[axis]->high);
    DType dtype = nest.body->dtype;
    Tensor *totals = add_carried(builder, group_part(nest.output, "totals", dtype, shape));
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
    group_add(&builder->group, &start, source, NULL);
    add_tuned(builder, &nest, source);
    group_add(&builder->group, &finish, source, NULL);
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
    if (chain_holds(chain, whole) && chain->survey->lives[whole->id].first == position)
        begin_temporary(builder, node);
    group_localize(&builder->group, &nest);
    add_tuned(builder, &nest, node);
    if (map_get_pointer(&builder->carries, whole) && is_last_writer(chain, position))
        copy_carry(builder, node, windows_of(builder, whole)[last_cut].step, true);
}

Node *chain_group(const Chain *chain, bool is_ordered) {
    Pool *pool = chain->survey->pool;
    Builder builder = {.chain = chain, .pool = pool};
    number_tiles(&builder);
    Group *group = &builder.group.node->group;
    group->is_ordered = is_ordered;
    for (int position = chain->first; position <= chain->last; position++) {
        PUSH(pool->context, group->originals, chain->survey->sites.items[position].node);
        add_member(&builder, position);
    }
    ENSURE(pool->context, is_ordered || !group->carried.count);
    return builder.group.node;
}
