// The analysis behind the pass `stream`.
//
// Time goes in periods. A signal is a tensor with an axis of rate * length + excess positions,
// where `length` counts the periods of the whole. In period k, it gains the `rate` positions from
// k * rate - delay. So a signal that is delayed starts with negative positions, which mean nothing.
// One whose delay is negative, as after padding, has a lead-in: the positions before period 0.
#ifndef GRAPHCC_STREAM_TIMELINE_H
#define GRAPHCC_STREAM_TIMELINE_H

#include "ir/tensor_set.h"
#include "stream/stream.h"

typedef struct {
    int axis;
    int64_t rate, excess, delay;
    int64_t history;     // how many positions before a block its readers need
    int channels;        // an axis that a product sums over, or -1
    Tensor *lead_in;     // its values, if they are constant
    Tensor *ring;        // that its readers load from, if it has a history
    Index start;         // of the block, in the ring
    int64_t lap;         // the positions after which that repeats
    int order[MAX_AXES]; // of its axes there
} Signal;

// A node that runs along time.
typedef struct {
    Node *node;
    Signal pace;     // its `axis` is that of a nest's box
    Index position;  // the variable or the loop's counter that time is
    ExprList values; // all that it computes
    int64_t settled; // the position from which each period is like the last
} Clock;

typedef struct {
    Graph *graph;
    Stream *stream;
    Size length;
    Map signals;        // by tensor
    Map clocks;         // by node
    TensorSet punctual; // signals that must have no lead-in
    int64_t oldest;     // the number of periods after which the start has no more effect
} Timeline;

// Why a graph cannot be streamed. The node is NULL if it can.
typedef struct {
    const Node *node;
    const char *reason;
} Refusal;

static inline Signal *signal_of(const Timeline *timeline, const Tensor *tensor) {
    return map_get_pointer(&timeline->signals, tensor);
}
static inline Clock *clock_of(const Timeline *timeline, const Node *node) {
    return map_get_pointer(&timeline->clocks, node);
}
// The signal that an expression loads from, or NULL.
static inline Signal *loaded_signal(const Timeline *timeline, Expr e) {
    return e->op == OP_LOAD ? signal_of(timeline, e->tensor) : NULL;
}

// period.c

// Sets the period, and writes every size that depends on the signal's in terms of `length`.
Refusal find_period(Timeline *timeline);
bool uses_length(const Timeline *timeline, Expr e);
// The one axis whose size does; -1 if there is none, and -2 if there are several.
int time_axis(const Timeline *timeline, Shape shape);

// borders.c

// Moves the padding before a window's start into a signal of its own, and gives each call a copy of
// its signals.
void separate_borders(Timeline *timeline);

// clock.c

// Rewrites a node, or just lists its values, for `position` in a signal that goes on and on.
void place_node(const Timeline *timeline, const Clock *clock, Node *node, Index position);
ExprList values_at(const Timeline *timeline, const Clock *clock, Index position, Size length);
// Every expression of a node, with those inside a loop.
ExprList node_values(Context *context, const Node *node);
// The loads of signals that `count` positions from `first` make.
ExprList loads_between(const Timeline *timeline, const Clock *clock, int64_t first, int64_t count);
// A period that is long past the start.
static inline int64_t late_period(const Timeline *timeline) { return timeline->length->low; }

// delays.c

// Finds the signals and the clocks, and gives each the least delay.
Refusal find_delays(Timeline *timeline);

// history.c

// Computes the constant lead-ins, and finds each signal's history.
void find_histories(Timeline *timeline);
// How many positions of the lead-in the readers need.
int64_t needed_lead_in(const Signal *signal);

#endif
