// Puts the steps together with their runtime, their threads and their instruction sets.
#include "emit/engine.h"

#include <string.h>

#include "emit/emit.h"
#include "emit/runtime_text.h"
#include "emit/steps.h"
#include "emit/user_code.h"
#include "runtime/threads.h"

static const char preamble[] = "#include <math.h>\n"
                               "#include <stddef.h>\n"
                               "#include <stdint.h>\n"
                               "#include <string.h>\n"
                               "\n"
                               "// Fused multiply-adds, which ISO modes would turn off.\n"
                               "#if defined(__clang__)\n"
                               "#pragma STDC FP_CONTRACT ON\n"
                               "#pragma clang fp contract(fast)\n"

                               "#elif defined(__GNUC__)\n"
                               "#pragma GCC optimize(\"fp-contract=fast\")\n"
                               "#endif\n"
                               "\n";

// What a build for plain x86-64 may find at run time, worst first.
typedef struct {
    const char *infix, *definitions, *target, *test;
} InstructionSet;

static const InstructionSet instruction_sets[] = {
    {"avx2_",
     "#define GK_AVX2_LANES 8\n#define GK_AVX2_X86 1\n#define GK_AVX2_X86_WORDS 1\n#define "
     "GK_AVX2_X86_HALVES 1\n",
     "avx2,fma,f16c", "__builtin_cpu_supports(\"avx2\") && __builtin_cpu_supports(\"fma\")"},
    {"avx512_",
     "#define GK_AVX512_LANES 16\n#define GK_AVX512_X86 1\n"
     "#define GK_AVX512_X86_WORDS 1\n#define GK_AVX512_X86_HALVES 1\n",
     "avx512f,avx512bw,fma", "__builtin_cpu_supports(\"avx512bw\")"},
};

static void append_copies(Text *text, const char *code) {
    text_add(
        text,
        "// Where the build does not assume AVX2, the same code follows again for AVX2 and for\n"
        "// AVX-512, to be chosen at run time. Define GRAPHCC_NO_DISPATCH to leave those out.\n"
        "#if defined(__x86_64__) && !defined(__AVX2__) && GK_LANES > 1 && "
        "!defined(GRAPHCC_NO_DISPATCH)\n"
        "#define GRAPHCC_DISPATCH\n");
    for (int k = 0; k < COUNT_OF(instruction_sets); k++) {
        const InstructionSet *set = &instruction_sets[k];
        text_printf(
            text,
            "%s#ifdef __clang__\n"
            "#pragma clang attribute push(__attribute__((target(\"%s\"))), apply_to = function)\n"
            "#else\n#pragma GCC push_options\n#pragma GCC target(\"%s\")\n#endif\n\n",
            set->definitions, set->target, set->target);
        append_renamed(text, code, set->infix);
        text_add(text, "#ifdef __clang__\n#pragma clang attribute pop\n"
                       "#else\n#pragma GCC pop_options\n#endif\n");
    }
    text_add(text, "#endif\n\n");
}

static void append_choice(Text *text) {
    text_add(text, "#ifdef GRAPHCC_DISPATCH\n");
    for (int k = 0; k < COUNT_OF(instruction_sets); k++)
        text_printf(text, "    if (%s)\n        steps = gk_%ssteps;\n", instruction_sets[k].test,
                    instruction_sets[k].infix);
    text_add(text, "#endif\n");
}

static void append_execute(Text *text, int threads, bool dispatches) {
    if (threads > 1)
        text_add(text, "#ifdef _OPENMP\n#include <omp.h>\n#endif\n\n");
    text_add(text, "static int graphcc_execute(const graphcc_call *call) {\n"
                   "    int (*steps)(" STEPS_PARAMETERS ") = gk_steps;\n");
    if (dispatches)
        append_choice(text);
    if (threads > 1)
        text_printf(text,
                    "    unsigned team[%d] = {0};\n"
                    "#ifdef _OPENMP\n"
                    "    int status = 0;\n"
                    "#pragma omp parallel num_threads(%d) reduction(max : status)\n"
                    "    status = steps(call, team, omp_get_thread_num(), omp_get_num_threads());\n"
                    "    return status;\n"
                    "#else\n",
                    (threads + 1) * GK_LINE, threads);
    text_printf(text, "    return steps(call, %s, 0, 1);\n%s}\n\n", threads > 1 ? "team" : "0",
                threads > 1 ? "#endif\n" : "");
}

void append_engine(Text *text, const Schedule *schedule, bool is_hosted) {
    Text steps = {.context = text->context}, code = steps;
    append_steps(&steps, schedule, &(Dialect){is_hosted, write_native_kernel, NULL});
    append_runtime(&code, text_string(&steps));
    text_add(&code, text_string(&steps));
    text_add(text, preamble);
    text_add(text, CALL_DEFINITION);
    append_wrapper_declarations(text, schedule->graph->pool->user_code, false);
    text_add(text, text_string(&code));
    bool dispatches = !is_hosted && strstr(text_string(&code), "gk_vector");
    if (dispatches)
        append_copies(text, text_string(&code));
    append_execute(text, schedule->threads, dispatches);
}

void emit_hosted(const Schedule *schedule, Text *source) {
    append_engine(source, schedule, true);
    text_add(source,
             "int " HOSTED_ENTRY "(void *const *buffers, void *workspace, size_t *sizes,\n"
             "                       void (*mark)(void *, int), void *observer) {\n"
             "    const graphcc_call call = {buffers, workspace, 0, sizes, mark, observer};\n"
             "    return graphcc_execute(&call);\n"
             "}\n");
    append_user_code(source, schedule->graph->pool->user_code, "hosted");
}
