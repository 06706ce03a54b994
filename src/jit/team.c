// One barrier does it all: it starts a run, ends it, and serves the steps between. Waiters spin,
// since most waits are microseconds, and then sleep.
#include "jit/team.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

#include "base/fork.h"

#include "runtime/host/threads.h"

enum { SPINS = 2000, YIELDS = 1000 };

typedef struct {
    Team *team;
    pthread_t thread;
    int part;
} Member;

struct Team {
    Member *members;
    int size;
    unsigned generation;   // of the process that has the threads
    pthread_mutex_t owner; // held by the caller of a run
    TeamWork *work;        // NULL tells the threads to end
    const void *argument;
    unsigned *counters;

    atomic_int arrived, sleepers;
    atomic_uint round;
    pthread_mutex_t lock;
    pthread_cond_t next_round;
};

static void await_round_after(Team *team, unsigned round) {
    for (int attempt = 0; attempt < SPINS + YIELDS; attempt++) {
        if (atomic_load(&team->round) != round)
            return;
        if (attempt >= SPINS)
            sched_yield();
    }
    pthread_mutex_lock(&team->lock);
    atomic_fetch_add(&team->sleepers, 1);
    while (atomic_load(&team->round) == round)
        pthread_cond_wait(&team->next_round, &team->lock);
    atomic_fetch_sub(&team->sleepers, 1);
    pthread_mutex_unlock(&team->lock);
}

void team_barrier(Team *team, int parts) {
    if (parts == 1)
        return;
    unsigned round = atomic_load(&team->round);
    if (atomic_fetch_add(&team->arrived, 1) + 1 < parts) {
        await_round_after(team, round);
        return;
    }
    atomic_store(&team->arrived, 0);
    atomic_fetch_add(&team->round, 1);
    if (atomic_load(&team->sleepers)) {
        pthread_mutex_lock(&team->lock);
        pthread_cond_broadcast(&team->next_round);
        pthread_mutex_unlock(&team->lock);
    }
}

static void *serve(void *argument) {
    const Member *member = argument;
    Team *team = member->team;
    pthread_mutex_lock(&team->lock);
    int size = team->size;
    pthread_mutex_unlock(&team->lock);
    for (team_barrier(team, size); team->work; team_barrier(team, size)) {
        team->work(team->argument, team->counters, member->part, size);
        team_barrier(team, size);
    }
    return NULL;
}

static void disband(void *resource) {
    Team *team = resource;
    if (team->generation != fork_generation())
        return;
    team->work = NULL;
    team_barrier(team, team->size);
    for (int part = 1; part < team->size; part++)
        pthread_join(team->members[part].thread, NULL);
    pthread_cond_destroy(&team->next_round);
    pthread_mutex_destroy(&team->lock);
    pthread_mutex_destroy(&team->owner);
}

Team *team_new(Context *context, int size) {
    Team *team = NEW(context, Team, 1);
    team->generation = fork_generation();
    team->members = NEW(context, Member, size);
    team->counters = NEW(context, unsigned, (size_t)(size + 1) * GK_LINE);
    pthread_mutex_init(&team->owner, NULL);
    pthread_mutex_init(&team->lock, NULL);
    pthread_cond_init(&team->next_round, NULL);

    // The host's signals are for its own threads. Results do not depend on how many start.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_mutex_lock(&team->lock);
    for (team->size = 1; team->size < size; team->size++) {
        Member *member = &team->members[team->size];
        *member = (Member){.team = team, .part = team->size};
        if (pthread_create(&member->thread, NULL, serve, member) != 0)
            break;
    }
    pthread_mutex_unlock(&team->lock);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    context_defer(context, disband, team);
    return team;
}

int team_run(Team *team, TeamWork *work, const void *argument) {
    if (team->generation != fork_generation() || pthread_mutex_trylock(&team->owner) != 0)
        return work(argument, (unsigned[2 * GK_LINE]){0}, 0, 1);
    memset(team->counters, 0, (size_t)(team->size + 1) * GK_LINE * sizeof *team->counters);
    team->work = work;
    team->argument = argument;
    team_barrier(team, team->size);
    int result = work(argument, team->counters, 0, team->size);
    team_barrier(team, team->size);
    pthread_mutex_unlock(&team->owner);
    return result;
}
