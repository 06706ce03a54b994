// Running a stream over whole files.
#ifndef GRAPHCC_CLI_BLOCKS_H
#define GRAPHCC_CLI_BLOCKS_H

#include "cli/job.h"

// Feeds the job's inputs `count` times, in the longest blocks that it takes. Its outputs become the
// pieces of the last time, joined.
Exit run_in_blocks(Job *job, int count);

#endif
