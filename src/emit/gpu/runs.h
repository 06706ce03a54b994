// Loads and stores of four aligned neighbours as one. Every tensor on a GPU starts at 16 bytes.
#ifndef GRAPHCC_EMIT_GPU_RUNS_H
#define GRAPHCC_EMIT_GPU_RUNS_H

#include "emit/writer.h"

// Stands for a tensor's address space, before its parameter's name, until that is known.
#define SPACE_OF "\004"

// Loads now the runs that these values are sure to read, for write_scalar to find.
void load_runs(Writer *writer, ExprList values);
// Stores results[k] at each offset.
void store_runs(Writer *writer, const Tensor *tensor, ExprList offsets);

#endif
