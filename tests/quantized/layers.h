// Quantized layers as the ONNX operators build them, and data that reaches the ends of its range.
#ifndef GRAPHCC_TESTS_QUANTIZED_LAYERS_H
#define GRAPHCC_TESTS_QUANTIZED_LAYERS_H

#include "schedule/kernel.h"
#include "tests/support/graphs.h"
#include "tests/support/ir.h"

typedef enum {
    FILL_RANDOM,  // any level
    FILL_ENDS,    // the least or the greatest, at random
    FILL_HIGHEST, // the greatest
} Fill;

// How an operand is quantized. A zero point of PER_CHANNEL gives each slice of axis 0 its own.
enum { PER_CHANNEL = 1000 };
typedef struct {
    DType dtype;
    int zero;
} Levels;

// What a layer does with its sums.
typedef enum {
    RESULT_SUMS,     // gives them as int32
    RESULT_REALS,    // dequantizes its operands first, and gives floats
    RESULT_LEVELS,   // quantizes those again, to the input's type
    RESULT_RESCALED, // makes such levels as TFLite does, with a random scale for each channel
} Result;

typedef struct {
    int batch, channels, height, width;
    int filters, kernel, stride, dilation, pad, groups;
    Levels input, weights;
    Result result;
    bool is_channels_first; // in the graph's input and output
} Convolution;

typedef struct {
    Graph *graph;
    Random random;
    Fill fill;
} Maker;

Tensor *level_input(Maker *maker, DType dtype, Shape shape);
Tensor *level_constant(Maker *maker, DType dtype, Shape shape);
// Scales are powers of two, so that floats hold every step exactly while sums are below 2^24.
Tensor *dequantized(Maker *maker, Tensor *x, int zero, DType dtype);
Tensor *quantized(Maker *maker, Tensor *x, Levels levels, double scale);
void add_output(Maker *maker, Tensor *value);

// Each appends an output. The weights of a product are [columns, depth].
void add_convolution(Maker *maker, const Convolution *c);
void add_product(Maker *maker, Tensor *x, Tensor *weights, int input_zero, int weight_zero,
                 Result result);

// Scales an integer by about `scale`, differently along a channel, and gives levels.
Expr rescaled_level(Maker *maker, Expr value, Index channel, double scale, DType dtype);

// Evaluates the graph on filled inputs, compiles it, and expects the engine to give the same bits.
const Schedule *expect_exact(Maker *maker, const PassOptions *options, Engine engine,
                             const int64_t *sizes);
int count_routine(const Schedule *schedule, const Routine *routine);

#endif
