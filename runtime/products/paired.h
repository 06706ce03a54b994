// Large products by Winograd's inner product, on CPUs whose adders work beside their multipliers:
//     x * u + y * v = (x + v) * (y + u) - x * y - u * v
// One multiply-add and two additions then stand for two multiply-adds, as the last two terms are
// summed once for a row and once for a column. Half the pairs of terms go this way, which keeps
// both kinds of unit busy. In every eight terms, an odd vector of columns pairs terms 0-1 and
// 4-5, and an even one 2-3 and 6-7. The later pair of each has the signs reversed, so that the
// extra sums stay small. Other CPUs run the plain product on the same weights.
#ifndef GRAPHCC_RUNTIME_PRODUCTS_PAIRED_H
#define GRAPHCC_RUNTIME_PRODUCTS_PAIRED_H

#include "runtime/products/paired_rows.h"

#ifdef GK_HAS_PAIRS
// Zen 4 splits a vector of 16 in two, and cannot feed its adders that fast. So the last vector of a
// tile is plain, unless this is known to be a later core.
#ifdef __AVX512VP2INTERSECT__
enum { GK_PAIRED_VECTORS = 4 };
#else
enum { GK_PAIRED_VECTORS = 3 };
#endif

#if GK_LANES == 8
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
GK_INLINE void gk_paired_step(const gk_shape *shape, gk_tile tile, const float *terms,
                              const float *weights, gk_vector *sums) {
    (void)shape;
    gk_prefetch(tile.ahead);
    gk_prefetch(tile.ahead + tile.advance / 2);
    if (tile.rows == GK_PAIRED_ROWS) {
        GK_EIGHT_TERMS(5);
    } else {
        GK_EIGHT_TERMS(4);
    }
}
#else
// Adds the product that stands for x * u + y * v. As assembly, the steps stay in order and within
// the registers.
#define GK_PAIRED_TERMS(add, multiply_add)                                                     \
    __asm__ volatile(#add " %6, %3, %1\n\t" #add " %5, %4, %2\n\t" #multiply_add " %1, %2, %0" \
                     : "+v"(sum), "=&v"(first), "=v"(second)                                   \
                     : "v"(x), "v"(y), "v"(u), "v"(v))
GK_INLINE gk_vector gk_add_pair(gk_vector sum, int is_reversed, gk_vector x, gk_vector u,
                                gk_vector y, gk_vector v) {
    gk_vector first, second;
    if (is_reversed)
        GK_PAIRED_TERMS(vsubps, vfnmadd231ps);
    else
        GK_PAIRED_TERMS(vaddps, vfmadd231ps);
    return sum;
}

GK_INLINE gk_vector gk_add_term(gk_vector sum, gk_vector x, gk_vector u) {
    __asm__ volatile("vfmadd231ps %1, %2, %0" : "+v"(sum) : "v"(x), "v"(u));
    return sum;
}

GK_INLINE void gk_paired_step(const gk_shape *shape, gk_tile tile, const float *terms,
                              const float *weights, gk_vector *sums) {
    GK_UNROLL
    for (ptrdiff_t k = 0; k < 8; k += 2) {
        gk_vector factors[GK_VECTORS][2];
        gk_prefetch(tile.ahead + tile.advance * (size_t)k / 8);
        gk_prefetch(tile.ahead + tile.advance * (size_t)(k + 1) / 8);
        GK_UNROLL
        for (ptrdiff_t v = 0; v < tile.vectors; v++) {
            factors[v][0] = gk_load(weights + v * shape->panel_stride + k * GK_PANEL, GK_LANES);
            factors[v][1] =
                gk_load(weights + v * shape->panel_stride + (k + 1) * GK_PANEL, GK_LANES);
        }
        GK_UNROLL
        for (ptrdiff_t r = 0; r < tile.rows; r++) {
            gk_vector x = gk_splat(terms[r * 8 + k]), y = gk_splat(terms[r * 8 + k + 1]);
            gk_vector *row = sums + r * tile.vectors;
#define GK_IS_PAIRED(v) ((k / 2 + (v)) % 2 && (v) < GK_PAIRED_VECTORS)
            GK_UNROLL
            for (ptrdiff_t v = 0; v < tile.vectors; v++)
                if (!GK_IS_PAIRED(v))
                    row[v] = gk_add_term(row[v], x, factors[v][0]);
            GK_UNROLL
            for (ptrdiff_t v = 0; v < tile.vectors; v++)
                row[v] = GK_IS_PAIRED(v)
                             ? gk_add_pair(row[v], k >= 4, x, factors[v][0], y, factors[v][1])
                             : gk_add_term(row[v], y, factors[v][1]);
            gk_end_step(sums, 0);
        }
    }
}
#endif

GK_INLINE void gk_paired_sums(const gk_shape *shape, gk_tile tile, const float *terms,
                              const float *weights, gk_vector *sums, int rows) {
    tile.rows = rows;
    GK_ROLLED
    for (ptrdiff_t k = 0; k < gk_term_count(shape); k += 8, tile.ahead += tile.advance) {
        gk_paired_step(shape, tile, terms, weights, sums);
        terms += (ptrdiff_t)8 * GK_PAIRED_ROWS;
        weights += (ptrdiff_t)8 * GK_PANEL;
    }
}

GK_FUNCTION gk_vector gk_plain_sum(const float *copy, const float *weights, ptrdiff_t terms) {
    gk_vector sum = {0};
    for (ptrdiff_t k = 0; k < terms; k++)
        sum += copy[k / 8 * 8 * GK_PAIRED_ROWS + k % 8] * gk_load(weights + k * GK_PANEL, GK_LANES);
    return sum;
}

// Finishes a tile that has too few columns, or a plain row.
GK_INLINE void gk_finish_singly(const gk_shape *shape, const gk_operands *operands,
                                gk_finish *finish, const gk_paired_head *head, gk_tile tile,
                                const float *weights, const gk_vector *sums) {
    gk_vector waiting[GK_PAIRED_ROWS * GK_VECTORS];
    GK_UNROLL
    for (int r = 0; r < GK_PAIRED_ROWS; r++) {
        GK_UNROLL
        for (int v = 0; v < tile.vectors; v++)
            waiting[r * tile.vectors + v] = sums[r * tile.vectors + v];
    }
    GK_ROLLED
    for (ptrdiff_t k = 0; k < (ptrdiff_t)tile.rows * tile.vectors; k++) {
        ptrdiff_t r = k / tile.vectors, column = tile.column + k % tile.vectors * GK_LANES;
        if (column >= shape->columns)
            continue;
        if (head->plain_rows >> r & 1)
            waiting[k] = gk_plain_sum((const float *)(head + 1) + r * 8,
                                      weights + gk_column_weights(shape, column - tile.column),
                                      gk_term_count(shape));
        finish(operands->frame, waiting[k], tile.row + r, column,
               shape->columns % GK_LANES ? gk_lanes_left(column, shape->columns) : GK_LANES);
    }
}

// After the first panel's worth, `corrections` has for each panel those for 8 lanes, and for 16.
GK_INLINE gk_vector gk_column_corrections(const gk_operands *operands, ptrdiff_t column) {
    ptrdiff_t place = (ptrdiff_t)((size_t)column % GK_PANEL);
    return gk_load(operands->corrections + GK_PANEL + 2 * column - place +
                       (GK_LANES == 16 ? GK_PANEL : 0),
                   GK_LANES);
}

GK_INLINE void gk_paired_tile(const gk_shape *shape, const gk_operands *operands, gk_finish *finish,
                              const gk_paired_head *head, gk_tile tile, const float *weights,
                              int vectors) {
    const float *terms = (const float *)(head + 1);

    const int lower = GK_PAIRED_ROWS - 1;
    gk_vector sums[GK_PAIRED_ROWS * GK_VECTORS];
    tile.vectors = vectors;
    gk_free_registers();
    GK_UNROLL
    for (ptrdiff_t v = 0; v < vectors; v++) {
        gk_vector start = gk_column_corrections(operands, tile.column + v * GK_LANES);
        GK_UNROLL
        for (ptrdiff_t r = 0; r < GK_PAIRED_ROWS; r++)
            sums[r * vectors + v] =
                v < GK_PAIRED_VECTORS ? start - head->corrections[v % 2][r] : gk_splat(0);
    }
    if (tile.rows == GK_PAIRED_ROWS)
        gk_paired_sums(shape, tile, terms, weights, sums, GK_PAIRED_ROWS);
    else
        gk_paired_sums(shape, tile, terms, weights, sums, lower);
    GK_UNROLL
    for (int r = 0; r < GK_PAIRED_ROWS; r++) {
        GK_UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r * vectors + v] *= head->sizes[r];
    }
    if (tile.column + (ptrdiff_t)vectors * GK_LANES > shape->columns || head->plain_rows) {
        gk_finish_singly(shape, operands, finish, head, tile, weights, sums);
        return;
    }
    int is_tall = tile.rows == GK_PAIRED_ROWS;
    tile.rows = lower, tile.last_lanes = GK_LANES;
    gk_finish_tile(operands, finish, tile, sums);
    tile.row += lower, tile.rows = 1;
    if (is_tall)
        gk_finish_tile(operands, finish, tile, sums + (ptrdiff_t)lower * vectors);
}

// The last swath of columns may have fewer panels.
GK_INLINE void gk_paired_swath(const gk_shape *shape, const gk_operands *operands,
                               gk_finish *finish, const gk_paired_head *head, gk_tile tile,
                               const float *weights) {
    ptrdiff_t panels = (shape->columns + GK_PANEL - 1) / GK_PANEL, rest = panels % GK_TILE_PANELS;
    if (!rest || tile.column < (panels - rest) * GK_PANEL)
        gk_paired_tile(shape, operands, finish, head, tile, weights, GK_VECTORS);
    else if (rest == 1)
        gk_paired_tile(shape, operands, finish, head, tile, weights, 1);
    else if (rest == 2)
        gk_paired_tile(shape, operands, finish, head, tile, weights, 2);
    else
        gk_paired_tile(shape, operands, finish, head, tile, weights, GK_VECTORS - 1);
}

// The first tiles have GK_PAIRED_ROWS rows, and up to four at the end have one fewer.
GK_INLINE ptrdiff_t gk_paired_row(const gk_shape *shape, ptrdiff_t tile) {
    ptrdiff_t rows = gk_row_count(shape), tiles = (rows + GK_PAIRED_ROWS - 1) / GK_PAIRED_ROWS;
    return tile * (GK_PAIRED_ROWS - 1) + gk_least(tile, rows - tiles * (GK_PAIRED_ROWS - 1));
}

// The weights of the swath that starts at a column, as floats.
GK_INLINE const float *gk_paired_weights(const gk_shape *shape, const gk_operands *operands,
                                         ptrdiff_t column) {
    ptrdiff_t first = gk_column_weights(shape, column);
    if (!shape->widened)
        return operands->weights + first;
    float *floats = (float *)gk_room(operands, gk_paired_scratch(shape), 1);
    ptrdiff_t panels = gk_least(gk_divide_up(shape->columns - column, GK_PANEL), GK_TILE_PANELS);
    for (ptrdiff_t k = 0; k < panels * shape->panel_stride; k += GK_LANES)
        gk_store(floats + k, gk_weight_vector(operands, first + k), GK_LANES);
    return floats;
}

// Takes the tiles from `begin` to `end` through the work's columns.
GK_INLINE void gk_paired_block(const gk_shape *shape, const gk_operands *operands,
                               gk_finish *finish, ptrdiff_t begin, ptrdiff_t end, gk_work work) {
    float *tiles = (float *)gk_room(operands, gk_paired_scratch(shape), 0);
    ptrdiff_t pitch = gk_paired_pitch(shape);
    if (gk_must_prepare(operands, work.block))
        for (ptrdiff_t t = begin; t < end; t++)
            gk_prepare_tile(shape, operands, gk_paired_row(shape, t),
                            (gk_paired_head *)(tiles + (t - begin) * pitch));
    size_t advance =
        (size_t)gk_least(gk_divide_up(8 * gk_weight_bytes(operands) * work.swath, end - begin),
                         (ptrdiff_t)GK_TILE_PANELS * 128);
    for (ptrdiff_t column = work.begin; column < work.end; column += work.swath) {
        const float *weights = gk_paired_weights(shape, operands, column);
        gk_tile tile = {.column = column, .advance = advance};
        tile.ahead = gk_weight_address(operands, gk_column_weights(shape, column + work.swath));
        for (ptrdiff_t t = begin; t < end; t++) {
            tile.row = gk_paired_row(shape, t);
            tile.rows = (int)(gk_paired_row(shape, t + 1) - tile.row);
            gk_paired_swath(shape, operands, finish,
                            (const gk_paired_head *)(tiles + (t - begin) * pitch), tile, weights);
            tile.ahead += (size_t)gk_term_count(shape) / 8 * advance;
        }
    }
}

// Parts take rows of their own if there are enough, and otherwise prepare the same ones.
GK_INLINE int gk_paired(const gk_shape *shape, const gk_operands *operands, gk_finish *finish) {
    if (!GK_HAS_PAIRS || gk_row_count(shape) < GK_LEAST_PAIRED_ROWS)
        return 0;
    ptrdiff_t tiles = gk_divide_up(gk_row_count(shape), GK_PAIRED_ROWS);
    ptrdiff_t blocks = gk_divide_up(tiles, shape->own_block);
    blocks += operands->parts > 1 && tiles >= 24 ? blocks % 2 : 0;
    for (gk_work work =
             gk_deal(operands, blocks, shape->columns, (ptrdiff_t)GK_TILE_PANELS * GK_PANEL);
         gk_next_block(&work);)
        gk_paired_block(shape, operands, finish, tiles * work.block / blocks,
                        tiles * (work.block + 1) / blocks, work);
    return 1;
}
#else
GK_INLINE int gk_paired(const gk_shape *shape, const gk_operands *operands, gk_finish *finish) {
    return (void)shape, (void)operands, (void)finish, 0;
}
#endif

#endif
