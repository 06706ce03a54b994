// Runs three networks on the target that it was built for. Each tuned build must be close to an
// unoptimized one, and between them the builds hold their weights in all three ways.
#include <float.h>
#include <math.h>
#include <stdalign.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "blocks.h"
#include "exact.h"
#include "integers.h"
#include "narrow.h"
#include "plain.h"
#include "stateless.h"
#include "stream.h"
#include "threaded.h"
#include "tuned.h"
#include "unpacked.h"

enum {
    BYTES = PLAIN_WORKSPACE_BYTES + TUNED_WORKSPACE_BYTES + THREADED_WORKSPACE_BYTES +
            STATELESS_WORKSPACE_BYTES + STREAM_WORKSPACE_BYTES + NARROW_WORKSPACE_BYTES +
            EXACT_WORKSPACE_BYTES + INTEGERS_WORKSPACE_BYTES + UNPACKED_WORKSPACE_BYTES +
            BLOCKS_WORKSPACE_BYTES
};
alignas(PLAIN_WORKSPACE_ALIGN) static unsigned char workspace[BYTES];

static int failures;
#define CHECK(condition) \
    ((condition) ? 0 : (failures++, printf("line %d: %s is false\n", __LINE__, #condition)))

static void fill(float *x, int count, int seed, float scale) {
    for (int k = 0; k < count; k++)
        x[k] = scale * sinf((float)(k * k + seed));
}

// Within a share of the largest expected value, which must not be zero.
static bool is_close(const float *actual, const float *expected, int count, float share) {
    float largest = 0;
    for (int k = 0; k < count; k++)
        largest = fmaxf(largest, fabsf(expected[k]));
    for (int k = 0; k < count; k++)
        if (!(fabsf(actual[k] - expected[k]) <= share * largest))
            return false;
    return largest > 0;
}

static bool load_weights(threaded_context *threaded) {
    alignas(THREADED_WEIGHTS_ALIGN) static unsigned char weights[THREADED_WEIGHTS_BYTES];
    FILE *file = fopen("build/targets/threaded.c.weights", "rb");
    if (!file)
        return false;
    size_t bytes = fread(weights, 1, sizeof weights, file);
    fclose(file);
    return threaded_set_weights(threaded, weights, bytes) == THREADED_OK;
}

// The threaded build must give the very bits of the tuned one.
static void check_network(void) {
    static float x[PLAIN_X_COUNT], expected[PLAIN_Y_COUNT], y[PLAIN_Y_COUNT], shared[PLAIN_Y_COUNT];
    fill(x, PLAIN_X_COUNT, 0, 3);
    plain_context plain;
    tuned_context tuned;
    threaded_context threaded;
    CHECK(!plain_init(&plain, workspace) && !plain_run(&plain, x, expected));
    CHECK(!tuned_init(&tuned, workspace) && !tuned_run(&tuned, x, y));
    CHECK(!threaded_init(&threaded, workspace) && load_weights(&threaded));
    CHECK(!threaded_run(&threaded, x, shared));
    CHECK(is_close(y, expected, PLAIN_Y_COUNT, 1e-5f));
    CHECK(is_close(shared, y, PLAIN_Y_COUNT, 0));
}

static void check_stream(void) {
    static float x[STATELESS_X_COUNT], h[STATELESS_H_COUNT], next[STATELESS_H_COUNT];
    static float expected[STATELESS_Y_COUNT], y[STATELESS_Y_COUNT];
    stateless_context stateless;
    stream_context stream;
    CHECK(!stateless_init(&stateless, workspace) && !stream_init(&stream, workspace));
    for (int frame = 0; frame < 4; frame++) {
        fill(x, STATELESS_X_COUNT, frame, 1);
        CHECK(!stateless_run(&stateless, x, h, expected, next) && !stream_run(&stream, x, y));
        CHECK(is_close(y, expected, STATELESS_Y_COUNT, 1e-5f));
        memcpy(h, next, sizeof h);
    }

    // Subnormal noise is silence, in which the state dies away and is never subnormal itself.
    fill(x, STATELESS_X_COUNT, 0, FLT_MIN / 2);
    fill(stream.state_h, STREAM_H_COUNT, 1, 1000 * FLT_MIN);
    int subnormals = 0, survivors = 0;
    for (int frame = 0; frame < 60; frame++) {
        CHECK(!stream_run(&stream, x, y));
        for (int k = 0; k < STREAM_H_COUNT; k++)
            subnormals += fpclassify(stream.state_h[k]) == FP_SUBNORMAL;
    }
    for (int k = 0; k < STREAM_H_COUNT; k++)
        survivors += stream.state_h[k] != 0;
    CHECK(subnormals == 0 && survivors == 0);

    volatile float least = FLT_MIN; // the caller's mode is as it was
    CHECK(least / 2 > 0);
}

static void check_narrow_weights(void) {
    static float x[NARROW_X_COUNT], h[NARROW_H_COUNT], next[NARROW_H_COUNT];
    static float expected[NARROW_Y_COUNT], y[NARROW_Y_COUNT];
    fill(x, NARROW_X_COUNT, 0, 1);
    fill(h, NARROW_H_COUNT, 1, 1);
    stateless_context stateless;
    narrow_context narrow;
    CHECK(!stateless_init(&stateless, workspace) &&
          !stateless_run(&stateless, x, h, expected, next));
    CHECK(!narrow_init(&narrow, workspace) && !narrow_run(&narrow, x, h, y, next));
    CHECK(is_close(y, expected, NARROW_Y_COUNT, 1.0f / 512)); // float16 rounds by 2^-11
}

static void check_integers(void) {
    static uint8_t x[EXACT_X_COUNT];
    static int32_t expected[EXACT_Y_COUNT], y[EXACT_Y_COUNT];
    for (int k = 0; k < EXACT_X_COUNT; k++)
        x[k] = (uint8_t)(k * k / 7);
    exact_context exact;
    integers_context integers;
    CHECK(!exact_init(&exact, workspace) && !exact_run(&exact, x, expected));
    CHECK(!integers_init(&integers, workspace) && !integers_run(&integers, x, y));
    CHECK(expected[0] != expected[1] && memcmp(y, expected, sizeof y) == 0);
}

// Rounding to 8 bits leaves these rows alone, since each block of them has a 127.
static void check_blocks(void) {
    static float x[BLOCKS_X_COUNT], expected[BLOCKS_Y_COUNT], y[BLOCKS_Y_COUNT];
    for (int k = 0; k < BLOCKS_X_COUNT; k++)
        x[k] = (float)(k % 32 ? k * k / 5 % 255 - 127 : 127);
    unpacked_context unpacked;
    blocks_context blocks;
    CHECK(!unpacked_init(&unpacked, workspace) && !unpacked_run(&unpacked, x, expected));
    CHECK(!blocks_init(&blocks, workspace) && !blocks_run(&blocks, x, y));
    CHECK(is_close(y, expected, BLOCKS_Y_COUNT, 1e-6f));
}

int main(void) {
    check_blocks();
    check_network();
    check_stream();
    check_narrow_weights();
    check_integers();
    puts(failures ? "wrong" : "right");
    return failures != 0;
}
