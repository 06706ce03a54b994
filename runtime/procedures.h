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

// The intersection over the union of two boxes, each given as its low and then its high corner.
GK_FUNCTION float gk_overlap(const float *a, const float *b) {
    float height = (a[2] < b[2] ? a[2] : b[2]) - (a[0] > b[0] ? a[0] : b[0]);
    float width = (a[3] < b[3] ? a[3] : b[3]) - (a[1] > b[1] ? a[1] : b[1]);
    if (height <= 0 || width <= 0)
        return 0;
    float areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]);
    return height * width / (areas - height * width);
}

// Non-maximum suppression. For each image and class, `chosen` gets the `most` best eligible boxes
// that overlap no better one by more than `limit`, and then -1. `queue` is scratch.
GK_FUNCTION void gk_suppress(ptrdiff_t images, ptrdiff_t classes, ptrdiff_t count, ptrdiff_t most,
                             const float *boxes, const float *scores, const uint8_t *eligible,
                             const float *limit, int64_t *chosen, int64_t *queue) {
    for (ptrdiff_t row = 0; row < images * classes; row++, scores += count, eligible += count) {
        const float *own = boxes + row / classes * count * 4;
        int64_t waiting = 0;
        gk_find_set(count, eligible, queue, &waiting);
        for (ptrdiff_t slot = 0; slot < most; slot++) {
            int64_t best = waiting ? queue[0] : -1, left = 0;
            for (ptrdiff_t k = 1; k < waiting; k++)
                best = scores[queue[k]] > scores[best] ? queue[k] : best;
            for (ptrdiff_t k = 0; k < waiting; k++)
                if (queue[k] != best && !(gk_overlap(own + 4 * best, own + 4 * queue[k]) > *limit))
                    queue[left++] = queue[k];
            waiting = left;
            *chosen++ = best;
        }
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

// The Fourier transform of each row of `size` complex numbers. `roots` has the powers of the root
// of unity, whose sign sets the direction. `work` is scratch for one row.
GK_FUNCTION void gk_fourier(ptrdiff_t rows, ptrdiff_t size, const double *signals,
                            const double *roots, double *results, double *work) {
    size_t bytes = (size_t)size * 2 * sizeof *work;
    for (ptrdiff_t row = 0; row < rows; row++, signals += 2 * size, results += 2 * size) {
        memcpy(results, signals, bytes);
        for (ptrdiff_t done = 1, radix = 2; done < size; done *= radix) {
            while (size / done % radix)
                radix++;
            memcpy(work, results, bytes);
            gk_fourier_stage(size, done, radix, roots, work, results);
        }
    }
}

// The sum, or the greatest, of the four terms that interpolate a plane at a point.
GK_FUNCTION float gk_bilinear(const float *plane, ptrdiff_t height, ptrdiff_t width, float y,
                              float x, ptrdiff_t is_max) {
    if (!(y >= -1 && y <= (float)height && x >= -1 && x <= (float)width))
        return 0;
    y = y < 0 ? 0 : y > (float)(height - 1) ? (float)(height - 1) : y;
    x = x < 0 ? 0 : x > (float)(width - 1) ? (float)(width - 1) : x;
    ptrdiff_t top = (ptrdiff_t)y, left = (ptrdiff_t)x;
    float result = is_max ? -INFINITY : 0, down = y - (float)top, right = x - (float)left;
    for (int corner = 0; corner < 4; corner++) {
        ptrdiff_t row = gk_least(top + corner / 2, height - 1);
        ptrdiff_t column = gk_least(left + corner % 2, width - 1);
        float term = (corner / 2 ? down : 1 - down) * (corner % 2 ? right : 1 - right) *
                     plane[row * width + column];
        result = !is_max ? result + term : term > result ? term : result;
    }
    return result;
}

// Pools samples of planes[count][height][width] into results[regions][channels][rows][columns].
// A region's first plane is in `firsts`, its corner and its bins' size in `bins` as (y, x, height,
// width), and its samples for each bin in `grids` as (down, across).
GK_FUNCTION void gk_align_regions(ptrdiff_t regions, ptrdiff_t channels, ptrdiff_t height,
                                  ptrdiff_t width, ptrdiff_t rows, ptrdiff_t columns,
                                  ptrdiff_t is_max, const float *planes, const int64_t *firsts,
                                  const float *bins, const int64_t *grids, float *results) {
    for (ptrdiff_t region = 0; region < regions; region++, bins += 4, grids += 2)
        for (ptrdiff_t cell = 0; cell < channels * rows * columns; cell++) {
            const float *plane = planes + (firsts[region] + cell / columns / rows) * height * width;
            ptrdiff_t row = cell / columns % rows, column = cell % columns;
            int64_t samples = grids[0] * grids[1];
            float result = 0;
            for (int64_t k = 0; k < samples; k++) {
                int64_t down = k / grids[1], across = k % grids[1];
                float y = (float)row + ((float)down + 0.5f) / (float)grids[0];
                float x = (float)column + ((float)across + 0.5f) / (float)grids[1];
                float value = gk_bilinear(plane, height, width, bins[0] + y * bins[2],
                                          bins[1] + x * bins[3], is_max);
                result = !is_max ? result + value : k == 0 || value > result ? value : result;
            }
            *results++ = is_max || !samples ? result : result / (float)samples;
        }
}

// The leaf that each sample reaches in each tree. A node has four `links`: its feature, then where
// to go if that is outside its two `limits`, within them, or NaN. The leaves come first, and link
// to themselves.
GK_FUNCTION void gk_find_leaves(ptrdiff_t samples, ptrdiff_t features, ptrdiff_t trees,
                                ptrdiff_t leaf_count, const double *data, const int32_t *roots,
                                const int32_t *links, const double *limits, int32_t *leaves) {
    enum { LANES = 8 }; // walks that step together, so that their loads overlap
    for (ptrdiff_t first = 0; first < trees; first += LANES)
        for (ptrdiff_t sample = 0; sample < samples; sample++) {
            ptrdiff_t lanes = gk_least(LANES, trees - first), at[LANES], all_done = 0;
            for (ptrdiff_t lane = 0; lane < LANES; lane++)
                at[lane] = lane < lanes ? roots[first + lane] : 0;
            while (!all_done) {
                all_done = 1;
                for (ptrdiff_t lane = 0; lane < LANES; lane++) {
                    const int32_t *link = links + 4 * at[lane];
                    double x = data[sample * features + link[0]];
                    int within = (x >= limits[2 * at[lane]]) & (x <= limits[2 * at[lane] + 1]);
                    at[lane] = link[1 + within + 2 * (x != x)];
                    all_done &= at[lane] < leaf_count;
                }
            }
            for (ptrdiff_t lane = 0; lane < lanes; lane++)
                leaves[sample * trees + first + lane] = (int32_t)at[lane];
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
