// graphcc inspect MODEL [--dot]
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "cli/job.h"

static void print_value(const char *role, const graphcc_value *value) {
    printf("%-7s", role);
    print_name(value->largest.name);
    fputs(": ", stdout);
    print_name(value->type);
    putchar('\n');
}

static void print_bytes(const char *label, int64_t bytes) {
    printf("%-12s%" PRId64 " bytes", label, bytes);
    if (bytes >= 1 << 20)
        printf(" (%.1f MiB)", (double)bytes / (1 << 20));
    putchar('\n');
}

static void print_gpu_work(const Job *job, const graphcc_step *steps) {
    int count = 0;
    printf("%-12s%d\n%-12s", "launches:", graphcc_program_launch_count(job->program), "on host:");
    for (int k = 0; k < job->summary->step_count; k++)
        if (strncmp(steps[k].kind, "host ", strlen("host ")) == 0)
            printf("%s#%d (%s)", count++ ? ", " : "", k, steps[k].kind + strlen("host "));
    puts(count ? "" : "nothing");
}

static void print_stream(const Job *job) {
    graphcc_stream stream = graphcc_program_stream(job->program);
    if (!stream.period)
        return;
    print_bytes("history:", stream.history_bytes);
    printf("%-12s%" PRId64 "\n", "period:", stream.period);
    for (int k = 0; k < job->summary->output_count; k++) {
        const graphcc_value *output = graphcc_program_output(job->program, k);
        graphcc_pace pace = graphcc_program_pace(job->program, output);
        if (pace.axis < 0)
            continue;
        printf("%-12s%" PRId64 " in ", "delay:", pace.delay);
        print_name(output->largest.name);
        putchar('\n');
    }
}

static void print_report(const Job *job, const graphcc_step *steps) {
    const graphcc_summary *summary = job->summary;
    for (int k = 0; k < summary->input_count; k++)
        print_value("input", graphcc_program_input(job->program, k));
    for (int k = 0; k < summary->output_count; k++)
        print_value("output", graphcc_program_output(job->program, k));
    for (int k = 0; k < summary->state_count; k++)
        print_value(graphcc_program_state_is_in_place(job->program, k) ? "cache" : "state",
                    graphcc_program_state(job->program, k));

    printf("\n%4s  %-14s %12s  %-26s %s\n", "#", "kernel", "FLOPs", "writes", "nodes");
    for (int k = 0; k < summary->step_count; k++) {
        const graphcc_step *step = &steps[k];
        printf("%4d  %-14s %12.0f  %-26s ", k, step->kind, step->flops,
               step->write_count ? type_of(&step->writes[0]->largest).text : "");
        print_origins(step, INT_MAX);
        putchar('\n');
    }

    printf("\n%-12s%d\n%-12s%.0f\n", "kernels:", summary->step_count, "FLOPs:", summary->flops);
    if (option_target(job->arguments))
        print_gpu_work(job, steps);
    print_bytes("weights:", summary->weight_bytes);
    print_bytes("workspace:", summary->workspace_bytes);
    print_bytes("live peak:", summary->live_bytes);
    print_stream(job);
}

// Text inside a dot string, where a backslash and an ampersand would start escapes.
static void print_label(const char *text) {
    for (; text && *text; text++) {
        if (*text == '"' || *text == '\\' || *text == '&')
            printf("&#%d;", *text);
        else
            print_name((char[]){*text, '\0'});
    }
}

static void print_value_node(const graphcc_value *value) {
    printf("    t%d [shape=ellipse, label=\"", value->id);
    print_label(value->largest.name);
    fputs("\\n", stdout);
    print_label(value->type);
    puts("\"];");
}

static void print_step_node(const graphcc_step *step, int position) {
    printf("    k%d [label=\"%d: %s", position, position, step->kind);
    for (int k = 0; k < step->origin_count; k++) {
        fputs("\\n", stdout);
        print_label(step->origins[k].op);
        putchar(' ');
        print_label(step->origins[k].name);
    }
    puts("\"];");
}

// Tensors are nodes, because one may have several writers. Weights are left out.
static void print_dot(const Job *job, const graphcc_step *steps) {
    puts("digraph model {\n    node [shape=box];");
    for (int k = 0; k < job->summary->step_count; k++) {
        const graphcc_step *step = &steps[k];
        print_step_node(step, k);
        for (int read = 0; read < step->read_count; read++)
            if (!step->reads[read]->is_constant)
                printf("    t%d -> k%d;\n", step->reads[read]->id, k);
        for (int write = 0; write < step->write_count; write++) {
            const graphcc_value *value = step->writes[write];
            printf("    t%d [shape=plaintext, label=\"", value->id);
            print_label(value->type);
            printf("\"];\n    k%d -> t%d;\n", k, value->id);
        }
    }
    for (int k = 0; k < job->summary->input_count; k++)
        print_value_node(graphcc_program_input(job->program, k));
    for (int k = 0; k < job->summary->output_count; k++)
        print_value_node(graphcc_program_output(job->program, k));
    for (int k = 0; k < job->summary->state_count; k++)
        print_value_node(graphcc_program_state(job->program, k));
    puts("}");
}

static Exit inspect(const Arguments *arguments) {
    Job job = {0};
    const graphcc_step *steps = NULL;
    Exit exit = job_load(&job, arguments, arguments->operands[0]);
    if (!exit)
        exit = job_compile(&job, false);
    if (!exit)
        exit = job_check(&job, graphcc_program_steps(job.program, &steps, &job.error));
    if (!exit)
        (option_value(arguments, "--dot") ? print_dot : print_report)(&job, steps);
    job_free(&job);
    return exit;
}

const Command inspect_command = {
    .name = "inspect",
    .bit = INSPECT,
    .synopsis = "graphcc inspect MODEL [--dot]",
    .summary = "show the inputs, outputs, kernels, FLOPs and memory",
    .details =
        "Shows the inputs and outputs, each kernel with the nodes fused in it, the FLOPs, and\n"
        "the bytes of the weights and the workspace. \"live peak\" is the most that is live at\n"
        "once: no workspace could be smaller.\n",
    .examples = "  graphcc inspect model.onnx --dim batch=1\n"
                "  graphcc inspect model.json --dot | dot -Tsvg >model.svg\n",
    .operand = "a model",
    .run = inspect,
};
