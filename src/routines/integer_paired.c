// Large integer products by Winograd's inner product: runtime/products/paired_words.h.
#include "base/integer.h"
#include "routines/integer_matmul.h"

enum { MIN_TERMS = 64, MIN_COLUMNS = 64, MIN_ROWS = 40, MAX_BLOCK_TILES = 24 };

static bool suits(const Trial *trial) {
    const Nest *nest = trial->nest;
    const gk_shape *shape = &trial->largest;
    return shape_is_fixed(tuple_slice(nest->box, nest->kept - 1, nest->box.rank)) &&
           gk_term_count(shape) % 32 == 0 && gk_term_count(shape) >= MIN_TERMS &&
           shape->columns % GK_PANEL == 0 && shape->columns >= MIN_COLUMNS &&
           gk_row_count(shape) >= MIN_ROWS;
}

static void lower(Kernel *kernel) {
    gk_shape shape = largest_shape(&kernel->geometry);
    int64_t most = word_tiles(kernel, gk_term_count(&shape), MIN_WIDENING_TILES);
    int64_t tiles = even_block(gk_row_count(&shape), smaller(most, MAX_BLOCK_TILES));
    routine_integer_matmul.lower(kernel);
    kernel->geometry.block = index_constant(kernel->nest.pool, round_up(tiles, 2));
}

static const Method method = {"paired_words", .scratch = gk_paired_words_scratch};

const Routine routine_integer_paired = {
    "integer_paired",
    INTEGER_PRODUCT,
    .pace = 3.5,
    .refines = &routine_integer_matmul,
    .needs = FEATURE_FEW_WORD_MULTIPLIERS,
    .is_transform = true,
    .suits = suits,
    .lower = lower,
    .methods = {&method, &method_quads, &method_duos},
};
