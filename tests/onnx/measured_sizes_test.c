// Sizes that come from data, as a program that calls generated code sees them.
#include "ir/evaluate.h"
#include "tests/support/graphs.h"
#include "tests/support/shell.h"

// The positive elements of x, doubled, and their sum.
static const char model[] =
    "{'graphcc':1,'opset':20,'inputs':[{'name':'x','dtype':'float32','shape':['length']}],"
    "'nodes':[{'op':'onnx.Greater','inputs':['x',0],'outputs':['mask']},"
    "{'op':'onnx.Compress','inputs':['x','mask'],'outputs':['kept']},"
    "{'op':'onnx.Add','inputs':['kept','kept'],'outputs':['y']},"
    "{'op':'onnx.ReduceSum','inputs':['y'],'outputs':['sum']}],'outputs':['y','sum']}";

static const char program[] =
    "#include <stdio.h>\n"
    "#include \"m.h\"\n"
    "static _Alignas(M_WORKSPACE_ALIGN) unsigned char workspace[M_WORKSPACE_BYTES];\n"
    "static float y[M_Y_COUNT_MAX];\n"
    "int main(void) {\n"
    "    const float x[] = {-1, 2, 0, 3};\n"
    "    m_context context;\n"
    "    m_init(&context, workspace);\n"
    "    for (int length = 4; length >= 0; length--) {\n"
    "        float sum = -1;\n"
    "        context.dim_length = (size_t)length;\n"
    "        context.dim_kept = (size_t)-1;\n"
    "        int status = m_run(&context, x, y, &sum);\n"
    "        printf(\"%d: %zu %g;\", status, context.dim_kept, sum);\n"
    "        for (size_t k = 0; k < context.dim_kept; k++)\n"
    "            printf(\" %g\", y[k]);\n"
    "        puts(\"\");\n"
    "    }\n"
    "}\n";

CONTEXT_TEST(measured_sizes, come_back_in_the_context) {
    Folder folder = folder_new(context);
    folder_write_json(folder, "m.json", model);
    folder_write(folder, "main.c", program);
    for (int threads = 1; threads <= 2; threads++) {
        const char *output =
            shell_ok(folder,
                     "graphcc m.json -o m.c --dim length=0..100000 --threads %d && "
                     "gcc -O1 -fopenmp -Wall -Wextra -Werror m.c main.c -lm && ./a.out",
                     threads);
        cr_expect_str_eq(output, "0: 2 10; 4 6\n0: 1 4; 4\n0: 1 4; 4\n0: 0 0;\n0: 0 0;\n");
    }
}

// Runs a model whose input is int64[count], and whose output is int64, on the evaluator and then as
// compiled code. Both must end with `status`, and then give the size and the elements in
// `expected`.
static void expect_measured(Context *context, const char *nodes, const int64_t *input, int count,
                            Status status, const char *expected) {
    const char *json = format_string(
        context,
        "{'graphcc':1,'opset':20,'inputs':[{'name':'x','dtype':'int64','shape':[%d]}],'constants':["
        "{'name':'data','dtype':'int64','shape':[5],'data':[10,11,14,13,12]},"
        "{'name':'back','dtype':'int64','shape':[1],'data':[-2]}],'nodes':[%s],'outputs':['y']}",
        count, nodes);
    Graph *graph = graph_from_json(context, json, NULL);
    int64_t evaluated[5] = {0}, result[5] = {0};
    cr_expect_eq(evaluate_graph(graph, (int64_t[MAX_AXES]){0}, (const void *[]){input},
                                (void *[]){evaluated}),
                 status);
    const Schedule *schedule = compile_graph(graph, &(PassOptions){.verify = true});
    void **buffers = NEW(context, void *, 2 + schedule->weights.count);
    buffers[0] = (void *)input;
    buffers[1] = result;
    FOR_EACH (weight, schedule->weights)
        buffers[2 + weight_at] = (void *)weight->data;
    size_t sizes[MAX_AXES] = {0};
    void *workspace = buffer_allocate(context, (size_t)schedule->workspace_bytes);
    cr_assert_eq(engine_load(schedule, ENGINE_TCC)(buffers, workspace, sizes, NULL, NULL),
                 (int)status);
    Text text = {.context = context};
    for (size_t k = 0; k < sizes[graph->symbols.count - 1] && !status; k++)
        text_printf(&text, "%s%d", k ? " " : "", (int)result[k]);
    cr_expect_str_eq(text_string(&text), expected);
    cr_expect_arr_eq(result, evaluated, sizeof result);
}

#define SLICE(steps)                                                \
    "{'op':'onnx.Split','inputs':['x'],'outputs':['start','end']}," \
    "{'op':'onnx.Slice','inputs':['data','start','end','','" steps "'],'outputs':['y']}"

CONTEXT_TEST(measured_sizes, follow_the_bounds_of_a_slice) {
    expect_measured(context, SLICE(""), (int64_t[]){1, -2}, 2, STATUS_OK, "11 14");
    expect_measured(context, SLICE(""), (int64_t[]){-2, INT64_MAX}, 2, STATUS_OK, "13 12");
    expect_measured(context, SLICE(""), (int64_t[]){4, 1}, 2, STATUS_OK, "");
    expect_measured(context, SLICE("back"), (int64_t[]){9, INT64_MIN}, 2, STATUS_OK, "12 14 10");
    expect_measured(context, SLICE("back"), (int64_t[]){3, 1}, 2, STATUS_OK, "13");
    expect_measured(context, SLICE("back"), (int64_t[]){1, 3}, 2, STATUS_OK, "");
}

CONTEXT_TEST(measured_sizes, follow_the_count_of_a_top_k) {
    const char *top = "{'op':'onnx.TopK','inputs':['data','x'],'outputs':['y','positions']}";
    expect_measured(context, top, (int64_t[]){2}, 1, STATUS_OK, "14 13");
    expect_measured(context, top, (int64_t[]){0}, 1, STATUS_OK, "");
    expect_measured(context, top, (int64_t[]){6}, 1, STATUS_SIZE, "");
    expect_measured(context, top, (int64_t[]){-1}, 1, STATUS_SIZE, "");
}

CONTEXT_TEST(measured_sizes, follow_the_branch_that_runs) {
    const char *choice =
        "{'op':'onnx.Less','inputs':['x',0],'outputs':['c']},"
        "{'op':'onnx.If','inputs':['c'],'outputs':['y'],'attrs':{'then_branch':{'outputs':['back']}"
        ","
        "'else_branch':{'outputs':['top'],'nodes':["
        "{'op':'onnx.TopK','inputs':['data','x'],'outputs':['top','positions']}]}}}";
    expect_measured(context, choice, (int64_t[]){-1}, 1, STATUS_OK, "-2");
    expect_measured(context, choice, (int64_t[]){3}, 1, STATUS_OK, "14 13 12");
    expect_measured(context, choice, (int64_t[]){0}, 1, STATUS_OK, "");
}

// Runs `body` in a main that has a context `c` for the model, and returns what it prints.
static const char *run_main(Folder folder, const char *options, const char *flags,
                            const char *body) {
    folder_write(
        folder, "main.c",
        format_string(folder.context,
                      "#include <stdio.h>\n#include \"m.h\"\n"
                      "static _Alignas(M_WORKSPACE_ALIGN) char room[M_WORKSPACE_BYTES + 1];\n"
                      "int main(void) {\n m_context c;\n m_init(&c, room);\n%s}\n",
                      body));
    return shell_ok(
        folder, "graphcc m.json -o m.c %s && %s -Wall -Wextra -Werror m.c main.c -lm && ./a.out",
        options, flags);
}

static Folder folder_with(Context *context, const char *inputs, const char *nodes) {
    Folder folder = folder_new(context);
    folder_write_json(
        folder, "m.json",
        format_string(context,
                      "{'graphcc':1,'opset':20,'inputs':[%s],'nodes':[%s],'outputs':['y']}", inputs,
                      nodes));
    return folder;
}

#define COUNT "{'name':'k','dtype':'int64','shape':[]}"
#define VECTOR "{'name':'x','dtype':'float32','shape':['n']}"
#define ARANGE(limit) "{'op':'onnx.Range','inputs':[0,'" limit "',1],'outputs':['y']}"

static const char try_counts[] =
    "static int64_t y[M_Y_COUNT_MAX];\n"
    "for (int64_t k = 4; k <= 6; k++) {\n"
    "    int status = m_run(&c, &k, y);\n"
    "    printf(status ? \"status %d,\" : \"%d,\", status ? status : (int)c.out_y_dim0);\n}\n";

CONTEXT_TEST(measured_sizes, need_a_bound_and_are_never_cut_short) {
    Folder folder = folder_with(context, COUNT, ARANGE("k"));
    expect_refusal(shell(folder, "graphcc m.json -o m.c"), 1, "add --dim y=N, or --max-size N");
    cr_expect_str_eq(run_main(folder, "--max-size 5", "cc", try_counts), "4,5,status 1,");
    cr_expect_str_eq(run_main(folder, "--dim y=0..4", "cc", try_counts), "4,status 1,status 1,");
    cr_expect_str_eq(run_main(folder, "--max-size 4 --dim y=6", "cc", try_counts), "4,5,6,");
    cr_expect_null(strstr(folder_read(folder, "m.h"), "dim_"), "the header shows an internal size");
}

CONTEXT_TEST(measured_sizes, are_bounded_by_their_arithmetic) {
    Folder folder = folder_with(context, COUNT,
                                "{'op':'onnx.Mod','inputs':['k',6],'outputs':['r']}," ARANGE("r"));
    cr_expect_str_eq(run_main(folder, "", "cc", try_counts), "4,5,0,");
}

CONTEXT_TEST(measured_sizes, are_capped_where_they_count_a_selection) {
    Folder folder =
        folder_with(context, VECTOR, "{'op':'onnx.NonZero','inputs':['x'],'outputs':['y']}");
    const char *body = "int64_t y[M_Y_COUNT_MAX];\nprintf(\"%d\", M_Y_COUNT_MAX);\n"
                       "for (c.dim_n = 2; c.dim_n <= 4; c.dim_n++)\n"
                       "    printf(\" %d\", m_run(&c, (float[]){1, 0, 1, 1}, y));\n";
    cr_expect_str_eq(run_main(folder, "--dim n=1..100 --max-size 2", "cc", body), "2 0 0 1");
}

#define LENGTH_AS_FLOAT                                      \
    "{'op':'onnx.Size','inputs':['x'],'outputs':['count']}," \
    "{'op':'onnx.Cast','inputs':['count'],'outputs':['real'],'attrs':{'to':1}},"

// n * (100 / n) is 99 or 100, but a compiler that is free to would make it 100.
CONTEXT_TEST(measured_sizes, round_each_step_under_any_flags) {
    Folder folder = folder_with(
        context, VECTOR,
        LENGTH_AS_FLOAT
        "{'op':'onnx.Div','inputs':[100.0,'real'],'outputs':['scale']},"
        "{'op':'onnx.Mul','inputs':['real','scale'],'outputs':['scaled']},"
        "{'op':'onnx.Sub','inputs':['scaled',90.0],'outputs':['less']},"
        "{'op':'onnx.Cast','inputs':['less'],'outputs':['k'],'attrs':{'to':7}}," ARANGE("k"));
    const char *body = "static float x[500];\nint64_t y[M_Y_COUNT_MAX];\n"
                       "for (c.dim_n = 1; c.dim_n <= 500; c.dim_n++)\n"
                       "    putchar(m_run(&c, x, y) ? '!' : 'a' + (int)c.out_y_dim0);\n";
    char expected[501] = "";
    for (int n = 1; n <= 500; n++) {
        volatile float scale = 100.0f / (float)n, scaled = (float)n * scale;
        expected[n - 1] = (char)('a' + (int)(scaled - 90));
    }
    cr_assert(strchr(expected, 'j') && strchr(expected, 'k'));
    cr_expect_str_eq(run_main(folder, "--dim n=1..500", "gcc -O2 -march=native", body), expected);
    cr_expect_str_eq(
        run_main(folder, "--dim n=1..500", "clang -O2 -march=native -ffast-math", body), expected);
}

CONTEXT_TEST(measured_sizes, pad_every_length_to_a_multiple) {
    const char *body =
        "static float x[512], y[M_Y_COUNT_MAX];\nint right = 0;\n"
        "for (c.dim_n = 32; c.dim_n <= 512; c.dim_n++)\n"
        "    right += !m_run(&c, x, y) && c.out_y_dim0 == (c.dim_n + 23) / 24 * 24;\n"
        "printf(\"%d\", right);\n";
    Folder folder =
        folder_with(context, VECTOR,
                    LENGTH_AS_FLOAT
                    "{'op':'onnx.Neg','inputs':['real'],'outputs':['minus']},"
                    "{'op':'onnx.Cast','inputs':['minus'],'outputs':['whole'],'attrs':{'to':7}},"
                    "{'op':'onnx.Mod','inputs':['whole',24],'outputs':['extra']},"
                    "{'op':'onnx.Constant','outputs':['sides'],'attrs':{'value_ints':[0,1]}},"
                    "{'op':'onnx.Mul','inputs':['sides','extra'],'outputs':['pads']},"
                    "{'op':'onnx.Pad','inputs':['x','pads'],'outputs':['y']}");
    cr_expect_str_eq(run_main(folder, "--dim n=32..512", "cc", body), "481");
}

// The count follows from n alone, but by way of a tensor, so it does not fold.
CONTEXT_TEST(measured_sizes, count_the_steps_of_a_growing_loop_at_every_size) {
    Folder folder =
        folder_with(context, VECTOR,
                    "{'op':'onnx.Size','inputs':['x'],'outputs':['count']},"
                    "{'op':'onnx.Range','inputs':[0,'count',1],'outputs':['ramp']},"
                    "{'op':'onnx.ArgMax','inputs':['ramp'],'outputs':['last']},"
                    "{'op':'onnx.Loop','inputs':['last',null,'x'],'outputs':['y'],'attrs':{'body':{"
                    "'inputs':['i','c','a'],'outputs':['c','b'],'nodes':["
                    "{'op':'concatenate','inputs':['a','x'],'outputs':['b']}]}}}");
    const char *body = "float x[4] = {0}, y[M_Y_COUNT_MAX];\n"
                       "for (c.dim_n = 1; c.dim_n <= 4; c.dim_n++)\n"
                       "    printf(\"%d \", m_run(&c, x, y) ? -1 : (int)c.out_y_dim0);\n";
    cr_expect_str_eq(run_main(folder, "--dim n=1..4", "cc", body), "1 4 9 16 ");
}

CONTEXT_TEST(measured_sizes, do_not_bound_the_copies_of_an_empty_tensor) {
    Folder folder = folder_with(context, "{'name':'k','dtype':'int64','shape':[1]}," VECTOR,
                                "{'op':'onnx.Tile','inputs':['x','k'],'outputs':['y']}");
    const char *body = "float x[1] = {0}, y[M_Y_COUNT_MAX];\n"
                       "for (c.dim_n = 0; c.dim_n <= 1; c.dim_n++)\n"
                       "    for (int64_t k = -1; k <= 5; k += 3)\n"
                       "        printf(\"%d \", m_run(&c, &k, x, y) ? -1 : (int)c.out_y_dim0);\n";
    cr_expect_str_eq(run_main(folder, "--dim n=0..1 --max-size 2", "cc", body), "-1 0 0 -1 2 -1 ");
}

CONTEXT_TEST(measured_sizes, stop_a_squeeze_whose_rank_would_change) {
    const char *body = "float x[4] = {0}, y[4];\n"
                       "for (c.dim_n = 1; c.dim_n <= 3; c.dim_n++)\n"
                       "    printf(\"%d\", m_run(&c, x, y));\n";
    const char *const nodes[] = {"{'op':'onnx.Squeeze','inputs':['x'],'outputs':['y']}",
                                 "{'op':'squeeze','inputs':['x'],'outputs':['y']}"};
    for (int k = 0; k < COUNT_OF(nodes); k++)
        cr_expect_str_eq(
            run_main(folder_with(context, VECTOR, nodes[k]), "--dim n=1..4", "cc", body), "100");
}

CONTEXT_TEST(measured_sizes, broadcast_where_they_are_one) {
    Folder folder =
        folder_with(context, COUNT "," VECTOR,
                    "{'op':'onnx.Range','inputs':[0,'k',1],'outputs':['steps']},"
                    "{'op':'onnx.Cast','inputs':['steps'],'outputs':['real'],'attrs':{'to':1}},"
                    "{'op':'onnx.Add','inputs':['real','x'],'outputs':['y']}");
    const char *body = "float x[] = {10, 20, 30}, y[M_Y_COUNT_MAX];\n"
                       "for (int64_t k = 1; k <= 3; k++)\n"
                       "    for (c.dim_n = 1; c.dim_n <= 3; c.dim_n += 2)\n"
                       "        printf(\"%g \", m_run(&c, &k, x, y) ? -1 : y[c.out_y_dim0 - 1]);\n";
    cr_expect_str_eq(run_main(folder, "--dim n=1..3 --max-size 3", "cc", body),
                     "10 30 11 -1 12 32 ");
}

CONTEXT_TEST(measured_sizes, are_separate_where_each_is_a_question_mark) {
    const char *folder = "\"$ROOT\"/tests/cases/onnx/unknown_sizes_all_named_question_mark";
    shell_ok(folder_new(context), "graphcc verify %s", folder);
    EXPECT_CONTAINS(
        shell_ok(folder_new(context), "graphcc inspect %s/model.onnx --dim '?=3'", folder),
        "[3, 3, 2]");
}
