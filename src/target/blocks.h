// A constant matrix of levels of 2, 4 or 8 bits, in which each block of a column's terms has a
// scale. Products and lookups read the same tensors.
#ifndef GRAPHCC_TARGET_BLOCKS_H
#define GRAPHCC_TARGET_BLOCKS_H

#include "ir/graph.h"

// A weight is (level - zero) * scale. A word of four bytes has a column's next 32 / bits terms: the
// first four are the low bits of each byte, and so on. What lies past the matrix is 0.
typedef struct PackedBlocks {
    int64_t columns, terms;
    int bits, span; // of a level; the terms in a block, 16 or a multiple of 32
    Tensor *levels; // uint8[panel, word, column, 4]
    Tensor *scales; // [panel, block, column], of any format
    Tensor *zeros;  // likewise, or NULL if all are `zero`
    int zero;
    bool rounds_rows; // a product may round the other operand to 8 bits, a block at a time
} PackedBlocks;

// Static expressions of the variables of a map over [columns, terms]. The scale and the zero point
// are float32, and change only from one `span` to the next. With a NULL scale, `level` is a float32
// weight, which is still to be rounded to `bits`.
typedef struct {
    Shape shape;
    Expr level, zero, scale;
    int bits, span;
} BlockSource;

// False if folding cannot afford it, or a weight that is to be rounded is not finite.
bool pack_blocks(const BlockSource *source, PackedBlocks *blocks);
// Changes the scales to float16, if that keeps 10 bits of each.
void round_scales(PackedBlocks *blocks);
// The weight as float32.
Expr block_weight(const PackedBlocks *blocks, Index column, Index term);

#endif
