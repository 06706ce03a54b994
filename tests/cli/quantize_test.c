// graphcc quantize.
#include <math.h>
#include <stdlib.h>

#include "parse/read.h"
#include "samples/digits/images.h"
#include "tests/cli/fixtures.h"

#define DIGITS "\"$ROOT\"/samples/digits/digits.json"

static Array load(Folder folder, const char *name) {
    return read_tensor(folder.context, folder_path(folder, name)).array;
}

static double element(Array array, int64_t k) {
    return scalar_read(array.data, array.dtype, k).real;
}

static int count_in(const char *text, const char *part) {
    const char *found = strstr(text, part);
    return found ? 1 + count_in(found + 1, part) : 0;
}

// Writes 100 training images, and returns all.
static const Image *write_digits(Folder folder) {
    enum { SAMPLES = 100 };
    Image *images = NEW(folder.context, Image, HELD_OUT + SAMPLES);
    cr_assert(read_images("samples/digits/images.txt", images, HELD_OUT + SAMPLES));
    double *pixels = NEW(folder.context, double, (HELD_OUT + SAMPLES) * PIXELS);
    for (int k = 0; k < (HELD_OUT + SAMPLES) * PIXELS; k++)
        pixels[k] = images[k / PIXELS].pixels[k % PIXELS];
    write_tensor(folder, "test.npy", "float32[360,1,8,8]", pixels);
    write_tensor(folder, "samples.npy", "float64[100,1,8,8]",
                 pixels + (ptrdiff_t)HELD_OUT * PIXELS);
    return images;
}

CONTEXT_TEST(quantize, a_plain_network_becomes_all_integers_and_stays_right) {
    Folder folder = folder_new(context);
    const Image *images = write_digits(folder);
    const char *report = shell_ok(folder, "graphcc quantize " DIGITS " samples.npy -o q.json");
    cr_expect_eq(count_in(report, "\nint8 "), 3, "%s", report);
    EXPECT_CONTAINS(report, "%  conv2 (conv)\n");
    cr_expect_eq(count_in(shell_ok(folder, "graphcc inspect q.json"), " integer_"), 3);
    const char *listing = shell_ok(folder, "graphcc inspect q.json --quantized-io -Os");
    cr_expect(!strstr(listing, "float"), "%s", listing);
    shell_ok(folder, "sed 's/\\[1, 1, 8, 8\\]/[360, 1, 8, 8]/' q.json >all.json && graphcc run "
                     "all.json test.npy -o y.npy");
    Array y = load(folder, "y.npy");
    int right = 0;
    for (int k = 0; k < HELD_OUT; k++) {
        int best = 0;
        for (int digit = 0; digit < 10; digit++)
            best = element(y, 10 * k + digit) > element(y, 10 * k + best) ? digit : best;
        right += best == images[k].label;
    }
    cr_expect_geq(right, 357); // as in float
}

CONTEXT_TEST(quantize, leaves_layers_in_float) {
    Folder folder = folder_new(context);
    write_digits(folder);
    const char *report = shell_ok(folder, "graphcc quantize " DIGITS
                                          " samples.npy --keep-float 1 -o q.json | grep float32");
    cr_expect(count_in(report, "\n") == 1 && strstr(report, "conv2"), "%s", report);
    cr_expect_eq(count_in(shell_ok(folder, "graphcc inspect q.json"), " integer_"), 2);
    shell_ok(folder, "graphcc quantize " DIGITS
                     " samples.npy --float-layer dense --float-outputs -o q.json");
    const char *listing = shell_ok(folder, "graphcc inspect q.json --quantized-io");
    EXPECT_CONTAINS(listing, "output probabilities: float32");
    cr_expect_eq(count_in(listing, " integer_"), 2);
}

// The weights of channel k are 10^(k % 3) times as large, which one scale could not serve.
static void write_noise(Folder folder, const char *name, const char *type, int count, int run,
                        int channels) {
    double *values = NEW(folder.context, double, count);
    for (int k = 0; k < count; k++)
        values[k] = sin((double)k * k + count) * pow(10, k / run % channels % 3);
    write_tensor(folder, name, type, values);
}

typedef struct {
    const char *nodes, *weights; // from x[n, 8, 6] and w to y
    int count, run, channels;    // for write_noise
    int products;
    const char *kept; // in the listing
} Case;

#define NODE(op, inputs, output, attributes) \
    "{'op': '" op "', 'inputs': [" inputs "], 'outputs': ['" output "'], 'attrs': {" attributes "}}"
#define CONV(x, y) NODE("onnx.Conv", "'" x "', 'w'", y, "'pads': [1, 1]")

static const Case cases[] = {
    {CONV("x", "a") "," NODE("relu", "'a'", "r", "") "," CONV("r", "b") "," NODE(
         "concatenate", "'b', 'r'", "c", "'axis': 2") "," CONV("c", "y"),
     "float32[8,8,3]", 192, 24, 8, 3, "int8[1, 12, 8]"},
    {CONV("x", "a") "," NODE("relu", "'a'", "r", "") "," CONV("r", "b") "," NODE("add", "'b', 'r'",
                                                                                 "y", ""),
     "float32[8,8,3]", 192, 24, 8, 2, "int8[1, 6, 8]"},
    {NODE("conv_transpose", "'x', 'w'", "y", "'strides': [2]"), "float32[8,16,2]", 256, 2, 16, 1,
     "int8["},
    {NODE("transpose", "'w'", "t", "") "," NODE("matmul", "'x', 't'", "y", ""), "float32[16,6]", 96,
     6, 16, 1, "int8["},
    {NODE("einsum", "'w', 'x'", "y", "'equation': 'cto,nct->no'"), "float32[8,6,16]", 768, 1, 16, 1,
     "int8["},
    {CONV("x", "a") "," NODE("layer_norm", "'a'", "n",
                             "") "," CONV("n", "b") "," NODE("add", "'b', 'a'", "y", ""),
     "float32[8,8,3]", 192, 24, 8, 2, "float32[1, 6, 8]"},
};

// The error of each channel of the result counts alike.
static double worst_channel_error(Array actual, Array expected, int axis) {
    int64_t run = 1, count = 1;
    for (int k = 0; k < expected.rank; k++)
        count *= expected.sizes[k], run *= k > axis ? expected.sizes[k] : 1;
    double worst = 0;
    for (int64_t channel = 0; channel < expected.sizes[axis]; channel++) {
        double error = 0, signal = 0;
        for (int64_t k = 0; k < count; k++) {
            if (k / run % expected.sizes[axis] != channel)
                continue;
            error += pow(element(actual, k) - element(expected, k), 2);
            signal += pow(element(expected, k), 2);
        }
        worst = fmax(worst, sqrt(error / signal));
    }
    return worst;
}

CONTEXT_TEST(quantize, finds_the_channels_of_any_product) {
    Folder folder = folder_new(context);
    write_noise(folder, "x.npy", "float32[20,8,6]", 960, 1, 1);
    for (int k = 0; k < COUNT_OF(cases); k++) {
        write_noise(folder, "w.npy", cases[k].weights, cases[k].count, cases[k].run,
                    cases[k].products > 1 ? 1 : cases[k].channels);
        folder_write_json(
            folder, "m.json",
            format_string(
                context,
                "{'graphcc': 1, 'opset': %d, 'inputs': [{'name': 'x', 'dtype': 'float32', 'shape': "
                "['n', 8, 6]}],"
                " 'constants': [{'name': 'w', 'file': 'w.npy'}], 'nodes': [%s], 'outputs': ['y']}",
                k % 2 ? 13 : 9, cases[k].nodes));
        shell_ok(folder,
                 "graphcc quantize m.json x=x.npy --float-outputs -o q.json && graphcc run m.json "
                 "x.npy -o exact.npy &&"
                 "graphcc run q.json x.npy --verify-ir -o y.npy && ! grep -q '\"w\"' q.json");
        double error = worst_channel_error(load(folder, "y.npy"), load(folder, "exact.npy"),
                                           strstr(cases[k].nodes, "matmul") ? 2 : 1);
        cr_expect(error > 0 && error < 0.03, "case %d is off by %g", k, error);
        const char *listing = shell_ok(folder, "graphcc inspect q.json --dim n=1");
        cr_expect_eq(count_in(listing, " integer_"), cases[k].products, "%s", listing);
        EXPECT_CONTAINS(listing, cases[k].kept);
    }
}

CONTEXT_TEST(quantize, refuses_what_does_not_fit) {
    Folder folder = sample_folder(context);
    write_tensor(folder, "one.npy", "float32[1,3]", VALUES(1, 2, 3));
    write_tensor(folder, "nan.npy", "float32[2,3]", VALUES(1, 2, 3, NAN, 5, 6));
    write_tensor(folder, "wide.npy", "float32[1,2,2]", VALUES(1, 2, 3, 4));
    static const struct {
        const char *words, *message;
        int status;
    } refusals[] = {
        {"dense.json", "needs samples", 2},
        {"dense.json a.npy", "their first axis must count samples", 1},
        {"dense.json one.npy", "takes 2 sample(s) at once, but has 1", 1},
        {"dense.json wide.npy", "input \"x\" is float32[2, 3]", 1},
        {"dense.json nan.npy", "\"x\" is infinite or NaN in run 1", 1},
        {"dense.json x.npy x.npy", "no input is left", 1},
        {"dense.json z=x.npy", "\"z\", which is no input", 2},
        {"dense.json x.npy --float-layer q", "no layer \"q\"", 2},
        {"pair.json a.npy b.npy", "nothing to quantize", 1},
    };
    for (int k = 0; k < COUNT_OF(refusals); k++)
        expect_refusal(shell(folder, "graphcc quantize %s -o q.json", refusals[k].words),
                       refusals[k].status, refusals[k].message);
    shell_ok(folder, "test ! -e q.json");
}
