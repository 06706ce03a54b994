// Room for the next value of each state. A run may fail late, so the caller copies these into its
// context only afterwards.
#include "base/integer.h"
#include "passes/passes.h"

void plan_next_states(Schedule *schedule) {
    for (int k = 0; k < schedule->graph->state_count; k++) {
        const Tensor *next = graph_next_state(schedule->graph, k);
        int64_t offset = round_up(schedule->workspace_bytes, BUFFER_ALIGNMENT);
        schedule->buffers[next->id].offset = offset;
        schedule->workspace_bytes = offset + round_up(tensor_max_bytes(next), BUFFER_ALIGNMENT);
        schedule->live_bytes += tensor_max_bytes(next);
    }
}
