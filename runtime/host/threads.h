// How threads divide the steps. A large step is cut into shares, an equal number for each
// thread. A thread does its own, then whatever is left of the others', so that a slow or absent
// thread holds up no more than the share it has begun.
#ifndef GRAPHCC_RUNTIME_HOST_THREADS_H
#define GRAPHCC_RUNTIME_HOST_THREADS_H

#include "runtime/scalar.h"

// For where every thread must be at the same place.
#ifdef _OPENMP
#define GK_BARRIER _Pragma("omp barrier")(void) 0
#else
#define GK_BARRIER (void)0
#endif

// Adds to a counter if it is as expected, and returns what it was. Adding 0 just reads it.
GK_FUNCTION unsigned gk_add_if(unsigned *counter, unsigned expected, unsigned amount) {
#if GK_GNU
    if (!amount)
        return __atomic_load_n(counter, __ATOMIC_ACQUIRE);
#if defined(_OPENMP) || defined(GK_HAS_THREADS)
    __atomic_compare_exchange_n(counter, &expected, expected + amount, 0, __ATOMIC_ACQ_REL,
                                __ATOMIC_ACQUIRE);
    return expected;
#endif
#endif
    unsigned before;
#if defined(_OPENMP) && !GK_GNU
#pragma omp critical
#endif
    {
        before = *counter;
        *counter += before == expected ? amount : 0;
    }
    return before;
}

#if defined(GK_HAS_THREADS) || (defined(_OPENMP) && (defined(__unix__) || defined(__APPLE__)))
#include <sched.h>
#define GK_YIELD sched_yield()
#else
#define GK_YIELD (void)0
#endif

// A team is zeroed counters: a cache line that counts the finished shares, then one for each thread
// with these. None is reset between steps, so a thread that falls behind finds nothing to take.
enum {
    GK_TAKEN,   // this thread's shares, by anyone
    GK_EARLIER, // GK_TAKEN when this step began
    GK_HELPED,  // threads whose shares this one has found taken in this step
    GK_DONE,    // shares that this thread has done in this step
    GK_TOTAL,   // shares of all threads, to the end of the last step
    GK_LINE = 16
};

// Reports the shares that this thread has done, and waits for the rest of the step's.
GK_FUNCTION void gk_end_shares(unsigned *team, unsigned *own, unsigned done, unsigned shares) {
    for (unsigned expected = 0, seen; done && (seen = gk_add_if(team, expected, done)) != expected;)
        expected = seen;
    own[GK_TOTAL] += shares;
    for (unsigned tries = 1; gk_add_if(team, 0, 0) - own[GK_TOTAL] > INT32_MAX; tries++) {
#if GK_GNU && defined(__x86_64__)
        __builtin_ia32_pause();
#endif
        if (tries % 1024 == 0)
            GK_YIELD;
    }
}

// Returns a share of the `each * parts` to do, or -1 once they are all finished.
GK_FUNCTION int gk_claim(unsigned *team, int part, int parts, int each) {
    unsigned *own = team + (ptrdiff_t)(part + 1) * GK_LINE;
    for (; own[GK_HELPED] < (unsigned)parts; own[GK_HELPED]++) {
        int owner = (part + (int)own[GK_HELPED]) % parts;
        unsigned *taken = team + (ptrdiff_t)(owner + 1) * GK_LINE + GK_TAKEN;
        for (unsigned seen; (seen = gk_add_if(taken, 0, 0)) - own[GK_EARLIER] < (unsigned)each;) {
            if (gk_add_if(taken, seen, 1) == seen) {
                own[GK_DONE]++;
                return owner * each + (int)(seen - own[GK_EARLIER]);
            }
        }
    }
    gk_end_shares(team, own, own[GK_DONE], (unsigned)(each * parts));
    own[GK_EARLIER] += (unsigned)each;
    own[GK_HELPED] = own[GK_DONE] = 0;
    return -1;
}

// Waits for the steps that the first thread runs alone.
GK_FUNCTION void gk_follow(unsigned *team, int part) {
    gk_end_shares(team, team + (ptrdiff_t)(part + 1) * GK_LINE, part == 0, 1);
}

#endif
