// Reads integer, floating-point and telephone WAV files, and writes 16-bit ones. Pipes work too.
#include "wav.h"

#include <math.h>
#include <string.h>

enum { PCM = 1, FLOAT = 3, A_LAW = 6, MU_LAW = 7, EXTENSIBLE = 0xfffe };
enum { LEAST_FORMAT_BYTES = 16, FORMAT_BYTES = 40, HEADER_BYTES = 44 };

#define CONVERT "; convert it with: ffmpeg -i FILE out.wav"

static uint64_t little_endian(const unsigned char *bytes, int count) {
    uint64_t value = 0;
    while (count-- > 0)
        value = value << 8 | bytes[count];
    return value;
}

static bool is_tag(const unsigned char *bytes, const char *tag) {
    return memcmp(bytes, tag, strlen(tag)) == 0;
}

static const char *check_container(const unsigned char *start) {
    if ((is_tag(start, "RIFF") || is_tag(start, "RF64")) && is_tag(start + 8, "WAVE"))
        return NULL;
    if (is_tag(start, "RIFX") || is_tag(start, "FORM"))
        return "this is big-endian audio, not an ordinary WAV file" CONVERT;
    if (is_tag(start, "ID3") || (start[0] == 0xff && start[1] >= 0xe0))
        return "this is MP3 or AAC, not a WAV file" CONVERT;
    if (is_tag(start, "OggS") || is_tag(start, "fLaC"))
        return "this is Ogg or FLAC, not a WAV file" CONVERT;
    if (is_tag(start + 4, "ftyp"))
        return "this is MP4 or M4A, not a WAV file" CONVERT;
    return "this is not a WAV file" CONVERT;
}

// Samples fill the top of their bytes, so the count of valid bits does not matter.
static const char *read_format(Wav *wav, const unsigned char *format) {
    wav->encoding = (int)little_endian(format, 2);
    if (wav->encoding == EXTENSIBLE)
        wav->encoding = (int)little_endian(format + 24, 2);
    wav->channels = (int)little_endian(format + 2, 2);
    wav->rate = (uint32_t)little_endian(format + 4, 4);
    int frame_bytes = (int)little_endian(format + 12, 2);
    bool is_telephone = wav->encoding == A_LAW || wav->encoding == MU_LAW;
    if (wav->encoding != PCM && wav->encoding != FLOAT && !is_telephone)
        return "its samples are compressed" CONVERT;
    if (!wav->channels || !frame_bytes || frame_bytes % wav->channels)
        return "its header is damaged: the channels do not fit the size of a frame";
    int bytes = wav->sample_bytes = frame_bytes / wav->channels;
    bool fits = wav->encoding == FLOAT ? bytes == 4 || bytes == 8 : bytes <= (is_telephone ? 1 : 8);
    return fits ? NULL : "its samples have an unknown size" CONVERT;
}

const char *wav_open(Wav *wav, FILE *file) {
    *wav = (Wav){.file = file};
    unsigned char header[12] = {0};
    if (fread(header, 1, sizeof header, file) == 0)
        return ferror(file) ? "it cannot be read" : "it is empty";
    const char *problem = check_container(header);
    while (!problem && fread(header, 8, 1, file) == 1) {
        uint64_t size = little_endian(header + 4, 4);
        if (is_tag(header, "data")) {
            // A recorder that cannot go back to fill in the size leaves zero, or a huge number.
            wav->bytes_left = size == 0 || size >= 0x7fff0000 ? UINT64_MAX : size;
            return wav->channels ? NULL
                                 : "its header is damaged: no format comes before the samples";
        }
        unsigned char body[FORMAT_BYTES] = {0};
        int byte = 0;
        for (uint64_t k = 0; k < size + size % 2 && (byte = getc(file)) != EOF; k++)
            if (k < sizeof body)
                body[k] = (unsigned char)byte;
        if (is_tag(header, "fmt ") && size >= LEAST_FORMAT_BYTES && byte != EOF)
            problem = read_format(wav, body);
    }
    return problem ? problem : "it ends before its first sample";
}

// G.711 codes are small floats: a sign, three bits of exponent and four of fraction.
static double expand_telephone(int encoding, unsigned code) {
    code ^= encoding == A_LAW ? 0xd5 : 0xff;
    int exponent = (int)(code >> 4 & 7), fraction = (int)(code & 15), size = 0;
    if (encoding == MU_LAW)
        size = ((8 * fraction + 132) << exponent) - 132;
    else
        size = exponent ? (16 * fraction + 264) << (exponent - 1) : 16 * fraction + 8;
    return (code & 0x80 ? -size : size) / 32768.0;
}

static double decode(const Wav *wav, const unsigned char *bytes) {
    uint64_t bits = little_endian(bytes, wav->sample_bytes);
    if (wav->encoding == FLOAT) {
        float single = 0;
        double value = 0;
        memcpy(&single, &(uint32_t){(uint32_t)bits}, sizeof single);
        memcpy(&value, &bits, sizeof value);
        value = wav->sample_bytes == sizeof single ? single : value;
        return isnan(value) ? 0 : fmax(-1, fmin(value, 1)); // a NaN would stay in the model's state
    }
    if (wav->encoding != PCM)
        return expand_telephone(wav->encoding, bytes[0]);
    if (wav->sample_bytes == 1)
        return (bytes[0] - 128) / 128.0;
    return ldexp((double)(int64_t)(bits << (64 - 8 * wav->sample_bytes)), -63);
}

bool wav_read(Wav *wav, float *sample) {
    size_t size = (size_t)wav->sample_bytes;
    double sum = 0;
    for (int channel = 0; channel < wav->channels; channel++) {
        unsigned char bytes[8];
        if (wav->bytes_left < size)
            return false;
        if (fread(bytes, size, 1, wav->file) != 1) {
            wav->is_cut_short = wav->bytes_left != UINT64_MAX;
            return false;
        }
        wav->bytes_left -= wav->bytes_left == UINT64_MAX ? 0 : size;
        sum += decode(wav, bytes);
    }
    *sample = (float)(sum / wav->channels);
    return true;
}

static void put_little_endian(FILE *file, uint64_t value, int count) {
    for (; count-- > 0; value >>= 8)
        fputc((int)(value & 0xff), file);
}

void wav_begin(FILE *file, uint32_t rate) {
    fputs("RIFF\xff\xff\xff\xffWAVEfmt ", file); // its length is not known yet
    put_little_endian(file, LEAST_FORMAT_BYTES, 4);
    put_little_endian(file, PCM, 2);
    put_little_endian(file, 1, 2); // channels
    put_little_endian(file, rate, 4);
    put_little_endian(file, rate * sizeof(int16_t), 4);
    put_little_endian(file, sizeof(int16_t), 2);
    put_little_endian(file, 16, 2); // bits
    fputs("data\xff\xff\xff\xff", file);
}

void wav_write(FILE *file, const float *samples, size_t count) {
    for (size_t k = 0; k < count; k++)
        put_little_endian(file, (uint64_t)lrintf(fmaxf(-1, fminf(samples[k], 1)) * INT16_MAX), 2);
}

bool wav_finish(FILE *file) {
    long length = ftell(file);
    if (length >= HEADER_BYTES && fseek(file, 4, SEEK_SET) == 0) {
        put_little_endian(file, (uint64_t)length - 8, 4);
        fseek(file, HEADER_BYTES - 4, SEEK_SET);
        put_little_endian(file, (uint64_t)length - HEADER_BYTES, 4);
    }
    return fflush(file) == 0 && !ferror(file);
}
