// Restricts each member to its slices, and shrinks the tensors between members to match.
#include "passes/tiling.h"

#include "passes/axes.h"
#include "passes/kernel.h"

bool can_be_tiled(const Node *node, const Uses *uses) {
    return node->kind == NODE_NEST && !nest_is_scatter(&node->nest) &&
           !node->nest.output->is_static && uses[node->nest.output->id].writers.count == 1 &&
           shape_max_count(node->nest.box) > 0;
}

bool find_slice(const Node *node, Index index, Slice *slice) {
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

bool cut_into_tiles(Tiling *tiling, Member *member) {
    const Nest *nest = &member->node->nest;
    Shape counts = {0};
    for (int k = 0; k < member->count; k++) {
        Size block = index_constant(nest->pool, member->slices[k].span);
        tuple_push(&counts, index_divide_up(nest->box.at[member->slices[k].axis], block));
    }
    tiling->tile_count = shape_count(nest->pool, counts);
    if (tiling->tile_count->high < 2)
        return false;
    tiling->tile = index_symbol(nest->pool, "tile", 0, tiling->tile_count->high - 1);
    Tuple place = shape_unflatten(counts, tiling->tile);
    for (int k = 0; k < member->count; k++) {
        Slice *slice = &member->slices[k];
        Size block = index_constant(nest->pool, slice->span);
        slice->begin = index_multiply(place.at[k], block);
        Size left = index_subtract(nest->box.at[slice->axis], slice->begin);
        slice->extent = slice->span == 1 ? block : index_min(block, left);
    }
    return true;
}

static Nest sliced_nest(const Member *member) {
    Nest nest = member->node->nest;
    for (const Slice *slice = member->slices; slice < member->slices + member->count; slice++)
        restrict_axis(&nest, slice->axis, slice->begin, slice->extent, 1);
    return nest;
}

typedef struct {
    const Tiling *tiling;
    Tensor *temporaries[MAX_MEMBERS]; // NULL where the output stays whole
} Shrinker;

static Tuple local_position(const Member *writer, Tuple position) {
    for (const Slice *slice = writer->slices; slice < writer->slices + writer->count; slice++)
        position.at[slice->coordinate] =
            index_subtract(position.at[slice->coordinate], slice->begin);
    return position;
}

static Expr localize_load(Expr e, void *data) {
    const Shrinker *shrinker = data;
    for (int k = 0; e->op == OP_LOAD && k < shrinker->tiling->count; k++) {
        const Member *writer = &shrinker->tiling->members[k];
        if (shrinker->temporaries[k] && e->tensor == writer->node->nest.output)
            return expr_load(shrinker->temporaries[k], local_position(writer, load_position(e)));
    }
    return e;
}

static Tensor *make_temporary(const Tiling *tiling, const Member *member, const Uses *uses) {
    const Tensor *output = member->node->nest.output;
    int inside = 0;
    FOR_EACH (reader, uses[output->id].readers)
        for (int k = 0; k < tiling->count; k++)
            inside += tiling->members[k].node == reader;
    if (uses[output->id].is_pinned || inside < uses[output->id].readers.count)
        return NULL;
    Shape shape = output->shape;
    for (const Slice *slice = member->slices; slice < member->slices + member->count; slice++)
        shape.at[slice->coordinate] = index_constant(output->pool, slice->span);
    return tensor_new(output->pool, output->dtype, shape);
}

Node *make_group(const Tiling *tiling, const Uses *uses) {
    Context *context = tiling->tile->pool->context;
    Shrinker shrinker = {.tiling = tiling};
    Nest *nests = NEW(context, Nest, tiling->count);
    for (int k = 0; k < tiling->count; k++) {
        const Member *member = &tiling->members[k];
        nests[k] = sliced_nest(member);
        nest_rewrite(&nests[k], localize_load, &shrinker);
        shrinker.temporaries[k] = make_temporary(tiling, member, uses);
        if (shrinker.temporaries[k]) {
            nests[k].output = shrinker.temporaries[k];
            nests[k].store = local_position(member, nests[k].store);
        }
        if (member->node->tuning &&
            !can_run_routine(&nests[k], member->node->tuning, &(Geometry){0}))
            return NULL;
    }
    Node *group = NEW(context, Node, 1);
    group->kind = NODE_GROUP;
    group->group = (Group){.tile = tiling->tile, .tile_count = tiling->tile_count};
    for (int k = 0; k < tiling->count; k++) {
        Node *member = node_new(&nests[k], tiling->members[k].node->origins);
        member->tuning = tiling->members[k].node->tuning;
        member->nest.output->is_static = false;
        PUSH(context, group->group.members, member);
        PUSH(context, group->group.originals, tiling->members[k].node);
        if (shrinker.temporaries[k])
            PUSH(context, group->group.temporaries, shrinker.temporaries[k]);
        node_add_origins(context, group, member);
    }
    return group;
}
