// A conversation with the compiled model. The terminal and the web page both use this.
#ifndef CHAT_H
#define CHAT_H

#include <stdint.h>

enum { MOST_MESSAGE_BYTES = 8192 };
enum { CHAT_FULL = -1, CHAT_END = -2 };

// Starts a new one. At a temperature of 0 each token is the likeliest.
void chat_begin(float temperature, uint32_t seed);
// Room for a message and the zero that ends it.
char *chat_message(void);
// Adds that as the user's turn. Returns how many tokens it took, or CHAT_FULL and changes nothing.
int chat_say(void);
// Makes the reply's next token. Returns the length of its text, or CHAT_END, or CHAT_FULL.
int chat_next(void);
const char *chat_text(void);

#endif
