// Reads or writes a WAV file as a stream of mono samples.
#ifndef WAV_H
#define WAV_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
    FILE *file;
    uint32_t rate; // samples a second
    int encoding, channels, sample_bytes;
    uint64_t bytes_left; // of the samples; UINT64_MAX if they last to the end of the file
    bool is_cut_short;   // the file ended before its header said that it would
} Wav;

// Reads up to the first sample. Returns NULL, or what is wrong with the file.
const char *wav_open(Wav *wav, FILE *file);
// The mean of the channels, with full scale as 1. Returns false at the end.
bool wav_read(Wav *wav, float *sample);

// Writes the header of a file of 16-bit samples.
void wav_begin(FILE *file, uint32_t rate);
void wav_write(FILE *file, const float *samples, size_t count);
// Fills in the length, unless the file is a pipe. Returns false if any write has failed.
bool wav_finish(FILE *file);

#endif
