// Generated C has a method's whole shape as constants. For the tcc engine each method is compiled a
// few times, with those fields constant that are usually the same.
#ifndef GRAPHCC_EMIT_STRIPS_VARIANTS_H
#define GRAPHCC_EMIT_STRIPS_VARIANTS_H

#include "runtime/formats.h"

// Each outline has the constants of the ones after it.
typedef enum {
    MATRIX,   // one axis of rows, and no taps
    UNPADDED, // no tap is skipped
    PLANAR,   // two axes, and a contiguous depth
    GENERAL,
} Outline;

// In place of a format: int8 or uint8; and any.
enum { LEVELS = -1, GIVEN = -2 };
// And blocks, of so many bits less than BLOCKS.
enum { BLOCKS = -10, BLOCKS_2 = BLOCKS - 2, BLOCKS_4 = BLOCKS - 4, BLOCKS_8 = BLOCKS - 8 };

// VARIANT(method, outline, format of the input, of the weights, the most rows and vectors in a
// tile) A call takes the first that fits.
// clang-format off
#define NARROW_VARIANTS(format, ...) \
    VARIANT(matmul, GENERAL, GK_FLOAT32, format, GK_ROWS, GK_VECTORS) \
    VARIANT(matvec, GENERAL, GK_FLOAT32, format, 1, GK_WIDE)
#define POOL_VARIANTS(pool) \
    VARIANT(pool, PLANAR, GK_FLOAT32, GK_FLOAT32, 1, GK_CHANNEL_VECTORS) \
    VARIANT(pool, PLANAR, LEVELS, GK_FLOAT32, 1, GK_CHANNEL_VECTORS) \
    VARIANT(pool, GENERAL, GK_FLOAT32, GK_FLOAT32, 1, GK_CHANNEL_VECTORS) \
    VARIANT(pool, GENERAL, GIVEN, GK_FLOAT32, 1, GK_CHANNEL_VECTORS)
#define BLOCK_VARIANTS(format) \
    VARIANT(blocks_by_levels, GENERAL, GK_FLOAT32, format, GK_BLOCK_ROWS, GK_BLOCK_VECTORS) \
    VARIANT(blocks_by_floats, GENERAL, GK_FLOAT32, format, GK_BLOCK_ROWS, GK_BLOCK_VECTORS)
#define VARIANTS \
    BLOCK_VARIANTS(BLOCKS_2) BLOCK_VARIANTS(BLOCKS_4) BLOCK_VARIANTS(BLOCKS_8) \
    VARIANT(matmul, MATRIX, GK_FLOAT32, GK_FLOAT32, GK_ROWS, GK_VECTORS) \
    VARIANT(matmul, UNPADDED, GK_FLOAT32, GK_FLOAT32, GK_ROWS, GK_VECTORS) \
    VARIANT(matvec, MATRIX, GK_FLOAT32, GK_FLOAT32, 1, GK_WIDE) \
    NARROW_VARIANTS(GK_FLOAT32, ) GK_WEIGHT_FORMATS(NARROW_VARIANTS) \
    VARIANT(paired, GENERAL, GK_FLOAT32, GIVEN, GK_PAIRED_ROWS, GK_VECTORS) \
    VARIANT(winograd, GENERAL, GK_FLOAT32, GK_FLOAT32, 4, 1) \
    VARIANT(matmul_float64, GENERAL, GIVEN, GIVEN, 1, 1) \
    VARIANT(matmul_int32, GENERAL, GIVEN, GIVEN, 1, 1) \
    VARIANT(by_duos, GENERAL, LEVELS, GK_INT8, GK_ROWS, GK_WORD_VECTORS) \
    VARIANT(by_quads, GENERAL, LEVELS, GK_INT8, GK_ROWS, GK_VECTORS) \
    VARIANT(paired_words, GENERAL, LEVELS, GK_INT8, GK_PAIRED_WORD_ROWS, GK_WORD_VECTORS) \
    VARIANT(winograd_words, GENERAL, LEVELS, GK_INT8, 1, 1) \
    VARIANT(depthwise, PLANAR, GK_FLOAT32, GK_FLOAT32, GK_TRAIN, 1) \
    VARIANT(depthwise, GENERAL, GK_FLOAT32, GK_FLOAT32, GK_TRAIN, 1) \
    VARIANT(depthwise, PLANAR, LEVELS, GK_INT8, GK_TRAIN, 1) \
    VARIANT(depthwise, GENERAL, GIVEN, GIVEN, GK_TRAIN, 1) \
    POOL_VARIANTS(pool_sum) POOL_VARIANTS(pool_max) POOL_VARIANTS(pool_min) \
    VARIANT(grouped, PLANAR, GK_FLOAT32, GK_FLOAT32, 1, GK_CHANNEL_VECTORS) \
    VARIANT(grouped, GENERAL, GK_FLOAT32, GIVEN, 1, GK_CHANNEL_VECTORS) \
    VARIANT(stencil, PLANAR, GK_FLOAT32, GK_FLOAT32, 1, GK_CHANNEL_VECTORS) \
    VARIANT(stencil, GENERAL, GK_FLOAT32, GK_FLOAT32, 1, GK_CHANNEL_VECTORS) \
    VARIANT(transpose, GENERAL, GK_FLOAT32, GK_FLOAT32, GK_LANES, 1) \
    VARIANT(transpose, GENERAL, LEVELS, GK_FLOAT32, GK_LANES, 1) \
    VARIANT(transpose, GENERAL, GIVEN, GK_FLOAT32, GK_LANES, 1)
// clang-format on

#endif
