// Interning: one node for each distinct expression.
#include <string.h>

#include "base/map.h"
#include "ir/graph.h"

// Walks over expressions recurse, so their depth is limited. Passes stay far below this.
enum { MAX_EXPR_DEPTH = 2000 };

typedef struct Slot {
    uint64_t hash;
    Expr node; // NULL if the slot is free
} Slot;

Pool *pool_new(Context *context) {
    Pool *pool = NEW(context, Pool, 1);
    pool->context = context;
    return pool;
}

// A tensor goes by its address, since the stand-ins for one share its id.
static uint64_t hash_node(const ExprNode *node) {
    uint64_t hash = hash_word(node->op << 8 | node->dtype, (uintptr_t)node->tensor);
    hash = hash_word(hash, (uint64_t)node->value.integer);
    for (int k = 0; k < node->count; k++) {
        hash = hash_word(hash, (uintptr_t)node->operands[k]);
        if (node->factors)
            hash = hash_word(hash, (uint64_t)node->factors[k]);
    }
    return hash_word(hash, 0);
}

static bool same_node(const ExprNode *a, const ExprNode *b) {
    if (a->op != b->op || a->dtype != b->dtype || a->count != b->count ||
        a->value.integer != b->value.integer || a->tensor != b->tensor)
        return false;
    for (int k = 0; k < a->count; k++)
        if (a->operands[k] != b->operands[k] || (a->factors && a->factors[k] != b->factors[k]))
            return false;
    return true;
}

static Slot *find_slot(const Pool *pool, const ExprNode *node, uint64_t hash) {
    for (uint64_t probe = hash;; probe++) {
        Slot *slot = &pool->slots[probe & (uint64_t)(pool->capacity - 1)];
        if (!slot->node || (slot->hash == hash && same_node(slot->node, node)))
            return slot;
    }
}

static void grow(Pool *pool) {
    Slot *old = pool->slots;
    int old_capacity = pool->capacity;
    if (old_capacity > INT32_MAX / 2)
        fail_as(pool->context, FAILURE_MEMORY, "out of memory");
    int capacity = old_capacity ? old_capacity * 2 : 1024;
    size_t bytes = (size_t)capacity * sizeof *old;
    pool->slots = memset(buffer_allocate(pool->context, bytes), 0, bytes);
    pool->capacity = capacity;
    for (int k = 0; k < old_capacity; k++)
        if (old[k].node)
            *find_slot(pool, old[k].node, old[k].hash) = old[k];
    buffer_free(pool->context, old);
}

unsigned op_flags(Op op) {
    switch (op) {
    case OP_LOAD: return HAS_LOAD;
    case OP_SYMBOL: return HAS_SYMBOL;
    case OP_ACCUMULATOR: return HAS_ACCUMULATOR;
    case OP_CALL: return HAS_CALL;
    case OP_QUOTIENT:
    case OP_MODULO: return HAS_DIVISION;
    default: return 0;
    }
}

Expr expr_intern(Pool *pool, const ExprNode *node) {
    Context *context = pool->context;
    if (pool->expr_count >= pool->capacity / 2)
        grow(pool);
    uint64_t hash = hash_node(node);
    Slot *slot = find_slot(pool, node, hash);
    if (slot->node)
        return slot->node;

    ExprNode *made = duplicate(context, node, 1, sizeof *node);
    if (node->count)
        made->operands = duplicate(context, node->operands, (size_t)node->count, sizeof(Expr));
    if (node->factors)
        made->factors = duplicate(context, node->factors, (size_t)node->count, sizeof(int64_t));
    made->pool = pool;
    made->axes = node->op == OP_VARIABLE ? axis_bit((int)node->value.integer) : 0;
    made->has = op_flags(node->op);
    for (int k = 0; k < node->count; k++) {
        Expr operand = node->operands[k];
        made->axes |= operand->axes;
        made->has |= operand->has & (node->op == OP_VARIABLE ? HAS_SYMBOL : ~0u);
        if (operand->depth >= made->depth)
            made->depth = operand->depth + 1;
    }
    if (made->depth > MAX_EXPR_DEPTH)
        fail(context, "an expression is nested more than %d deep", MAX_EXPR_DEPTH);
    made->id = pool->expr_count++;
    *slot = (Slot){hash, made};
    return made;
}
