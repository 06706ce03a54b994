// The work that a program does at given sizes.
#include "api/objects.h"
#include "schedule/work.h"

typedef struct {
    const int64_t *sizes;
    int step;
    graphcc_cost *total;
} Request;

static void add_up(void *self, const void *arguments) {
    graphcc_program *program = self;
    const Request *request = arguments;
    Context *context = &program->handle.context;
    const Schedule *schedule = program->schedule;
    require_argument(context, request->total, "the place for the result");
    if (request->step < -1 || request->step >= schedule->steps.count)
        fail_as(context, FAILURE_USAGE, "the program has no step %d", request->step);
    *request->total = (graphcc_cost){0};
    int end = request->step < 0 ? schedule->steps.count : request->step + 1;
    for (int k = request->step < 0 ? 0 : request->step; k < end; k++) {
        Cost cost =
            step_cost(context, &schedule->steps.items[k], schedule->graph->symbols, request->sizes);
        request->total->flops += cost.flops;
        request->total->bytes += cost.bytes;
    }
}

graphcc_status program_cost(graphcc_program *program, const int64_t *sizes, int step,
                            graphcc_cost *cost, graphcc_error *error) {
    return handle_call(program, add_up, &(Request){sizes, step, cost}, error);
}
