// Turns formulas into a model's nodes, so that a layer's lowering reads as its definition does.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "parse/keras/reader.h"

enum { MAX_WORK = 50 * 1000 * 1000 };

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.+-$"

void keras_spend(KerasReader *reader, int64_t steps) {
    reader->work += steps;
    if (reader->work > MAX_WORK)
        fail(reader->context, "the model has too many layers and connections");
}

Token new_tensor(KerasReader *reader, const char *wanted) {
    Context *context = reader->context;
    const char *name = wanted;
    keras_spend(reader, (int64_t)strlen(wanted) / 4);
    for (int *count = map_get(&reader->names, wanted); map_get(&reader->names, name);)
        name = format_string(context, "%s/%d", wanted, ++*count);
    map_put(context, &reader->names, name, NEW(context, int, 1));
    PUSH(context, reader->tensors, name);
    if (reader->tensors.count > MAX_NODES)
        fail(context, TOO_MANY_NODES, MAX_NODES);
    return format_string(context, "$%d", reader->tensors.count - 1);
}

static const char **name_slot(const KerasReader *reader, Token token) {
    ENSURE(reader->context, token[0] == '$');
    return &reader->tensors.items[strtol(token + 1, NULL, 10)];
}

const char *name_of(const KerasReader *reader, Token token) { return *name_slot(reader, token); }

static Token inner_tensor(KerasReader *reader, const char *name) {
    return new_tensor(reader, format_string(reader->context, "%s/%s", reader->layer->name, name));
}

Token new_constant(KerasReader *reader, const char *name, Array array) {
    Token token = inner_tensor(reader, name);
    PUSH(reader->context, reader->model->constants,
         (ModelConstant){name_of(reader, token), reader->layer->place, array});
    return token;
}

typedef struct {
    KerasReader *reader;
    Context *context;
    const char *at;
} Parser;

static bool take(Parser *parser, char mark) {
    parser->at += strspn(parser->at, " ");
    bool is_there = *parser->at == mark;
    parser->at += is_there;
    return is_there;
}

static const char *take_word(Parser *parser) {
    parser->at += strspn(parser->at, " ");
    size_t length = strspn(parser->at, WORD);
    ENSURE(parser->context, length > 0);
    parser->at += length;
    return copy_string(parser->context, parser->at - length, length);
}

static bool is_whole(const char *number) { return !number[strspn(number, "-0123456789")]; }

static Attribute parse_value(Parser *parser, const char *name) {
    Context *context = parser->context;
    if (take(parser, '\'')) {
        const char *text = copy_string(context, parser->at, strcspn(parser->at, "'"));
        parser->at += strlen(text) + 1;
        return (Attribute){name, ATTRIBUTE_STRING, false, 1,
                           .strings = duplicate(context, &text, 1, sizeof text)};
    }
    LIST(int64_t) integers = {0};
    LIST(double) reals = {0};
    bool is_list = take(parser, '['), are_whole = true;
    while (is_list ? !take(parser, ']') : !reals.count) {
        take(parser, ',');
        const char *number = take_word(parser);
        are_whole = are_whole && is_whole(number);
        PUSH(context, integers, strtoll(number, NULL, 10));
        PUSH(context, reals, strtod(number, NULL));
    }
    if (are_whole)
        return (Attribute){name, ATTRIBUTE_INTEGER, is_list, reals.count,
                           .integers = integers.items};
    return (Attribute){name, ATTRIBUTE_REAL, is_list, reals.count, .reals = reals.items};
}

static Operand operand_of(const Parser *parser, Token token) {
    if (token[0] == '$' || token[0] == '_')
        return (Operand){.name = token[0] == '$' ? name_of(parser->reader, token) : ""};
    if (is_whole(token))
        return (Operand){NULL, DTYPE_INT64, {.integer = strtoll(token, NULL, 10)}};
    return (Operand){NULL, DTYPE_FLOAT64, {.real = strtod(token, NULL)}};
}

static Token parse_term(Parser *parser) {
    KerasReader *reader = parser->reader;
    Context *context = parser->context;
    if (take(parser, '[')) {
        parser->at--;
        Attribute list = parse_value(parser, "");
        DType dtype = list.kind == ATTRIBUTE_REAL ? DTYPE_FLOAT64 : DTYPE_INT64;
        return new_constant(reader, "list", (Array){dtype, 1, {list.count}, list.integers});
    }
    const char *word = take_word(parser);
    if (!take(parser, '('))
        return word;
    ModelNode node = {.name = reader->layer->name, .place = reader->model->path, .op = word};
    do {
        Operand operand = operand_of(parser, parse_term(parser));
        PUSH(context, node.inputs, operand);
    } while (take(parser, ','));
    while (take(parser, ';') || take(parser, ',')) {
        const char *name = take_word(parser);
        ENSURE(context, take(parser, '='));
        PUSH(context, node.attributes, parse_value(parser, name));
    }
    ENSURE(context, take(parser, ')'));
    Token result = inner_tensor(reader, word);
    PUSH(context, node.outputs, name_of(reader, result));
    PUSH(context, reader->body->nodes, node);
    return result;
}

Token emit(const Use *use, const char *format, ...) {
    Text text = {.context = use->context};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    return parse_term(&(Parser){use->reader, use->context, text_string(&text)});
}

Token emit_on(const Use *use, const char *formula, Token x) {
    return emit(use, "%s", replaced(use->context, formula, "@", x));
}

ModelNode *last_node(const Use *use) {
    return &use->reader->body->nodes.items[use->reader->body->nodes.count - 1];
}

Token emit_named(const Use *use, Token token, const Layer *layer, bool is_first) {
    KerasReader *reader = use->reader;
    const ModelNode *last = reader->body->nodes.count ? last_node(use) : NULL;
    if (!is_first || !last || last->name != layer->name ||
        last->outputs.items[0] != name_of(reader, token) || strcmp(last->op, "copy") == 0)
        token = emit(use, "copy(%s)", token);
    const char *name = name_of(reader, new_tensor(reader, layer->name));
    *name_slot(reader, token) = last_node(use)->outputs.items[0] = name;
    last_node(use)->name = layer->name;
    return token;
}

const char *listed(const Use *use, Numbers numbers) {
    Text text = {.context = use->context};
    text_add(&text, "[");
    for (int k = 0; k < numbers.count; k++)
        text_printf(&text, "%s%" PRId64, k ? ", " : "", numbers.at[k]);
    text_add(&text, "]");
    return text_string(&text);
}

const char *quoted(const Use *use, const char *text) {
    if (text[strspn(text, WORD ",> ")])
        fail(use->context, "\"%s\" is neither a type nor an equation", text);
    return format_string(use->context, "'%s'", text);
}

Token move_axis(const Use *use, Flow x, int from, int to) {
    Numbers order = {0};
    for (int axis = 0, next = 0; axis < x.rank; axis++) {
        next += axis != to && next == from;
        numbers_add(use, &order, axis == to ? from : next++);
    }
    return from == to ? x.token : emit(use, "transpose(%s; axes=%s)", x.token, listed(use, order));
}
