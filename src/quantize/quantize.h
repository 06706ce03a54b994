// graphcc quantize: from a float model to the same one with QuantizeLinear and DequantizeLinear
// around its products. What each node does is read from its nests, so any format and operator
// serves.
#ifndef GRAPHCC_QUANTIZE_QUANTIZE_H
#define GRAPHCC_QUANTIZE_QUANTIZE_H

#include "ops/build.h"
#include "quantize/histogram.h"

// What a node does with its activations.
typedef enum {
    ROLE_LAYER,     // multiplies them by weights, or looks up a table
    ROLE_RESHAPE,   // moves each element to one place
    ROLE_VIEW,      // takes some, or repeats them
    ROLE_PICK,      // chooses among them and zero, as a max pool or a pad does
    ROLE_POINTWISE, // computes from one element of one tensor
    ROLE_POOL,      // sums them
    ROLE_JOIN,      // computes from several
    ROLE_CONCATENATE,
    ROLE_FLOAT, // anything else, such as a norm, a softmax or a product of two
} Role;

// A float32 tensor that depends on the inputs.
typedef struct Activation Activation;
typedef LIST(Activation *) ActivationList;
struct Activation {
    const char *name;
    const Tensor *tensor;
    Activation *root;   // that it is a pointwise function of; maybe itself
    bool is_statistic;  // it comes from a pool, with no layer since
    Activation *region; // one that it is connected to other than through a layer; see plan.c
    int readers;        // the caller counts as one
    bool is_float_region, feeds_layer, follows_float;

    bool is_rounded;  // it gets a QuantizeLinear and a DequantizeLinear,
    bool is_shared;   // which all its readers see, and not just the layers
    Activation *like; // whose encoding it has; maybe itself
    Histogram *histogram;
    Encoding encoding;
};

typedef struct {
    int input; // of the node
    Tensor *tensor;
    int axis;       // that has a scale for each position, or -1
    bool is_summed; // rather than looked up
    Axes taps;      // its axes along which a window slides
} Weights;

typedef struct {
    Array levels, scales;
} Levels;

// A node of the model that gives activations.
typedef struct {
    const ModelNode *node;
    const Origin *origin;
    Role role;
    ActivationList inputs, outputs;
    LIST(Weights) weights;
    ActivationList multiplied; // by those
    int64_t softmax_row;       // if it is a softmax along the last axis, the length of that
    bool stays_float;
} Part;
typedef LIST(Part *) PartList;

typedef struct {
    Context *context;
    const Model *model;
    Map by_name; // of the activations
    ActivationList activations;
    PartList parts, layers; // each after those that it reads
    Map levels;             // of weights, once they are worked out
} Quantizer;

// roles.c

// `options` settle the model's sizes.
Quantizer *quantizer_new(Context *context, const Model *model, BuildOptions options);

// plan.c

// Decides which activations are rounded. It may be called again when more layers stay float, and
// then rounds no others.
void plan_rounding(Quantizer *quantizer, bool rounds_outputs);
// Histogram.row, for an activation under the plan.
int64_t softmax_row(const Quantizer *quantizer, const Activation *activation);

// weights.c

Levels round_weights(Context *context, Weights weights);

// rewrite.c

// The activations have their encodings.
Model *quantized_model(Quantizer *quantizer);
// The float model, with a quantized copy beside each layer. Appends the name of each copy's result.
Model *probing_model(Quantizer *quantizer, StringList *results);
// The model with a copy of each named tensor as a further output. Replaces the names with those.
Model *observed_model(Context *context, const Model *model, StringList names);

#endif
