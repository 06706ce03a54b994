// espeak-ng gives the phonemes of one clause at a time. This adds the marks that it leaves out.
#include "phonemes.h"

#include <espeak-ng/speak_lib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MARKS ".?!,:;"

bool phonemes_start(const char *language) {
    return espeak_Initialize(AUDIO_OUTPUT_SYNCHRONOUS, 0, NULL, espeakINITIALIZE_DONT_EXIT) > 0 &&
           espeak_SetVoiceByName(language) == EE_OK;
}

// The first of the marks that end a clause, or "". An ellipsis is no mark.
static const char *find_mark(const char *start, const char *rest) {
    const char *end = rest ? rest - 1 : start + strlen(start), *mark = "";
    while (rest && end > start && (*end & 0xc0) == 0x80) // espeak-ng reads one character ahead
        end--;
    for (; end > start; end--) {
        const char *wide = end - start >= 3 ? end - 3 : "";
        if (strncmp(wide, "\u2013", 3) == 0 || strncmp(wide, "\u2014", 3) == 0)
            return ";";                      // for a dash
        if (strncmp(wide, "\u2000", 2) == 0) // up to U+203F: typographic quotes and spaces
            end -= 2;
        else if (strchr(MARKS, end[-1]))
            mark = end - 1;
        else if (!strchr(" \t\r\n\"')]", end[-1]))
            break;
    }
    return strncmp(mark, "...", 3) == 0 ? "" : mark;
}

char *phonemes_next(const char **text) {
    char *sentence = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&sentence, &length);
    if (!stream)
        return NULL;
    for (bool has_ended = false; *text && !has_ended;) {
        const char *start = *text;
        const char *clause =
            espeak_TextToPhonemes((const void **)text, espeakCHARS_UTF8, espeakPHONEMES_IPA);
        if (!clause || !*clause)
            continue;
        // A word of another language comes between flags like "(fr)".
        for (bool is_flag = false; *clause; clause++) {
            if (*clause == '(' || *clause == ')')
                is_flag = *clause == '(';
            else if (!is_flag)
                fputc(*clause, stream);
        }
        char mark = *find_mark(start, *text);
        const char *blank_line = strstr(start, "\n\n");
        has_ended = (mark && strchr(".?!", mark)) || (blank_line && *text && blank_line < *text);
        fprintf(stream, "%.1s%s", &mark, *text && !has_ended ? " " : "");
    }
    fclose(stream);
    return sentence;
}
