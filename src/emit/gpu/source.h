// The file for a GPU.
#ifndef GRAPHCC_EMIT_GPU_SOURCE_H
#define GRAPHCC_EMIT_GPU_SOURCE_H

#include "emit/interface.h"
#include "emit/steps.h"

#define GPU_HEADERS                                                                              \
    "#include <math.h>\n#include <stddef.h>\n#include <stdint.h>\n#include <stdio.h>\n#include " \
    "<stdlib.h>\n#include <string.h>\n\n"

void emit_gpu_source(const Interface *interface, Sink sink);

// Appends the kernels, the driver and the steps, and graphcc_copy_in and graphcc_copy_out. Those
// move the arguments between `buffers` and memories of the model's own; for an engine, the states
// too.
void append_gpu_engine(Text *text, const Schedule *schedule, Platform platform, Dialect dialect);

#endif
