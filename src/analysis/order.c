// Orders nodes so that few bytes are live at once. Each node comes just before its first reader,
// and of a node's operands the one that needs most besides its result is computed first, as in
// Sethi and Ullman's allocation of registers.
#include <stdlib.h>

#include "analysis/survey.h"
#include "base/integer.h"

typedef struct Task {
    Node *node;
    int position;
    LIST(struct Task *) before; // what must run first
    int done;                   // how many of those have been visited
    bool is_awaited, is_visited;
    int64_t result, peak; // bytes, as if no operand were shared
} Task;
typedef LIST(Task *) TaskList;

static int neediest_first(const void *a, const void *b) {
    const Task *left = *(Task *const *)a, *right = *(Task *const *)b;
    int64_t difference = (right->peak - right->result) - (left->peak - left->result);
    return difference ? (difference > 0 ? 1 : -1) : left->position - right->position;
}

static void wait_for(Context *context, Task *task, Task *other) {
    if (!other || other->is_visited)
        return;
    other->is_awaited = true;
    PUSH(context, task->before, other);
}

// `writers` has the last writer so far of each tensor. The writers of one keep their order.
static void link_task(Context *context, Task *task, Task **writers) {
    FOR_EACH_OF (input, node_inputs(context, task->node))
        wait_for(context, task, writers[input->id]);
    FOR_EACH_OF (output, node_outputs(context, task->node)) {
        wait_for(context, task, writers[output->id]);
        writers[output->id] = task;
        task->result += workspace_bytes_of(output);
    }
    if (task->before.count)
        qsort(task->before.items, (size_t)task->before.count, sizeof(Task *), neediest_first);
    int64_t held = 0;
    FOR_EACH (other, task->before) {
        task->peak = larger(task->peak, saturating_add(held, other->peak));
        held += other->result;
    }
    task->peak = larger(task->peak, held + task->result);
}

static void append_depth_first(Context *context, Task *root, NodeList *nodes) {
    TaskList stack = {0};
    PUSH(context, stack, root);
    while (stack.count) {
        Task *task = stack.items[stack.count - 1];
        if (task->done == task->before.count) {
            task->is_visited = true;
            PUSH(context, *nodes, task->node);
            stack.count--;
            continue;
        }
        Task *other = task->before.items[task->done++];
        if (!other->is_visited)
            PUSH(context, stack, other);
    }
}

// No node crosses a check or what sets a size, as it might rely on them.
static bool is_barrier(const Node *node) {
    return node->kind != NODE_NEST && node->kind != NODE_CALL;
}

NodeList order_for_memory(const Graph *graph, NodeList nodes) {
    Context *context = graph->context;
    Task *tasks = NEW(context, Task, nodes.count);
    Task **writers = NEW(context, Task *, graph->pool->tensor_count);
    NodeList ordered = {0};
    int begin = 0;
    FOR_EACH (node, nodes) {
        tasks[node_at] = (Task){.node = node, .position = node_at};
        if (!is_barrier(node))
            link_task(context, &tasks[node_at], writers);
        if (!is_barrier(node) && node_at < nodes.count - 1)
            continue;
        for (; begin <= node_at; begin++)
            if (!tasks[begin].is_awaited)
                append_depth_first(context, &tasks[begin], &ordered);
    }
    return ordered;
}
