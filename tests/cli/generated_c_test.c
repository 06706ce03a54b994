// The contract of the generated C, as a program that uses it sees it.
#include "tests/cli/fixtures.h"

#define RUN_DENSE                                                          \
    "const float x[MODEL_X_COUNT] = {1, 2, 3, 4, 5, 6};"                   \
    "float y[MODEL_Y_COUNT];"                                              \
    "assert(MODEL_X_RANK == 2 && MODEL_X_DIM0 == 2 && MODEL_X_DIM1 == 3);" \
    "assert(model_run(&c, x, y) == 0);"                                    \
    "assert(y[0] == 0 && y[1] == 10 && y[2] == 3 && y[3] == 22);"

CONTEXT_TEST(generated_c, builds_cleanly_everywhere) {
    Folder folder = sample_folder(context);
    shell_ok(folder, "graphcc dense.json -o model.c");
    const char *compilers[] = {"gcc " STRICT,         "gcc -march=native " STRICT,
                               "clang " STRICT,       "clang -march=native " STRICT,
                               "gcc -O2 -ffast-math", "gcc -O0"};
    for (int k = 0; k < COUNT_OF(compilers); k++)
        expect_program(folder, compilers[k], "model.c", RUN_DENSE);
}

CONTEXT_TEST(generated_c, has_the_steps_first_and_each_kernel_once) {
    Folder folder = sample_folder(context);
    const char *lines =
        shell_ok(folder, "graphcc dense.json -o model.c && grep '^GK_KERNEL.*{$' model.c |"
                         "sed 's/(.*//; s/.* //'");
    cr_expect_str_eq(lines, "gk_steps\ngk_kernel_0\n");
}

#ifdef __x86_64__
CONTEXT_TEST(generated_c, finds_itself_for_other_instruction_sets_or_says_so) {
    Folder folder = sample_folder(context);
    shell_ok(folder, "graphcc dense.json -o model.c && mkdir far && mv model.c far/renamed.c &&"
                     "echo '#include \"far/renamed.c\"' >unity.c");
    const char *compilers[] = {"gcc", "clang"}, *sources[] = {"far/renamed.c", "unity.c"};
    for (int k = 0; k < 4; k++)
        shell_ok(folder, "%s " STRICT " -c %s -o model.o && nm model.o | grep -q gk_steps_avx2",
                 compilers[k / 2], sources[k % 2]);
    Outcome piped = shell(folder, "gcc -O2 -c -x c - -o model.o <far/renamed.c");
    expect_refusal(piped, 0, "will not use AVX2");
    expect_program(folder, "gcc " STRICT, "model.o", RUN_DENSE);
}
#endif

CONTEXT_TEST(generated_c, runs_with_and_without_openmp) {
    Folder folder = sample_folder(context);
    shell_ok(folder, "graphcc dense.json --threads 3 -o model.c");
    expect_program(folder, "gcc " STRICT, "model.c", RUN_DENSE);
    expect_program(folder, "gcc -fopenmp " STRICT, "model.c", RUN_DENSE);
}

CONTEXT_TEST(generated_c, header_works_from_cpp) {
    Folder folder = sample_folder(context);
    shell_ok(folder, "graphcc dense.json -o model.c && cc -c model.c");
    expect_program(folder, "g++ -Wall -Wextra -Werror", "model.o", RUN_DENSE);
}

CONTEXT_TEST(generated_c, is_the_same_every_time) {
    shell_ok(sample_folder(context),
             "mkdir other && cp dense.json other/ && graphcc dense.json -o model.c &&"
             "graphcc \"$PWD/other/dense.json\" -o other/model.c &&"
             "cmp model.c other/model.c && cmp model.h other/model.h");
}

CONTEXT_TEST(generated_c, has_no_state_and_no_library_calls) {
    const char *symbols =
        shell_ok(sample_folder(context),
                 "graphcc dense.json -o model.c && gcc -O2 -c model.c && nm model.o >symbols &&"
                 "awk '!/ [rt] | U (mem.*|__cpu_.*|_GLOBAL_OFFSET_TABLE_)$/ { print $(NF - 1), $NF "
                 "}' symbols");
    cr_expect_str_eq(symbols, "T model_init\nT model_reset\nT model_run\n");
}

CONTEXT_TEST(generated_c, included_weights_are_found_from_any_folder) {
    Folder folder = sample_folder(context);
    shell_ok(folder,
             "mkdir 'far away' && graphcc dense.json --weights include -o 'far away/model.c'"
             "&& test -s 'far away/model.c.weights'");
    expect_program(folder, "gcc " STRICT, "-I'far away' 'far away/model.c'", RUN_DENSE);
    expect_program(folder, "clang " STRICT, "-I'far away' \"$PWD/far away/model.c\"", RUN_DENSE);
}

CONTEXT_TEST(generated_c, included_weights_say_which_compilers_cannot_take_them) {
    expect_refusal(shell(sample_folder(context), "graphcc dense.json --weights include -o model.c "
                                                 "&& gcc -E -U__GNUC__ model.c -o model.i"),
                   1, "use --weights source");
}

CONTEXT_TEST(generated_c, external_weights_are_checked) {
    Folder folder = sample_folder(context);
    shell_ok(folder, "graphcc dense.json --weights extern -o model.c &&"
                     "sed 's/0, 3, 0/0, 4, 0/' dense.json >other.json &&"
                     "graphcc other.json --weights extern -o other.c");
    expect_program(folder, "gcc " STRICT, "model.c",
                   "static ALIGNED(MODEL_WEIGHTS_ALIGN) char right[65536], wrong[65536];"
                   "size_t bytes = fread(right, 1, 65536, fopen(\"model.c.weights\", \"rb\"));"
                   "assert(fread(wrong, 1, 65536, fopen(\"other.c.weights\", \"rb\")) == bytes);"
                   "float in[6] = {0}, out[4];"
                   "assert(model_run(&c, in, out) == 3);"
                   "assert(model_set_weights(&c, right, bytes - 1) == 3);"
                   "assert(model_set_weights(&c, wrong, bytes) == 3);"
                   "assert(model_set_weights(&c, right, bytes) == 0);" RUN_DENSE);
}

CONTEXT_TEST(generated_c, embedded_weights_take_an_attribute) {
    const char *sections = shell_ok(
        sample_folder(context),
        "graphcc dense.json -o model.c && gcc -c model.c"
        " '-DMODEL_WEIGHTS_ATTRIBUTE=__attribute__((section(\".flash\")))' && objdump -h model.o");
    EXPECT_CONTAINS(sections, ".flash");
}

CONTEXT_TEST(generated_c, models_share_a_program_and_a_workspace) {
    Folder folder = sample_folder(context);
    shell_ok(folder, "graphcc dense.json -o model.c &&"
                     "graphcc dense.json --output p --name linear -o 2nd-model.c");
    expect_program(
        folder, "gcc -include 2nd-model.h " STRICT, "model.c 2nd-model.c",
        "static ALIGNED(MODEL_WORKSPACE_ALIGN) char"
        "    shared[MODEL_WORKSPACE_BYTES + LINEAR_WORKSPACE_BYTES];"
        "linear_context other; linear_init(&other, shared); model_init(&c, shared);" RUN_DENSE
        "assert(linear_run(&other, x, y) == 0 && y[0] == 1 && y[3] == 21);");
}

CONTEXT_TEST(generated_c, one_build_serves_many_sizes) {
    Folder folder = sample_folder(context);
    shell_ok(folder, "graphcc sized.json --dim batch=1..8 --dim length=1..64 -o model.c");
    expect_program(folder, "gcc -march=native " STRICT, "model.c",
                   "static float x[MODEL_X_COUNT_MAX], y[MODEL_Y_COUNT_MAX + 1];"
                   "assert(MODEL_X_DIM0_MAX == 8 && MODEL_X_DIM1_MAX == 64 && MODEL_X_DIM2 == 3);"
                   "for (int k = 0; k < MODEL_X_COUNT_MAX; k++) x[k] = k % 17;"
                   "for (c.dim_batch = 1; c.dim_batch <= 8; c.dim_batch++)"
                   "    for (c.dim_length = 1; c.dim_length <= 64; c.dim_length++) {"
                   "        size_t rows = c.dim_batch * c.dim_length;"
                   "        for (size_t k = 0; k <= 2 * rows; k++) y[k] = -1;\n"
                   "        assert(model_run(&c, x, y) == 0 && y[2 * rows] == -1);"
                   "        for (size_t r = 0; r < rows; r++)"
                   "            assert(y[2 * r] == x[3 * r] && y[2 * r + 1] == 3 * x[3 * r + 1] + "
                   "x[3 * r + 2]);"
                   "    }"
                   "c.dim_batch = 9, c.dim_length = 1; assert(model_run(&c, x, y) == 1);"
                   "c.dim_batch = 1, c.dim_length = 0; assert(model_run(&c, x, y) == 1);");
}

CONTEXT_TEST(generated_c, bad_arguments_give_statuses) {
    Folder folder = sample_folder(context);
    shell_ok(folder, "graphcc gather.json -o model.c");
    expect_program(folder, "gcc " STRICT, "model.c",
                   "int64_t i[] = {-1, 3}; float y[2];"
                   "assert(model_run(&c, i, y) == 0 && y[0] == 30);"
                   "assert(model_run(&c, i + 1, y) == 2);"
                   "assert(model_run(&c, NULL, y) == 4 && model_run(&c, i, NULL) == 4);"
                   "assert(model_run(NULL, i, y) == 4);"
                   "assert(model_run(&c, i, (float *)((char *)y + 1)) == 4);"
                   "model_init(&c, workspace + 1); assert(model_run(&c, i, y) == 4);"
                   "model_init(&c, NULL); assert(model_run(&c, i, y) == 4);");
}

CONTEXT_TEST(generated_c, names_stay_text) {
    Folder folder = folder_new(context);
    folder_write_json(folder, "odd.json",
                      "{'graphcc': 1, 'inputs': [{'name': 'a.b', 'dtype': 'int32', 'shape': [1]},"
                      " {'name': 'a-b', 'dtype': 'int32', 'shape': [2]}],"
                      " 'nodes': [{'name': '*/ #error ?\?/\\n#error \\\\', 'op': 'add',"
                      " 'inputs': ['a.b', 'a-b'], 'outputs': ['int']}], 'outputs': ['int']}");
    shell_ok(folder, "graphcc odd.json -o model.c");
    expect_program(folder, "gcc " STRICT, "model.c",
                   "int32_t a = 1, b[] = {2, 3}, y[2]; assert(MODEL_A_B_COUNT == 1);"
                   "assert(model_run(&c, &a, b, y) == 0 && y[0] == 3 && y[1] == 4);");
}

CONTEXT_TEST(generated_c, macros_of_sizes_and_tensors_stay_apart) {
    Folder folder = folder_new(context);
    folder_write_json(folder, "m.json",
                      "{'graphcc': 1, 'inputs': [{'name': 'dim', 'dtype': 'float32', 'shape': "
                      "['count', 'dim0']}], 'nodes': [], 'outputs': ['dim']}");
    shell_ok(folder, "graphcc m.json --dim count=1..2 --dim dim0=1..3 -o model.c");
    expect_program(folder, "gcc " STRICT, "model.c",
                   "assert(MODEL_DIM_COUNT_MAX == 6 && MODEL_DIM_DIM0_MAX == 2);");
}

CONTEXT_TEST(generated_c, only_empty_tensors_may_be_null) {
    Folder folder = sample_folder(context);
    shell_ok(folder, "graphcc pair.json --dim n=0..4 -o model.c");
    expect_program(folder, "gcc " STRICT, "model.c",
                   "c.dim_n = 0; assert(model_run(&c, NULL, NULL, NULL, NULL) == 0);"
                   "c.dim_n = 1; assert(model_run(&c, NULL, NULL, NULL, NULL) == 4);");
}

CONTEXT_TEST(generated_c, limits_of_unsigned_types_give_no_warning) {
    Folder folder = folder_new(context);
    folder_write(folder, "m.tile", "function (X) -> (Y) { Y = min(X, 0); }");
    shell_ok(folder, "graphcc m.tile --input 'X=uint32[3]' -o model.c && gcc -c model.c " STRICT);
}
