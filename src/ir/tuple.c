// Operations on shapes and positions.
#include "ir/tuple.h"

#include "base/integer.h"

Shape shape_of_constants(Pool *pool, int rank, const int64_t *sizes) {
    Shape shape = {0};
    for (int axis = 0; axis < rank; axis++)
        tuple_push(&shape, index_constant(pool, sizes[axis]));
    return shape;
}

Size shape_count(Pool *pool, Shape shape) {
    Size count = index_constant(pool, shape_max_count(shape) > 0);
    for (int axis = 0; axis < shape.rank; axis++)
        count = index_multiply(count, shape.at[axis]);
    return count;
}

int64_t shape_max_count(Shape shape) {
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count = saturating_multiply(count, larger(shape.at[axis]->high, 0));
    return count;
}

bool shape_is_fixed(Shape shape) {
    for (int axis = 0; axis < shape.rank; axis++)
        if (!expr_is_constant(shape.at[axis]))
            return false;
    return true;
}

Tuple shape_variables(Shape shape) {
    for (int axis = 0; axis < shape.rank; axis++)
        shape.at[axis] = index_variable(axis, shape.at[axis]);
    return shape;
}

// The layers of a model ask for the same few offsets again and again, so they are remembered.
Index shape_flatten(Pool *pool, Shape shape, Tuple position) {
    ENSURE(pool->context, shape.rank == position.rank);
    if (shape.rank < 1)
        return index_constant(pool, 0);
    Index key[MAX_AXES][2];
    for (int axis = 0; axis < shape.rank; axis++) {
        key[axis][0] = shape.at[axis];
        key[axis][1] = position.at[axis];
    }
    size_t bytes = (size_t)shape.rank * sizeof *key;
    Index offset = map_find(&pool->offsets, key, bytes);
    if (offset)
        return offset;
    offset = index_constant(pool, 0);
    for (int axis = 0; axis < shape.rank; axis++)
        offset = index_add(index_multiply(offset, shape.at[axis]), position.at[axis]);
    offset = index_recombine(offset);
    map_store(pool->context, &pool->offsets, key, bytes, offset);
    return offset;
}

Tuple shape_unflatten(Shape shape, Index offset) {
    Tuple position = {.rank = shape.rank};
    int first = 0; // the outermost axis that moves needs no remainder
    while (first < shape.rank && index_is(shape.at[first], 1))
        first++;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        position.at[axis] = axis == first ? offset : index_modulo(offset, shape.at[axis]);
        offset = index_divide(offset, shape.at[axis]);
    }
    return position;
}

bool tuple_equal(Tuple a, Tuple b) {
    for (int k = 0; k < a.rank && k < b.rank; k++)
        if (a.at[k] != b.at[k])
            return false;
    return a.rank == b.rank;
}

void tuple_push(Tuple *tuple, Index item) {
    if (tuple->rank == MAX_AXES)
        fail(item->pool->context, "an operation needs more than %d axes", MAX_AXES);
    tuple->at[tuple->rank++] = item;
}

Tuple tuple_insert(Tuple tuple, int position, Index item) {
    Tuple front = tuple_slice(tuple, 0, position);
    tuple_push(&front, item);
    return tuple_join(front, tuple_slice(tuple, position, tuple.rank));
}

Tuple tuple_remove(Tuple tuple, int position) {
    return tuple_join(tuple_slice(tuple, 0, position),
                      tuple_slice(tuple, position + 1, tuple.rank));
}

Tuple tuple_with(Tuple tuple, int position, Index item) {
    tuple.at[position] = item;
    return tuple;
}

Tuple tuple_slice(Tuple tuple, int begin, int end) {
    Tuple slice = {0};
    for (int k = begin; k < end; k++)
        slice.at[slice.rank++] = tuple.at[k];
    return slice;
}

Tuple tuple_join(Tuple front, Tuple back) {
    for (int k = 0; k < back.rank; k++)
        tuple_push(&front, back.at[k]);
    return front;
}

Tuple tuple_permute(Tuple tuple, const int *order) {
    Tuple permuted = {.rank = tuple.rank};
    for (int k = 0; k < tuple.rank; k++)
        permuted.at[k] = tuple.at[order[k]];
    return permuted;
}
