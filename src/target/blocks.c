// Packs blocks, and rounds float weights to them.
#include "target/blocks.h"

#include <math.h>
#include <string.h>

#include "base/file.h"
#include "base/integer.h"
#include "ir/evaluate.h"
#include "ir/fold.h"
#include "ir/levels.h"
#include "runtime/shape.h"

enum { COLUMNS_AT_ONCE = 32 * GK_PANEL, CANDIDATES = 12, ROUNDED_SPAN = 32 };

// So that a large tensor is never unpacked whole.
static Expr through_maps(Expr e, void *data) {
    const Node *writer = e->op == OP_LOAD && !e->tensor->data ? e->tensor->writer : NULL;
    if (!writer || writer->kind != NODE_NEST || !nest_is_map(&writer->nest) ||
        !nest_is_whole(&writer->nest))
        return e;
    return expr_rewrite(load_through(e, &writer->nest), through_maps, data);
}

// Evaluates `e` at every `step`-th term of some columns, from `phase` on. False if an input does
// not fold.
static bool evaluate_part(Expr e, Shape matrix, int64_t first, int64_t count, int step, int phase,
                          void *to) {
    Pool *pool = e->pool;
    Size terms = index_divide_up(matrix.at[1], index_constant(pool, step));
    Nest nest = nest_over(pool, TUPLE(index_constant(pool, count), terms));
    nest.body =
        expr_substitute(e, &TUPLE(index_offset(nest.store.at[0], first),
                                  index_offset(index_scale(nest.store.at[1], step), phase)));
    nest.output = tensor_new(pool, e->dtype, nest.box);
    FOR_EACH_OF (load, nest_loads(&nest))
        if (!fold_data(load->tensor))
            return false;
    evaluate_nest(&nest, to);
    return true;
}

static float nearest_level(float quotient, float low) {
    const float shift = 0x1.8p23f; // adding it rounds
    quotient = quotient > low ? quotient : low;
    return (quotient < -low - 1 ? quotient : -low - 1) + shift - shift;
}

// The weight of most magnitude takes about the lowest level. Of several such choices, this keeps
// the one with the least squared error. Returns the scale.
static float round_block(const float *given, int64_t count, int bits, uint8_t *levels) {
    float weights[ROUNDED_SPAN] = {0}, low = -(float)(1 << (bits - 1)), extreme = 0;
    memcpy(weights, given, (size_t)count * sizeof *given);
    for (int k = 0; k < ROUNDED_SPAN; k++)
        extreme = fabsf(weights[k]) > fabsf(extreme) || isnan(weights[k]) ? weights[k] : extreme;
    for (int k = 0; k < ROUNDED_SPAN; k++)
        weights[k] = extreme == 0 ? 0 : weights[k] / extreme;
    float best = 0, best_factor = 0, scale = 0;
    for (int candidate = 0; candidate < (bits < 8 ? CANDIDATES : 1); candidate++) {
        enum { LANES = 8 };
        int distance = (candidate + 1) / 2;
        float factor = low + (float)distance * (candidate % 2 ? 0.2f : -0.2f);
        float products[LANES] = {0}, squares[LANES] = {0}, product = 0, square = 0;
        for (int k = 0; k < ROUNDED_SPAN; k += LANES) {
            for (int lane = 0; lane < LANES; lane++) {
                float level = nearest_level(weights[k + lane] * factor, low);
                products[lane] += level * weights[k + lane];
                squares[lane] += level * level;
            }
        }
        for (int lane = 0; lane < LANES; lane++)
            product += products[lane], square += squares[lane];
        if (square > 0 && product * product / square > best)
            best = product * product / square, best_factor = factor, scale = product / square;
    }
    for (int64_t k = 0; k < count; k++)
        levels[k] = (uint8_t)(nearest_level(weights[k] * best_factor, low) - low);
    return scale * extreme;
}

// Some columns, each with its terms or blocks in order.
typedef struct {
    int64_t first, count, blocks;
    uint8_t *levels;
    float *scales, *zeros, *weights;
} Part;

// The levels that shared a byte are evaluated apart, which makes their loads affine. put_part masks
// them.
static bool read_levels(const BlockSource *source, const Part *part) {
    Expr level = source->level;
    level = level->op == OP_CAST && dtype_is_byte(level->operands[0]->dtype) ? level->operands[0]
                                                                             : level;
    int64_t terms = source->shape.at[1]->high;
    int each = terms % (8 / source->bits) ? 1 : 8 / source->bits;
    for (int phase = 0; phase < each; phase++) {
        if (!evaluate_part(level, source->shape, part->first, part->count, each, phase,
                           part->weights))
            return false;
        for (int64_t k = 0, count = part->count * terms / each; k < count; k++)
            part->levels[k * each + phase] = ((const uint8_t *)part->weights)[k];
    }
    return true;
}

static bool read_part(const BlockSource *source, const Part *part) {
    Shape shape = source->shape;
    int64_t terms = shape.at[1]->high;
    if (source->scale)
        return read_levels(source, part) &&
               evaluate_part(source->scale, shape, part->first, part->count, source->span, 0,
                             part->scales) &&
               evaluate_part(source->zero, shape, part->first, part->count, source->span, 0,
                             part->zeros);
    if (!evaluate_part(source->level, shape, part->first, part->count, 1, 0, part->weights))
        return false;
    for (int64_t k = 0; k < part->count * part->blocks; k++) {
        int64_t term = k % part->blocks * source->span, at = k / part->blocks * terms + term;
        part->scales[k] = round_block(part->weights + at, smaller(terms - term, source->span),
                                      source->bits, part->levels + at);
        part->zeros[k] = (float)(1 << (source->bits - 1));
        if (!isfinite(part->scales[k]))
            return false;
    }
    return true;
}

// `lift` makes signed levels unsigned.
static void put_part(const PackedBlocks *blocks, const Part *part, int lift) {
    const int bits = blocks->bits, mask = (1 << bits) - 1;
    const int64_t words = blocks->levels->shape.at[1]->high;
    for (int64_t column = 0; column < part->count; column++) {
        int64_t panel = (part->first + column) / GK_PANEL, lane = column % GK_PANEL;
        uint8_t *to = (uint8_t *)blocks->levels->data + (panel * words * GK_PANEL + lane) * 4;
        const uint8_t *levels = part->levels + column * blocks->terms;
        for (int64_t k = 0; k < blocks->terms; k++) {
            int64_t bit = (k >> 2) * bits;
            to[(bit >> 3) * GK_PANEL * 4 + (k & 3)] |=
                (uint8_t)(((levels[k] + lift) & mask) << (bit & 7));
        }
        for (int64_t k = 0; k < part->blocks; k++) {
            int64_t at = (panel * part->blocks + k) * GK_PANEL + lane;
            ((float *)blocks->scales->data)[at] = part->scales[column * part->blocks + k];
            ((float *)blocks->zeros->data)[at] =
                part->zeros[column * part->blocks + k] + (float)lift;
        }
    }
}

static Tensor *new_zeros(Pool *pool, DType dtype, Shape shape) {
    size_t bytes = (size_t)(shape_max_count(shape) * dtype_bytes(dtype));
    return tensor_constant(pool, dtype, shape,
                           memset(buffer_allocate(pool->context, bytes), 0, bytes));
}

// The same values in a narrower type, or NULL if one of them would move by more than that share of
// itself.
static Tensor *narrowed(const Tensor *floats, DType dtype, double tolerance) {
    Tensor *narrow = new_zeros(floats->pool, dtype, floats->shape);
    for (int64_t k = shape_max_count(floats->shape); k-- > 0;) {
        Scalar value = {.real = ((const float *)floats->data)[k]};
        Scalar stored = scalar_cast(value, DTYPE_FLOAT32, dtype);
        if (!(fabs(scalar_cast(stored, dtype, DTYPE_FLOAT32).real - value.real) <=
              tolerance * fabs(value.real))) {
            buffer_free(floats->pool->context, (void *)narrow->data);
            return NULL;
        }
        scalar_write((void *)narrow->data, dtype, k, stored);
    }
    return narrow;
}

static void narrow_within(Tensor **tensor, DType dtype, double tolerance) {
    Tensor *narrow = (*tensor)->dtype == DTYPE_FLOAT32 ? narrowed(*tensor, dtype, tolerance) : NULL;
    if (!narrow)
        return;
    buffer_free(narrow->pool->context, (void *)(*tensor)->data);
    *tensor = narrow;
}

void round_scales(PackedBlocks *blocks) { narrow_within(&blocks->scales, DTYPE_FLOAT16, 0x1p-10); }

static void settle_zeros(PackedBlocks *blocks) {
    const float *zeros = blocks->zeros->data;
    int64_t count = shape_max_count(blocks->zeros->shape),
            each = blocks->zeros->shape.at[1]->high * GK_PANEL;
    bool is_uniform = zeros[0] >= 0 && zeros[0] <= UINT8_MAX && zeros[0] == floorf(zeros[0]);
    for (int64_t k = 0; k < count && is_uniform; k++)
        is_uniform = zeros[k] == zeros[0] ||
                     (k >= count - each && k / each * GK_PANEL + k % GK_PANEL >= blocks->columns);
    if (!is_uniform) {
        narrow_within(&blocks->zeros, DTYPE_UINT8, 0);
        narrow_within(&blocks->zeros, DTYPE_FLOAT16, 0);
        return;
    }
    blocks->zero = (int)zeros[0];
    buffer_free(blocks->zeros->pool->context, (void *)zeros);
    blocks->zeros = NULL;
}

bool pack_blocks(const BlockSource *given, PackedBlocks *blocks) {
    BlockSource source = *given;
    Pool *pool = source.level->pool;
    int64_t columns = source.shape.at[0]->high, terms = source.shape.at[1]->high;
    ENSURE(pool->context, source.scale || source.span == ROUNDED_SPAN);
    Part part = {.count = smaller(columns, COLUMNS_AT_ONCE),
                 .blocks = ceil_divide(terms, source.span)};
    if (!fold_spend(pool, (double)columns * (double)terms, (double)columns * (double)terms))
        return false;
    source.level = expr_rewrite(source.level, through_maps, NULL);
    Size panel = index_constant(pool, GK_PANEL),
         panels = index_divide_up(source.shape.at[0], panel);
    Size words = index_constant(pool, part.blocks * source.span * source.bits / 32);
    Shape grid = TUPLE(panels, index_constant(pool, part.blocks), panel);
    *blocks =
        (PackedBlocks){columns,
                       terms,
                       source.bits,
                       source.span,
                       .levels = new_zeros(pool, DTYPE_UINT8,
                                           TUPLE(panels, words, panel, index_constant(pool, 4))),
                       .scales = new_zeros(pool, DTYPE_FLOAT32, grid),
                       .zeros = new_zeros(pool, DTYPE_FLOAT32, grid)};
    part.weights =
        buffer_allocate(pool->context, (size_t)(part.count * (5 * terms + 8 * part.blocks)));
    part.scales = part.weights + part.count * terms;
    part.zeros = part.scales + part.count * part.blocks;
    part.levels = (uint8_t *)(part.zeros + part.count * part.blocks);
    int lift = dtype_class(source.level->dtype) == CLASS_SIGNED ? 1 << (source.bits - 1) : 0;
    for (; part.count && read_part(&source, &part);
         part.count = smaller(columns - part.first, part.count)) {
        put_part(blocks, &part, lift);
        part.first += part.count;
    }
    buffer_free(pool->context, part.weights);
    file_drop_pages(pool->mapper);
    settle_zeros(blocks);
    narrow_within(&blocks->scales, DTYPE_FLOAT16, 0);
    narrow_within(&blocks->scales, DTYPE_BFLOAT16, 0);
    return part.count == 0;
}

Expr block_weight(const PackedBlocks *blocks, Index column, Index term) {
    Pool *pool = column->pool;
    Size panel = index_constant(pool, GK_PANEL), four = index_constant(pool, 4);
    Size each = index_constant(pool, 32 / blocks->bits);
    Tuple at =
        TUPLE(index_divide(column, panel), index_divide(term, index_constant(pool, blocks->span)),
              index_modulo(column, panel));
    Expr level = expr_load(blocks->levels, TUPLE(at.at[0], index_divide(term, each), at.at[2],
                                                 index_modulo(term, four)));
    if (blocks->bits < 8) {
        Index shift = index_scale(index_divide(index_modulo(term, each), four), blocks->bits);
        level = expr_and(expr_binary(OP_SHIFT_RIGHT, level, expr_cast(shift, DTYPE_UINT8)),
                         expr_number(pool, DTYPE_UINT8, (1 << blocks->bits) - 1));
    }
    Expr zero = blocks->zeros ? expr_cast(expr_load(blocks->zeros, at), DTYPE_FLOAT32)
                              : expr_number(pool, DTYPE_FLOAT32, blocks->zero);
    return expr_multiply(expr_subtract(expr_cast(level, DTYPE_FLOAT32), zero),
                         expr_cast(expr_load(blocks->scales, at), DTYPE_FLOAT32));
}
