// Einstein summation, as a chain of contractions of two operands each.
#include <string.h>

#include "base/integer.h"
#include "base/text.h"
#include "ops/shared/contract.h"
#include "shape/broadcast.h"

// A label is a letter's code. The axes that an ellipsis stands for have the codes below MAX_RANK,
// counted from the right so that they broadcast.
enum { LABEL_COUNT = 128 };

typedef struct {
    Tensor *tensor;
    int rank;
    int labels[MAX_AXES];
} Labelled;

typedef struct {
    Graph *graph;
    const char *equation;
    Size sizes[LABEL_COUNT];
    int uses[LABEL_COUNT]; // by the operands not yet contracted, and by the result
    int ellipsis_rank;
} Einsum;

static _Noreturn void fail_equation(const Einsum *einsum, const char *problem) {
    fail_misfit(einsum->graph->context, "in the equation \"%s\", %s", einsum->equation, problem);
}

static void add_label(const Einsum *einsum, Labelled *term, int label) {
    if (term->rank == MAX_RANK)
        fail_equation(einsum, "a term has too many axes");
    term->labels[term->rank++] = label;
}

static void add_ellipsis(const Einsum *einsum, Labelled *term, int rank) {
    while (rank-- > 0)
        add_label(einsum, term, rank);
}

// `tensor` is NULL for the result's term.
static Labelled read_term(Einsum *einsum, const char *text, Tensor *tensor) {
    Labelled term = {.tensor = tensor};
    const char *dots = strstr(text, "...");
    int letters = (int)strlen(text) - (dots ? 3 : 0);
    int hidden = tensor ? tensor->shape.rank - letters : einsum->ellipsis_rank;
    for (const char *next = text; *next; next++) {
        if (next == dots) {
            add_ellipsis(einsum, &term, hidden);
            einsum->ellipsis_rank = (int)larger(einsum->ellipsis_rank, hidden);
            next += 2;
        } else if ((*next >= 'a' && *next <= 'z') || (*next >= 'A' && *next <= 'Z')) {
            add_label(einsum, &term, *next);
        } else {
            fail_equation(einsum, "a term may hold only letters and one \"...\"");
        }
    }
    if (tensor && term.rank != tensor->shape.rank)
        fail_equation(einsum, format_string(einsum->graph->context, "\"%s\" does not fit: %s", text,
                                            describe_shape(tensor, "its operand")));
    return term;
}

static void count_uses(Einsum *einsum, const Labelled *term, int change) {
    for (int axis = 0; axis < term->rank; axis++)
        einsum->uses[term->labels[axis]] += change;
}

static void bind_sizes(Einsum *einsum, const Labelled *term) {
    for (int axis = 0; axis < term->rank; axis++) {
        Size *size = &einsum->sizes[term->labels[axis]];
        Shape joint = *size ? TUPLE(*size) : (Shape){0};
        if (!broadcast_with(einsum->graph, &joint, TUPLE(term->tensor->shape.at[axis])))
            fail_equation(einsum, format_string(einsum->graph->context,
                                                "axis %d differs from another with its label: %s",
                                                axis, describe_shape(term->tensor, "an operand")));
        *size = joint.at[0];
    }
}

// Without an arrow, the result has the ellipsis and then the letters that occur once.
static Labelled read_result(Einsum *einsum, const char *text) {
    Labelled result = read_term(einsum, text ? text : "...", NULL);
    for (int label = 'A'; !text && label < LABEL_COUNT; label++)
        if (einsum->uses[label] == 1)
            add_label(einsum, &result, label);
    bool seen[LABEL_COUNT] = {false};
    for (int axis = 0; axis < result.rank; axis++) {
        int label = result.labels[axis];
        if (seen[label] || !einsum->sizes[label])
            fail_equation(einsum, "the result's letters must be distinct, and occur in operands");
        seen[label] = true;
    }
    return result;
}

// Sums the product of the terms over the labels that `result` lacks.
static Labelled contract(const Einsum *einsum, const Labelled *terms, int count, Labelled result,
                         DType dtype) {
    Shape shape = {0};
    for (int axis = 0; axis < result.rank; axis++)
        tuple_push(&shape, einsum->sizes[result.labels[axis]]);
    Nest nest = nest_over(einsum->graph->pool, shape);
    Index variables[LABEL_COUNT] = {NULL};
    for (int axis = 0; axis < result.rank; axis++)
        variables[result.labels[axis]] = nest.store.at[axis];
    Expr product = NULL;
    for (int k = 0; k < count; k++) {
        Tuple position = {0};
        for (int axis = 0; axis < terms[k].rank; axis++) {
            int label = terms[k].labels[axis];
            if (!variables[label])
                variables[label] = nest_add_axis(&nest, einsum->sizes[label]);
            tuple_push(&position, variables[label]);
        }
        Expr element = expr_cast(broadcast_load(terms[k].tensor, position), dtype_computed(dtype));
        product = product ? expr_multiply(product, element) : element;
    }
    nest_reduce(&nest, COMBINE_SUM, product);
    result.tensor = graph_add(einsum->graph, &nest, dtype);
    return result;
}

// The labels of a pair that are still needed once it is contracted.
static Labelled surviving_labels(Einsum *einsum, const Labelled *pair) {
    count_uses(einsum, &pair[0], -1);
    count_uses(einsum, &pair[1], -1);
    Labelled result = {0};
    bool seen[LABEL_COUNT] = {false};
    for (int k = 0; k < 2; k++) {
        for (int axis = 0; axis < pair[k].rank; axis++) {
            int label = pair[k].labels[axis];
            if (einsum->uses[label] && !seen[label])
                add_label(einsum, &result, label);
            seen[label] = true;
        }
    }
    count_uses(einsum, &result, 1);
    return result;
}

static char *without_spaces(Context *context, const char *text) {
    char *copy = NEW(context, char, strlen(text) + 1);
    for (char *end = copy; *text; text++)
        if (*text != ' ')
            *end++ = *text;
    return copy;
}

Tensor *build_einsum(Graph *graph, const char *equation, TensorList operands) {
    Einsum einsum = {.graph = graph, .equation = equation};
    char *text = without_spaces(graph->context, equation), *arrow = strstr(text, "->");
    if (arrow)
        *arrow = '\0';
    Labelled *terms = NEW(graph->context, Labelled, operands.count);
    DType dtype = DTYPE_NONE;
    FOR_EACH (operand, operands) {
        size_t length = strcspn(text, ",");
        if ((text[length] == ',') != (operand_at + 1 < operands.count))
            fail_equation(&einsum, "there must be one term for each input");
        terms[operand_at] = read_term(&einsum, copy_string(graph->context, text, length), operand);
        bind_sizes(&einsum, &terms[operand_at]);
        count_uses(&einsum, &terms[operand_at], 1);
        dtype = dtype_common(dtype, operand->dtype);
        text += length + 1;
    }
    Labelled result = read_result(&einsum, arrow ? arrow + 2 : NULL);
    count_uses(&einsum, &result, 1);
    int left = operands.count;
    for (; left > 2; left--, terms++)
        terms[1] =
            contract(&einsum, terms, 2, surviving_labels(&einsum, terms), dtype_computed(dtype));
    return contract(&einsum, terms, left, result, dtype).tensor;
}
