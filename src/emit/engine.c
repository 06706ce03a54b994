// Puts the steps together with their runtime, their threads and their instruction sets.
#include "emit/engine.h"

#include <inttypes.h>
#include <string.h>

#include "base/map.h"
#include "emit/emit.h"
#include "emit/runtime_text.h"
#include "emit/steps.h"
#include "emit/user_code.h"
#include "runtime/host/threads.h"
#include "target/target.h"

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
    "#if defined(__thumb__) && !defined(__thumb2__) // gcc 12 -Os counts on registers that it "
    "pops\n"
    "#pragma GCC optimize(\"no-ipa-ra\")\n"
    "#endif\n"
    "#if __GNUC__ >= 10\n"
    "#pragma GCC optimize(\"no-allow-store-data-races\")\n"
    "#endif\n"
    "#endif\n"
    "\n"
    "#include <math.h>\n"
    "#include <stddef.h>\n"
    "#include <stdint.h>\n"
    "#include <string.h>\n"
    "#if defined(__AVR__) && !defined(rintf) // which its library lacks\n"
    "#define rintf(x) (fabsf(x) < 8388608.0f ? copysignf((float)lrintf(x), x) : (x))\n"
    "#endif\n"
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

// C++ is told not to mind C's initializers. A namespace lets models share a translation unit.
static const char cxx_begin[] =
    "#ifdef __cplusplus\n"
    "#ifdef __GNUC__\n#pragma GCC diagnostic push\n"
    "#pragma GCC diagnostic ignored \"-Wmissing-field-initializers\"\n"
    "#pragma GCC diagnostic ignored \"-Wnarrowing\"\n"
    "#pragma GCC diagnostic ignored \"-Wpedantic\"\n#endif\n"
    "#ifdef __clang__\n#pragma clang diagnostic ignored \"-Wc++11-narrowing\"\n"
    "#pragma clang diagnostic ignored \"-Wc99-designator\"\n#endif\n"
    "#undef GRAPHCC_ENTER\n#define GRAPHCC_ENTER namespace %s_graphcc {\n#define GRAPHCC_LEAVE }\n"
    "#else\n#define GRAPHCC_ENTER\n#define GRAPHCC_LEAVE\n#endif\nGRAPHCC_ENTER\n\n";
static const char cxx_end[] = "\n#ifdef __cplusplus\n}\n}\n"
                              "#ifdef __GNUC__\n#pragma GCC diagnostic pop\n#endif\n#endif\n";

// The system's headers stay out of that namespace.
static void append_in_namespace(Text *text, const char *code) {
    for (const char *line; (line = strstr(code, "\n#include <")); code = strchr(line + 1, '\n'))
        text_printf(text, "%.*s\nGRAPHCC_LEAVE%.*s\nGRAPHCC_ENTER", (int)(line - code), code,
                    (int)strcspn(line + 1, "\n") + 1, line);
    text_add(text, code);
}

// The user's C may need them as constants.
static const char postamble[] = "#if defined(__clang__) && __FINITE_MATH_ONLY__\n"
                                "#pragma pop_macro(\"INFINITY\")\n"
                                "#pragma pop_macro(\"NAN\")\n"
                                "#endif\n"
                                "\n";

#define AS_ROW(name, lanes, target, test, on_windows) {#name, lanes, target, #test, on_windows},
static const struct Copy {
    const char *name;
    int lanes;
    const char *target, *test;
    int on_windows;
} instruction_sets[] = {X86_SETS(AS_ROW)};

// Follows the code that is compiled once for each instruction set, and opens the rest of the file.
static void append_copies(Text *text, const char *code, const char *guard, const char *name) {
    RuntimeNames names = find_runtime_names(text->context, code);
    text_add(
        text,
        "// Where the build does not assume AVX2, this file includes itself to compile the steps\n"
        "// again for AVX2 and AVX-512. Define GRAPHCC_NO_DISPATCH to leave those out.\n"
        "#if defined(__x86_64__) && !defined(__AVX2__) && GK_LANES > 1 && "
        "!defined(GRAPHCC_NO_DISPATCH) && \\\n"
        "    (defined(__OPTIMIZE__) || !defined(__MINGW32__)) // whose gcc cannot align wide "
        "variables\n"
        "#define GRAPHCC_DISPATCH\n#endif\n"
        "#ifdef GRAPHCC_DISPATCH\n");
    FOR_EACH (macro, names.macros)
        text_printf(text, "#undef %s\n", macro);
    text_printf(text,
                "#endif\n\n#ifndef %s\n#ifdef GRAPHCC_DISPATCH\n#undef GRAPHCC_FILE\n"
                "#ifdef __FILE_NAME__\n#define GRAPHCC_FILE __FILE_NAME__\n"
                "#else\n#define GRAPHCC_FILE __FILE__\n#endif\n"
                "#if !__has_include(GRAPHCC_FILE)\n#undef GRAPHCC_FILE\n"
                "#define GRAPHCC_FILE \"%s.c\"\n#endif\n"
                "#if !__has_include(GRAPHCC_FILE)\n#undef GRAPHCC_DISPATCH\n"
                "#pragma message \"graphcc: this file cannot find itself, so it will not use AVX2: "
                "compile it by name, or give -march\"\n#else\n#define %s\n",
                guard, name, guard);
    FOR_EACH (other, names.others)
        text_printf(text, "#define %s GRAPHCC_COPY(%s)\n", other, other);
    for (int k = 0; k < COUNT_OF(instruction_sets); k++) {
        const struct Copy *set = &instruction_sets[k];
        text_printf(
            text,
            "\n#define GRAPHCC_COPY(name) name##_%s\n#define GK_LANES %d\n#define GK_X86 1\n"
            "#define GK_X86_WORDS 1\n#define GK_X86_HALVES 1\n#ifdef __clang__\n"
            "#pragma clang attribute push(__attribute__((target(\"%s\"))), apply_to = function)\n"
            "#include GRAPHCC_FILE\n#pragma clang attribute pop\n#else\n"
            "#pragma GCC push_options\n#pragma GCC target(\"%s\")\n#include GRAPHCC_FILE\n"
            "#pragma GCC pop_options\n#endif\n#undef GRAPHCC_COPY\n",
            set->name, set->lanes, set->target, set->target);
    }
    FOR_EACH (other, names.others)
        text_printf(text, "#undef %s\n", other);
    text_add(text, "#endif\n#endif\n\n");
}

static void append_choice(Text *text) {
    text_add(text, "#if defined(GRAPHCC_DISPATCH) && defined(_MSC_VER)\n");
    for (int k = 0; k < COUNT_OF(instruction_sets); k++)
        text_printf(text, "    if (IsProcessorFeaturePresent(%d))\n        steps = gk_steps_%s;\n",
                    instruction_sets[k].on_windows, instruction_sets[k].name);
    text_add(text, "#elif defined(GRAPHCC_DISPATCH)\n");
    for (int k = 0; k < COUNT_OF(instruction_sets); k++)
        text_printf(text, "    if (%s)\n        steps = gk_steps_%s;\n", instruction_sets[k].test,
                    instruction_sets[k].name);
    text_add(text, "#endif\n");
}

static void append_execute(Text *text, int threads, bool dispatches) {
    if (threads > 1)
        text_add(text, "#ifdef _OPENMP\n#include <omp.h>\n#endif\n\n");
    if (dispatches)
        text_add(text, "#ifdef _MSC_VER\n#ifdef __cplusplus\nextern \"C\"\n#endif\n"
                       "__declspec(dllimport) int __stdcall IsProcessorFeaturePresent(unsigned "
                       "long);\n#endif\n\n");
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

bool append_engine(Text *text, const Schedule *schedule, const char *declarations,
                   const char *later, const char *name) {
    Text code = {.context = text->context};
    append_steps(&code, schedule, &(Dialect){!name, write_vector_kernel, NULL, "", NULL, later});
    bool dispatches =
        name && !is_for_micro(schedule->graph->pool) &&
        (strstr(text_string(&code), "gk_vector") || strstr(text_string(&code), "gk_ints"));
    // The hash keeps a file from passing for a copy of another.
    const char *guard = format_string(text->context, "GRAPHCC_IN_COPY_%08" PRIX32,
                                      (uint32_t)hash_bytes(0, code.data, code.length));
    if (dispatches)
        text_printf(text, "#ifndef %s\n", guard);
    text_printf(text, "%s%s", declarations, preamble);
    append_wrapper_declarations(text, schedule->graph->pool->user_code, false);
    if (name)
        text_printf(text, cxx_begin, name);
    text_printf(text, CALL_DEFINITION "%s", dispatches ? "#endif\n\n" : "");
    if (dispatches)
        append_copies(&code, copy_string(text->context, code.data, code.length), guard, name);
    text_add(&code, postamble);
    append_execute(&code, schedule->threads, dispatches);
    (name ? append_in_namespace : text_add)(text, text_string(&code));
    return dispatches;
}

void append_in_c_linkage(Text *text, const char *functions) {
    text_printf(text, "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n%s%s", functions, cxx_end);
}

void emit_hosted(const Schedule *schedule, Text *source) {
    append_engine(source, schedule, "", NULL, NULL);
    append_hosted_entry(source, "graphcc_execute(&call)");
    append_user_code(source, schedule->graph->pool->user_code, "hosted");
}
