// A chain of nests with large tensors between them runs band by band, so that those tensors stay
// in cache. Rows where windows overlap are kept from the band before, or are computed twice if
// threads are to take bands of their own.
#include "base/integer.h"
#include "passes/passes.h"
#include "tiling/chain.h"
#include "tiling/group.h"

enum { MAX_ADDED_PERCENT = 20 }; // of the chain's time, as if there were no cache

// Every band reads a member's weights again.
static bool can_join(const Node *node, const Uses *uses) {
    return can_be_tiled(node, uses) &&
           (!has_weights(node) ||
            (!node->tuning->transformed && tensor_max_bytes(tuned_weights(&node->nest)->tensor) <=
                                               second_cache(node->nest.pool, 2)));
}

static bool feeds(const Node *node, const Node *next, const Uses *uses) {
    if (!can_join(node, uses) || !can_join(next, uses))
        return false;
    const Uses *use = &uses[node->nest.output->id];
    return tensor_max_bytes(node->nest.output) >= second_cache(node->nest.pool, 16) &&
           !use->is_pinned && use->readers.count == 1 && use->readers.items[0] == next;
}

// Cuts the output's outermost axis ever finer, then the next, until the temporaries fit.
static bool choose_bands(Chain *chain, int first, int last, bool slides) {
    const Node *node = chain->survey->sites.items[last].node;
    const Tensor *output = node->nest.output;
    double whole_cycles = 0;
    for (int position = first; position <= last; position++)
        if (chain_walk(chain, position, position, &(Cutting){0}))
            whole_cycles += chain_cycles(chain);
    Cutting cutting = {.slides = slides};
    for (int k = 0; k < output->shape.rank && cutting.count < MAX_CUTS; k++) {
        if (!(chain->survey->lives[output->id].divisible & axis_bit(k)))
            continue;
        int64_t extent = output->shape.at[k]->high;
        Cut *cut = &cutting.cuts[cutting.count++];
        *cut = (Cut){.along = k, .step = extent};
        for (int64_t bands = 2; cut->step > 1; bands += round_up(ceil_divide(bands, 8), 2)) {
            cut->step = ceil_divide(extent, bands);
            if (chain_walk(chain, first, last, &cutting) &&
                chain_temporary_bytes(chain) <= second_cache(output->pool, 5))
                return chain_cycles(chain) * 100 <= whole_cycles * (100 + MAX_ADDED_PERCENT);
        }
    }
    return false;
}

// The bands' shape decides whether a product is paired, and so how it rounds. That must not depend
// on the number of threads.
static bool can_slide(Node *const *nodes, int count, int threads) {
    for (int k = 0; k < count; k++)
        if (may_be_refined_late(nodes[k]))
            return false;
    return threads <= 1;
}

void bands_pass(Graph *graph) {
    const Uses *uses = find_uses(graph);
    Node **nodes = graph->nodes.items;
    Chain *chain = NULL;
    for (int first = 0, last = 0; first < graph->nodes.count; first = ++last) {
        while (last + 1 < graph->nodes.count && last - first + 1 < MAX_MEMBERS &&
               feeds(nodes[last], nodes[last + 1], uses))
            last++;
        if (last == first)
            continue;
        bool slides = can_slide(nodes + first, last - first + 1, graph->options->threads);
        if (!chain)
            chain = chain_new(survey_nodes(graph, graph->nodes, graph->options->threads));
        while (last > first && !choose_bands(chain, first, last, slides))
            last--;
        Node *group = last > first ? chain_group(chain, slides && chain->has_overlap) : NULL;
        for (int position = first; group && position <= last; position++)
            nodes[position] = position == first ? group : NULL;
    }
    compact_nodes(&graph->nodes);
}
