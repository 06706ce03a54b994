// A template: see schedule/grid.h.
//
// A block computes a tile of a matrix product. Its threads stage some terms of both operands in
// shared memory, while they fetch the next into registers. Each thread has a register tile, of one,
// two or four squares of 4 by 4. Where the tile needs fewer threads than there are, they make
// slices, which divide the terms. The sums meet in shared memory, from where they go to the finish.
//
// Constants: TILE_ROWS, TILE_COLUMNS, TILE_TERMS, OWN_ROWS and OWN_COLUMNS. The operands come in
// runs of LEFT_RUN and RIGHT_RUN, along the terms if LEFT_ALONG or RIGHT_ALONG, and go in runs of
// FINISH_RUN columns. Sizes: batches, rows, columns, terms. The hooks count runs along the axis
// that has them.
void gk_template(void) {
    enum { DOWN = TILE_ROWS / OWN_ROWS, ACROSS = TILE_COLUMNS / OWN_COLUMNS };
    enum { SLICES = GK_THREADS / (DOWN * ACROSS), PITCH = TILE_ROWS + TILE_COLUMNS + 4 };
    enum {
        LEFT_ITEMS = TILE_ROWS * TILE_TERMS / LEFT_RUN,
        RIGHT_ITEMS = TILE_COLUMNS * TILE_TERMS / RIGHT_RUN
    };
    enum {
        LEFT_EACH = (LEFT_ITEMS - 1) / GK_THREADS + 1,
        RIGHT_EACH = (RIGHT_ITEMS - 1) / GK_THREADS + 1
    };
    enum { ROW_RUN = LEFT_ALONG ? 1 : LEFT_RUN, LEFT_TERM_RUN = LEFT_RUN / ROW_RUN };
    enum { COLUMN_RUN = RIGHT_ALONG ? 1 : RIGHT_RUN, RIGHT_TERM_RUN = RIGHT_RUN / COLUMN_RUN };
    GK_LOCAL number *staged = (GK_LOCAL number *)scratch; // [TILE_TERMS][the rows, the columns]
    const int thread = GK_THREAD, slice = thread / (DOWN * ACROSS);
    const int down = thread / ACROSS % DOWN, across = thread % ACROSS;
    const size_t row_tiles = (size_t)gk_most(rows - 1, 0) / TILE_ROWS + 1;
    const size_t column_tiles = (size_t)gk_most(columns - 1, 0) / TILE_COLUMNS + 1;
    size_t tile = block;
    do {
        const ptrdiff_t batch = tile / row_tiles / column_tiles;
        const ptrdiff_t top = tile % row_tiles * TILE_ROWS, bottom = batch < batches ? rows : 0;
        const ptrdiff_t left = tile / row_tiles % column_tiles * TILE_COLUMNS;
        const ptrdiff_t right = batch < batches ? columns : 0;
        ptrdiff_t first = 0;
        number totals[OWN_ROWS][OWN_COLUMNS] = {{0}};
        GK_NO_UNROLL
        do {
            number lefts[LEFT_EACH][LEFT_RUN] = {{0}}, rights[RIGHT_EACH][RIGHT_RUN] = {{0}};
            GK_UNROLL
            for (int k = 0; k < LEFT_EACH; k++) {
                gk_cell at;
                gk_find_cell(&at, k, TILE_ROWS, LEFT_RUN, LEFT_ALONG);
                if (at.term < TILE_TERMS && first + at.term < terms && top + at.own < bottom)
                    gk_hook_left(batch, (size_t)(top + at.own) / ROW_RUN,
                                 (size_t)(first + at.term) / LEFT_TERM_RUN, lefts[k]);
            }
            GK_UNROLL
            for (int k = 0; k < RIGHT_EACH; k++) {
                gk_cell at;
                gk_find_cell(&at, k, TILE_COLUMNS, RIGHT_RUN, RIGHT_ALONG);
                if (at.term < TILE_TERMS && first + at.term < terms && left + at.own < right)
                    gk_hook_right(batch, (size_t)(left + at.own) / COLUMN_RUN,
                                  (size_t)(first + at.term) / RIGHT_TERM_RUN, rights[k]);
            }
            if (first > 0) {
                GK_UNROLL
                for (int k = 0; k < TILE_TERMS / SLICES; k++) {
                    GK_LOCAL const number *line = staged + (k * SLICES + slice) * PITCH;
                    number a[OWN_ROWS], b[OWN_COLUMNS];
                    GK_UNROLL
                    for (int r = 0; r < OWN_ROWS; r++)
                        a[r] = line[(r / 4 * DOWN + down) * 4 + r % 4];
                    GK_UNROLL
                    for (int c = 0; c < OWN_COLUMNS; c++)
                        b[c] = line[TILE_ROWS + (c / 4 * ACROSS + across) * 4 + c % 4];
                    GK_UNROLL
                    for (int n = 0; n < OWN_ROWS * OWN_COLUMNS; n++)
                        totals[n / OWN_COLUMNS][n % OWN_COLUMNS] +=
                            a[n / OWN_COLUMNS] * b[n % OWN_COLUMNS];
                }
            }
            GK_SYNC;
            GK_UNROLL
            for (int n = 0; n < LEFT_EACH * LEFT_RUN; n++) {
                gk_cell at;
                gk_find_cell(&at, n / LEFT_RUN, TILE_ROWS, LEFT_RUN, LEFT_ALONG);
                if (at.term < TILE_TERMS)
                    staged[at.term * PITCH + at.own + n % LEFT_RUN * (LEFT_ALONG ? PITCH : 1)] =
                        lefts[n / LEFT_RUN][n % LEFT_RUN];
            }
            GK_UNROLL
            for (int n = 0; n < RIGHT_EACH * RIGHT_RUN; n++) {
                gk_cell at;
                gk_find_cell(&at, n / RIGHT_RUN, TILE_COLUMNS, RIGHT_RUN, RIGHT_ALONG);
                if (at.term < TILE_TERMS)
                    staged[at.term * PITCH + TILE_ROWS + at.own +
                           n % RIGHT_RUN * (RIGHT_ALONG ? PITCH : 1)] =
                        rights[n / RIGHT_RUN][n % RIGHT_RUN];
            }
            GK_SYNC;
        } while ((first += TILE_TERMS) < terms + TILE_TERMS);
        GK_NO_UNROLL
        for (int square = 0; square < OWN_ROWS * OWN_COLUMNS / 16; square++) {
            enum { WIDTH = ACROSS * 4, CELLS = DOWN * 4 * WIDTH, SQUARES_ACROSS = OWN_COLUMNS / 4 };
            GK_UNROLL
            for (int n = 0; n < OWN_ROWS * OWN_COLUMNS; n++) {
                const int r = n / OWN_COLUMNS, c = n % OWN_COLUMNS;
                if (r / 4 * SQUARES_ACROSS + c / 4 == square)
                    staged[slice * CELLS + (down * 4 + r % 4) * WIDTH + across * 4 + c % 4] =
                        totals[r][c];
            }
            GK_SYNC;
            GK_NO_UNROLL
            for (int item = thread; item < CELLS / FINISH_RUN; item += GK_THREADS) {
                const int cell = item * FINISH_RUN;
                const ptrdiff_t row = top + square / SQUARES_ACROSS * DOWN * 4 + cell / WIDTH;
                const ptrdiff_t column = left + square % SQUARES_ACROSS * WIDTH + cell % WIDTH;
                number sums[FINISH_RUN] = {0};
                GK_UNROLL
                for (int n = 0; n < SLICES * FINISH_RUN; n++)
                    sums[n % FINISH_RUN] += staged[n / FINISH_RUN * CELLS + cell + n % FINISH_RUN];
                if (row < bottom && column < right)
                    gk_hook_finish(batch, row, (size_t)column / FINISH_RUN, sums);
            }
            GK_SYNC;
        }
    } while ((tile += blocks) < batches * row_tiles * column_tiles);
}
