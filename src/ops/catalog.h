// Finding rows of the operator table.
#ifndef GRAPHCC_OPS_CATALOG_H
#define GRAPHCC_OPS_CATALOG_H

#include "base/map.h"
#include "ir/function.h"
#include "ops/operator.h"

// The rows by the names that models use. Start one with `Catalog catalog = {.context = context}`.
typedef struct {
    Context *context;
    const UserCode *user_code; // or NULL
    Map rows;
    StringList names;
} Catalog;

// The domain of an ONNX operator's name: "" for "onnx.Conv". NULL for any other operator.
const char *operator_domain(Context *context, const char *op);
bool operator_is_tflite(const char *op);

// The row that applies at a version of the operator's domain, or NULL.
const Operator *catalog_find(Catalog *catalog, const char *op, int version);
// The end of a message about an operator that was not found: `; did you mean "relu"?`
const char *catalog_advice(Catalog *catalog, const char *op);
// Of every operator, each once.
StringList catalog_names(Catalog *catalog);

#endif
