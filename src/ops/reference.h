// What is generated from the operator table: the manual, and a JSON Schema for editors.
#ifndef GRAPHCC_OPS_REFERENCE_H
#define GRAPHCC_OPS_REFERENCE_H

#include "base/text.h"
#include "ir/function.h"

// For a terminal: the names of all operators by family, or all about the one named.
void append_operator_list(Text *text);
void append_operator_help(Text *text, const char *name);

// docs/operators.md
void append_operator_manual(Text *text);
// docs/graph.schema.json, and the operators of `user_code` unless that is NULL.
void append_graph_schema(Text *text, const UserCode *user_code);

#endif
