// Large products by Winograd's inner product, on CPUs whose adders work beside their multipliers:
//     x * u + y * v = (x + v) * (y + u) - x * y - u * v
// One multiply-add and two additions then stand for two multiply-adds, as the last two terms are
// summed once for a row and once for a column. Half the pairs of terms go this way, which keeps
// both kinds of unit busy. In every eight terms, the second vector of a panel pairs terms 0-1 and
// 4-5, and the first vector 2-3 and 6-7. The later pair of each has the signs reversed, so that the
// extra sums stay small. Other CPUs run the plain product on the same weights.
#ifndef GRAPHCC_RUNTIME_PAIRED_H
#define GRAPHCC_RUNTIME_PAIRED_H

#include "matmul.h"
#include "winograd_points.h"

#if defined(GK_X86) && GK_LANES == 8 && defined(__x86_64__) && defined(__OPTIMIZE__) && \
    (defined(__clang__) ? __clang_major__ >= 13 : __GNUC__ >= 11)
#if defined(GRAPHCC_PAIRS)
#define GK_HAS_PAIRS GRAPHCC_PAIRS
#elif defined(__znver3__)
#define GK_HAS_PAIRS 1
#else
#define GK_HAS_PAIRS __builtin_cpu_is("amdfam19h")
#endif

// A tile of rows is copied to scratch as this, and then as [terms / 8][GK_PAIRED_ROWS][8].
typedef struct {
    float corrections[2][8]; // for each vector and row
    float sizes[8];          // what each row was divided by
    int32_t plain_rows;      // a bit for each
    int32_t padding[7];
} gk_paired_head;

// Copies the terms of a tile's rows in the order of the weights, and sums for each row their
// squares and the products of neighbours. The last tile may repeat a row.
GK_INLINE void gk_copy_rows(const gk_shape *shape, const gk_operands *operands, ptrdiff_t row,
                            float *copy, gk_vector *squares, gk_vector *products) {
    gk_point rows[GK_PAIRED_ROWS], tap;
    GK_UNROLL
    for (int r = 0; r < GK_PAIRED_ROWS; r++) {
        rows[r] = gk_locate(shape, gk_least(row + r, gk_row_count(shape) - 1));
        squares[r] = products[r] = gk_splat(0);
    }
    for (tap.z = 0; tap.z < shape->axes[0].taps; tap.z++) {
        for (tap.y = 0; tap.y < shape->axes[1].taps; tap.y++) {
            for (tap.x = 0; tap.x < shape->axes[2].taps; tap.x++) {
                const float *inputs[GK_PAIRED_ROWS];
                float *to = copy + gk_tap_weights(shape, tap) / GK_PANEL * GK_PAIRED_ROWS;
                GK_UNROLL
                for (int r = 0; r < GK_PAIRED_ROWS; r++)
                    inputs[r] = gk_tap_input(shape, operands, rows[r], tap);
                for (ptrdiff_t k = 0; k < shape->depth; k += 8) {
                    GK_UNROLL
                    for (ptrdiff_t r = 0; r < GK_PAIRED_ROWS; r++) {
                        gk_vector x = gk_load(inputs[r] + k, 8);
                        gk_store(to + k * GK_PAIRED_ROWS + r * 8, x, 8);
                        squares[r] += x * x;
                        products[r] +=
                            x * (gk_vector){x[1], x[1], x[3], x[3], x[5], x[5], x[7], x[7]};
                    }
                }
            }
        }
    }
}

// Lane r of the result is the sum of the lanes of vector r.
GK_INLINE gk_vector gk_sum_each(const gk_vector *v) {
    gk_vector last = __builtin_ia32_haddps256(v[4], v[4]);
    gk_vector low = __builtin_ia32_haddps256(__builtin_ia32_haddps256(v[0], v[1]),
                                             __builtin_ia32_haddps256(v[2], v[3]));
    gk_vector high = __builtin_ia32_haddps256(last, last);
    return __builtin_ia32_vperm2f128_ps256(low, high, 0x20) +
           __builtin_ia32_vperm2f128_ps256(low, high, 0x31);
}

GK_FUNCTION int gk_is_zero_row(const float *copy, ptrdiff_t terms) {
    gk_mask bits = {0};
    for (ptrdiff_t k = 0; k < terms; k += 8)
        bits |= (gk_mask)gk_abs(gk_load(copy + k * GK_PAIRED_ROWS, 8));
    return !__builtin_ia32_movmskps256((gk_vector)(bits != 0));
}

// Adding a term to a weight loses no more than the product would only if the two are of a size.
// So a row is scaled by a power of two. One that is extreme, or not finite, is multiplied plainly.
GK_INLINE void gk_prepare_tile(const gk_shape *shape, const gk_operands *operands, ptrdiff_t row,
                               gk_paired_head *head) {
    typedef uint32_t bits __attribute__((vector_size(32)));
    const gk_vector signs[2] = {{0, 0, 1, 0, 0, 0, -1, 0}, {1, 0, 0, 0, -1, 0, 0, 0}};
    float *copy = (float *)(head + 1);
    gk_vector squares[GK_PAIRED_ROWS], products[GK_PAIRED_ROWS];
    gk_copy_rows(shape, operands, row, copy, squares, products);
    bits sums = (bits)gk_sum_each(squares), wanted = (bits)gk_splat(operands->corrections[0]);
    gk_mask is_extreme = (sums >> 23) - (127 - 80) > 160;
    bits exponents = (bits)((gk_mask)(sums - wanted + (1 << 23)) >> 24 & ~is_extreme) << 23;
    gk_vector scales = (gk_vector)((bits)gk_splat(1) - exponents);
    for (ptrdiff_t k = 0; k < gk_term_count(shape); k += 8) {
        GK_UNROLL
        for (ptrdiff_t r = 0; r < GK_PAIRED_ROWS; r++) {
            float *terms = copy + k * GK_PAIRED_ROWS + r * 8;
            gk_store(terms, gk_load(terms, 8) * scales[r], 8);
        }
    }
    GK_UNROLL
    for (int v = 0; v < 2; v++) {
        gk_vector chosen[GK_PAIRED_ROWS];
        GK_UNROLL
        for (int r = 0; r < GK_PAIRED_ROWS; r++)
            chosen[r] = products[r] * signs[v];
        gk_store(head->corrections[v], gk_sum_each(chosen) * scales * scales, 8);
    }
    gk_store(head->sizes, (gk_vector)((bits)gk_splat(1) + exponents), 8);
    head->plain_rows = __builtin_ia32_movmskps256((gk_vector)is_extreme) % (1 << GK_PAIRED_ROWS);
    for (ptrdiff_t r = 0; head->plain_rows >> r; r++) {
        if (gk_is_zero_row(copy + r * 8, gk_term_count(shape))) {
            head->sizes[r] = 0;
            head->plain_rows &= ~(1 << r);
        }
    }
}

// Two terms of a tile, from term k. This takes all sixteen registers, which compilers do not manage
// unaided. Vector v is the paired one.
// clang-format off
#define GK_PAIR_ROW(k, r, plain, paired, add, multiply_add)  \
    "vbroadcastss " #k "*4+" #r "*32(%10), %%ymm14\n\t"      \
    "vbroadcastss " #k "*4+" #r "*32+4(%10), %%ymm15\n\t"    \
    "vfmadd231ps %%ymm10, %%ymm14, %" #plain "\n\t"          \
    "vfmadd231ps %%ymm12, %%ymm15, %" #plain "\n\t"          \
    #add " %%ymm13, %%ymm14, %%ymm14\n\t"                    \
    #add " %%ymm11, %%ymm15, %%ymm15\n\t"                    \
    #multiply_add " %%ymm14, %%ymm15, %" #paired "\n\t"
#define GK_PAIR(rows, k, v, add, multiply_add)                                           \
    __asm__("vmovups " #k "*64+32-" #v "*32(%11), %%ymm10\n\t"                           \
            "vmovups " #k "*64+" #v "*32(%11), %%ymm11\n\t"                              \
            "vmovups " #k "*64+96-" #v "*32(%11), %%ymm12\n\t"                           \
            "vmovups " #k "*64+64+" #v "*32(%11), %%ymm13\n\t"                           \
            GK_PAIR_ROW(k, 0, 0, 1, add, multiply_add)                                   \
            GK_PAIR_ROW(k, 1, 2, 3, add, multiply_add)                                   \
            GK_PAIR_ROW(k, 2, 4, 5, add, multiply_add)                                   \
            GK_PAIR_ROW(k, 3, 6, 7, add, multiply_add)                                   \
            ".if " #rows " > 4\n\t" GK_PAIR_ROW(k, 4, 8, 9, add, multiply_add) ".endif"  \
            : "+x"(sums[1 - (v)]), "+x"(sums[v]), "+x"(sums[3 - (v)]), "+x"(sums[2 + (v)]), \
              "+x"(sums[5 - (v)]), "+x"(sums[4 + (v)]), "+x"(sums[7 - (v)]),             \
              "+x"(sums[6 + (v)]), "+x"(sums[9 - (v)]), "+x"(sums[8 + (v)])              \
            : "r"(terms), "r"(weights), "m"(*(const float(*)[40])terms)                  \
            : "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15")
#define GK_EIGHT_TERMS(rows)                   \
    GK_PAIR(rows, 0, 1, vaddps, vfmadd231ps);  \
    GK_PAIR(rows, 2, 0, vaddps, vfmadd231ps);  \
    GK_PAIR(rows, 4, 1, vsubps, vfnmadd231ps); \
    GK_PAIR(rows, 6, 0, vsubps, vfnmadd231ps)
// clang-format on
GK_INLINE void gk_paired_sums(const gk_shape *shape, gk_tile tile, const float *terms,
                              const float *weights, gk_vector *sums, int rows) {
    GK_ROLLED
    for (ptrdiff_t k = 0; k < gk_term_count(shape); k += 8, tile.ahead += tile.advance) {
        gk_prefetch(tile.ahead);
        gk_prefetch(tile.ahead + tile.advance / 2);
        if (rows == GK_PAIRED_ROWS) {
            GK_EIGHT_TERMS(5);
        } else {
            GK_EIGHT_TERMS(4);
        }
        terms += (ptrdiff_t)8 * GK_PAIRED_ROWS;
        weights += (ptrdiff_t)8 * GK_PANEL;
    }
}

GK_FUNCTION gk_vector gk_plain_sum(const float *copy, const float *weights, ptrdiff_t terms) {
    gk_vector sum = {0};
    for (ptrdiff_t k = 0; k < terms; k++)
        sum += copy[k / 8 * 8 * GK_PAIRED_ROWS + k % 8] * gk_load(weights + k * GK_PANEL, 8);
    return sum;
}

// Finishes a tile that has too few columns, or a plain row.
GK_INLINE void gk_finish_singly(const gk_shape *shape, const gk_operands *operands,
                                gk_finish *finish, const gk_paired_head *head, gk_tile tile,
                                const gk_vector *sums) {
    gk_vector waiting[2 * GK_PAIRED_ROWS];
    GK_UNROLL
    for (int k = 0; k < 2 * GK_PAIRED_ROWS; k++)
        waiting[k] = sums[k];
    GK_ROLLED
    for (ptrdiff_t k = 0; k < (ptrdiff_t)2 * tile.rows; k++) {
        ptrdiff_t column = tile.column + k % 2 * 8;
        if (column >= shape->columns)
            continue;
        if (head->plain_rows >> k / 2 & 1)
            waiting[k] = gk_plain_sum((const float *)(head + 1) + k / 2 * 8,
                                      operands->weights + gk_column_weights(shape, column),
                                      gk_term_count(shape));
        finish(operands->frame, waiting[k], tile.row + k / 2, column,
               shape->columns % 8 ? gk_lanes_left(column, shape->columns) : 8);
    }
}

GK_INLINE void gk_paired_tile(const gk_shape *shape, const gk_operands *operands, gk_finish *finish,
                              const gk_paired_head *head, gk_tile tile) {
    const float *terms = (const float *)(head + 1);
    const float *weights = operands->weights + gk_column_weights(shape, tile.column);
    gk_vector sums[2 * GK_PAIRED_ROWS];
    gk_free_registers();
    GK_UNROLL
    for (ptrdiff_t k = 0; k < (ptrdiff_t)2 * GK_PAIRED_ROWS; k++)
        sums[k] = gk_load(operands->corrections + GK_PANEL + tile.column + k % 2 * 8, 8) -
                  head->corrections[k % 2][k / 2];
    if (tile.rows == GK_PAIRED_ROWS)
        gk_paired_sums(shape, tile, terms, weights, sums, GK_PAIRED_ROWS);
    else
        gk_paired_sums(shape, tile, terms, weights, sums, GK_PAIRED_ROWS - 1);
    GK_UNROLL
    for (int k = 0; k < 2 * GK_PAIRED_ROWS; k++)
        sums[k] *= head->sizes[k / 2];
    if (tile.column + GK_PANEL > shape->columns || head->plain_rows) {
        gk_finish_singly(shape, operands, finish, head, tile, sums);
        return;
    }
    gk_finish_block(operands, finish, sums, tile.row, GK_PAIRED_ROWS - 1, tile.column, 2, 8);
    if (tile.rows == GK_PAIRED_ROWS)
        gk_finish_block(operands, finish, sums + 8, tile.row + 4, 1, tile.column, 2, 8);
}

// The first tiles have GK_PAIRED_ROWS rows, and up to four at the end have one fewer.
GK_INLINE ptrdiff_t gk_paired_row(const gk_shape *shape, ptrdiff_t tile) {
    ptrdiff_t rows = gk_row_count(shape), tiles = (rows + GK_PAIRED_ROWS - 1) / GK_PAIRED_ROWS;
    return tile * (GK_PAIRED_ROWS - 1) + gk_least(tile, rows - tiles * (GK_PAIRED_ROWS - 1));
}

// Takes the tiles from `begin` to `end` through the panels from `panel` to `last`.
GK_INLINE void gk_paired_block(const gk_shape *shape, const gk_operands *operands,
                               gk_finish *finish, ptrdiff_t begin, ptrdiff_t end, ptrdiff_t panel,
                               ptrdiff_t last) {
    ptrdiff_t terms = gk_term_count(shape);
    ptrdiff_t pitch = GK_PAIRED_HEAD + terms * GK_PAIRED_ROWS;
    if (gk_must_prepare(operands, begin))
        for (ptrdiff_t t = begin; t < end; t++)
            gk_prepare_tile(shape, operands, gk_paired_row(shape, t),
                            (gk_paired_head *)(operands->scratch + (t - begin) * pitch));
    size_t advance = (size_t)gk_least(((ptrdiff_t)32 * GK_PANEL - 1) / (end - begin) + 1, 128);
    for (; panel < last; panel++) {
        gk_tile tile = {0, 0, panel * GK_PANEL, 0, 0, 0, (uintptr_t)operands->weights, advance};
        tile.ahead += (size_t)((panel + 1) * shape->panel_stride) * sizeof(float);
        for (ptrdiff_t t = begin; t < end; t++, tile.ahead += (size_t)terms / 8 * advance) {
            tile.row = gk_paired_row(shape, t);
            tile.rows = (int)(gk_paired_row(shape, t + 1) - tile.row);
            gk_paired_tile(shape, operands, finish,
                           (const gk_paired_head *)(operands->scratch + (t - begin) * pitch), tile);
        }
    }
}

// Parts take rows of their own if there are enough, and otherwise prepare the same ones.
GK_INLINE void gk_paired_rows(const gk_shape *shape, const gk_operands *operands,
                              gk_finish *finish) {
    ptrdiff_t tiles = (gk_row_count(shape) + GK_PAIRED_ROWS - 1) / GK_PAIRED_ROWS;
    ptrdiff_t panels = (shape->columns + GK_PANEL - 1) / GK_PANEL;
    ptrdiff_t blocks = (tiles + shape->tile - 1) / shape->tile;
    blocks += operands->parts > 1 && tiles >= 24 ? blocks % 2 : 0;
    ptrdiff_t begin = gk_share(blocks * panels, operands->part, operands->parts);
    ptrdiff_t end = gk_share(blocks * panels, operands->part + 1, operands->parts);
    for (ptrdiff_t block = begin / panels; block * panels < end && begin < end; block++)
        gk_paired_block(shape, operands, finish, tiles * block / blocks,
                        tiles * (block + 1) / blocks, gk_most(begin - block * panels, 0),
                        gk_least(end - block * panels, panels));
}

GK_INLINE int gk_uses_pairs(const gk_shape *shape) {
    return GK_HAS_PAIRS && gk_row_count(shape) >= GK_LEAST_PAIRED_ROWS;
}
#else
#define gk_uses_pairs(shape) 0
#define gk_paired_rows(shape, operands, finish) ((void)(shape), (void)(operands))
#endif

GK_INLINE void gk_paired(const gk_shape *shape, const gk_operands *operands, gk_finish *finish) {
    if (gk_uses_pairs(shape))
        gk_paired_rows(shape, operands, finish);
    else
        gk_matmul(shape, operands, finish);
}

#endif
