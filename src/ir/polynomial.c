// Sums and products of indices. Terms and factors are kept in order of id, so that equal
// polynomials are one node.
#include "ir/polynomial.h"

#include "base/integer.h"

enum { MAX_TERMS = 256, MAX_DEGREE = 64 };

static _Noreturn void fail_too_large(Pool *pool) {
    fail(pool->context, "a size or an index is too large");
}

static int64_t exact_add(Pool *pool, int64_t a, int64_t b) {
    int64_t sum = 0;
    if (__builtin_add_overflow(a, b, &sum))
        fail_too_large(pool);
    return sum;
}

static int64_t exact_multiply(Pool *pool, int64_t a, int64_t b) {
    int64_t product = 0;
    if (__builtin_mul_overflow(a, b, &product))
        fail_too_large(pool);
    return product;
}

Index index_constant(Pool *pool, int64_t value) {
    bool is_small = value >= 0 && value < SMALL_INTEGERS;
    if (is_small && pool->small_integers[value])
        return pool->small_integers[value];
    Index constant = expr_constant(pool, DTYPE_INT64, (Scalar){.integer = value});
    if (is_small)
        pool->small_integers[value] = constant;
    return constant;
}

static Index finish(Pool *pool, ExprNode *node) {
    node->dtype = DTYPE_INT64;
    if (node->low == INT64_MIN || node->high == INT64_MAX)
        fail_too_large(pool);
    return node->low == node->high ? index_constant(pool, node->low) : expr_intern(pool, node);
}

Index index_atom(Op op, Expr a, Expr b, int64_t low, int64_t high) {
    ExprNode node = {.op = op, .count = 2, .operands = (Expr[]){a, b}, .low = low, .high = high};
    return finish(a->pool, &node);
}

Size index_symbol(Pool *pool, const char *name, int64_t low, int64_t high) {
    ExprNode node = {.op = OP_SYMBOL, .name = name, .low = low, .high = high};
    node.value.integer = pool->expr_count; // no two symbols are equal
    return finish(pool, &node);
}

Index index_variable(int axis, Size extent) {
    ExprNode node = {.op = OP_VARIABLE, .count = 1, .operands = &extent, .value.integer = axis};
    node.high = larger(extent->high, 1) - 1;
    return finish(extent->pool, &node);
}

int index_term_count(Index a) { return a->op == OP_SUM ? a->count : !expr_is_constant(a); }

Term index_term(Index a, int position) {
    return a->op == OP_SUM ? (Term){a->factors[position], a->operands[position]} : (Term){1, a};
}

int64_t index_constant_term(Index a) {
    return a->op == OP_SUM || expr_is_constant(a) ? a->value.integer : 0;
}

// a + factor * b.
static Index combine(Index a, int64_t factor, Index b) {
    Pool *pool = a->pool;
    ENSURE(pool->context, expr_is_index(a) && expr_is_index(b));
    if (factor == 0 || index_is(b, 0))
        return a;
    if (factor == 1 && index_is(a, 0))
        return b;
    Index products[MAX_TERMS];
    int64_t factors[MAX_TERMS];
    ExprNode sum = {.op = OP_SUM, .operands = products, .factors = factors};
    sum.low = sum.high = sum.value.integer = exact_add(
        pool, index_constant_term(a), exact_multiply(pool, factor, index_constant_term(b)));
    int a_count = index_term_count(a), b_count = index_term_count(b);
    for (int i = 0, j = 0; i < a_count || j < b_count;) {
        int a_id = i < a_count ? index_term(a, i).product->id : INT32_MAX;
        int b_id = j < b_count ? index_term(b, j).product->id : INT32_MAX;
        Term term = a_id <= b_id ? index_term(a, i++) : (Term){0, index_term(b, j).product};
        if (b_id <= a_id)
            term.factor = exact_add(pool, term.factor,
                                    exact_multiply(pool, factor, index_term(b, j++).factor));
        if (!term.factor)
            continue;
        if (sum.count == MAX_TERMS)
            fail_too_large(pool);
        int64_t at_low = exact_multiply(pool, term.factor, term.product->low);
        int64_t at_high = exact_multiply(pool, term.factor, term.product->high);
        sum.low = exact_add(pool, sum.low, smaller(at_low, at_high));
        sum.high = exact_add(pool, sum.high, larger(at_low, at_high));
        products[sum.count] = term.product;
        factors[sum.count++] = term.factor;
    }
    if (sum.count == 0)
        return index_constant(pool, sum.value.integer);
    if (sum.count == 1 && factors[0] == 1 && sum.value.integer == 0)
        return products[0];
    return finish(pool, &sum);
}

Index index_add(Index a, Index b) { return combine(a, 1, b); }
Index index_subtract(Index a, Index b) { return combine(a, -1, b); }
Index index_offset(Index a, int64_t amount) {
    return combine(a, amount, index_constant(a->pool, 1));
}
Index index_scale(Index a, int64_t factor) {
    return combine(index_constant(a->pool, 0), factor, a);
}

static int atom_count(Index product) {
    return product->op == OP_PRODUCT ? product->count : !expr_is_constant(product);
}

static Index atom_at(Index product, int position) {
    return product->op == OP_PRODUCT ? product->operands[position] : product;
}

static Index make_product(Pool *pool, const Index *atoms, int count) {
    if (count <= 1)
        return count ? atoms[0] : index_constant(pool, 1);
    ExprNode node = {.op = OP_PRODUCT, .count = count, .operands = atoms, .low = 1, .high = 1};
    for (int k = 0; k < count; k++) {
        int64_t a = exact_multiply(pool, node.low, atoms[k]->low);
        int64_t b = exact_multiply(pool, node.low, atoms[k]->high);
        int64_t c = exact_multiply(pool, node.high, atoms[k]->low);
        int64_t d = exact_multiply(pool, node.high, atoms[k]->high);
        node.low = smaller(smaller(a, b), smaller(c, d));
        node.high = larger(larger(a, b), larger(c, d));
    }
    return finish(pool, &node);
}

static Index multiply_products(Index a, Index b) {
    Index atoms[MAX_DEGREE];
    int a_count = atom_count(a), b_count = atom_count(b), count = 0;
    if (a_count + b_count > MAX_DEGREE)
        fail_too_large(a->pool);
    for (int i = 0, j = 0; i < a_count || j < b_count;) {
        bool from_a = j == b_count || (i < a_count && atom_at(a, i)->id <= atom_at(b, j)->id);
        atoms[count++] = from_a ? atom_at(a, i++) : atom_at(b, j++);
    }
    return make_product(a->pool, atoms, count);
}

Index product_without(Index product, Index divisor) {
    Index atoms[MAX_DEGREE];
    int count = 0, matched = 0;
    for (int k = 0; k < atom_count(product); k++) {
        if (matched < atom_count(divisor) && atom_at(product, k) == atom_at(divisor, matched))
            matched++;
        else
            atoms[count++] = atom_at(product, k);
    }
    return matched == atom_count(divisor) ? make_product(product->pool, atoms, count) : NULL;
}

Index index_multiply(Index a, Index b) {
    Index result = index_scale(a, index_constant_term(b));
    for (int j = 0; j < index_term_count(b); j++) {
        Term right = index_term(b, j);
        Index partial = index_scale(right.product, index_constant_term(a));
        for (int i = 0; i < index_term_count(a); i++) {
            Term left = index_term(a, i);
            partial = combine(partial, left.factor, multiply_products(left.product, right.product));
        }
        result = combine(result, right.factor, partial);
    }
    return result;
}

Size index_stride(Index a, int axis) {
    if (a->has & HAS_ACCUMULATOR) // which differs from point to point
        return NULL;
    Size stride = index_constant(a->pool, 0);
    for (int k = 0; k < index_term_count(a); k++) {
        Term term = index_term(a, k);
        if (!(term.product->axes & axis_bit(axis)))
            continue;
        Index rest = NULL;
        for (int i = 0; i < atom_count(term.product); i++) {
            Index atom = atom_at(term.product, i);
            if (atom->op == OP_VARIABLE && atom->value.integer == axis)
                rest = product_without(term.product, atom);
        }
        if (!rest || rest->axes || (rest->has & HAS_LOAD))
            return NULL;
        stride = combine(stride, term.factor, rest);
    }
    return stride;
}

bool index_is_affine(Index a, Axes axes) {
    for (axes &= a->axes; axes; axes &= axes - 1)
        if (!index_stride(a, __builtin_ctzll(axes)))
            return false;
    return true;
}

static int count_divisions(Index a) {
    int count = 0;
    for (int k = 0; k < index_term_count(a); k++) {
        Index product = index_term(a, k).product;
        count += product->axes && (product->has & HAS_DIVISION);
    }
    return count;
}

// `a` with one remainder x % d written as x - d * (x / d), if that cancels a quotient.
static Index recombine_once(Index a) {
    for (int k = 0; k < index_term_count(a); k++) {
        Term term = index_term(a, k);
        for (int i = 0; i < atom_count(term.product); i++) {
            Index atom = atom_at(term.product, i);
            if (atom->op != OP_MODULO)
                continue;
            Index x = atom->operands[0], size = atom->operands[1];
            Index expanded = index_subtract(x, index_multiply(size, index_divide(x, size)));
            Index change =
                index_multiply(product_without(term.product, atom), index_subtract(expanded, atom));
            Index candidate = combine(a, term.factor, change);
            if (count_divisions(candidate) < count_divisions(a))
                return candidate;
        }
    }
    return NULL;
}

Index index_recombine(Index a) {
    for (Index simpler = a; simpler; simpler = recombine_once(a))
        a = simpler;
    return a;
}
