// Writing a program as C.
#include <string.h>

#include "api/objects.h"

static void emit_part(const Schedule *schedule, const EmitOptions *options, graphcc_part part,
                      Sink sink) {
    switch (part) {
    case GRAPHCC_SOURCE: emit_source(schedule, options, sink); return;
    case GRAPHCC_HEADER: emit_header(schedule, options, sink); return;
    case GRAPHCC_WEIGHTS: emit_weights(schedule, sink); return;
    }
    fail_as(schedule->graph->context, FAILURE_USAGE, "there is no part %d", part);
}

static Sink stage(graphcc_program *program, const char *path) {
    FOR_EACH (file, program->files)
        if (file_is_same(path, file))
            fail_as(&program->handle.context, FAILURE_USAGE,
                    "%s: this would overwrite the model: choose another output", path);
    return (Sink){staged_write, staging_open(&program->handle.staging, path)};
}

static void stage_depfile(graphcc_program *program, StringList outputs) {
    Context *context = &program->handle.context;
    FOR_EACH (output, outputs)
        if (strcmp(output, program->depfile) == 0 || file_is_same(output, program->depfile))
            fail_as(context, FAILURE_USAGE, "--depfile: %s is an output: choose another", output);
    const char *rule = dependency_rule(context, outputs.items[0], program->files);
    Sink sink = stage(program, program->depfile);
    sink.write(sink.target, rule, strlen(rule));
}

static void emit_files(void *self, const void *arguments) {
    graphcc_program *program = self;
    Context *context = &program->handle.context;
    const char *path = copy_argument(context, arguments, "the path");
    const char *header_path = with_extension(context, path, ".h");
    if (strcmp(header_path, path) == 0 || !*base_name(path))
        fail_as(context, FAILURE_USAGE, "%s: name the .c file; the header goes beside it", path);

    // Nothing can go beside a device or a pipe, so it gets the source alone.
    bool is_stream = file_is_stream(path);
    EmitOptions options = program->emit;
    if (!options.name)
        options.name = is_stream ? "model" : with_extension(context, base_name(path), "");
    if (is_stream && options.weights == WEIGHTS_AUTOMATIC)
        options.weights = WEIGHTS_SOURCE;
    options.weights = emit_weights_mode(program->schedule, options.weights);
    if (is_stream && options.weights != WEIGHTS_SOURCE)
        fail_as(context, FAILURE_USAGE, "%s: the weights need a file beside it: name a file", path);

    StringList outputs = {0}; // by graphcc_part
    PUSH(context, outputs, path);
    if (!is_stream)
        PUSH(context, outputs, header_path);
    if (options.weights != WEIGHTS_SOURCE)
        PUSH(context, outputs, format_string(context, "%s.weights", path));
    if (program->depfile)
        stage_depfile(program, outputs);
    FOR_EACH (output, outputs)
        emit_part(program->schedule, &options, (graphcc_part)output_at, stage(program, output));
}

graphcc_status graphcc_emit_files(graphcc_program *program, const char *path,
                                  graphcc_error *error) {
    return handle_call(program, emit_files, path, error);
}

typedef struct {
    Handle *handle;
    graphcc_part part;
    graphcc_writer *write;
    void *target;
} Emission;

static void write_to_caller(void *target, const void *data, size_t bytes) {
    const Emission *emission = target;
    handle_write(emission->handle, emission->write, emission->target, data, bytes);
}

static void emit_to_caller(void *self, const void *arguments) {
    graphcc_program *program = self;
    Emission emission = *(const Emission *)arguments;
    emission.handle = &program->handle;
    if (!emission.write)
        fail_as(&program->handle.context, FAILURE_USAGE, "the writer is null");
    EmitOptions options = program->emit;
    options.name = options.name ? options.name : "model";
    options.weights = emit_weights_mode(program->schedule, options.weights);
    emit_part(program->schedule, &options, emission.part, (Sink){write_to_caller, &emission});
}

graphcc_status graphcc_emit(graphcc_program *program, graphcc_part part, graphcc_writer *write,
                            void *target, graphcc_error *error) {
    return handle_call(program, emit_to_caller, &(Emission){NULL, part, write, target}, error);
}
