// The parts of the generated API's functions that are the same on every platform.
#ifndef GRAPHCC_EMIT_RUN_H
#define GRAPHCC_EMIT_RUN_H

#include "emit/interface.h"
#include "emit/writer.h"

// graphcc_is_bad, for pointers, and graphcc_is_ours, for weights from a file.
void append_test_helpers(Text *text, const Interface *interface);
// Goes on with a condition: " || " and the test that an argument is bad, for each.
void append_argument_tests(Text *text, const Interface *interface, bool on_device);
// Returns if a size of the context is out of bounds.
void append_size_tests(Text *text, const Interface *interface);
// Declares `sizes`, with those that the caller has set.
void append_sizes(Text *text, const Interface *interface);

// A writer to which the symbols are `sizes`.
Writer writer_of_sizes(const Graph *graph);
// The lines that empty the growing states, and zero the counters of a stream.
void append_empty_lengths(Text *text, const Interface *interface);
// What a call leaves in the context, given its `status`. Between these, write how a call that
// succeeds keeps its states.
Writer begin_results(const Interface *interface);
void end_results(Text *text, const Interface *interface, Writer *writer);

#endif
