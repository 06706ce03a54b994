// A convolution with very few outputs would leave most of each vector empty. So some of its taps
// become columns of their own: one product gives what each input position adds to each of its
// neighbours, and a small sum then collects those.
#include "ir/axes.h"
#include "passes/passes.h"
#include "routines/operands.h"

enum { FEW_COLUMNS = 4, MAX_COLUMNS = 32, MIN_DEPTH = 16, MIN_ROWS = 64 };

// A coordinate of the input that is `row` + some multiple of `tap` + a size.
typedef struct {
    int coordinate, row, tap;
} Slide;

typedef struct {
    Slide at[MAX_AXES];
    int count;
    Axes taps, axes; // `axes` has the rows too
} Slides;

static bool find_slide(const Nest *nest, Expr input, Expr weights, int coordinate, Slide *slide) {
    Index index = input->operands[coordinate];
    AxisList axes = axis_list(index->axes);
    if (axes.count != 2 || axes.at[0] >= nest->kept || axes.at[1] < nest->kept ||
        (weights->axes & axis_bit(axes.at[0])) || stride_size(index, axes.at[0]) != 1 ||
        !index_is_affine(index, index->axes) || (index->has & HAS_LOAD) ||
        !expr_is_constant(nest->box.at[axes.at[1]]) ||
        input->tensor->shape.at[coordinate]->high > nest->box.at[axes.at[0]]->high * 5 / 4)
        return false;
    for (int k = 0; k < input->count; k++)
        if (k != coordinate && (input->operands[k]->axes & index->axes))
            return false;
    FOR_EACH_OF (test, expr_conjuncts(nest->guard))
        if ((test->axes & index->axes) && (test->axes & ~index->axes))
            return false;
    *slide = (Slide){coordinate, axes.at[0], axes.at[1]};
    return true;
}

static Slides choose_slides(const Nest *nest, Expr input, Expr weights) {
    Slides slides = {0};
    Axes columns = weights->axes & first_axes(nest->kept);
    if ((columns & (input->axes | nest->guard->axes)) ||
        count_points(nest, columns) > FEW_COLUMNS ||
        count_points(nest, first_axes(nest->kept) & ~columns) < MIN_ROWS)
        return slides;
    for (int k = input->count - 1; k >= 0; k--) {
        Slide slide;
        if (!find_slide(nest, input, weights, k, &slide))
            continue;
        Axes taps = slides.taps | axis_bit(slide.tap);
        if (count_points(nest, columns | taps) > MAX_COLUMNS ||
            count_points(nest, nest_reduced_axes(nest) & ~taps) < MIN_DEPTH)
            continue;
        slides.at[slides.count++] = slide;
        slides.taps = taps;
        slides.axes |= input->operands[k]->axes;
    }
    return slides;
}

// Appends the product, and returns the load of it that stands for the terms at the nest's taps.
static Expr add_product(Graph *graph, const Node *node, Expr input, Expr weights,
                        const Slides *slides) {
    const Nest *nest = &node->nest;
    Axes columns = weights->axes & first_axes(nest->kept);
    AxisList kept = axis_list(first_axes(nest->kept) & ~columns);
    axis_list_append(&kept, axis_list(slides->taps));
    axis_list_append(&kept, axis_list(columns));

    Shape box = nest->box;
    Tuple reads = shape_variables(box), position = {0}, values = {.rank = box.rank};
    for (const Slide *slide = slides->at; slide < slides->at + slides->count; slide++) {
        box.at[slide->row] = input->tensor->shape.at[slide->coordinate];
        reads.at[slide->row] = input->operands[slide->coordinate];
    }
    Shape shape = {0};
    for (int k = 0; k < kept.count; k++) {
        tuple_push(&shape, box.at[kept.at[k]]);
        tuple_push(&position, reads.at[kept.at[k]]);
        values.at[kept.at[k]] = index_variable(k, shape.at[k]);
    }
    Nest product = nest_over(graph->pool, shape);
    for (int axis = 0; axis < box.rank; axis++)
        if (!values.at[axis])
            values.at[axis] = nest_add_axis(&product, box.at[axis]);

    Tuple source = load_position(input);
    for (int k = 0; k < source.rank; k++)
        if (!(source.at[k]->axes & slides->axes))
            source.at[k] = expr_substitute(source.at[k], &values);
    for (const Slide *slide = slides->at; slide < slides->at + slides->count; slide++)
        source.at[slide->coordinate] = values.at[slide->row];
    nest_reduce(&product, COMBINE_SUM,
                expr_multiply(expr_load(input->tensor, source), expr_substitute(weights, &values)));
    nest_require(&product, expr_substitute(guard_within(nest, ~slides->axes), &values));
    product.output = tensor_new(graph->pool, DTYPE_FLOAT32, shape);
    PUSH(graph->context, graph->nodes, node_new(&product, node->origins));
    return expr_load(product.output, position);
}

static void spread(Graph *graph, Node *node) {
    Nest *nest = &node->nest;
    bool is_swapped = expr_is_static(nest->body->operands[0]);
    Expr input = nest->body->operands[is_swapped], weights = nest->body->operands[!is_swapped];
    if (input->op != OP_LOAD || input->tensor->is_static || !expr_is_static(weights))
        return;
    Slides slides = choose_slides(nest, input, weights);
    if (!slides.count)
        return;
    nest->body = add_product(graph, node, input, weights, &slides);
    nest->guard = guard_within(nest, slides.axes);
    reorder_axes(nest, axis_list(first_axes(nest->kept) | slides.taps), nest->kept);
}

void taps_pass(Graph *graph) {
    FOR_EACH_OF (node, take_nodes(graph)) {
        const Nest *nest = &node->nest;
        if (node->kind == NODE_NEST && nest_is_sum_of_products(nest) &&
            nest->body->dtype == DTYPE_FLOAT32)
            spread(graph, node);
        PUSH(graph->context, graph->nodes, node);
    }
}
