// Running a forest: a procedure finds the leaves, and a reduction gathers their votes.
#include "ops/onnx/forest.h"

#include <inttypes.h>
#include <math.h>

#include "base/integer.h"
#include "ir/procedure.h"
#include "ops/onnx/ml.h"

enum { MAX_VOTE_TABLE = 1 << 28 }; // leaves times targets
enum { BLOCK_FEATURES = 8192 };    // of the samples that go through each few trees together

static void require_link(const Call *call, const Forest *forest, int32_t link) {
    if (link >= forest->branches.count || link <= leaf_link(forest->leaf_count))
        fail(call->context, "a tree links to a node that does not exist");
}

// Takes away branches that nothing links to until none is left, which a cycle would prevent.
// Returns them in that order.
static const int *order_branches(const Call *call, const Forest *forest) {
    int count = forest->branches.count, free_count = 0;
    int *parents = NEW(call->context, int, count), *free_branches = NEW(call->context, int, count);
    FOR_EACH (root, forest->roots)
        require_link(call, forest, root);
    FOR_EACH (branch, forest->branches)
        for (int side = 0; side < 2; side++) {
            int32_t link = side ? branch.if_true : branch.if_false;
            require_link(call, forest, link);
            if (link >= 0)
                parents[link]++;
        }
    for (int root = 0, k = 0; root < count; root++) { // a tree at a time, to keep it together
        if (!parents[root])
            free_branches[free_count++] = root;
        for (; k < free_count; k++)
            for (int side = 0; side < 2; side++) {
                const Branch *branch = &forest->branches.items[free_branches[k]];
                int32_t link = side ? branch->if_true : branch->if_false;
                if (link >= 0 && --parents[link] == 0)
                    parents[free_branches[free_count++] = link] = -1;
            }
    }
    if (free_count < count)
        fail(call->context, "the nodes of a tree form a cycle");
    return free_branches;
}

// A node of gk_find_leaves.
typedef struct {
    int32_t column, next;
    double limit;
} Fork;

typedef struct {
    Context *context;
    LIST(int32_t) links;
    LIST(double) limits;
} Forks;

static int32_t place_fork(Forks *forks, Fork fork) {
    PUSH(forks->context, forks->links, fork.column);
    PUSH(forks->context, forks->links, fork.next);
    PUSH(forks->context, forks->limits, fork.limit);
    return forks->limits.count - 1;
}

// Nothing is at most NaN, so a leaf always leads to its own place.
static Fork leaf_fork(int32_t leaf) { return (Fork){0, leaf - 1, NAN}; }

static Fork add_fork(Forks *forks, int32_t column, double limit, Fork at_most, Fork otherwise) {
    Fork fork = {column, place_fork(forks, at_most), limit};
    place_fork(forks, otherwise);
    return fork;
}

// Every test becomes whether a feature, or its negative, is at most a limit. NaN never is.
static Fork encode_branch(Forks *forks, const Branch *branch, Fork if_true, Fork if_false) {
    BranchTest test = branch->test;
    int32_t plain = (int32_t)branch->feature * 2, negative = plain + 1;
    double limit = branch->threshold;
    bool takes_nan = branch->nan_is_true || test == TEST_UNEQUAL;
    if (test == TEST_EQUAL || test == TEST_UNEQUAL || isnan(limit)) {
        Fork same = test == TEST_EQUAL ? if_true : if_false;
        Fork other = test == TEST_UNEQUAL ? if_true : if_false;
        Fork number =
            add_fork(forks, plain, limit, add_fork(forks, negative, -limit, same, other), other);
        return add_fork(forks, plain, INFINITY, number, takes_nan ? if_true : if_false);
    }
    // Where NaN passes the test, the fork asks whether a number fails it.
    bool is_below = (test == TEST_AT_MOST || test == TEST_LESS) != takes_nan;
    bool is_strict = (test == TEST_LESS || test == TEST_GREATER) != takes_nan;
    limit = is_below ? limit : -limit;
    if (is_strict)
        limit = limit == -INFINITY ? NAN : nextafter(limit, -INFINITY);
    return add_fork(forks, is_below ? plain : negative, limit, takes_nan ? if_false : if_true,
                    takes_nan ? if_true : if_false);
}

static Fork linked_fork(const Fork *branches, int32_t link) {
    return link < 0 ? leaf_fork(leaf_link(link)) : branches[link];
}

static Tensor *table(const Call *call, DType dtype, int64_t rows, int64_t columns,
                     const void *data) {
    Shape shape = shape_of_constants(call->pool, 2, (int64_t[]){rows, columns});
    return tensor_constant(call->pool, dtype, shape, data);
}

static Tensor *find_leaves(const Call *call, const Forest *forest, const int *order) {
    bool is_double = dtype_computed(call_input(call, 0)->dtype) != DTYPE_FLOAT32;
    Tensor *x = sample_matrix(call, is_double ? DTYPE_FLOAT64 : DTYPE_FLOAT32);
    int64_t features =
        smaller(fixed_size(call, size_of(x, 1), "the number of features"), INT32_MAX / 2);
    if (features == 0)
        fail(call->context, "the samples have no features");
    Forks forks = {.context = call->context};
    for (int32_t leaf = 0; leaf < forest->leaf_count; leaf++)
        place_fork(&forks, leaf_fork(leaf));
    Fork *branches = NEW(call->context, Fork, forest->branches.count);
    for (int k = forest->branches.count - 1; k >= 0; k--) {
        const Branch *branch = &forest->branches.items[order[k]];
        if (branch->feature < 0 || branch->feature >= features)
            fail(call->context, "a tree tests feature %" PRId64 ", but %s", branch->feature,
                 describe_shape(call_input(call, 0), "X"));
        branches[order[k]] = encode_branch(&forks, branch, linked_fork(branches, branch->if_true),
                                           linked_fork(branches, branch->if_false));
    }
    int32_t *roots = NEW(call->context, int32_t, forest->roots.count);
    FOR_EACH (root, forest->roots)
        roots[root_at] = place_fork(&forks, linked_fork(branches, root));
    Size trees = graph_size(call->graph, forest->roots.count);
    Size block =
        graph_size(call->graph, larger(smaller(size_of(x, 0)->high, BLOCK_FEATURES / features), 1));
    Tuple sizes = tuple_join(x->shape, TUPLE(trees, graph_size(call->graph, forest->leaf_count),
                                             block, graph_size(call->graph, is_double)));
    return graph_call(
        call->graph, &procedure_find_leaves, sizes,
        TENSORS(x, table(call, DTYPE_INT32, trees->high, 1, roots),
                table(call, DTYPE_INT32, forks.limits.count, 2, forks.links.items),
                table(call, DTYPE_FLOAT64, forks.limits.count, 1, forks.limits.items)),
        TENSORS(
            tensor_new(call->pool, DTYPE_INT32, TUPLE(size_of(x, 0), trees)),
            tensor_new(call->pool, DTYPE_FLOAT64, TUPLE(block, index_scale(size_of(x, 1), 2)))));
}

// What each leaf gives each target: the identity of `combine` where it has no vote.
static Tensor *vote_table(const Call *call, const Forest *forest, Combine combine, DType dtype) {
    int64_t count = saturating_multiply(forest->leaf_count, forest->target_count);
    if (forest->target_count < 1 || count > MAX_VOTE_TABLE)
        fail(call->context, "it needs a target, and at most %d leaves times targets",
             MAX_VOTE_TABLE);
    void *weights = allocate(call->context, (size_t)count, (size_t)dtype_bytes(dtype));
    Scalar identity = combine_identity(call->pool, combine, dtype)->value;
    for (int64_t k = 0; k < count; k++)
        scalar_write(weights, dtype, k, identity);
    FOR_EACH (vote, forest->votes) {
        if (vote.target < 0 || vote.target >= forest->target_count)
            fail(call->context, "a leaf votes for target %" PRId64 ", but there are %" PRId64,
                 vote.target, forest->target_count);
        int64_t cell = vote.leaf * forest->target_count + vote.target;
        scalar_write(weights, dtype, cell,
                     primitive_apply(combine_op(combine), dtype, scalar_read(weights, dtype, cell),
                                     (Scalar){.real = vote.weight}));
    }
    return table(call, dtype, forest->leaf_count, forest->target_count, weights);
}

Tensor *forest_scores(const Call *call, const Forest *forest) {
    const int *order = order_branches(call, forest);
    DType dtype = call_input(call, 0)->dtype == DTYPE_FLOAT64 ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
    Combine combine = forest->aggregate == AGGREGATE_MIN   ? COMBINE_MIN
                      : forest->aggregate == AGGREGATE_MAX ? COMBINE_MAX
                                                           : COMBINE_SUM;
    Tensor *leaves = find_leaves(call, forest, order),
           *votes = vote_table(call, forest, combine, dtype);
    Nest nest = nest_over(call->pool, TUPLE(size_of(leaves, 0), size_of(votes, 1)));
    Index tree = nest_add_axis(&nest, size_of(leaves, 1));
    Index leaf = index_clamp(expr_load(leaves, TUPLE(nest.store.at[0], tree)),
                             index_offset(size_of(votes, 0), -1));
    nest_reduce(&nest, combine, expr_load(votes, TUPLE(leaf, nest.store.at[1])));
    Expr total = nest.finish;
    if (forest->aggregate == AGGREGATE_AVERAGE)
        nest.finish = expr_divide(total, size_of(leaves, 1));
    else if (combine != COMBINE_SUM) // a target without votes scores zero
        nest.finish = expr_select(expr_equal(total, nest.initial), expr_like(total, 0), total);
    return graph_add(call->graph, &nest, dtype);
}
