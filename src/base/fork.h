// What the library needs to go on in the child of a fork, which has just the thread that forked.
#ifndef GRAPHCC_BASE_FORK_H
#define GRAPHCC_BASE_FORK_H

// Between these, a fork in another thread waits, so that no child starts with a lock that is held
// or with memory that is half changed. They may nest.
void fork_forbid(void);
void fork_allow(void);

// One more in a child than in its parent.
unsigned fork_generation(void);

#endif
