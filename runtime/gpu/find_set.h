// A template: see schedule/grid.h.
//
// gk_find_set on one block. Each thread counts the flags in its stretch, and then puts their
// positions after those of the threads before it.
//
// Sizes: count.
void gk_template(void) {
    GK_LOCAL number *counts = (GK_LOCAL number *)scratch;
    const int thread = GK_THREAD;
    const ptrdiff_t each = (count + GK_THREADS - 1) / GK_THREADS;
    const ptrdiff_t begin = thread * each, end = gk_least(begin + each, count);
    number own = 0, before = 0, found = 0, flag = 0;
    for (ptrdiff_t k = begin; k < end; k++) {
        gk_hook_flag(k, &flag);
        own += flag;
    }
    counts[thread] = own;
    GK_SYNC;
    for (int k = 0; k < GK_THREADS; k++) {
        before += k < thread ? counts[k] : 0;
        found += counts[k];
    }
    for (ptrdiff_t k = begin; k < end; k++) {
        number position = k, zero = 0;
        gk_hook_flag(k, &flag);
        if (flag)
            gk_hook_position(before++, &position);
        if (k >= found)
            gk_hook_position(k, &zero);
    }
    if (GK_WORK(blocks, thread == 0))
        gk_hook_found(&found);
    GK_SYNC;
}
