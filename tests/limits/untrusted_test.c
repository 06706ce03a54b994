// A model is data: its text cannot become code, and its indices and paths stay inside their bounds.
#include "tests/support/shell.h"

#define STRICT "-std=c99 -Wall -Wextra -Werror -fsyntax-only"

// As JSON spells them.
static const char *const awkward_names[] = {
    "*/ poison /*",
    "a\\npoison",
    "a\\rpoison",
    "splice\\\\",
    "splice\\\\ ",
    "trigraph?\?/",
    "?\?=poison",
    "\\\"; poison;",
    "%s%n",
    "$@\\u0001",
    "int",
    "class",
    "NULL",
    "context",
    "errno",
    "",
    "9",
    "_",
    "\\u202e\\u2028poison",
    "<b>{|}",
    "a.b",
    "a-b",
    "A_B",
    "workspace",
    "weights",
};

// Each name is that of an input, of a size, of a node and of an output.
static const char *awkward_graph(Context *context) {
    Text inputs = {.context = context}, nodes = inputs, outputs = inputs;
    for (int k = 0; k < COUNT_OF(awkward_names); k++) {
        const char *name = awkward_names[k], *comma = k ? "," : "";
        const char *tensor = *name ? name : " ";
        text_printf(&inputs, "%s{'name':'%s','dtype':'float32','shape':[%d]}", comma, tensor,
                    k + 2);
        text_printf(&nodes,
                    "%s{'name':'%s','op':'onnx.NonZero','inputs':['%s'],'outputs':['%d%s']}", comma,
                    name, tensor, k, name);
        text_printf(&outputs, "%s{'name':'%d%s','shape':[1,'%s']}", comma, k, name, tensor);
    }
    return format_string(context, "{'graphcc':1,'inputs':[%s],'nodes':[%s],'outputs':[%s]}",
                         text_string(&inputs), text_string(&nodes), text_string(&outputs));
}

CONTEXT_TEST(untrusted, names_stay_out_of_the_code) {
    Folder folder = folder_new(context);
    folder_write_json(folder, "m.json", awkward_graph(context));
    folder_write(folder, "check.h", "#pragma GCC poison poison\n");
    shell_ok(folder, "graphcc m.json -o m.c && gcc " STRICT " -include check.h m.c && "
                     "clang " STRICT " m.c && g++ -Wall -Werror -fsyntax-only -x c++ m.h");
    shell_ok(folder, "graphcc bench m.json --engine tcc --repeat 1");
    // Without its quoted strings, the drawing has none of the model's text.
    shell_ok(folder, "graphcc inspect m.json --dot >m.dot && "
                     "! sed -E 's/\"([^\"\\\\]|\\\\.)*\"//g' m.dot | grep 'poison\\|\"'");
}

CONTEXT_TEST(untrusted, the_prefix_may_be_any_text) {
    static const char *const names[] = {"int", "9 lives", "gk", "graphcc", "a*/b", "size", "FP"};
    Folder folder = folder_new(context);
    for (int k = 0; k < COUNT_OF(names); k++)
        shell_ok(folder,
                 "graphcc \"$ROOT\"/samples/digits/digits.json --name '%s' -o m.c && "
                 "gcc " STRICT " m.c",
                 names[k]);
}

// The arguments come from malloc, so that AddressSanitizer sees a step outside them.
static const char index_driver[] =
    "#include <stdlib.h>\n#include \"m.h\"\n"
    "int main(void) {\n"
    "    const int64_t wild[] = {INT64_MIN, INT32_MIN, -5, -4, 3, 4, 1LL << 32, INT64_MAX};\n"
    "    void *room = aligned_alloc(64, (M_WORKSPACE_BYTES + 63) / 64 * 64);\n"
    "    float *x = calloc(M_X_COUNT, sizeof *x), *y = calloc(M_Y_COUNT, sizeof *y);\n"
    "    m_context c;\n    m_init(&c, room);\n    int other = 0;\n"
    "    for (int k = 0; k < 64; k++)\n"
    "        other |= m_run(&c, x, (int64_t[]){wild[k / 8], wild[k % 8]}, y) > 2;\n"
    "    free(room), free(x), free(y);\n    return other;\n}\n";

CONTEXT_TEST(untrusted, indices_stay_inside_their_buffers) {
    // Each gives r from x: float32[4, 4], i: int64[2], and those shapes of them.
    static const char *const nodes[] = {
        "'take','inputs':['x','i']",
        "'scatter','inputs':['x','i','rows']",
        "'onnx.Gather','inputs':['x','i']",
        "'onnx.GatherElements','inputs':['x','pair']",
        "'onnx.GatherND','inputs':['x','i']",
        "'onnx.ScatterND','inputs':['x','column','rows']",
        "'onnx.ScatterElements','inputs':['x','pair','real']",
        "'onnx.OneHot','inputs':['i',4,'reals']",
        "'onnx.Slice','inputs':['x','i','back']",
        "'onnx.TopK','inputs':['x','one']",
        "'onnx.Trilu','inputs':['x','one']",
        "'onnx.ReverseSequence','inputs':['rows','i'],'attrs':{'batch_axis':0,'time_axis':1}",
        "'onnx.NegativeLogLikelihoodLoss','inputs':['rows','i']",
        "'onnx.MaxUnpool','inputs':['reals3','i3'],'attrs':{'kernel_shape':[2]}",
        "'onnx.GridSample','inputs':['image','grid']",
        "'onnx.RoiAlign','inputs':['image','boxes','i']",
        "'onnx.TensorScatter','inputs':['cache','update','i']",
        "'onnx.ai.onnx.ml.ArrayFeatureExtractor','inputs':['x','i']",
    };
    static const char *const views[][3] = {
        {"pair", "i", "1,2"},         {"column", "i", "2,1"},       {"real", "reals", "1,2"},
        {"i3", "i", "1,1,2"},         {"reals3", "reals", "1,1,2"}, {"image", "x", "1,1,4,4"},
        {"grid", "reals", "1,1,1,2"}, {"cache", "x", "2,2,4"},      {"update", "rows", "2,1,4"},
        {"boxes", "wide", "2,4"},
    };
    Text json = {.context = context};
    text_add(&json,
             "{'graphcc':1,'outputs':['y'],'inputs':[{'name':'x','dtype':'float32','shape':[4,4]},"
             "{'name':'i','dtype':'int64','shape':[2]}],'nodes':["
             "{'op':'slice','inputs':['x'],'outputs':['rows'],'attrs':{'starts':[0],'stops':[2]}},"
             "{'op':'slice','inputs':['i'],'outputs':['one'],'attrs':{'starts':[0],'stops':[1]}},"
             "{'op':'flip','inputs':['i'],'outputs':['back']},"
             "{'op':'cast','inputs':['i'],'outputs':['reals'],'attrs':{'dtype':'float32'}},"
             "{'op':'tile','inputs':['reals'],'outputs':['wide'],'attrs':{'reps':[4]}}");
    for (int k = 0; k < COUNT_OF(views); k++)
        text_printf(&json,
                    ",{'op':'reshape','outputs':['%s'],'inputs':['%s'],'attrs':{'shape':[%s]}}",
                    views[k][0], views[k][1], views[k][2]);
    Folder folder = folder_new(context);
    folder_write(folder, "main.c", index_driver);
    for (int k = 0; k < COUNT_OF(nodes); k++) {
        bool is_pair = strstr(nodes[k], "TopK");
        folder_write_json(folder, "m.json",
                          format_string(context,
                                        "%s,{'op':%s,'outputs':['r'%s]},"
                                        "{'op':'sum','inputs':['r'],'outputs':['y']}]}",
                                        text_string(&json), nodes[k], is_pair ? ",'where'" : ""));
        shell_ok(
            folder,
            "graphcc m.json -o m.c && gcc -DGRAPHCC_NO_DISPATCH "
            "-fsanitize=address,undefined -fno-sanitize-recover=all m.c main.c -lm && ./a.out");
    }
}

static void write_weighted(Folder folder, const char *path, const char *file) {
    folder_write_json(
        folder, path,
        format_string(folder.context,
                      "{'graphcc':1,'outputs':['w'],'constants':[{'name':'w','file':'%s'}]}",
                      file));
}

CONTEXT_TEST(untrusted, weights_come_only_from_the_models_folder) {
    Folder folder = folder_new(context);
    folder_write_json(
        folder, "make.json",
        "{'graphcc':1,'outputs':['w'],'constants':[{'name':'w','dtype':'int32','data':77}]}");
    shell_ok(folder, "mkdir -p blobs model/sub && graphcc run make.json -o blobs/w.npy");
    const char *const outside[] = {"../blobs/w.npy", "sub/../../blobs/w.npy",
                                   "..\\\\blobs\\\\w.npy", folder_path(folder, "blobs/w.npy")};
    for (int k = 0; k < COUNT_OF(outside); k++) {
        write_weighted(folder, "model/m.json", outside[k]);
        expect_refusal(shell(folder, "graphcc run model/m.json"), 1, "outside the model's folder");
    }
}

// There each file is a link to a blob that has a hash for its name.
CONTEXT_TEST(untrusted, a_hugging_face_cache_loads) {
    Folder folder = folder_new(context);
    shell_ok(folder,
             "mkdir -p blobs snapshots/main && from=\"$ROOT\"/tests/cases/onnx/external_data && "
             "for file in \"$from\"/*; do blob=$(echo \"$file\" | cksum | cut -d' ' -f1) && "
             "cp -R \"$file\" blobs/$blob && "
             "ln -s ../../blobs/$blob \"snapshots/main/${file##*/}\" || exit; done && "
             "graphcc verify snapshots/main");
}

// The limit on a file's size ends the process with a signal in the middle of writing, as an
// interrupt would; with that signal ignored, the write fails as on a full disk.
CONTEXT_TEST(untrusted, a_write_that_is_cut_short_leaves_the_earlier_outputs) {
    Folder folder = folder_new(context);
    shell_ok(folder, "mkdir out && echo old >out/m.c && echo old >out/m.h");
    const char *command = "ulimit -f 4; graphcc \"$ROOT\"/samples/digits/digits.json -o out/m.c";
    cr_expect_gt(shell(folder, "%s", command).status, 128);
    cr_expect_str_eq(shell_ok(folder, "cat out/m.c out/m.h"), "old\nold\n");
    expect_refusal(shell(folder, "rm -f out/.graphcc*; trap '' XFSZ; %s", command), 1,
                   "cannot write");
    cr_expect_str_eq(shell_ok(folder, "ls -A out && cat out/*"), "m.c\nm.h\nold\nold\n");
}
