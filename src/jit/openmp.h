// Looking after the OpenMP library that the cc engine's code brings into the process.
#ifndef GRAPHCC_JIT_OPENMP_H
#define GRAPHCC_JIT_OPENMP_H

// `library` is from dlopen, and may have been built without OpenMP.
void adopt_openmp(void *library);

#endif
