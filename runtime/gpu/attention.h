// A template: see schedule/grid.h.
//
// A block takes a tile of queries through the keys, a tile at a time. Each query keeps its greatest
// logit so far, and rescales its sums when that grows, so the scores never leave shared memory. The
// threads are a square of 16 by 16, and those in a row of it share their queries.
//
// Constants: DEPTH and WIDTH, the features of a key and of a value; OWN_ROWS and OWN_KEYS, of a
// thread; KEY_ALONG and VALUE_ALONG, whether memory runs along the features; and ZEROES_NAN. Sizes:
// batches, rows, keys.
void gk_template(void) {
    enum { TILE_ROWS = 16 * OWN_ROWS, TILE_KEYS = 16 * OWN_KEYS, OWN_COLUMNS = (WIDTH + 15) / 16 };
    enum { TERMS = (DEPTH + 7) / 8 * 8, KEY_PITCH = TERMS + 4, COLUMNS = OWN_COLUMNS * 16 };
    enum { VALUE_PITCH = COLUMNS + 4, POWER_PITCH = TILE_KEYS + 4 };
    GK_LOCAL float *queries = (GK_LOCAL float *)scratch, *powers = queries + TILE_ROWS * KEY_PITCH;
    GK_LOCAL float *parts = powers + TILE_ROWS * POWER_PITCH; // a number from each thread of a row
    GK_LOCAL float *staged = parts + TILE_ROWS * 16;          // the keys, and then the values
    const int thread = GK_THREAD, down = thread / 16, across = thread % 16;
    const size_t row_tiles = (size_t)gk_most(rows - 1, 0) / TILE_ROWS + 1;
    size_t tile = block;
    do {
        const ptrdiff_t batch = tile / row_tiles, top = tile % row_tiles * TILE_ROWS;
        const ptrdiff_t bottom = batch < batches ? rows : 0, end = batch < batches ? keys : 0;
        ptrdiff_t first = 0;
        float totals[OWN_ROWS][OWN_COLUMNS] = {{0}}, sums[OWN_ROWS] = {0}, greatest[OWN_ROWS];
        GK_UNROLL
        for (int r = 0; r < OWN_ROWS; r++)
            greatest[r] = -INFINITY;
        GK_UNROLL_SOME
        for (int item = thread; item < TILE_ROWS * TERMS; item += GK_THREADS) {
            float value = 0;
            if (item % TERMS < DEPTH && top + item / TERMS < bottom)
                gk_hook_query(batch, top + item / TERMS, item % TERMS, &value);
            queries[item / TERMS * KEY_PITCH + item % TERMS] = value;
        }
        GK_NO_UNROLL
        do {
            GK_UNROLL_SOME
            for (int item = thread; item < TILE_KEYS * TERMS; item += GK_THREADS) {
                const int key = KEY_ALONG ? item / TERMS : item % TILE_KEYS;
                const int term = KEY_ALONG ? item % TERMS : item / TILE_KEYS;
                float value = 0;
                if (term < DEPTH && first + key < end)
                    gk_hook_key(batch, first + key, term, &value);
                staged[key * KEY_PITCH + term] = value;
            }
            GK_SYNC;
            float logits[OWN_ROWS][OWN_KEYS] = {{0}};
            GK_UNROLL_SOME
            for (int term = 0; term < TERMS; term += 4) {
                GK_UNROLL
                for (int n = 0; n < OWN_ROWS * OWN_KEYS * 4; n++) {
                    const int r = n / 4 / OWN_KEYS, k = n / 4 % OWN_KEYS;
                    logits[r][k] += queries[(r * 16 + down) * KEY_PITCH + term + n % 4] *
                                    staged[(k * 16 + across) * KEY_PITCH + term + n % 4];
                }
            }
            GK_UNROLL
            for (int r = 0; r < OWN_ROWS; r++) {
                float most = greatest[r];
                GK_UNROLL
                for (int k = 0; k < OWN_KEYS; k++) {
                    const ptrdiff_t row = top + r * 16 + down, key = first + k * 16 + across;
                    if (row < bottom && key < end)
                        gk_hook_logit(batch, row, key, &logits[r][k]);
                    else
                        logits[r][k] = -INFINITY;
                    most = logits[r][k] > most ? logits[r][k] : most;
                }
                parts[r * GK_THREADS + thread] = most;
            }
            GK_SYNC;
            GK_UNROLL_SOME
            for (int item = thread; item < TILE_KEYS * COLUMNS; item += GK_THREADS) {
                const int key = VALUE_ALONG ? item / COLUMNS : item % TILE_KEYS;
                const int column = VALUE_ALONG ? item % COLUMNS : item / TILE_KEYS;
                float value = 0;
                if (column < WIDTH && first + key < end)
                    gk_hook_value(batch, first + key, column, &value);
                staged[key * VALUE_PITCH + column] = value;
            }
            GK_UNROLL
            for (int r = 0; r < OWN_ROWS; r++) {
                float most = -INFINITY;
                GK_UNROLL
                for (int k = 0; k < 16; k++) {
                    const float part = parts[r * GK_THREADS + down * 16 + k];
                    most = part > most ? part : most;
                }
                const float shift = most > -INFINITY ? most : 0, decay = expf(greatest[r] - shift);
                greatest[r] = most;
                sums[r] *= decay;
                GK_UNROLL
                for (int c = 0; c < OWN_COLUMNS; c++)
                    totals[r][c] *= decay;
                GK_UNROLL
                for (int k = 0; k < OWN_KEYS; k++) {
                    const float power = expf(logits[r][k] - shift);
                    sums[r] += power;
                    powers[(r * 16 + down) * POWER_PITCH + k * 16 + across] = power;
                }
            }
            GK_SYNC;
            GK_UNROLL_SOME
            for (int key = 0; key < TILE_KEYS; key += 4) {
                GK_UNROLL
                for (int n = 0; n < 4 * OWN_ROWS * OWN_COLUMNS; n++) {
                    const int k = key + n / OWN_COLUMNS / OWN_ROWS;
                    const int r = n / OWN_COLUMNS % OWN_ROWS, c = n % OWN_COLUMNS;
                    totals[r][c] += powers[(r * 16 + down) * POWER_PITCH + k] *
                                    staged[k * VALUE_PITCH + across * OWN_COLUMNS + c];
                }
            }
            GK_SYNC;
        } while ((first += TILE_KEYS) < end);
        GK_UNROLL
        for (int r = 0; r < OWN_ROWS; r++)
            parts[r * GK_THREADS + thread] = sums[r];
        GK_SYNC;
        GK_UNROLL
        for (int r = 0; r < OWN_ROWS; r++) {
            float sum = 0;
            GK_UNROLL
            for (int k = 0; k < 16; k++)
                sum += parts[r * GK_THREADS + down * 16 + k];
            const float scale = 1 / sum;
            GK_UNROLL
            for (int c = 0; c < OWN_COLUMNS; c++) {
                float mean = (ZEROES_NAN || keys == 0) && !(sum > 0) ? 0 : totals[r][c] * scale;
                if (top + r * 16 + down < bottom && across * OWN_COLUMNS + c < WIDTH)
                    gk_hook_finish(batch, top + r * 16 + down, across * OWN_COLUMNS + c, &mean);
            }
        }
        GK_SYNC;
    } while ((tile += blocks) < batches * row_tiles);
}
