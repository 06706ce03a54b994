// Our folders of ONNX cases again, as a user's program runs them: through the file that `-o`
// writes, built once and called on each data set, with the sizes set and read as the header says.
#include <glob.h>
#include <inttypes.h>
#include <unistd.h>

#include "api/objects.h"
#include "emit/names.h"
#include "tests/support/ir.h"
#include "tests/support/shell.h"

typedef struct {
    Context *context;
    const char *path;
    graphcc_program *program;
    const Graph *graph;
    TensorList outputs; // without the next states, which stay in the context
    Names names;
    Text calls; // the body of main
} Case;

static const char program_head[] =
    "#include <stdio.h>\n#include \"m.h\"\n"
    "static void save(const char *path, const char *type, const char *shape, const void *data,\n"
    "                 size_t bytes) {\n"
    "    FILE *file = fopen(path, \"wb\");\n"
    "    fprintf(file, \"%s %s\\n\", type, shape);\n"
    "    fwrite(data, 1, bytes, file);\n"
    "    fclose(file);\n}\n"
    "static _Alignas(M_WORKSPACE_ALIGN) unsigned char workspace[M_WORKSPACE_BYTES + 1];\n"
    "int main(void) {\n"
    "    char shape[1024];\n"
    "    m_context context;\n"
    "    m_init(&context, workspace);\n";

static void require_ok(graphcc_status status, const graphcc_error *error) {
    cr_assert_eq(status, GRAPHCC_OK, "%s", error->message);
}

static void free_tensor(void *tensor) { graphcc_tensor_free(tensor); }
static void free_program(void *program) { graphcc_program_free(program); }

static const char *tensor_path(const Case *test, int set, const char *role, int position) {
    return format_string(test->context, "%s/test_data_set_%d/%s_%d.pb", test->path, set, role,
                         position);
}

static const graphcc_tensor *load(const Case *test, int set, const char *role, int position) {
    graphcc_tensor *tensor = NULL;
    graphcc_error error;
    require_ok(graphcc_tensor_load(tensor_path(test, set, role, position), NULL, &tensor, &error),
               &error);
    context_defer(test->context, free_tensor, tensor);
    return tensor;
}

static void compile_case(Case *test, Folder folder) {
    graphcc_error error;
    graphcc_model *model = NULL;
    graphcc_options *options = NULL;
    require_ok(graphcc_model_load(format_string(test->context, "%s/model.onnx", test->path), &model,
                                  &error),
               &error);
    require_ok(graphcc_options_new(&options, &error), &error);
    const char *words = shell_ok(folder, "cat \"$ROOT\"/%s/options 2>/dev/null; echo", test->path);
    char name[64], value[256];
    for (int used = 0; sscanf(words, " --%63s %255s%n", name, value, &used) == 2; words += used)
        require_ok(graphcc_options_set(options, name, value, &error), &error);
    require_ok(graphcc_compile(model, options, &test->program, &error), &error);
    context_defer(test->context, free_program, test->program);
    graphcc_options_free(options);
    graphcc_model_free(model);
    require_ok(graphcc_emit_files(test->program, folder_path(folder, "m.c"), &error), &error);
    test->graph = test->program->schedule->graph;
    test->outputs = test->graph->outputs;
    test->outputs.count -= test->graph->state_count;
    test->names = choose_names(test->graph, "m");
}

static void add_input(Case *test, int set, int position) {
    const graphcc_tensor *data = load(test, set, "input", position);
    const Tensor *input = test->graph->inputs.items[position];
    text_printf(&test->calls, "static const _Alignas(8) unsigned char in%d[] = {", position);
    for (size_t k = 0; k < data->bytes; k++)
        text_printf(&test->calls, "%d,", ((const unsigned char *)data->data)[k]);
    text_add(&test->calls, "0};\n");
    FOR_EACH (symbol, test->graph->symbols)
        for (int axis = 0; axis < data->rank; axis++)
            if (input->shape.at[axis] == symbol)
                text_printf(&test->calls, "context.%s = %" PRId64 ";\n",
                            test->names.size_fields.items[symbol_at], data->shape[axis]);
}

static void add_saving(Case *test, int set, int position) {
    const Tensor *output = test->graph->outputs.items[position];
    int argument = test->graph->inputs.count + position;
    Text format = {.context = test->context}, sizes = format, bytes = format;
    for (int axis = 0; axis < output->shape.rank; axis++) {
        const char *size = shape_is_fixed(output->shape)
                               ? format_string(test->context, "(size_t)%s_DIM%d",
                                               test->names.tensor_macros.items[argument], axis)
                               : format_string(test->context, "context.%s_dim%d",
                                               test->names.parameters.items[argument], axis);
        text_add(&format, " %zu");
        text_printf(&sizes, ", %s", size);
        text_printf(&bytes, " * %s", size);
    }
    text_printf(
        &test->calls,
        "sprintf(shape, \"%d%s\"%s);\nsave(\"%d_%d\", \"%s\", shape, out%d, sizeof *out%d%s);\n",
        output->shape.rank, text_string(&format), text_string(&sizes), set, position,
        dtype_name(output->dtype), position, position, text_string(&bytes));
}

static void add_call(Case *test, int set) {
    Text arguments = {.context = test->context};
    text_add(&test->calls, "{\n");
    for (int k = 0; k < test->graph->inputs.count - test->graph->state_count; k++) {
        add_input(test, set, k);
        text_printf(&arguments, ", (const void *)in%d", k);
    }
    FOR_EACH (output, test->outputs) {
        text_printf(&test->calls, "static %s out%d[%" PRId64 "];\n",
                    dtype_info(output->dtype)->c_type, output_at,
                    shape_max_count(output->shape) + 1);
        text_printf(&arguments, ", out%d", output_at);
    }
    text_printf(&test->calls, "if (m_run(&context%s) != M_OK)\n    return %d;\n",
                text_string(&arguments), 10 + set);
    for (int k = 0; k < test->outputs.count; k++)
        add_saving(test, set, k);
    text_add(&test->calls, "}\n");
}

// Floats may differ by 1e-5 of the largest expected.
static void expect_saved(const Case *test, Folder folder, int set, int position) {
    const graphcc_tensor *expected = load(test, set, "output", position);
    Text head = {.context = test->context};
    text_printf(&head, "%s %d", expected->dtype, expected->rank);
    for (int axis = 0; axis < expected->rank; axis++)
        text_printf(&head, " %" PRId64, expected->shape[axis]);
    text_add(&head, "\n");
    const char *saved = folder_read(folder, format_string(test->context, "%d_%d", set, position));
    cr_assert(strncmp(saved, text_string(&head), head.length) == 0, "%s: output %d should be %s",
              test->path, position, text_string(&head));
    int64_t wrong =
        find_difference(expected->data, saved + head.length, dtype_from_name(expected->dtype),
                        graphcc_tensor_count(expected), 1e-5);
    cr_expect_lt(wrong, 0, "%s: output %d of data set %d differs at element %" PRId64, test->path,
                 position, set, wrong);
}

static void run_case(Context *context, const char *path) {
    Folder folder = folder_new(context);
    Case test = {.context = context, .path = path, .calls = {.context = context}};
    compile_case(&test, folder);
    int sets = 0;
    while (access(tensor_path(&test, sets, "output", 0), F_OK) == 0)
        add_call(&test, sets++);
    cr_assert_gt(sets, 0, "%s has no data", path);
    folder_write(folder, "main.c",
                 format_string(context, "%s%s}\n", program_head, text_string(&test.calls)));
    shell_ok(folder, ": %s; cc -O1 -march=native -Wall -Wextra -Werror m.c main.c -lm && ./a.out",
             path);
    for (int set = 0; set < sets; set++)
        for (int k = 0; k < test.outputs.count; k++)
            expect_saved(&test, folder, set, k);
}

static void run_share(Context *context, size_t share) {
    glob_t cases;
    cr_assert_eq(glob("tests/cases/onnx/*/", 0, NULL, &cases), 0);
    for (size_t k = share; k < cases.gl_pathc; k += 2)
        run_case(context, cases.gl_pathv[k]);
    globfree(&cases);
}

CONTEXT_TEST(onnx_cases, pass_as_emitted_c) { run_share(context, 0); }
CONTEXT_TEST(onnx_cases, pass_as_emitted_c_too) { run_share(context, 1); }
