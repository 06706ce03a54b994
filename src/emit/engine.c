// Puts the steps together with their runtime, their threads and their instruction sets.
#include "emit/engine.h"

#include <string.h>

#include "emit/emit.h"
#include "emit/runtime_text.h"
#include "emit/steps.h"
#include "emit/user_code.h"
#include "runtime/threads.h"

static const char preamble[] =
    "// This file keeps IEEE arithmetic under -ffast-math, but has fused multiply-adds in ISO "
    "modes.\n"
    "#if defined(__clang__)\n"
    "#pragma clang diagnostic push\n"
    "#pragma clang diagnostic ignored \"-Wignored-pragmas\"\n"
    "#pragma clang diagnostic ignored \"-Wunknown-pragmas\"\n"
    "#pragma float_control(precise, on)\n"
    "#pragma clang diagnostic pop\n"
    "#if __clang_major__ >= 13\n"
    "#pragma clang fp reassociate(off)\n"
    "#endif\n"
    "#pragma STDC FP_CONTRACT ON\n"
    "#pragma clang fp contract(fast)\n"
    "#elif defined(__GNUC__)\n"
    "#pragma GCC optimize(\"no-unsafe-math-optimizations\", \"no-associative-math\")\n"
    "#pragma GCC optimize(\"no-reciprocal-math\", \"no-finite-math-only\", \"signed-zeros\")\n"
    "#pragma GCC optimize(\"fp-contract=fast\")\n"
    "#if __GNUC__ >= 10\n"
    "#pragma GCC optimize(\"no-allow-store-data-races\")\n"
    "#endif\n"
    "#endif\n"
    "\n"
    "#include <math.h>\n"
    "#include <stddef.h>\n"
    "#include <stdint.h>\n"
    "#include <string.h>\n"
    "\n"
    "// No pragma stops clang from dropping code in which it sees an infinity, as in a maximum.\n"
    "#if defined(__clang__) && __FINITE_MATH_ONLY__\n"
    "__attribute__((unused)) static inline float graphcc_unseen(uint32_t bits) {\n"
    "    float value;\n"
    "    __asm__(\"\" : \"+r\"(bits));\n"
    "    memcpy(&value, &bits, sizeof value);\n"
    "    return value;\n"
    "}\n"
    "#if __has_warning(\"-Wnan-infinity-disabled\")\n"
    "#pragma clang diagnostic ignored \"-Wnan-infinity-disabled\"\n"
    "#endif\n"
    "#pragma push_macro(\"INFINITY\")\n"
    "#pragma push_macro(\"NAN\")\n"
    "#undef INFINITY\n"
    "#undef NAN\n"
    "#define INFINITY graphcc_unseen(0x7f800000)\n"
    "#define NAN graphcc_unseen(0x7fc00000)\n"
    "#endif\n"
    "\n";

// The user's C may need them as constants.
static const char postamble[] = "#if defined(__clang__) && __FINITE_MATH_ONLY__\n"
                                "#pragma pop_macro(\"INFINITY\")\n"
                                "#pragma pop_macro(\"NAN\")\n"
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
    text_add(text, postamble);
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
