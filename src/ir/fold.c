// Folding: the evaluator works out constant tensors, and substitution works out symbolic ones.
#include "ir/fold.h"

#include "base/file.h"
#include "base/map.h"
#include "ir/evaluate.h"

enum {
    SMALL_COUNT = 256,      // elements of a tensor that folds as soon as it is defined
    SMALL_WORK = 4096,      // points of the nest that defines it; with symbols, only on demand
    MAX_ELEMENT_DEPTH = 64, // of a symbolic element
    MAX_LISTED_ELEMENTS = 1 << 20,
    MAX_TRACED_POINTS = 2 * MAX_RANK, // as many as a list of pads can have
    MAX_TRACED_DEPTH = 128,           // of an element, and of the tensors that it is made from

    // The budget: so much for any model, and more for each byte of its constants.
    BASE_POINTS = 1 << 27,
    BASE_BYTES = 1 << 28,
    POINTS_PER_BYTE = 1024,
    BYTES_PER_BYTE = 128,
};

// Whether the nest only gives a new shape to a run of another tensor's elements.
static const void *viewed_data(const Nest *nest) {
    Expr load = nest->body;
    if (!nest_is_map(nest) || load->op != OP_LOAD || load->dtype != nest->output->dtype ||
        !nest_is_whole(nest))
        return NULL;
    Index start = index_subtract(load_offset(load), store_offset(nest));
    if (!expr_is_constant(start) || start->low < 0 ||
        start->low + shape_max_count(nest->box) > shape_max_count(load->tensor->shape))
        return NULL;
    return (const char *)load->tensor->data + start->low * dtype_bytes(load->dtype);
}

static void *evaluate_tensor(const Tensor *tensor, bool is_temporary) {
    size_t bytes = (size_t)tensor_max_bytes(tensor);
    void *data = (is_temporary ? buffer_allocate : allocate_bulk)(tensor->pool->context, bytes);
    evaluate_nest(&tensor->writer->nest, data);
    return data;
}

static Tuple constant_position(Pool *pool, Shape shape, int64_t offset) {
    Tuple position = {.rank = shape.rank};
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        position.at[axis] = index_constant(pool, offset % shape.at[axis]->high);
        offset /= shape.at[axis]->high;
    }
    return position;
}

// Works out a nest's elements one by one. With `traced` they may read data: see fold_trace.
typedef struct {
    const Nest *nest;
    Map *traced; // by tensor: its elements, or itself if it has none to give
    int depth;   // of the tensors that are being traced
} Substitution;

static const Expr *trace_elements(Tensor *tensor, const Substitution *outer);

static Expr reload(Expr e, void *data) {
    const Substitution *substitution = data;
    if (e->op != OP_LOAD)
        return e;
    Tensor *tensor = e->tensor;
    if (substitution->traced && expr_is_constant(load_offset(e)) && load_is_in_bounds(e)) {
        const Expr *elements = trace_elements(tensor, substitution);
        if (elements)
            return elements[load_offset(e)->low];
    }
    return expr_load(tensor, load_position(e));
}

// A load at a fixed position may be older than its tensor's elements, so it is made again.
static Expr value_at(const Substitution *substitution, Expr e, const Tuple *point) {
    e = expr_substitute(e, point);
    return e->has & HAS_LOAD ? expr_rewrite(e, reload, (void *)substitution) : e;
}

static bool is_element(const Substitution *substitution, Expr e) {
    if (substitution->traced)
        return !(e->has & HAS_CALL) && e->depth <= MAX_TRACED_DEPTH;
    return !(e->has & (HAS_LOAD | HAS_CALL)) && e->depth <= MAX_ELEMENT_DEPTH;
}

// `total` after the nest's term at one point. NULL if that is no element.
static Expr combine_term(const Substitution *substitution, Expr total, const Tuple *point) {
    const Nest *nest = substitution->nest;
    Expr guard = value_at(substitution, nest->guard, point);
    if (expr_equals(guard, 0))
        return total;
    Expr term = value_at(substitution, nest->body, point);
    if (nest->combine != COMBINE_ASSIGN)
        term = expr_cast(expr_binary(combine_op(nest->combine), total, term), total->dtype);
    total = expr_select(guard, term, total);
    return is_element(substitution, total) ? total : NULL;
}

static bool substitute_cells(const Substitution *substitution, Expr *elements) {
    const Nest *nest = substitution->nest;
    int64_t terms = shape_max_count(tuple_slice(nest->box, nest->kept, nest->box.rank));
    Shape kept = tuple_slice(nest->box, 0, nest->kept);
    for (int64_t cell = 0; cell < shape_max_count(kept); cell++) {
        Tuple position = constant_position(nest->pool, kept, cell);
        Expr result = value_at(substitution, nest_result(nest), &position);
        if (nest_is_reduction(nest)) {
            Expr total = nest->initial;
            for (int64_t k = 0; k < terms && total; k++) {
                Tuple point = constant_position(nest->pool, nest->box, cell * terms + k);
                total = combine_term(substitution, total, &point);
            }
            if (!total)
                return false;
            result = expr_replace(result, expr_accumulator(nest->pool, total->dtype), total);
        }
        if (!is_element(substitution, result))
            return false;
        elements[cell] = expr_cast(result, nest->output->dtype);
    }
    return true;
}

static bool substitute_scatter(const Substitution *substitution, Expr *elements) {
    const Nest *nest = substitution->nest;
    int64_t count = shape_max_count(nest->base->shape);
    for (int64_t k = 0; k < count; k++)
        elements[k] =
            reload(expr_load(nest->base, constant_position(nest->pool, nest->base->shape, k)),
                   (void *)substitution);
    Index store = store_offset(nest);
    for (int64_t k = 0; k < shape_max_count(nest->box); k++) {
        Tuple point = constant_position(nest->pool, nest->box, k);
        if (expr_equals(value_at(substitution, nest->guard, &point), 0))
            continue;
        Index offset = value_at(substitution, store, &point);
        if (!expr_is_constant(offset) || offset->low < 0 || offset->low >= count)
            return false;
        elements[offset->low] = combine_term(substitution, elements[offset->low], &point);
        if (!elements[offset->low])
            return false;
    }
    return true;
}

// NULL if one of them is no element.
static Expr *substitute(const Substitution *substitution) {
    const Nest *nest = substitution->nest;
    Expr *elements = NEW(nest->pool->context, Expr, shape_max_count(nest->output->shape));
    bool is_known = (nest->base ? substitute_scatter : substitute_cells)(substitution, elements);
    return is_known ? elements : NULL;
}

// Sets a tensor's `elements`, or its `data` if they all turn out to be constant.
static bool substitute_elements(Tensor *tensor) {
    Context *context = tensor->pool->context;
    int64_t count = shape_max_count(tensor->shape), constants = 0;
    const Expr *elements = substitute(&(Substitution){.nest = &tensor->writer->nest});
    if (!elements)
        return false;
    while (constants < count && expr_is_constant(elements[constants]))
        constants++;
    if (constants < count) {
        tensor->elements = elements;
        return true;
    }
    void *data = allocate(context, (size_t)tensor_max_bytes(tensor), 1);
    for (int64_t k = 0; k < count; k++)
        scalar_write(data, tensor->dtype, k, elements[k]->value);
    tensor->data = data;
    tensor->is_static = true;
    return true;
}

// Whether one nest, with a fixed box of few points, defines all of it.
static bool is_enumerable(const Tensor *tensor, int64_t most_points) {
    const Node *writer = tensor->writer;
    return writer && writer->kind == NODE_NEST && tensor->role == TENSOR_INTERNAL &&
           shape_is_fixed(tensor->shape) && shape_is_fixed(writer->nest.box) &&
           shape_max_count(tensor->shape) <= most_points &&
           shape_max_count(writer->nest.box) <= most_points &&
           (writer->nest.base || nest_is_whole(&writer->nest));
}

void fold_if_small(Tensor *tensor) {
    if (!is_enumerable(tensor, tensor->is_static ? SMALL_WORK : SMALL_COUNT) ||
        shape_max_count(tensor->shape) > SMALL_COUNT)
        return;
    FOR_EACH_OF (input, node_inputs(tensor->pool->context, tensor->writer))
        if (!input->data && !input->elements)
            return;
    if (tensor->is_static)
        tensor->data = evaluate_tensor(tensor, false);
    else
        substitute_elements(tensor);
}

// A tensor that is still to be worked out.
typedef struct {
    Tensor *tensor;
    TensorList inputs;
    int visited; // how many of the inputs
    int readers; // that are still to be worked out
    void *owned; // a large buffer that is freed after its last reader
} Pending;

typedef struct {
    LIST(Pending *) order; // each after its inputs
    Map pending;           // by tensor
} Cone;

static Pending *add_pending(Cone *cone, Tensor *tensor) {
    Context *context = tensor->pool->context;
    Pending *pending = NEW(context, Pending, 1);
    pending->tensor = tensor;
    pending->inputs = node_inputs(context, tensor->writer);
    map_put_pointer(context, &cone->pending, tensor, pending);
    return pending;
}

static bool is_given_up(const Tensor *tensor) {
    return map_get_pointer(&tensor->pool->folding.given_up, tensor);
}

static void give_up(const Tensor *tensor) {
    map_put_pointer(tensor->pool->context, &tensor->pool->folding.given_up, tensor, tensor);
}

// Finds the unknown tensors of the root's kind, static or not, that it depends on. Returns false
// if one of them cannot be worked out.
static bool find_cone(Cone *cone, Tensor *root) {
    Context *context = root->pool->context;
    LIST(Pending *) stack = {0};
    PUSH(context, stack, add_pending(cone, root));
    while (stack.count) {
        Pending *top = stack.items[stack.count - 1];
        if (top->visited == top->inputs.count) {
            PUSH(context, cone->order, top);
            stack.count--;
            continue;
        }
        Tensor *input = top->inputs.items[top->visited++];
        if (input->data || input->elements || input->is_static != root->is_static)
            continue;
        if (is_given_up(input) || (!input->is_static && !is_enumerable(input, SMALL_WORK))) {
            FOR_EACH (reader, stack) // so that a long chain is not searched again from each link
                give_up(reader->tensor);
            return false;
        }
        Pending *pending = map_get_pointer(&cone->pending, input);
        if (!pending) {
            pending = add_pending(cone, input);
            PUSH(context, stack, pending);
        }
        pending->readers++;
    }
    return true;
}

static void evaluate_pending(const Cone *cone, Pending *pending) {
    Tensor *tensor = pending->tensor;
    const Nest *nest = &tensor->writer->nest;
    const void *view = viewed_data(nest);
    Pending *source = view ? map_get_pointer(&cone->pending, nest->body->tensor) : NULL;
    if (view && (!source || !source->owned)) {
        tensor->data = view;
        return;
    }
    bool is_temporary = pending->readers && shape_max_count(tensor->shape) > SMALL_COUNT;
    void *data = evaluate_tensor(tensor, is_temporary);
    tensor->data = data;
    pending->owned = is_temporary ? data : NULL;
}

bool fold_spend(Pool *pool, double points, double bytes) {
    double given = pool->folding.given_bytes;
    if (pool->folding.points + points > BASE_POINTS + POINTS_PER_BYTE * given ||
        pool->folding.bytes + bytes > BASE_BYTES + BYTES_PER_BYTE * given)
        return false;
    pool->folding.points += points;
    pool->folding.bytes += bytes;
    return true;
}

static bool pay_for_cone(Pool *pool, const Cone *cone) {
    double points = 0, bytes = 0;
    FOR_EACH (pending, cone->order) {
        points += (double)shape_max_count(pending->tensor->writer->nest.box);
        bytes += (double)tensor_max_bytes(pending->tensor);
    }
    return fold_spend(pool, points, bytes);
}

const void *fold_data(Tensor *tensor) {
    enum { LARGE_BYTES = 1 << 20 };
    if (tensor->data || !tensor->is_static || is_given_up(tensor))
        return tensor->data;
    Cone cone = {0};
    if (!find_cone(&cone, tensor) || !pay_for_cone(tensor->pool, &cone)) {
        give_up(tensor);
        return NULL;
    }
    FOR_EACH (pending, cone.order) {
        evaluate_pending(&cone, pending);
        FOR_EACH (input, pending->inputs) {
            Pending *source = map_get_pointer(&cone.pending, input);
            if (source && --source->readers == 0 && source->owned) {
                buffer_free(tensor->pool->context, source->owned);
                input->data = NULL;
            }
        }
    }
    if (tensor_max_bytes(tensor) >= LARGE_BYTES)
        file_drop_pages(tensor->pool->mapper);
    return tensor->data;
}

static bool substitute_cone(Tensor *tensor) {
    Cone cone = {0};
    if (!is_enumerable(tensor, SMALL_WORK) || !find_cone(&cone, tensor))
        return false;
    FOR_EACH (pending, cone.order) {
        FOR_EACH (input, pending->inputs)
            if (input->is_static && !fold_data(input))
                return false;
        if (!substitute_elements(pending->tensor))
            return false;
    }
    return true;
}

const Expr *fold_elements(Tensor *tensor) {
    if (!tensor->elements && !tensor->is_static && !substitute_cone(tensor))
        return NULL;
    if (!tensor->is_static)
        return tensor->elements;
    int64_t count = shape_max_count(tensor->shape);
    const void *data = count <= MAX_LISTED_ELEMENTS ? fold_data(tensor) : NULL;
    if (!data)
        fail(tensor->pool->context,
             "%s decides a shape, but is too large or takes too long to work out at compile time; "
             "give it as a small constant",
             tensor->name ? tensor->name : "a tensor");
    Expr *elements = NEW(tensor->pool->context, Expr, count);
    for (int64_t k = 0; k < count; k++)
        elements[k] =
            expr_constant(tensor->pool, tensor->dtype, scalar_read(data, tensor->dtype, k));
    return elements;
}

// Sums of products are the model's layers, and not arithmetic on sizes.
static const Expr *trace_elements(Tensor *tensor, const Substitution *outer) {
    const void *known = map_get_pointer(outer->traced, tensor);
    if (known)
        return known == tensor ? NULL : known;
    const Expr *elements = NULL;
    if (tensor->is_static && shape_max_count(tensor->shape) <= SMALL_WORK)
        fold_data(tensor);
    else if (is_enumerable(tensor, MAX_TRACED_POINTS) && outer->depth < MAX_TRACED_DEPTH &&
             !nest_is_sum_of_products(&tensor->writer->nest))
        elements =
            substitute(&(Substitution){&tensor->writer->nest, outer->traced, outer->depth + 1});
    map_put_pointer(tensor->pool->context, outer->traced, tensor,
                    elements ? (const void *)elements : tensor);
    return elements;
}

const Expr *fold_trace(Tensor *tensor) {
    int64_t count = shape_max_count(tensor->shape);
    Expr *elements = NEW(tensor->pool->context, Expr, count);
    Substitution substitution = {.traced = &(Map){0}};
    for (int64_t k = 0; k < count; k++)
        elements[k] = reload(expr_load(tensor, constant_position(tensor->pool, tensor->shape, k)),
                             &substitution);
    return elements;
}
