// The threads that run a model under the tcc engine, which has no OpenMP.
#ifndef GRAPHCC_JIT_TEAM_H
#define GRAPHCC_JIT_TEAM_H

#include "base/context.h"

typedef struct Team Team;
typedef int TeamWork(const void *argument, unsigned *counters, int part, int parts);

// Starts up to `size` - 1 threads, which end with the context.
Team *team_new(Context *context, int size);

// Has each thread, and the caller as part 0, do a part. Returns what the caller's part does. While
// the team is busy for another caller, and in the child of a fork, the caller does all the work
// itself, as one part.
int team_run(Team *team, TeamWork *work, const void *argument);

// Returns when all `parts` have called it.
void team_barrier(Team *team, int parts);

#endif
