// The nodes that the generator proposes.
//
// A pattern is `op inputs attributes`. Several, between bars, form a chain in which $o is the
// result so far, and $p and $q are the two before it. For the other letters, see expansion().
#ifndef GRAPHCC_TESTS_RANDOM_PATTERNS_H
#define GRAPHCC_TESTS_RANDOM_PATTERNS_H

#include "tests/support/random.h"

const char *random_layer(Random *random); // what networks are mostly made of
const char *random_other(Random *random);

#endif
