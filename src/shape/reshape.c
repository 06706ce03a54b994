// Reshape codes, the positions that a reshape reads, and the bounds of slices.
#include "shape/reshape.h"

#include "base/integer.h"
#include "ir/print.h"
#include "shape/broadcast.h"

enum { CODE_COPY = 0, CODE_INFER = -1, CODE_REST = -2, CODE_MERGE = -3, CODE_SPLIT = -4 };

// The size that makes `total` when multiplied by `known`; NULL if there is none.
static Size infer_size(Graph *graph, Size total, Size known) {
    Size size = index_divide(total, known);
    if (known->high <= 0 || !size_match(graph, index_multiply(size, known), total))
        return NULL;
    return size;
}

Shape shape_infer(Graph *graph, Shape from, Shape shape) {
    Context *context = graph->context;
    int open = -1;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (index_is(shape.at[axis], CODE_INFER) && open < 0)
            open = axis;
        else if (!sizes_satisfy(graph, index_nonnegative(shape.at[axis])))
            fail_misfit(context, "the shape %s may have one -1, and no other negative size",
                        shape_text(context, shape));
    }
    if (open < 0)
        return shape;
    Size known = shape_count(graph->pool, tuple_remove(shape, open));
    sizes_satisfy(graph, index_less(graph_size(graph, 0), known));
    Size size = infer_size(graph, shape_count(graph->pool, from), known);
    if (!size)
        fail_misfit(context, "no size in place of -1 turns %s into %s", shape_text(context, from),
                    shape_text(context, shape));
    return tuple_with(shape, open, size);
}

typedef struct {
    Graph *graph;
    Shape from, shape;
    Tuple codes;
    int cursor;
} CodeReader;

static _Noreturn void fail_code(const CodeReader *reader, const char *problem) {
    Context *context = reader->graph->context;
    fail_misfit(context, "cannot reshape %s by %s: %s", shape_text(context, reader->from),
                shape_text(context, reader->codes), problem);
}

static Size next_size(CodeReader *reader) {
    if (reader->cursor >= reader->from.rank)
        fail_code(reader, "a code reads past the last axis");
    return reader->from.at[reader->cursor++];
}

static void read_split(CodeReader *reader, int position) {
    if (position + 2 >= reader->codes.rank)
        fail_code(reader, "-4 needs two entries after it");
    Size whole = next_size(reader);
    Size first = reader->codes.at[position + 1], second = reader->codes.at[position + 2];
    if (index_is(first, CODE_INFER) && second->high > 0)
        first = infer_size(reader->graph, whole, second);
    else if (index_is(second, CODE_INFER) && first->high > 0)
        second = infer_size(reader->graph, whole, first);
    else if (first->high <= 0 || second->high <= 0)
        fail_code(reader, "the entries after -4 must be positive, or one of them -1");
    if (!first || !second || !size_match(reader->graph, index_multiply(first, second), whole))
        fail_code(reader, "the entries after -4 must multiply to the size that it splits");
    tuple_push(&reader->shape, first);
    tuple_push(&reader->shape, second);
}

Shape shape_from_codes(Graph *graph, Shape from, Tuple codes) {
    CodeReader reader = {.graph = graph, .from = from, .codes = codes};
    for (int k = 0; k < codes.rank; k++) {
        Index code = codes.at[k];
        if (index_is(code, CODE_COPY)) {
            tuple_push(&reader.shape, next_size(&reader));
        } else if (index_is(code, CODE_REST)) {
            while (reader.cursor < from.rank)
                tuple_push(&reader.shape, next_size(&reader));
        } else if (index_is(code, CODE_MERGE)) {
            Size first = next_size(&reader);
            tuple_push(&reader.shape, index_multiply(first, next_size(&reader)));
        } else if (index_is(code, CODE_SPLIT)) {
            read_split(&reader, k);
            k += 2;
        } else if (code->high < CODE_SPLIT) {
            fail_code(&reader, "the codes go down only to -4");
        } else {
            tuple_push(&reader.shape, code);
            reader.cursor++;
        }
    }
    return shape_infer(graph, from, reader.shape);
}

// Ends the shortest runs of axes, from the given ones on, that have equal products; or else the
// shapes.
static void find_run(const Shape *from, const Shape *to, int *from_end, int *to_end) {
    Size old_count = from->at[(*from_end)++], new_count = to->at[(*to_end)++];
    while (old_count != new_count) {
        bool is_behind = old_count->high <= new_count->high;
        if (*from_end < from->rank && (is_behind || *to_end == to->rank))
            old_count = index_multiply(old_count, from->at[(*from_end)++]);
        else if (*to_end < to->rank)
            new_count = index_multiply(new_count, to->at[(*to_end)++]);
        else
            return;
    }
}

// Each run is flattened on its own, so that an axis that stays as it is needs no division.
Tuple reshape_position(Pool *pool, Shape from, Shape to, Tuple position) {
    Tuple source = {0};
    for (int begin = 0; source.rank < from.rank && begin < to.rank && shape_max_count(from);) {
        int from_end = source.rank, end = begin;
        find_run(&from, &to, &from_end, &end);
        Index offset =
            shape_flatten(pool, tuple_slice(to, begin, end), tuple_slice(position, begin, end));
        source =
            tuple_join(source, shape_unflatten(tuple_slice(from, source.rank, from_end), offset));
        begin = end;
    }
    while (source.rank < from.rank)
        tuple_push(&source, index_constant(pool, 0));
    return source;
}

// Counts a negative bound from the end, and limits it to [least, size + least].
static Index resolve_bound(Size size, Index bound, int64_t least) {
    Pool *pool = size->pool;
    Index lowest = index_constant(pool, least), highest = index_offset(size, least);
    if (bound->low >= size->high && bound->low >= 0)
        return highest;
    if (bound->high < -size->high)
        return lowest;
    // This is 1 for a negative bound and otherwise 0.
    Index is_negative = index_min(index_max(index_scale(bound, -1), index_constant(pool, 0)),
                                  index_constant(pool, 1));
    bound = index_add(bound, index_multiply(is_negative, size));
    return index_max(index_min(bound, highest), lowest);
}

Slice slice_resolve(Size size, Index start, Index stop, int64_t step) {
    Pool *pool = size->pool;
    if (step == 0)
        fail_misfit(pool->context, "a step must not be 0");
    int64_t longest = larger(size->high, 1); // a longer step takes one element, as this does
    step = larger(smaller(step, longest), -longest);
    bool is_tail = step > 0 && start->high < 0 && start->low > -size->high;
    Size most = is_tail ? index_constant(pool, -start->low) : NULL; // which the bounds would miss
    start = resolve_bound(size, start, step < 0 ? -1 : 0);
    stop = resolve_bound(size, stop, step < 0 ? -1 : 0);
    Index span = step < 0 ? index_subtract(start, stop) : index_subtract(stop, start);
    span = most && span->high > most->high ? index_min(span, most) : span;
    Size count = index_divide_up(index_max(span, index_constant(pool, 0)),
                                 index_constant(pool, step < 0 ? -step : step));
    return (Slice){start, count, step};
}
