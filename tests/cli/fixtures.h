// Small models and data files for the tests of the command line.
#ifndef GRAPHCC_TESTS_CLI_FIXTURES_H
#define GRAPHCC_TESTS_CLI_FIXTURES_H

#include "tests/support/shell.h"

// A folder that holds:
//   dense.json   y = relu(x @ w + b): [[0, 10], [3, 22]] for x.npy; p is the product alone
//   pair.json    sum and difference of a and b, of any length n
//   sized.json   x[batch, length, 3] @ w, by way of [batch * length, 3]
//   gather.json  y = [10, 20, 30][i], which fails for an index out of range
//   x.npy [[1, 2, 3], [4, 5, 6]], a.npy [1, 2], b.npy [10, 20]
Folder sample_folder(Context *context);

// Writes values as a .npy file of a type like "float32[2,3]".
void write_tensor(Folder folder, const char *name, const char *type, const double *values);
#define VALUES(...) ((const double[]){__VA_ARGS__})

// Builds main.c from `body` and `sources` with a compiler, and runs it. The body has a context
// `c`, ready for the model named "model", and asserts.
void expect_program(Folder folder, const char *compiler, const char *sources, const char *body);
#define STRICT "-std=c99 -Wall -Wextra -Werror -O2"

#endif
