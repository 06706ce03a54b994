// A reader of the protobuf wire format that copies nothing but strings.
#include "parse/protobuf.h"

#include <string.h>

#include "base/text.h"

enum { MAX_FIELD_NUMBER = (1 << 29) - 1, MAX_GROUP_DEPTH = 100, MAX_PIECES = 1 << 16 };

Message message_of_file(Context *context, const char *path, const void *data, size_t bytes) {
    const uint8_t *start = bytes ? data : (const void *)"";
    return (Message){context, path, start, start, start + bytes, NULL};
}

void message_fail(Message message, const char *problem) {
    fail(message.context, "%s: byte %td: %s; the file is cut off, damaged or not ONNX",
         message.path, message.at - message.file, problem);
}

static Message take_bytes(Message *message, uint64_t count) {
    if (count > message_bytes(*message))
        message_fail(*message,
                     format_string(message->context, "a field needs %llu bytes but only %zu remain",
                                   (unsigned long long)count, message_bytes(*message)));
    Message taken = *message;
    taken.end = message->at += count;
    return taken;
}

static uint64_t take_number(Message *message, WireType type) {
    uint64_t bits = 0;
    if (type != WIRE_VARINT) {
        size_t bytes = type == WIRE_FIXED32 ? 4 : 8;
        memcpy(&bits, take_bytes(message, bytes).at, bytes);
        return bits;
    }
    for (int shift = 0; shift < 64 && message->at < message->end; shift += 7) {
        uint8_t byte = *message->at++;
        bits |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return bits;
    }
    message_fail(*message, "a number does not end");
}

static Field take_field(Message *message, int depth);

static void pass_group(Message *message, int number, int depth) {
    if (depth > MAX_GROUP_DEPTH)
        message_fail(*message, "groups nest too deeply");
    Field field = take_field(message, depth);
    while (field.type != WIRE_GROUP_END)
        field = take_field(message, depth);
    if (field.number != number)
        message_fail(field.body, "a group ends with the number of another");
}

// `depth` counts the groups that are open.
static Field take_field(Message *message, int depth) {
    Message start = *message;
    uint64_t tag = take_number(message, WIRE_VARINT), type = tag & 7;
    if (tag >> 3 == 0 || tag >> 3 > MAX_FIELD_NUMBER || type > WIRE_FIXED32 ||
        (type == WIRE_GROUP_END && depth == 0))
        message_fail(start, "no field starts like this");
    Field field = {.number = (int)(tag >> 3), .type = (WireType)type, .body = *message};
    if (type == WIRE_BYTES)
        field.body = take_bytes(message, take_number(message, WIRE_VARINT));
    else if (type == WIRE_GROUP)
        pass_group(message, field.number, depth + 1);
    else if (type != WIRE_GROUP_END)
        field.bits = take_number(message, field.type);
    field.body.end = message->at;
    field.body.more = NULL;
    return field;
}

static bool next_field(Message *message, Field *field) {
    do {
        while (message->at == message->end) {
            if (!message->more)
                return false;
            *message = *message->more;
        }
        *field = take_field(message, 0);
    } while (field->type == WIRE_GROUP);
    return true;
}

bool message_next(Message *message, int number, Field *field) {
    while (next_field(message, field))
        if (field->number == number)
            return true;
    return false;
}

static void require_type(Field field, WireType type) {
    if (field.number && field.type != type)
        message_fail(field.body, "a field has the wrong type");
}

Field message_find(Message message, int number) {
    Field last = {.body = message};
    last.body.end = message.at;
    last.body.more = NULL;
    FOR_FIELDS (field, message, number)
        last = field;
    return last;
}

bool message_has(Message message, int number) { return message_find(message, number).number; }

int64_t message_integer(Message message, int number) {
    Field field = message_find(message, number);
    require_type(field, WIRE_VARINT);
    return (int64_t)field.bits;
}

const char *message_string(Message message, int number) {
    return field_string(message_find(message, number));
}

Message message_child(Message message, int number) {
    Message child = {message.context, message.path, message.file, message.at, message.at, NULL};
    Message *last = &child;
    int pieces = 0;
    FOR_FIELDS (field, message, number) {
        if (++pieces > MAX_PIECES)
            message_fail(field.body, "a message is given in too many pieces");
        if (pieces > 1) {
            Message *piece = NEW(message.context, Message, 1);
            last->more = piece;
            last = piece;
        }
        *last = field_message(field);
    }
    return child;
}

Message message_oneof(Message message, uint32_t members) {
    Message kept = message;
    Field field;
    int chosen = 0;
    for (Message start = message; next_field(&message, &field); start = message)
        if (field.number < 32 && (members >> field.number & 1) && field.number != chosen) {
            chosen = field.number;
            kept = start;
        }
    return kept;
}

Message field_message(Field field) {
    require_type(field, WIRE_BYTES);
    return field.body;
}

const char *field_string(Field field) {
    Message text = field_message(field);
    if (text.at == text.end)
        return "";
    if (memchr(text.at, 0, message_bytes(text)))
        message_fail(text, "a name holds a zero byte");
    return copy_string(text.context, (const char *)text.at, message_bytes(text));
}

Numbers message_numbers(Message message, int number, WireType type) {
    return (Numbers){.rest = message, .number = number, .type = type};
}

bool numbers_next(Numbers *numbers, uint64_t *bits) {
    while (numbers->run.at == numbers->run.end) {
        Field field;
        if (!message_next(&numbers->rest, numbers->number, &field))
            return false;
        if (field.type != WIRE_BYTES)
            require_type(field, numbers->type);
        numbers->run = field.body;
    }
    *bits = take_number(&numbers->run, numbers->type);
    return true;
}

int64_t numbers_count(Numbers numbers) {
    int64_t count = 0;
    for (uint64_t bits = 0; numbers_next(&numbers, &bits);)
        count++;
    return count;
}
