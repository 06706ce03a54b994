// The two libraries, as a program links with them.
#include "tests/support/shell.h"

#define SAMPLE "\"$ROOT/samples/library/main.c\""
#define BUILD_WITH "cc -std=c99 -Wall -Wextra -Werror -I\"$ROOT/include\" "
#define STATIC " \"$ROOT/build/libgraphcc.a\" -ljansson -lm -ldl -pthread"
#define SHARED " -L\"$ROOT/build\" -Wl,-rpath,\"$ROOT/build\" -lgraphcc"

static const char sample_output[] = "softmax of row 0: 0.844 0.114 0.042\n"
                                    "softmax of row 1: 0.114 0.844 0.042\n"
                                    "softmax of row 2: 0.018 0.018 0.965\n";

CONTEXT_TEST(linking, only_public_names_are_exported) {
    shell_ok(folder_new(context),
             "grep -o 'graphcc_[a-z_]*(' \"$ROOT/include/graphcc.h\" | tr -d '(' |"
             "grep -v -x -e graphcc_writer -e graphcc_observer -e graphcc_progress | sort -u "
             ">declared &&"
             "nm -j -g --defined-only \"$ROOT/build/libgraphcc.a\" | sort | diff - declared &&"
             "nm -j -D --defined-only \"$ROOT/build/libgraphcc.so\" | sort | diff - declared");
}

CONTEXT_TEST(linking, the_sample_runs_with_no_compiler_at_hand) {
    const char *command =
        BUILD_WITH SAMPLE STATIC " && ldd a.out >needs && ! grep clang needs && PATH= ./a.out";
    cr_expect_str_eq(shell_ok(folder_new(context), "%s", command), sample_output);
}

CONTEXT_TEST(linking, the_shared_library_has_both_engines) {
    Folder folder = folder_new(context);
    shell_ok(folder, "sed s/ENGINE_TCC/ENGINE_CC/ " SAMPLE " >cc.c");
    cr_expect_str_eq(shell_ok(folder, BUILD_WITH "cc.c" SHARED " && ./a.out"), sample_output);
    cr_expect_str_eq(shell_ok(folder, BUILD_WITH SAMPLE SHARED " && PATH= ./a.out"), sample_output);
}

CONTEXT_TEST(linking, the_header_works_from_cpp) {
    shell_ok(
        folder_new(context),
        "echo 'int main() { return !graphcc_version(); }' | g++ -Wall -Wextra -Werror -pedantic"
        " -include \"$ROOT/include/graphcc.h\" -xc++ -" SHARED " && ./a.out");
}

CONTEXT_TEST(linking, the_tool_includes_only_the_public_header) {
    cr_expect_str_eq(shell_ok(folder_new(context),
                              "grep -h '#include \"' \"$ROOT\"/src/cli/* | grep -v cli/ | sort -u"),
                     "#include \"graphcc.h\"\n");
}
