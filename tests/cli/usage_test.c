// Help, and wrong usage.
#include "tests/cli/fixtures.h"

CONTEXT_TEST(usage, every_command_has_help_with_examples) {
    Folder folder = folder_new(context);
    const char *commands[] = {"",      "compile", "run",     "verify",
                              "bench", "inspect", "convert", "quantize"};
    for (int k = 0; k < COUNT_OF(commands); k++) {
        const char *help = shell_ok(folder, "graphcc %s --help", commands[k]);
        EXPECT_CONTAINS(help, "Examples:\n  graphcc ");
        cr_expect_str_eq(help, shell_ok(folder, "graphcc help %s", commands[k]));
    }
    EXPECT_CONTAINS(shell_ok(folder, "graphcc --version"), "graphcc 0.");
}

CONTEXT_TEST(usage, mistakes_give_status_2) {
    static const char *const cases[][2] = {
        {"", "usage: graphcc"},
        {"rnu dense.json", "neither a command nor a file"},
        {"dense.json", "-o model.c"},
        {"dense.json -o a.c -o b.c", "one output file"},
        {"dense.json -o", "a value must follow -o"},
        {"dense.json pair.json -o m.c", "unexpected argument pair.json"},
        {"dense.json -o m.h", "name the .c file"},
        {"dense.json -o dense.json", "overwrite the model"},
        {"dense.json -o m.c --fast", "unknown option --fast"},
        {"dense.json -o m.c --profile", "does not take --profile"},
        {"dense.json -o m.c --threads 0", "--threads"},
        {"dense.json -o m.c --weights flash", "source, include, extern"},
        {"dense.json -o m.c --dump nothing", "build"},
        {"pair.json -o m.c --dim n", "batch=4"},
        {"pair.json -o m.c --dim n=5..2", "batch=4"},
        {"pair.json -o m.c --dim n=99999999999999999999", "batch=4"},
        {"pair.json -o m.c --dim n=1 --dim n=2", "twice"},
        {"pair.json -o m.c --input 'a=float32[2'", "not a type"},
        {"pair.json -o m.c --input 'a=flaot32[2]'", "float32"},
        {"pair.json -o m.c --output sum,,", "A,B"},
        {"run", "name a model"},
        {"run dense.json x.npy --engine jit", "tcc, cc"},
        {"run dense.json x.npy --repeat 0", "--repeat"},
        {"run dense.json x.npy -o y.npy -o z.npy", "1 output"},
        {"run pair.json a=a.npy a=b.npy", "twice"},
        {"verify . --rtol tight", "--rtol"},
        {"inspect dense.json --dot=yes", "no value"},
        {"convert dense.json", "-o model.json"},
    };
    Folder folder = sample_folder(context);
    const char *before = shell_ok(folder, "cksum *");
    for (int k = 0; k < COUNT_OF(cases); k++)
        expect_refusal(shell(folder, "graphcc %s", cases[k][0]), 2, cases[k][1]);
    cr_expect_str_eq(shell_ok(folder, "cksum *"), before);
}

CONTEXT_TEST(usage, options_go_anywhere_in_either_form) {
    Folder folder = sample_folder(context);
    shell_ok(folder, "graphcc pair.json --dim n=2 -o m.c && mv m.c first.c &&"
                     "graphcc --dim=n=2 -om.c compile -- pair.json && cmp m.c first.c");
}
