// Integer 3x3 convolutions by F(2x2): runtime/products/winograd_words.h.
#include "routines/integer_matmul.h"

enum {
    MIN_DEPTH = 32,  // the most words in a vector
    MIN_PATCHES = 8, // fewer do not repay the transform of the weights
};

static bool suits(const Trial *trial) {
    const gk_shape *shape = &trial->largest;
    return 4 * greatest_sum(trial->nest) <= INT32_MAX &&
           has_three_by_three_taps(&trial->geometry) && expr_is_constant(trial->geometry.depth) &&
           shape->depth % 2 == 0 && shape->depth >= MIN_DEPTH && shape->columns >= GK_PANEL &&
           shape->axes[1].outputs > 2 && shape->axes[2].outputs > 2 &&
           gk_patch_count(shape, 2) >= MIN_PATCHES;
}

static void lower(Kernel *kernel) {
    gk_shape shape = largest_shape(&kernel->geometry);
    int64_t most = word_tiles(kernel, GK_PATCH_POINTS * shape.depth, MIN_WIDENING_TILES);
    routine_integer_matmul.lower(kernel);
    kernel->geometry.block =
        index_constant(kernel->nest.pool, even_block(gk_patch_count(&shape, 2), most));
}

static const Method method = {"winograd_words", .scratch = gk_winograd_words_scratch};

const Routine routine_integer_winograd = {
    "integer_winograd",
    INTEGER_PRODUCT,
    .pace = 3.5,
    .refines = &routine_integer_matmul,
    .is_transform = true,
    .has_patches = true,
    .suits = suits,
    .lower = lower,
    .methods = {&method_quads, &method},
};
