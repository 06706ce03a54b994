// The protobuf wire format, read in place. A fault fails with the file's name and a byte offset.
#ifndef GRAPHCC_PARSE_PROTOBUF_H
#define GRAPHCC_PARSE_PROTOBUF_H

#include "base/context.h"

typedef enum {
    WIRE_VARINT,
    WIRE_FIXED64,
    WIRE_BYTES,
    WIRE_GROUP,
    WIRE_GROUP_END,
    WIRE_FIXED32
} WireType;

// The part of a message that is still to be read. One that is absent is empty.
typedef struct Message {
    Context *context;
    const char *path;
    const uint8_t *file; // what offsets count from
    const uint8_t *at, *end;
    const struct Message *more; // the next piece of one that was given in several, or NULL
} Message;

typedef struct {
    int number; // 0 if the field is absent
    WireType type;
    uint64_t bits; // of a number
    Message body;  // the bytes after the tag and the length
} Field;

Message message_of_file(Context *context, const char *path, const void *data, size_t bytes);
static inline size_t message_bytes(Message message) { return (size_t)(message.end - message.at); }
_Noreturn void message_fail(Message message, const char *problem);

// Reads up to and including the next field that has this number. Groups are passed over: no field
// of ONNX is one.
bool message_next(Message *message, int number, Field *field);
// Declares `field` and sets it to each occurrence of a repeated field in turn.
#define FOR_FIELDS(field, message, number)                \
    for (Field field, field##_rest = {.body = (message)}; \
         message_next(&field##_rest.body, (number), &(field));)

// A field that is not repeated has the value of its last occurrence, or else 0 or "".
Field message_find(Message message, int number);
bool message_has(Message message, int number);
int64_t message_integer(Message message, int number);
const char *message_string(Message message, int number);
// The occurrences of a message merge: it reads as all their fields, in order.
Message message_child(Message message, int number);
// The message without what a later member of a `oneof` has replaced. `members` has a bit for each.
Message message_oneof(Message message, uint32_t members);

Message field_message(Field field);
const char *field_string(Field field);

// The items of a repeated numeric field, be they packed, one to a field, or both.
typedef struct {
    Message rest, run;
    int number;
    WireType type;
} Numbers;

Numbers message_numbers(Message message, int number, WireType type);
bool numbers_next(Numbers *numbers, uint64_t *bits);
int64_t numbers_count(Numbers numbers);

#endif
