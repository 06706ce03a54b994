// Chats in the terminal. Each line is a turn.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "chat.h"

static double seconds(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

// Returns false at the end of the input. A line that is too long is left out, and comes back empty.
static int read_line(char *line) {
    size_t length = 0;
    int c = 0;
    fputs("> ", stderr);
    for (; (c = getchar()) != EOF && c != '\n'; length++)
        line[length < MOST_MESSAGE_BYTES ? length : 0] = (char)c;
    if (length > MOST_MESSAGE_BYTES)
        fprintf(stderr, "A message can have at most %d bytes.\n", MOST_MESSAGE_BYTES);
    length = length > MOST_MESSAGE_BYTES ? 0 : length - (length && line[length - 1] == '\r');
    line[length] = 0;
    return c != EOF || length;
}

static void reply(void) {
    double start = seconds();
    int prompt = chat_say(), length = prompt, count = 0;
    double middle = seconds();
    for (; length >= 0 && (length = chat_next()) >= 0; count++) {
        fwrite(chat_text(), 1, (size_t)length, stdout);
        fflush(stdout);
    }
    puts("");
    fflush(stdout);
    if (prompt > 0)
        fprintf(stderr, "[read %d tokens at %.0f a second, wrote %d at %.0f]\n", prompt,
                prompt / (middle - start), count, count / (seconds() - middle));
    if (length == CHAT_FULL)
        fputs("The conversation has no room for more. Type /new to start another.\n", stderr);
}

int main(int argc, char **argv) {
    char *end = "";
    float temperature = argc > 1 ? strtof(argv[1], &end) : 0.3f;
    if (argc > 2 || *end || !(temperature >= 0)) {
        fprintf(stderr, "usage: %s [TEMPERATURE]\n", argv[0]);
        return 2;
    }
    chat_begin(temperature, (uint32_t)time(NULL));
    while (read_line(chat_message())) {
        if (strcmp(chat_message(), "/new") == 0)
            chat_begin(temperature, (uint32_t)time(NULL));
        else if (*chat_message())
            reply();
    }
    return 0;
}
