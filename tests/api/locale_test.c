// A host program may have chosen a locale that writes 0,5.
#include <locale.h>
#include <stdlib.h>

#include "tests/support/api_cycle.h"
#include "tests/support/shell.h"

static graphcc_error error;
#define OK(call) cr_assert_eq(call, GRAPHCC_OK, "%s", error.message)

static void use_decimal_comma(Folder folder) {
    folder_write(folder, "map",
                 "<code_set_name> ASCII\nCHARMAP\n<U0000>..<U007F> \\x00\nEND CHARMAP\n");
    folder_write(
        folder, "numbers",
        "LC_NUMERIC\ndecimal_point \"<U002C>\"\nthousands_sep \"\"\ngrouping -1\nEND LC_NUMERIC\n");
    shell(folder, "localedef -c -f ./map -i ./numbers ./comma"); // it warns of the other categories
    setenv("LOCPATH", folder.path, 1);
    cr_assert_not_null(setlocale(LC_NUMERIC, "comma"));
}

static float result_for(const char *path, float x) {
    graphcc_model *model = NULL;
    graphcc_program *program = NULL;
    graphcc_context *run = NULL;
    float y = 0;
    OK(graphcc_model_load(path, &model, &error));
    OK(graphcc_compile(model, NULL, &program, &error));
    OK(graphcc_jit(program, GRAPHCC_ENGINE_TCC, &error));
    OK(graphcc_context_new(program, &run, &error));
    OK(graphcc_run(run, &(graphcc_tensor){"x", "float32", 0, {0}, &x, sizeof x}, 1,
                   &(graphcc_tensor){.data = &y, .bytes = sizeof y}, 1, &error));
    graphcc_context_free(run);
    graphcc_program_free(program);
    graphcc_model_free(model);
    return y;
}

CONTEXT_TEST(locale, does_not_change_how_numbers_are_read_or_written) {
    Folder folder = folder_new(context);
    use_decimal_comma(folder);
    // HardSigmoid's defaults are 0.2 and 0.5.
    folder_write_json(
        folder, "model.json",
        "{'graphcc':1,'opset':17,'inputs':[{'name':'x','dtype':'float32','shape':[]}],"
        "'nodes':[{'op':'onnx.HardSigmoid','inputs':['x'],'outputs':['a']},"
        "{'op':'multiply','inputs':['a',2.5],'outputs':['y']}],'outputs':['y']}");
    graphcc_model *model = NULL;
    OK(graphcc_model_load(folder_path(folder, "model.json"), &model, &error));
    OK(graphcc_model_save(model, folder_path(folder, "saved.json"), &error));
    graphcc_model_free(model);
    cr_expect_float_eq(result_for(folder_path(folder, "saved.json"), 1), 1.75, 1e-6);
    cr_expect_str_eq(format_string(context, "%g", 0.5), "0,5");
}
