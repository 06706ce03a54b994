// Loops and conditionals, from ONNX's operators through to both engines.
#include "ir/evaluate.h"
#include "ir/loop.h"
#include "schedule/kernel.h"
#include "tests/ops/building.h"
#include "tests/support/shell.h"

static const char *model_of(Context *context, const char *inputs, const char *nodes,
                            const char *outputs) {
    return format_string(context,
                         "{'graphcc':1,'opset':18,'inputs':[%s],'nodes':[%s],'outputs':[%s]}",
                         inputs, nodes, outputs);
}

static void expect_results(Context *context, const char *json, ArrayList inputs,
                           ArrayList expected) {
    for (Runner runner = RUNNER_EVALUATOR; runner <= RUNNER_UNOPTIMIZED; runner++)
        expect_close(run_with(graph_from_json(context, json, NULL), runner, inputs), expected, 0);
}

static const char pair[] = "{'name':'x','dtype':'float32','shape':[2]}";
static const char pair_and_flag[] =
    "{'name':'x','dtype':'float32','shape':[2]},{'name':'c','dtype':'bool','shape':[]}";

static Array floats(Context *context, const char *shape, const char *data) {
    return array_from(context, "float32", shape, data);
}

CONTEXT_TEST(control, only_the_chosen_branch_runs) {
    // The else branch would end the run with STATUS_INDEX when x[0] is 9.
    const char *json =
        model_of(context, pair_and_flag,
                 "{'op':'onnx.If','inputs':['c'],'outputs':['y'],'attrs':{"
                 "'then_branch':{'outputs':['twice']},"
                 "'else_branch':{'outputs':['b'],'nodes':["
                 "  {'op':'cast','inputs':['x'],'outputs':['i'],'attrs':{'dtype':'int64'}},"
                 "  {'op':'onnx.Gather','inputs':['twice','i'],'outputs':['b']}]}}},"
                 "{'op':'add','inputs':['x','x'],'outputs':['twice']}",
                 "'y'");
    expect_results(
        context, json,
        ARRAYS(floats(context, "[2]", "[9,1]"), array_from(context, "bool", "[]", "[1]")),
        ARRAYS(floats(context, "[2]", "[18,2]")));
    expect_results(
        context, json,
        ARRAYS(floats(context, "[2]", "[1,0]"), array_from(context, "bool", "[]", "[0]")),
        ARRAYS(floats(context, "[2]", "[0,2]")));
}

CONTEXT_TEST(control, branches_of_different_ranks_need_a_known_condition) {
    const char *json = model_of(
        context, pair_and_flag,
        "{'op':'onnx.If','inputs':['c'],'outputs':['y'],'attrs':{'then_branch':{'outputs':['x']},"
        "'else_branch':{'outputs':['s'],'nodes':[{'op':'sum','inputs':['x'],'outputs':['s']}]}}}",
        "'y'");
    const char *message = refusal(context, json, NULL);
    EXPECT_CONTAINS(message, "cannot choose between float32[2] and float32[]");
    EXPECT_CONTAINS(message, "--const c=FILE");
    BuildOptions options = {0};
    PUSH(context, options.constants,
         (ModelConstant){"c", NULL, array_from(context, "bool", "[]", "[0]")});
    expect_close(run_evaluator(graph_from_json(context, json, &options), NULL,
                               ARRAYS(floats(context, "[2]", "[3,4]"))),
                 ARRAYS(floats(context, "[]", "[7]")), 0);
}

CONTEXT_TEST(control, branches_keep_a_run_time_size_that_they_share) {
    const char *json = model_of(
        context,
        "{'name':'x','dtype':'float32','shape':['n']},{'name':'c','dtype':'bool','shape':[]}",
        "{'op':'onnx.If','inputs':['c'],'outputs':['y'],'attrs':{'then_branch':{'outputs':['x']},"
        "'else_branch':{'outputs':['r'],'nodes':[{'op':'relu','inputs':['x'],'outputs':['r']}]}}}",
        "'y'");
    BuildOptions options = with_range(context, "n", 1, 4);
    const Graph *graph = graph_from_json(context, json, &options);
    cr_expect_eq(graph->outputs.items[0]->shape.at[0], graph->inputs.items[0]->shape.at[0]);
}

// (a, b) becomes (b, a + b): each next value must be made from the old states.
CONTEXT_TEST(control, carried_values_change_together) {
    const char *json = model_of(
        context, pair,
        "{'op':'onnx.Loop','inputs':[4,true,'x','x'],'outputs':['p','q','all'],'attrs':{'body':{"
        "'inputs':['i','c','a','b'],'outputs':['c','b','s','a'],"
        "'nodes':[{'op':'add','inputs':['a','b'],'outputs':['s']}]}}}",
        "'p','q','all'");
    expect_results(context, json, ARRAYS(floats(context, "[2]", "[1,10]")),
                   ARRAYS(floats(context, "[2]", "[5,50]"), floats(context, "[2]", "[8,80]"),
                          floats(context, "[4,2]", "[1,10,1,10,2,20,3,30]")));
}

// Doubles x until its sum reaches 20, and stacks each value.
static const char doubling[] =
    "{'op':'onnx.Loop','inputs':[null,true,'x'],'outputs':['y','all'],'attrs':{'body':{"
    "'inputs':['i','c','a'],'outputs':['more','b','b'],'nodes':["
    "{'op':'add','inputs':['a','a'],'outputs':['b']},{'op':'sum','inputs':['b'],'outputs':['s']},"
    "{'op':'less','inputs':['s',20],'outputs':['more']}]}}}";

CONTEXT_TEST(control, a_stack_needs_a_bound_and_reports_its_length) {
    Folder folder = folder_new(context);
    folder_write_json(folder, "loop.json", model_of(context, pair, doubling, "'y','all'"));
    folder_write_json(folder, "make.json",
                      "{'graphcc':1,'outputs':['x'],'constants':["
                      "{'name':'x','dtype':'float32','data':[1,2]}]}");
    shell_ok(folder, "graphcc run make.json -o x.npy");
    expect_refusal(shell(folder, "graphcc loop.json -o loop.c"), 1, "add --dim iterations=N");
    EXPECT_CONTAINS(shell_ok(folder, "graphcc run loop.json x.npy --dim iterations=8"),
                    "float32[3, 2]");
    expect_refusal(shell(folder, "graphcc run loop.json x.npy --dim iterations=2"), 1, "size");
}

CONTEXT_TEST(control, a_loop_that_stacks_nothing_needs_no_bound) {
    expect_results(context, model_of(context, pair, doubling, "'y'"),
                   ARRAYS(floats(context, "[2]", "[1,2]")),
                   ARRAYS(floats(context, "[2]", "[8,16]")));
}

CONTEXT_TEST(control, a_loop_whose_values_grow_is_unrolled) {
    const char *json =
        model_of(context, pair,
                 "{'op':'onnx.Loop','inputs':[2,null,'x'],'outputs':['y'],'attrs':{'body':{"
                 "'inputs':['i','c','a'],'outputs':['c','b'],'nodes':["
                 "{'op':'add','inputs':['x','i'],'outputs':['more']},"
                 "{'op':'concatenate','inputs':['a','more'],'outputs':['b']}]}}}",
                 "'y'");
    expect_results(context, json, ARRAYS(floats(context, "[2]", "[1,5]")),
                   ARRAYS(floats(context, "[6]", "[1,5,1,5,2,6]")));
}

// The count is no constant, but its bounds are.
CONTEXT_TEST(control, a_loop_that_never_runs_may_grow_its_values) {
    const char *json =
        model_of(context, pair,
                 "{'op':'onnx.ArgMax','inputs':['x'],'outputs':['top']},"
                 "{'op':'onnx.Neg','inputs':['top'],'outputs':['minus']},"
                 "{'op':'onnx.Max','inputs':['minus',0],'outputs':['none']},"
                 "{'op':'onnx.Loop','inputs':['none',null,'x'],'outputs':['y'],'attrs':{'body':{"
                 "'inputs':['i','c','a'],'outputs':['c','b'],'nodes':["
                 "{'op':'concatenate','inputs':['a','x'],'outputs':['b']}]}}}",
                 "'y'");
    Folder folder = folder_new(context);
    folder_write_json(folder, "loop.json", json);
    folder_write_json(folder, "make.json",
                      "{'graphcc':1,'outputs':['x'],'constants':["
                      "{'name':'x','dtype':'float32','data':[1,2]}]}");
    shell_ok(folder, "graphcc run make.json -o x.npy && graphcc loop.json -o loop.c");
    EXPECT_CONTAINS(shell_ok(folder, "graphcc run loop.json x.npy --max-size 9"), "float32[2]");
}

CONTEXT_TEST(control, scans_nest_and_follow_their_axes_and_directions) {
    const char *json = model_of(
        context,
        "{'name':'x','dtype':'float32','shape':[2,3]},{'name':'z','dtype':'float32','shape':[]}",
        "{'op':'onnx.Scan','inputs':['z','x'],'outputs':['total','y'],'attrs':{'num_scan_inputs':1,"
        "'scan_input_axes':[-1],'scan_input_directions':[1],'scan_output_axes':[1],"
        "'scan_output_directions':[1],'body':{'inputs':['s','column'],'outputs':['t','sums'],'"
        "nodes':["
        "  {'op':'onnx.Scan','inputs':['s','column'],'outputs':['t','sums'],'attrs':{"
        "   'num_scan_inputs':1,'body':{'inputs':['s','e'],'outputs':['n','n'],'nodes':["
        "     {'op':'add','inputs':['s','e'],'outputs':['n']}]}}}]}}}",
        "'total','y'");
    expect_results(
        context, json,
        ARRAYS(floats(context, "[2,3]", "[1,2,3,4,5,6]"), floats(context, "[]", "[100]")),
        ARRAYS(floats(context, "[]", "[121]"),
               floats(context, "[2,3]", "[117,111,103,121,116,109]")));
}

CONTEXT_TEST(control, the_first_scan_stops_at_each_length) {
    const char *json =
        "{'graphcc':1,'opset':8,'outputs':['total','y'],'inputs':["
        "{'name':'n','dtype':'int64','shape':[3]},{'name':'z','dtype':'float32','shape':[3]},"
        "{'name':'x','dtype':'float32','shape':[3,3]}],'nodes':["
        "{'op':'onnx.Scan','inputs':['n','z','x'],'outputs':['total','y'],'attrs':{"
        "'num_scan_inputs':1,'directions':[1],'body':{'inputs':['s','e'],'outputs':['t','t'],"
        "'nodes':[{'op':'add','inputs':['s','e'],'outputs':['t']}]}}}]}";
    ArrayList inputs = ARRAYS(array_from(context, "int64", "[3]", "[2,0,3]"),
                              floats(context, "[3]", "[100,200,300]"),
                              floats(context, "[3,3]", "[1,2,3,4,5,6,7,8,9]"));
    const Schedule *schedule =
        compile_graph(graph_from_json(context, json, NULL), &(PassOptions){.verify = true});
    expect_close(run_engine(schedule, ENGINE_TCC, (int64_t[]){0}, inputs),
                 ARRAYS(floats(context, "[3]", "[103,200,324]"),
                        floats(context, "[3,3]", "[102,103,0,0,0,0,309,317,324]")),
                 0);
}

static Graph *lstm_graph(Context *context) {
    BuildOptions options = with_range(context, "steps", 0, 9);
    return graph_from_json(
        context,
        model_of(context,
                 "{'name':'x','dtype':'float32','shape':['steps',7,5]},"
                 "{'name':'w','dtype':'float32','shape':[2,256,5]},"
                 "{'name':'r','dtype':'float32','shape':[2,256,64]},"
                 "{'name':'lengths','dtype':'int32','shape':[7]}",
                 "{'op':'onnx.LSTM','inputs':['x','w','r',null,'lengths'],'outputs':['y','h','c'],"
                 "'attrs':{'direction':'bidirectional'}}",
                 "'y','h','c'"),
        &options);
}

CONTEXT_TEST(control, a_recurrent_layer_takes_a_run_time_length_and_threads) {
    for (int64_t steps = 0; steps <= 9; steps += 4)
        expect_compiles_right(lstm_graph(context), NULL, ENGINE_TCC, &steps);
    expect_compiles_right(lstm_graph(context), &(PassOptions){.threads = 3}, ENGINE_CC,
                          (int64_t[]){9});
}

CONTEXT_TEST(control, a_loop_runs_tuned_kernels_and_packs_their_weights_once) {
    const Schedule *schedule = compile_graph(lstm_graph(context), &(PassOptions){.verify = true});
    int tuned = 0;
    FOR_EACH (step, schedule->steps) {
        FOR_EACH (part, step.parts) {
            tuned += part.node->tuning != NULL;
            TensorList outputs = node_outputs(context, part.node);
            FOR_EACH (output, outputs)
                cr_expect_lt(shape_max_count(output->shape), INT64_C(256) * 64);
        }
    }
    cr_expect_eq(tuned, 2);
}
