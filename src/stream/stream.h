// --stream: what a graph that runs block by block adds to its interface.
#ifndef GRAPHCC_STREAM_STREAM_H
#define GRAPHCC_STREAM_STREAM_H

#include "ir/graph.h"

// The lengths of the whole signal that the model is built for. Nothing is ever that large: they are
// far enough out that no padding or window is simplified away.
enum { SHORTEST_SIGNAL = 1 << 17, LONGEST_SIGNAL = 1 << 22 };

// A symbol that the context keeps. It starts at 0, and each call that succeeds sets it to `next`.
typedef struct {
    Size symbol, next;
} Counter;

// How an input or an output follows time.
typedef struct {
    int axis;      // -1 if it does not
    int64_t rate;  // its positions in a period
    int64_t delay; // how many zeros come before the first position of an output
} Pace;

typedef struct Stream {
    const char *name;
    Size signal; // what that name means until the pass `stream`: the length of the whole signal
    Size block;  // and from then on

    // The pass sets the rest.
    int64_t period; // the fewest steps of the named size that advance every tensor
    LIST(Counter) counters;
    int state_count;   // how many of the graph's last states are the stream's own
    const Pace *paces; // for each graph_argument
} Stream;

// For builders: whether a size follows the signal's length.
static inline bool is_streamed_size(const Graph *graph, Size size) {
    ExprList symbols = graph->stream ? expr_find(size, OP_SYMBOL) : (ExprList){0};
    return graph->stream && LIST_HAS(symbols, graph->stream->signal);
}

// The value that a call leaves in a symbol that is a counter; otherwise NULL.
static inline Size counter_next(const Graph *graph, Size symbol) {
    for (int k = 0; graph->stream && k < graph->stream->counters.count; k++)
        if (graph->stream->counters.items[k].symbol == symbol)
            return graph->stream->counters.items[k].next;
    return NULL;
}

// How many of the graph's states the user knows of. They come first.
static inline int public_state_count(const Graph *graph) {
    return graph->state_count - (graph->stream ? graph->stream->state_count : 0);
}

#endif
