// Numbers the tiles, and shrinks the tensors between members to what one tile needs.
#include "tiling/group.h"

#include "base/text.h"

typedef struct {
    Tensor *temporary;
    Tuple origin;
} Held;

GroupBuilder group_begin(Pool *pool, Shape counts) {
    Node *node = NEW(pool->context, Node, 1);
    Size count = shape_count(pool, counts);
    node->kind = NODE_GROUP;
    node->group = (Group){index_symbol(pool, "tile", 0, count->high - 1), .tile_count = count};
    return (GroupBuilder){pool, node, .place = shape_unflatten(counts, node->group.tile)};
}

Tensor *group_part(const Tensor *whole, const char *role, DType dtype, Shape shape) {
    Tensor *part = tensor_new(whole->pool, dtype, shape);
    if (whole->name)
        part->name = format_string(whole->pool->context, "%s.%s", whole->name, role);
    return part;
}

Tensor *group_hold(GroupBuilder *builder, const Tensor *whole, Shape shape, Tuple origin) {
    Context *context = builder->pool->context;
    Held held = {group_part(whole, "tile", whole->dtype, shape), origin};
    map_put_pointer(context, &builder->held, whole, duplicate(context, &held, 1, sizeof held));
    PUSH(context, builder->node->group.temporaries, held.temporary);
    return held.temporary;
}

static void localize(const GroupBuilder *builder, Tensor **tensor, Tuple *position) {
    const Held *held = map_get_pointer(&builder->held, *tensor);
    *tensor = held ? held->temporary : *tensor;
    for (int k = 0; held && k < position->rank; k++)
        if (held->origin.at[k])
            position->at[k] = index_subtract(position->at[k], held->origin.at[k]);
}

static Expr localize_load(Expr e, void *builder) {
    if (e->op != OP_LOAD)
        return e;
    Tensor *tensor = e->tensor;
    Tuple position = load_position(e);
    localize(builder, &tensor, &position);
    return tensor == e->tensor ? e : expr_load(tensor, position);
}

void group_localize(const GroupBuilder *builder, Nest *nest) {
    nest_rewrite(nest, localize_load, (void *)builder);
    localize(builder, &nest->output, &nest->store);
}

void group_add(GroupBuilder *builder, const Nest *nest, const Node *source, const Tuning *tuning) {
    Node *member = node_new(nest, source->origins);
    member->tuning = tuning;
    member->nest.output->is_static = false;
    PUSH(builder->pool->context, builder->node->group.members, member);
    node_add_origins(builder->pool->context, builder->node, member);
}

bool can_be_tiled(const Node *node, const Uses *uses) {
    return node->kind == NODE_NEST && !nest_is_scatter(&node->nest) &&
           !node->nest.output->is_static && !node->nest.output->is_cache &&
           uses[node->nest.output->id].writers.count == 1 && shape_max_count(node->nest.box) > 0;
}
