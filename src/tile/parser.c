// Parses Tile by recursive descent.
#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "tile/syntax.h"

enum { MAX_NESTING = 256, MAX_TOKENS = 400 * 1000 };

typedef struct {
    Context *context;
    TileSource *source;
    Token token;
    const char *previous_end;
    TileFormula *formula; // where steps go
    int depth, tokens;
    TileFunction function;
} Parser;

// From the loosest binding to the tightest.
typedef enum {
    LEVEL_XOR,
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_EQUALITY,
    LEVEL_ORDER,
    LEVEL_SHIFT,
    LEVEL_SUM,
    LEVEL_PRODUCT,
    LEVEL_UNARY,
} Level;

static const struct {
    const char *mark, *builtin;
    Level level;
} operators[] = {
    {"^", "bit_xor", LEVEL_XOR},      {"|", "bit_or", LEVEL_OR},
    {"&", "bit_and", LEVEL_AND},      {"==", "cmp_eq", LEVEL_EQUALITY},
    {"!=", "cmp_ne", LEVEL_EQUALITY}, {"<", "cmp_lt", LEVEL_ORDER},
    {"<=", "cmp_le", LEVEL_ORDER},    {">", "cmp_gt", LEVEL_ORDER},
    {">=", "cmp_ge", LEVEL_ORDER},    {"<<", "bit_left", LEVEL_SHIFT},
    {">>", "bit_right", LEVEL_SHIFT}, {"+", "add", LEVEL_SUM},
    {"-", "sub", LEVEL_SUM},          {"*", "mul", LEVEL_PRODUCT},
    {"/", "div", LEVEL_PRODUCT},      {"-", "neg", LEVEL_UNARY},
    {"~", "bit_not", LEVEL_UNARY},
};

static Token advance(Parser *parser) {
    Token token = parser->token;
    if (++parser->tokens > MAX_TOKENS)
        TILE_FAIL(parser->source, token.at,
                  "a function may have at most %d words and marks; split it", MAX_TOKENS);
    parser->previous_end = token.at + strlen(token.text);
    parser->token = tile_token(parser->source, parser->previous_end);
    return token;
}

static bool is_at(const Parser *parser, const char *text) {
    return strcmp(parser->token.text, text) == 0;
}

static bool accept(Parser *parser, const char *text) {
    if (!is_at(parser, text))
        return false;
    advance(parser);
    return true;
}

static _Noreturn void fail_expecting(const Parser *parser, const char *wanted) {
    if (parser->token.kind == TOKEN_END)
        TILE_FAIL(parser->source, parser->previous_end, "expected %s, but the text ends", wanted);
    TILE_FAIL(parser->source, parser->token.at, "expected %s, but found \"%.60s\"", wanted,
              parser->token.text);
}

static void expect(Parser *parser, const char *text) {
    if (!accept(parser, text))
        fail_expecting(parser, format_string(parser->context, "\"%s\"", text));
}

static Token expect_name(Parser *parser) {
    if (parser->token.kind != TOKEN_UPPER)
        fail_expecting(parser, "a name that starts with a capital letter");
    return advance(parser);
}

static bool is_at_word(const Parser *parser) {
    return parser->token.kind == TOKEN_UPPER || parser->token.kind == TOKEN_LOWER;
}

static void add_step(Parser *parser, Token token, const char *builtin, int arguments) {
    PUSH(parser->context, parser->formula->steps, (TileStep){token, builtin, arguments});
}

// The builtin of the operator that comes next, if it is of this level.
static const char *operator_at(const Parser *parser, Level level) {
    for (int i = 0; i < COUNT_OF(operators); i++)
        if (operators[i].level == level && is_at(parser, operators[i].mark))
            return operators[i].builtin;
    return NULL;
}

typedef void Rule(Parser *parser);

static void parse_nested(Parser *parser, Rule *rule) {
    if (++parser->depth > MAX_NESTING)
        TILE_FAIL(parser->source, parser->token.at, "expressions may nest at most %d deep",
                  MAX_NESTING);
    rule(parser);
    parser->depth--;
}

// Operators of `level` and tighter, between operands that `operand` reads.
static void parse_binary(Parser *parser, Level level, Rule *operand) {
    if (level == LEVEL_UNARY) {
        parse_nested(parser, operand);
        return;
    }
    parse_binary(parser, level + 1, operand);
    for (int count = 0; operator_at(parser, level); count++) {
        if (count > 0 && (level == LEVEL_EQUALITY || level == LEVEL_ORDER))
            TILE_FAIL(parser->source, parser->token.at,
                      "comparisons do not chain; add parentheses, or join them with &");
        const char *builtin = operator_at(parser, level);
        Token mark = advance(parser);
        parse_binary(parser, level + 1, operand);
        add_step(parser, mark, builtin, 2);
    }
}

static void parse_expression(Parser *parser);

static void parse_word(Parser *parser) {
    Token word = advance(parser);
    if (accept(parser, "(")) {
        int count = 0;
        do {
            parse_expression(parser);
            count++;
        } while (accept(parser, ","));
        expect(parser, ")");
        add_step(parser, word, word.text, count);
    } else if (word.kind == TOKEN_LOWER) {
        TILE_FAIL(parser->source, word.at,
                  "\"%s\" cannot be a value: tensors and constants start with a capital letter",
                  word.text);
    } else if (is_at(parser, "[")) {
        TILE_FAIL(parser->source, parser->token.at,
                  "indices belong in a contraction, such as B[i : N] = +(A[i, j]);");
    } else {
        add_step(parser, word, NULL, 0);
    }
}

static void parse_operand(Parser *parser) {
    const char *unary = operator_at(parser, LEVEL_UNARY);
    if (unary) {
        Token mark = advance(parser);
        parse_nested(parser, parse_operand);
        add_step(parser, mark, unary, 1);
    } else if (accept(parser, "(")) {
        parse_expression(parser);
        expect(parser, ")");
    } else if (is_at_word(parser)) {
        parse_word(parser);
    } else if (parser->token.kind == TOKEN_INTEGER || parser->token.kind == TOKEN_FLOAT) {
        add_step(parser, advance(parser), NULL, 0);
    } else {
        fail_expecting(parser, "a value");
    }
}

// Unlike C's, this ?: groups to the left.
static void parse_expression(Parser *parser) {
    parse_binary(parser, LEVEL_XOR, parse_operand);
    while (is_at(parser, "?")) {
        Token mark = advance(parser);
        parse_nested(parser, parse_expression);
        expect(parser, ":");
        parse_binary(parser, LEVEL_XOR, parse_operand);
        add_step(parser, mark, "cond", 3);
    }
}

static void parse_polynomial(Parser *parser);

static void parse_index_operand(Parser *parser) {
    if (is_at(parser, "-")) {
        Token mark = advance(parser);
        parse_nested(parser, parse_index_operand);
        add_step(parser, mark, "neg", 1);
    } else if (accept(parser, "(")) {
        parse_polynomial(parser);
        expect(parser, ")");
    } else if (is_at_word(parser) || parser->token.kind == TOKEN_INTEGER) {
        Token first = advance(parser);
        add_step(parser, first, NULL, 0);
        if (first.kind == TOKEN_INTEGER && parser->token.kind == TOKEN_LOWER) {
            add_step(parser, advance(parser), NULL, 0);
            add_step(parser, first, "mul", 2);
        }
    } else {
        fail_expecting(parser, "an index variable, an integer or a constant's name");
    }
}

static void parse_polynomial(Parser *parser) {
    parse_binary(parser, LEVEL_SUM, parse_index_operand);
}

static TileFormula parse_formula(Parser *parser, Rule *rule) {
    TileFormula formula = {.at = parser->token.at};
    parser->formula = &formula;
    rule(parser);
    parser->formula = NULL;
    return formula;
}

static TileFormulaList parse_formulas(Parser *parser, Rule *rule) {
    TileFormulaList list = {0};
    do {
        TileFormula formula = parse_formula(parser, rule);
        PUSH(parser->context, list, formula);
    } while (accept(parser, ","));
    return list;
}

static void parse_read(Parser *parser, TileContraction *contraction) {
    if (parser->token.kind != TOKEN_UPPER)
        fail_expecting(parser, "a read such as A[i] (compute anything else in its own statement)");
    TileAccess read = {.tensor = advance(parser)};
    expect(parser, "[");
    if (!is_at(parser, "]"))
        read.indices = parse_formulas(parser, parse_polynomial);
    expect(parser, "]");
    PUSH(parser->context, contraction->reads, read);
}

static void parse_term(Parser *parser, TileContraction *contraction) {
    expect(parser, "(");
    parse_read(parser, contraction);
    if (is_at(parser, "*") || is_at(parser, "+") || is_at(parser, "==")) {
        contraction->joiner = *advance(parser).text;
        parse_read(parser, contraction);
    }
    if (contraction->joiner == '=' && accept(parser, "?"))
        parse_read(parser, contraction);
    if (!accept(parser, ")"))
        fail_expecting(parser, "\")\" (a term is A[], A[] * B[], A[] + B[], A[] == B[] or "
                               "A[] == B[] ? C[])");
}

static void parse_target(Parser *parser, TileContraction *contraction) {
    if (is_at(parser, ":") || is_at(parser, "]")) {
        accept(parser, ":");
    } else {
        contraction->target.indices = parse_formulas(parser, parse_polynomial);
        if (!accept(parser, ":"))
            fail_expecting(parser, "\":\" and the result's sizes");
        contraction->sizes = parse_formulas(parser, parse_expression);
    }
    if (contraction->sizes.count != contraction->target.indices.count)
        TILE_FAIL(parser->source, contraction->target.tensor.at,
                  "%s needs one size for each index, but has %d for %d",
                  contraction->target.tensor.text, contraction->sizes.count,
                  contraction->target.indices.count);
    expect(parser, "]");
}

static void parse_clauses(Parser *parser, TileContraction *contraction) {
    while (accept(parser, ",")) {
        TileConstraint constraint = {.index = parse_formula(parser, parse_polynomial)};
        expect(parser, "<");
        constraint.bound = parse_formula(parser, parse_expression);
        PUSH(parser->context, contraction->constraints, constraint);
    }
    while (is_at(parser, "no_defract") || is_at(parser, "default")) {
        if (accept(parser, "no_defract"))
            continue;
        if (contraction->fallback.kind != TOKEN_END)
            TILE_FAIL(parser->source, parser->token.at, "there is a default already");
        advance(parser);
        contraction->fallback = expect_name(parser);
    }
}

static const TileContraction *parse_contraction(Parser *parser, Token name) {
    TileContraction *contraction = NEW(parser->context, TileContraction, 1);
    contraction->target.tensor = name;
    parse_target(parser, contraction);
    if (is_at(parser, "=="))
        TILE_FAIL(parser->source, parser->token.at, "write assignment with a space, as = =(...)");
    expect(parser, "=");
    if (strlen(parser->token.text) != 1 || !strchr("+*><=", *parser->token.text))
        fail_expecting(parser, "an aggregation: +, *, >, < or =");
    contraction->aggregation = advance(parser);
    parse_term(parser, contraction);
    parse_clauses(parser, contraction);
    return contraction;
}

static void skip_attribute(Parser *parser) {
    if (parser->token.kind != TOKEN_LOWER)
        fail_expecting(parser, "an attribute's name");
    advance(parser);
    if (accept(parser, "(")) {
        do {
            if (!is_at_word(parser))
                fail_expecting(parser, "a word");
            advance(parser);
        } while (accept(parser, ","));
        expect(parser, ")");
    }
    expect(parser, "]]");
}

static void parse_statement(Parser *parser) {
    while (accept(parser, "[["))
        skip_attribute(parser);
    TileStatement statement = {.name = expect_name(parser)};
    if (accept(parser, "[")) {
        statement.contraction = parse_contraction(parser, statement.name);
    } else {
        expect(parser, "=");
        statement.value = parse_formula(parser, parse_expression);
    }
    if (!accept(parser, ";"))
        TILE_FAIL(parser->source, parser->previous_end, "expected \";\" to end the statement");
    PUSH(parser->context, parser->function.statements, statement);
}

static TokenList parse_names(Parser *parser) {
    TokenList names = {0};
    do {
        Token name = expect_name(parser);
        PUSH(parser->context, names, name);
    } while (accept(parser, ","));
    return names;
}

static void parse_input(Parser *parser) {
    TileInput input = {.name = expect_name(parser)};
    input.has_dimensions = accept(parser, "[");
    if (input.has_dimensions && !accept(parser, "]")) {
        input.dimensions = parse_names(parser);
        expect(parser, "]");
    }
    PUSH(parser->context, parser->function.inputs, input);
}

// Inputs and outputs become a model's names, so a clash among them is refused before any lowering.
static void claim_name(const Parser *parser, Map *names, Token name) {
    if (map_get(names, name.text))
        TILE_FAIL(parser->source, name.at, "%s is in the header twice", name.text);
    map_put(parser->context, names, name.text, name.text);
}

static void parse_header(Parser *parser) {
    expect(parser, "function");
    expect(parser, "(");
    if (!is_at(parser, ")")) {
        do
            parse_input(parser);
        while (accept(parser, ","));
    }
    expect(parser, ")");
    expect(parser, "->");
    expect(parser, "(");
    parser->function.outputs = parse_names(parser);
    expect(parser, ")");
    Map names = {0};
    FOR_EACH (input, parser->function.inputs)
        claim_name(parser, &names, input.name);
    FOR_EACH (output, parser->function.outputs)
        claim_name(parser, &names, output);
}

static void parse_function(void *argument) {
    Parser *parser = argument;
    advance(parser);
    parse_header(parser);
    expect(parser, "{");
    while (!is_at(parser, "}") && parser->token.kind != TOKEN_END)
        parse_statement(parser);
    expect(parser, "}");
    if (parser->token.kind != TOKEN_END)
        fail_expecting(parser, "nothing after the function");
}

TileFunction tile_parse(TileSource *source) {
    Parser parser = {
        .context = source->context, .source = source, .token = {.text = "", .at = source->text}};
    tile_with_diagnostics(source, parse_function, &parser);
    return parser.function;
}
