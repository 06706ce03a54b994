// Input past each stated limit is refused, and huge constants stay loops, in bounded memory.
#include "tests/support/shell.h"

// AddressSanitizer reserves more address space than any cap allows.
#if defined(__SANITIZE_ADDRESS__)
#define CAPPED "graphcc "
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define CAPPED "graphcc "
#endif
#endif
#ifndef CAPPED
#define CAPPED "ulimit -v 2000000 && graphcc "
#endif

// Writes `count` copies of `middle` between the other two.
static void write_repeated(Folder folder, const char *name, const char *head, const char *middle,
                           int count, const char *tail) {
    Text text = {.context = folder.context};
    text_add(&text, head);
    for (int k = 0; k < count; k++)
        text_add(&text, middle);
    text_add(&text, tail);
    folder_write_json(folder, name, text_string(&text));
}

static void expect_limit(Folder folder, const char *arguments, const char *message) {
    expect_refusal(shell(folder, CAPPED "%s -o m.c", arguments), 1, message);
}

static void write_graph(Folder folder, const char *nodes) {
    folder_write_json(folder, "m.json",
                      format_string(folder.context,
                                    "{'graphcc':1,'opset':18,'outputs':['y'],'nodes':[%s],'inputs':"
                                    "[{'name':'x','dtype':'float32','shape':[1,60000]}]}",
                                    nodes));
}

CONTEXT_TEST(limits, on_the_size_of_a_text) {
    Folder folder = folder_new(context);
    write_repeated(folder, "nodes.json", "{'graphcc':1,'nodes':[", "{'op':'relu'},", 200001, "]}");
    expect_limit(folder, "nodes.json", "more than 200000 nodes");
    write_repeated(folder, "objects.json", "[", "{},", 5000000, "{}]");
    expect_limit(folder, "objects.json", "4194304 strings, lists and objects");
    write_repeated(folder, "deep.json", "", "[", 100000, "");
    expect_limit(folder, "deep.json", "depth");
    write_repeated(folder, "long.tile", "function (X) -> (Y) { Y = X", "+X", 300000, "; }");
    expect_limit(folder, "long.tile", "at most 400000 words");
    write_repeated(folder, "deep.tile", "function (X) -> (Y) { Y = ", "(", 100000, "X");
    expect_limit(folder, "deep.tile", "256");
    shell_ok(folder, "printf '{' >huge.json && truncate -s 300M huge.json");
    expect_limit(folder, "huge.json", "at most 256 MiB");
}

// An opset, and a graph whose 2^23 bytes are one empty field again and again.
static void write_onnx(Folder folder, const char *field) {
    shell_ok(folder,
             "printf '\\10\\10\\102\\2\\20\\15\\72\\200\\200\\200\\4' >m.onnx && "
             "yes | head -c 8388608 | tr 'y\\n' '%s\\0' >>m.onnx",
             field);
}

CONTEXT_TEST(limits, on_the_parts_of_an_onnx_file) {
    Folder folder = folder_new(context);
    write_onnx(folder, "\\12");
    expect_limit(folder, "m.onnx", "more than 200000 nodes");
    write_onnx(folder, "\\132");
    expect_limit(folder, "m.onnx", "more than 2000000 tensors");
}

CONTEXT_TEST(limits, on_tensors) {
    Folder folder = folder_new(context);
    write_graph(folder, "{'op':'tile','inputs':['x'],'outputs':['y'],"
                        "'attrs':{'reps':[4294967296,4294967296]}}");
    expect_limit(folder, "m.json", "more than 1099511627776 elements");
    write_repeated(folder, "m.json", "{'graphcc':1,'outputs':['x'],'inputs':[{'name':'x','shape':[",
                   "1,", 32, "1],'dtype':'float32'}]}");
    expect_limit(folder, "m.json", "32");
}

// Each level is tried as a loop and then unrolled, which would take 2^40 attempts.
CONTEXT_TEST(limits, on_the_expansion_of_subgraphs) {
    Folder folder = folder_new(context);
    const char *node = "{'op':'onnx.SequenceLength','inputs':['x'],'outputs':['y']}";
    for (int depth = 0; depth < 40; depth++)
        node =
            format_string(context,
                          "{'op':'onnx.Loop','inputs':[2,null,'x'],'outputs':['y'],'attrs':{'body':"
                          "{'inputs':['i','c','x'],'outputs':['c','y'],'nodes':[%s]}}}",
                          node);
    write_graph(folder, node);
    expect_limit(folder, "m.json", "must be a sequence");
}

#define ONES "{'op':'ones','outputs':['w'],'attrs':{'shape':[60000,60000]}},"

CONTEXT_TEST(limits, on_the_work_that_decides_a_shape) {
    Folder folder = folder_new(context);
    write_graph(folder,
                ONES "{'op':'argmax','inputs':['w'],'outputs':['a'],'attrs':{'axis':0}},"
                     "{'op':'max','inputs':['a'],'outputs':['n'],'attrs':{'keepdims':true}},"
                     "{'op':'onnx.Reshape','inputs':['x','n'],'outputs':['y']}");
    expect_limit(folder, "m.json", "takes too long to work out at compile time");
}

CONTEXT_TEST(limits, huge_constants_stay_loops) {
    static const char *const graphs[] = {
        ONES "{'op':'add','inputs':['x','w'],'outputs':['y']}",
        ONES "{'op':'matmul','inputs':['x','w'],'outputs':['y']}",
        ONES "{'op':'sum','inputs':['w'],'outputs':['s']},"
             "{'op':'multiply','inputs':['x','s'],'outputs':['y']}",
        ONES "{'op':'onnx.TopK','inputs':['w',1],'outputs':['y','i']}",
        "{'op':'arange','outputs':['a'],'attrs':{'start':0,'stop':6,'dtype':'float32'}},"
        "{'op':'tile','inputs':['a'],'outputs':['w'],'attrs':{'reps':[60000,10000]}},"
        "{'op':'matmul','inputs':['x','w'],'outputs':['y']}",
        "{'op':'ones','outputs':['w'],'attrs':{'shape':[6000,6000,3,3]}},"
        "{'op':'tile','inputs':['x'],'outputs':['t'],'attrs':{'reps':[1,40]}},"
        "{'op':'reshape','inputs':['t'],'outputs':['image'],'attrs':{'shape':[1,6000,20,20]}},"
        "{'op':'conv','inputs':['image','w'],'outputs':['y']}",
    };
    Folder folder = folder_new(context);
    for (int k = 0; k < COUNT_OF(graphs); k++) {
        write_graph(folder, graphs[k]);
        shell_ok(folder,
                 CAPPED "m.json --verify-ir -o m.c && test $(cat m.c* | wc -c) -lt 1000000");
    }
}

CONTEXT_TEST(limits, what_is_too_costly_to_fold_is_still_right) {
    Folder folder = folder_new(context);
    write_graph(folder, "{'op':'ones','outputs':['w'],'attrs':{'shape':[12000,12000]}},"
                        "{'op':'sum','inputs':['w'],'outputs':['s'],'attrs':{'axes':[1]}},"
                        "{'op':'max','inputs':['s'],'outputs':['y']}");
    shell_ok(folder, "sed -i 's/,\"inputs\":.{.*/}/' m.json");
    EXPECT_CONTAINS(shell_ok(folder, "graphcc inspect m.json"), "reduce");
    EXPECT_CONTAINS(shell_ok(folder, "graphcc run m.json"), "12000");
}

CONTEXT_TEST(limits, weights_that_cannot_be_folded_do_without_winograd) {
    Folder folder = folder_new(context);
    folder_write_json(
        folder, "m.json",
        "{'graphcc':1,'outputs':['y'],"
        "'inputs':[{'name':'x','dtype':'float32','shape':[1,40,21,26]}],'nodes':["
        "{'op':'arange','outputs':['n'],'attrs':{'stop':4294967296}},"
        "{'op':'sin','inputs':['n'],'outputs':['s']},"
        "{'op':'slice','inputs':['s'],'outputs':['f'],"
        "'attrs':{'starts':[0],'stops':[14400]}},"
        "{'op':'reshape','inputs':['f'],'outputs':['w'],'attrs':{'shape':[40,40,3,3]}},"
        "{'op':'conv','inputs':['x','w'],'outputs':['y']}]}");
    shell_ok(folder, "graphcc m.json -o m.c");
    EXPECT_CONTAINS(shell_ok(folder, "graphcc inspect m.json"), "matmul");
}
