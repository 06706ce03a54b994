// Algorithms that are no loop nest. Generated code and the evaluator both call them.
// Each takes its sizes, then its inputs, then its outputs, which it fills completely.
#ifndef GRAPHCC_RUNTIME_PROCEDURES_H
#define GRAPHCC_RUNTIME_PROCEDURES_H

#include "runtime/scalar.h"

GK_FUNCTION void gk_copy_bytes(ptrdiff_t bytes, const void *from, void *to) {
    memcpy(to, from, (size_t)bytes);
}

// The positions of the flags that are set, then zeros; and how many there are.
GK_FUNCTION void gk_find_set(ptrdiff_t count, const uint8_t *flags, int64_t *positions,
                             int64_t *found) {
    ptrdiff_t used = 0;
    for (ptrdiff_t k = 0; k < count; k++) {
        positions[used] = k;
        used += flags[k] != 0;
    }
    memset(positions + used, 0, (size_t)(count - used) * sizeof *positions);
    *found = used;
}

// Items with `width` keys each, which are doubles or int64_t.
typedef struct {
    const void *keys;
    ptrdiff_t width, is_real, descending;
} gk_items;

// Whether item a sorts after item b. NaN is the greatest key, and equal items keep their order.
GK_FUNCTION int gk_sorts_after(const gk_items *items, int64_t a, int64_t b) {
    for (ptrdiff_t k = 0; k < items->width; k++) {
        int64_t left = a * items->width + k, right = b * items->width + k;
        int order;
        if (items->is_real) {
            double x = ((const double *)items->keys)[left],
                   y = ((const double *)items->keys)[right];
            order = (x > y) - (x < y) + (x != x) - (y != y);
        } else {
            const int64_t *keys = (const int64_t *)items->keys;
            order = (keys[left] > keys[right]) - (keys[left] < keys[right]);
        }
        if (order)
            return items->descending ? order < 0 : order > 0;
    }
    return a > b;
}

// Puts `item` in the hole at `place` of a heap whose top sorts last.
GK_FUNCTION void gk_sift(const gk_items *items, int64_t *heap, ptrdiff_t count, ptrdiff_t place,
                         int64_t item) {
    for (ptrdiff_t child = 2 * place + 1; child < count; place = child, child = 2 * place + 1) {
        child += child + 1 < count && gk_sorts_after(items, heap[child + 1], heap[child]);
        if (gk_sorts_after(items, item, heap[child]))
            break;
        heap[place] = heap[child];
    }
    heap[place] = item;
}

// For each row of keys[rows][count][width], the positions of the `wanted` items that sort first.
GK_FUNCTION void gk_sort(ptrdiff_t rows, ptrdiff_t count, ptrdiff_t width, ptrdiff_t wanted,
                         ptrdiff_t is_real, ptrdiff_t descending, const void *keys,
                         int64_t *order) {
    for (ptrdiff_t row = 0; row < rows && wanted > 0; row++, order += wanted) {
        gk_items items = {(const char *)keys + row * count * width * 8, width, is_real, descending};
        for (ptrdiff_t k = wanted - 1; k >= 0; k--)
            gk_sift(&items, order, wanted, k, k);
        for (ptrdiff_t k = wanted; k < count; k++)
            if (gk_sorts_after(&items, order[0], k))
                gk_sift(&items, order, wanted, 0, k);
        for (ptrdiff_t k = wanted - 1; k > 0; k--) {
            int64_t last = order[0];
            gk_sift(&items, order, k, 0, order[k]);
            order[k] = last;
        }
    }
}

// A float and its position as one number, which orders them as gk_sorts_after does.
GK_FUNCTION uint64_t gk_ranking(float key, ptrdiff_t position, ptrdiff_t descending) {
    uint32_t bits = gk_float_bits(key), size = bits & 0x7fffffff;
    uint32_t rank = size > 0x7f800000 ? UINT32_MAX
                    : bits >> 31      ? 0x80000000 - size
                                      : 0x80000000 + size;
    return (uint64_t)(descending ? ~rank : rank) << 32 | (uint64_t)position;
}

// As gk_sift. The hole sinks to the bottom first, which needs no branch.
GK_FUNCTION void gk_sift_rankings(uint64_t *heap, ptrdiff_t count, ptrdiff_t top, uint64_t item) {
    ptrdiff_t place = top;
    for (ptrdiff_t child = 2 * place + 1; child < count; place = child, child = 2 * place + 1) {
        child += heap[child + (child + 1 < count)] > heap[child];
        heap[place] = heap[child];
    }
    for (; place > top && heap[(place - 1) / 2] < item; place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = item;
}

// Whether none of eight keys, times `sign`, is above the limit or NaN.
GK_FUNCTION int gk_all_below(const float *keys, float sign, float limit) {
    int below = 0;
    for (int k = 0; k < 8; k++)
        below += keys[k] * sign <= limit;
    return below == 8;
}

// gk_sort for fewer than 2^32 single floats. Most of a long row is passed over eight at a time.
GK_FUNCTION void gk_sort_floats(ptrdiff_t rows, ptrdiff_t count, ptrdiff_t wanted,
                                ptrdiff_t descending, const float *keys, int64_t *order) {
    const float sign = descending ? 1 : -1;
    uint64_t *heap = (uint64_t *)order;
    for (ptrdiff_t row = 0; row < rows && wanted > 0; row++, keys += count, heap += wanted) {
        for (ptrdiff_t k = wanted - 1; k >= 0; k--)
            gk_sift_rankings(heap, wanted, k, gk_ranking(keys[k], k, descending));
        for (ptrdiff_t k = wanted; k < count;) {
            const float limit = keys[heap[0] & UINT32_MAX] * sign;
            while (k + 8 <= count && gk_all_below(keys + k, sign, limit))
                k += 8;
            for (ptrdiff_t end = gk_least(k + 8, count); k < end; k++)
                if (!(keys[k] * sign <= limit) && gk_ranking(keys[k], k, descending) < heap[0])
                    gk_sift_rankings(heap, wanted, 0, gk_ranking(keys[k], k, descending));
        }
        for (ptrdiff_t k = wanted - 1; k >= 0; k--) {
            uint64_t last = heap[0];
            gk_sift_rankings(heap, k, 0, heap[k]);
            heap[k] = last & UINT32_MAX;
        }
    }
}

// The running sums of terms[rows][count][width] along `count`. They are kept in `totals`, `width`
// doubles, so that they do not drift.
GK_FUNCTION void gk_running_sums(ptrdiff_t rows, ptrdiff_t count, ptrdiff_t width,
                                 const float *terms, float *sums, double *totals) {
    for (ptrdiff_t row = 0; row < rows; row++) {
        double total = 0;
        memset(totals, 0, (size_t)width * sizeof *totals);
        for (ptrdiff_t k = 0; k < count && width == 1; k++)
            *sums++ = (float)(total += *terms++);
        for (ptrdiff_t k = 0; k < count && width > 1; k++, terms += width, sums += width) {
            ptrdiff_t column = 0;
            for (; column + 8 <= width; column += 8) { // by eights, so that compilers use vectors
                for (int at = 0; at < 8; at++)
                    totals[column + at] += terms[column + at];
                for (int at = 0; at < 8; at++)
                    sums[column + at] = (float)totals[column + at];
            }
            for (; column < width; column++)
                sums[column] = (float)(totals[column] += terms[column]);
        }
    }
}

// Whether the intersection over the union of a box and any of eight others is above the limit. A
// box is its low and then its high corner, and `others` has eight of each coordinate in turn. With
// no branches, compilers make vectors of it.
GK_FUNCTION int gk_overlaps_any(const float *box, const float *others, float limit) {
    float top = box[0], left = box[1], bottom = box[2], right = box[3];
    int found = 0;
    for (int k = 0; k < 8; k++) {
        float y = others[k], x = others[8 + k], y_end = others[16 + k], x_end = others[24 + k];
        float height = (y_end < bottom ? y_end : bottom) - (y > top ? y : top);
        float width = (x_end < right ? x_end : right) - (x > left ? x : left);
        float areas = (y_end - y) * (x_end - x) + (bottom - top) * (right - left);
        int meets = (height > 0) & (width > 0);
        found |= (meets & (height * width / (areas - height * width) > limit)) |
                 ((1 - meets) & (limit < 0));
    }
    return found;
}

// Non-maximum suppression. For each image and class, `chosen` gets the `most` best eligible boxes
// that overlap no better one by more than `limit`, and then -1. `queue` is scratch, and so is
// `kept`, for those boxes by eights.
GK_FUNCTION void gk_suppress(ptrdiff_t images, ptrdiff_t classes, ptrdiff_t count, ptrdiff_t most,
                             const float *boxes, const float *scores, const uint8_t *eligible,
                             const float *limit, int64_t *chosen, int64_t *queue, float *kept) {
    for (ptrdiff_t row = 0; row < images * classes; row++, scores += count, eligible += count) {
        const float *own = boxes + row / classes * count * 4;
        uint64_t *heap = (uint64_t *)queue;
        int64_t waiting = 0, taken = 0;
        gk_find_set(count, eligible, queue, &waiting);
        for (ptrdiff_t k = waiting - 1; k >= 0; k--)
            gk_sift_rankings(heap, waiting, k, ~gk_ranking(scores[queue[k]], queue[k], 1));
        while (waiting > 0 && taken < most) {
            int64_t best = (int64_t)(~heap[0] & UINT32_MAX), k = 0;
            waiting--;
            gk_sift_rankings(heap, waiting, 0, heap[waiting]);
            while (k < taken && !gk_overlaps_any(own + 4 * best, kept + 4 * k, *limit))
                k += 8;
            if (k < taken)
                continue;
            for (ptrdiff_t side = 0; side < 4; side++)
                for (int64_t at = taken % 8; at < 8; at++) // the unused places repeat it
                    kept[taken / 8 * 32 + side * 8 + at] = own[4 * best + side];
            chosen[taken++] = best;
        }
        while (taken < most)
            chosen[taken++] = -1;
        chosen += most;
    }
}

// By Gaussian elimination with partial pivoting. `work` is scratch for one matrix.
GK_FUNCTION void gk_determinant(ptrdiff_t count, ptrdiff_t size, const double *matrices,
                                double *results, double *work) {
    for (ptrdiff_t matrix = 0; matrix < count; matrix++) {
        memcpy(work, matrices + matrix * size * size, (size_t)(size * size) * sizeof *work);
        double product = 1;
        for (ptrdiff_t k = 0; k < size && product != 0; k++) {
            double *top = work + k * size, *pivot = top, *end = work + size * size;
            for (double *row = top; row < end; row += size)
                pivot = fabs(row[k]) > fabs(pivot[k]) ? row : pivot;
            for (ptrdiff_t column = k; column < size; column++) {
                double swapped = top[column];
                top[column] = pivot[column];
                pivot[column] = swapped;
            }
            product *= pivot == top ? top[k] : -top[k];
            for (double *row = top + size; row < end && product != 0; row += size)
                for (ptrdiff_t column = k + 1; column < size; column++)
                    row[column] -= row[k] / top[k] * top[column];
        }
        results[matrix] = product;
    }
}

// Joins transforms of `done` points, `radix` at a time, as in Stockham's FFT.
GK_FUNCTION void gk_fourier_stage(ptrdiff_t size, ptrdiff_t done, ptrdiff_t radix,
                                  const double *roots, const double *from, double *to) {
    ptrdiff_t rest = size / done / radix;
    for (ptrdiff_t k = 0; k < done * radix; k++)
        for (ptrdiff_t part = 0; part < rest; part++, to += 2) {
            const double *term = from + 2 * (k % done * radix * rest + part);
            double real = 0, imaginary = 0;
            for (ptrdiff_t r = 0, turn = 0; r < radix; r++, term += 2 * rest) {
                real += term[0] * roots[2 * turn] - term[1] * roots[2 * turn + 1];
                imaginary += term[0] * roots[2 * turn + 1] + term[1] * roots[2 * turn];
                turn += k * rest - (turn + k * rest >= size ? size : 0);
            }
            to[0] = real;
            to[1] = imaginary;
        }
}

// The same for a radix of 4, whose own roots need no multiplications.
GK_FUNCTION void gk_fourier_fours(ptrdiff_t size, ptrdiff_t done, const double *roots,
                                  const double *from, double *to) {
    const ptrdiff_t rest = size / done / 4, quarter = size / 2;
    const double turn = roots[quarter + 1] < 0 ? -1 : 1;
    for (ptrdiff_t k = 0; k < done; k++, from += 6 * rest)
        for (ptrdiff_t part = 0; part < rest; part++, from += 2, to += 2) {
            const double *b = from + 2 * rest, *c = b + 2 * rest, *d = c + 2 * rest;
            const double *u = roots + 2 * k * rest, *v = u + 2 * k * rest, *w = v + 2 * k * rest;
            double bx = b[0] * u[0] - b[1] * u[1], by = b[0] * u[1] + b[1] * u[0];
            double cx = c[0] * v[0] - c[1] * v[1], cy = c[0] * v[1] + c[1] * v[0];
            double dx = d[0] * w[0] - d[1] * w[1], dy = d[0] * w[1] + d[1] * w[0];
            double sum_x = from[0] + cx, sum_y = from[1] + cy, gap_x = from[0] - cx,
                   gap_y = from[1] - cy;
            double turned_x = turn * (dy - by), turned_y = turn * (bx - dx);
            to[0] = sum_x + (bx + dx), to[1] = sum_y + (by + dy);
            to[quarter] = gap_x + turned_x, to[quarter + 1] = gap_y + turned_y;
            to[2 * quarter] = sum_x - (bx + dx), to[2 * quarter + 1] = sum_y - (by + dy);
            to[3 * quarter] = gap_x - turned_x, to[3 * quarter + 1] = gap_y - turned_y;
        }
}

// The Fourier transform of each row of `size` complex numbers. `roots` has the powers of the root
// of unity, whose sign sets the direction. `work` is scratch for one row.
GK_FUNCTION void gk_fourier(ptrdiff_t rows, ptrdiff_t size, const double *signals,
                            const double *roots, double *results, double *work) {
    size_t bytes = (size_t)size * 2 * sizeof *work;
    for (ptrdiff_t row = 0; row < rows; row++, signals += 2 * size, results += 2 * size) {
        const double *from = signals;
        double *to = results;
        for (ptrdiff_t done = 1, radix = 4; done < size; done *= radix) {
            for (radix = size / done % 4 ? 2 : 4; size / done % radix;)
                radix++;
            if (radix == 4)
                gk_fourier_fours(size, done, roots, from, to);
            else
                gk_fourier_stage(size, done, radix, roots, from, to);
            from = to;
            to = to == work ? results : work;
        }
        if (from != results)
            memcpy(results, from, bytes);
    }
}

// The four cells and weights that interpolate a plane at one point, for one bin.
typedef struct {
    ptrdiff_t cells[4], bin;
    float weights[4];
    int is_inside, is_first;
} gk_sample;

GK_FUNCTION void gk_place_sample(gk_sample *sample, ptrdiff_t height, ptrdiff_t width, float y,
                                 float x) {
    sample->is_inside = y >= -1 && y <= (float)height && x >= -1 && x <= (float)width;
    y = !(y > 0) ? 0 : y > (float)(height - 1) ? (float)(height - 1) : y;
    x = !(x > 0) ? 0 : x > (float)(width - 1) ? (float)(width - 1) : x;
    ptrdiff_t top = (ptrdiff_t)y, left = (ptrdiff_t)x;
    float down = y - (float)top, right = x - (float)left;
    for (int corner = 0; corner < 4; corner++) {
        sample->cells[corner] =
            gk_least(top + corner / 2, height - 1) * width + gk_least(left + corner % 2, width - 1);
        sample->weights[corner] = (corner / 2 ? down : 1 - down) * (corner % 2 ? right : 1 - right);
    }
}

// Adds samples of one plane to their bins. For a maximum, a sample is the greatest of its terms.
GK_FUNCTION void gk_take_samples(const gk_sample *sample, const gk_sample *end, const float *plane,
                                 ptrdiff_t is_max, float *bins) {
    for (float total = bins[sample->bin]; sample < end; sample++) {
        float a = sample->weights[0] * plane[sample->cells[0]],
              b = sample->weights[1] * plane[sample->cells[1]];
        float c = sample->weights[2] * plane[sample->cells[2]],
              d = sample->weights[3] * plane[sample->cells[3]];
        float value = (a + b) + (c + d);
        if (is_max)
            a = a > b ? a : b, c = c > d ? c : d, value = a > c ? a : c;
        value = sample->is_inside ? value : 0;
        bins[sample->bin] = total = sample->is_first ? value
                                    : !is_max        ? total + value
                                    : value > total  ? value
                                                     : total;
    }
}

// Pools samples of planes[count][height][width] into results[regions][channels][rows][columns].
// A region's first plane is in `firsts`, its corner and its bins' size in `bins` as (y, x, height,
// width), and its samples for each bin in `grids` as (down, across).
GK_FUNCTION void gk_align_regions(ptrdiff_t regions, ptrdiff_t channels, ptrdiff_t height,
                                  ptrdiff_t width, ptrdiff_t rows, ptrdiff_t columns,
                                  ptrdiff_t is_max, const float *planes, const int64_t *firsts,
                                  const float *bins, const int64_t *grids, float *results) {
    enum { AT_ONCE = 32 }; // samples, whose places all the channels share
    const ptrdiff_t cells = rows * columns;
    for (ptrdiff_t region = 0; region < regions;
         region++, bins += 4, grids += 2, results += channels * cells) {
        const int64_t each = grids[0] * grids[1];
        memset(results, 0, (size_t)(channels * cells) * sizeof *results);
        for (int64_t next = 0; next < cells * each;) {
            gk_sample samples[AT_ONCE], *end = samples;
            for (; end < samples + AT_ONCE && next < cells * each; end++, next++) {
                end->bin = (ptrdiff_t)(next / each), end->is_first = next % each == 0;
                int64_t row = end->bin / columns, down = next % each / grids[1];
                float y = (float)row + ((float)down + 0.5f) / (float)grids[0];
                float x = (float)(end->bin % columns) +
                          ((float)(next % grids[1]) + 0.5f) / (float)grids[1];
                gk_place_sample(end, height, width, bins[0] + y * bins[2], bins[1] + x * bins[3]);
            }
            for (ptrdiff_t channel = 0; channel < channels; channel++)
                gk_take_samples(samples, end, planes + (firsts[region] + channel) * height * width,
                                is_max, results + channel * cells);
        }
        for (ptrdiff_t k = 0; k < channels * cells && each > 1 && !is_max; k++)
            results[k] /= (float)each;
    }
}

// Eight walks step together, so that their loads overlap.
GK_FUNCTION void gk_walk_trees(ptrdiff_t leaf_count, const double *columns, const int32_t *links,
                               const double *limits, int32_t *places) {
    ptrdiff_t at[8], all_below;
    for (int k = 0; k < 8; k++)
        at[k] = places[k];
    do {
        all_below = -1;
#if defined(__clang__) || (GK_GNU && __GNUC__ >= 9)
#pragma GCC unroll 8
#endif
        for (int k = 0; k < 8; k++) {
            at[k] = (ptrdiff_t)links[2 * at[k] + 1] + !(columns[links[2 * at[k]]] <= limits[at[k]]);
            all_below &= at[k] - leaf_count;
        }
    } while (all_below >= 0);
    for (int k = 0; k < 8; k++)
        places[k] = (int32_t)at[k];
}

// The leaf that each sample reaches in each tree. A node has two `links`: a column, and the node to
// go to if that is at most its limit. Otherwise the walk goes to the node after that one. The
// leaves come first. `columns` is scratch for each feature and its negative, in `block` samples.
GK_FUNCTION void gk_find_leaves(ptrdiff_t samples, ptrdiff_t features, ptrdiff_t trees,
                                ptrdiff_t leaf_count, ptrdiff_t block, ptrdiff_t is_double,
                                const void *data, const int32_t *roots, const int32_t *links,
                                const double *limits, int32_t *leaves, double *columns) {
    for (ptrdiff_t begin = 0; begin < samples; begin += block) {
        ptrdiff_t count = gk_least(block, samples - begin);
        for (ptrdiff_t k = 0, at = begin * features; k < count * features; k++, at++) {
            columns[2 * k] = is_double ? ((const double *)data)[at] : ((const float *)data)[at];
            columns[2 * k + 1] = -columns[2 * k];
        }
        for (ptrdiff_t first = 0; first < trees; first += 8) {
            int32_t starts[8] = {0}, places[8];
            size_t bytes = (size_t)gk_least(8, trees - first) * sizeof *places;
            memcpy(starts, roots + first, bytes);
            for (ptrdiff_t sample = 0; sample < count; sample++) {
                memcpy(places, starts, sizeof places);
                gk_walk_trees(leaf_count, columns + 2 * sample * features, links, limits, places);
                for (ptrdiff_t k = 0; k < 8 && first + k < trees; k++)
                    leaves[(begin + sample) * trees + first + k] = places[k];
            }
        }
    }
}

// For each sample, the probabilities p that add up to 1 and make p'Qp least, by the iteration of
// Wu, Lin and Weng (2004) with libsvm's stopping rule. `work` is scratch for one sample's Qp.
GK_FUNCTION void gk_couple_pairs(ptrdiff_t samples, ptrdiff_t classes, const double *q, double *p,
                                 double *work) {
    for (ptrdiff_t sample = 0; sample < samples; sample++, q += classes * classes, p += classes) {
        for (ptrdiff_t k = 0; k < classes; k++)
            p[k] = 1 / (double)classes;
        for (ptrdiff_t round = 0; round < gk_most(100, classes); round++) {
            double value = 0, error = 0;
            for (ptrdiff_t k = 0; k < classes; k++) {
                work[k] = 0;
                for (ptrdiff_t j = 0; j < classes; j++)
                    work[k] += q[k * classes + j] * p[j];
                value += p[k] * work[k];
            }
            for (ptrdiff_t k = 0; k < classes; k++)
                error = fmax(error, fabs(work[k] - value));
            if (error < 0.005 / (double)classes)
                break;
            for (ptrdiff_t k = 0; k < classes; k++) {
                double own = q[k * classes + k], step = (value - work[k]) / own;
                value = (value + step * (step * own + 2 * work[k])) / ((1 + step) * (1 + step));
                p[k] += step;
                for (ptrdiff_t j = 0; j < classes; j++) {
                    work[j] = (work[j] + step * q[k * classes + j]) / (1 + step);
                    p[j] /= 1 + step;
                }
            }
        }
    }
}

#endif
