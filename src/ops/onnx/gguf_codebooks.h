// The codebooks of GGUF's IQ formats.
#ifndef GRAPHCC_OPS_ONNX_GGUF_CODEBOOKS_H
#define GRAPHCC_OPS_ONNX_GGUF_CODEBOOKS_H

#include <stdint.h>

// A row has `length` positions in `levels`, which share its 16 bits equally, the first lowest.
typedef struct {
    const uint16_t *rows;
    int count, length;
    int8_t levels[8];
} Codebook;

extern const Codebook codebook_iq1, codebook_iq2_xxs, codebook_iq2_xs, codebook_iq2_s,
    codebook_iq3_xxs, codebook_iq3_s;

#endif
