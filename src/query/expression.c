#include "query/expression.h"

#include <ctype.h>
#include <strings.h>

#include "query/card_use.h"
#include "query/comparison.h"
#include "util/unicode.h"

#define BLANKS " \t\r\n"
#define NOT_IN_A_NAME BLANKS "()<>=!~&|\"',"

struct expression {
    enum {
        COMPARISON,
        NOT,
        ALL,
        ANY
    } kind;
    struct comparison comparison;
    VECTOR(struct expression *) operands;
};

struct parser {
    const char *text, *at;
    const struct relation *relation;
    struct mistake *mistake;
    int depth;
};

/* Always returns false. */
static bool fail(struct parser *parser, const char *at, size_t length, const char *format, ...)
    PRINTF_LIKE(4);

static bool fail(struct parser *parser, const char *at, size_t length, const char *format, ...)
{
    parser->mistake->at = (size_t)(at - parser->text);
    parser->mistake->length = length;
    parser->mistake->character = 1;
    for (const char *cursor = parser->text; cursor < at; utf8_next(&cursor))
        parser->mistake->character++;
    FORMAT_ARGUMENTS(parser->mistake->sentence, format);
    return false;
}

static const char *skip_blanks(struct parser *parser)
{
    return parser->at += strspn(parser->at, BLANKS);
}

static bool expected(struct parser *parser, const char *what)
{
    const char *at = skip_blanks(parser);
    size_t length = strcspn(at, BLANKS);
    if (!length)
        return fail(parser, at, 0, "%s is missing at the end", what);
    return fail(parser, at, length, "expected %s, not '%.*s'", what, (int)length, at);
}

static bool take_symbol(struct parser *parser, const char *symbol)
{
    bool is_next = starts_with(skip_blanks(parser), symbol);
    parser->at += is_next ? strlen(symbol) : 0;
    return is_next;
}

static bool is_word(const char *at, const char *word)
{
    return strcspn(at, NOT_IN_A_NAME) == strlen(word) && strncasecmp(at, word, strlen(word)) == 0;
}

static bool take_keyword(struct parser *parser, const char *word, const char *symbol)
{
    if (!is_word(skip_blanks(parser), word))
        return take_symbol(parser, symbol);
    parser->at += strlen(word);
    return true;
}

static bool take_operator(struct parser *parser, struct comparison *comparison)
{
    static const struct {
        const char *symbol;
        enum test test;
        bool is_negated;
    } operators[] = {
        {"==", TEST_EQUAL},          {"!=", TEST_EQUAL, true}, {"<=", TEST_GREATER, true},
        {"!~", TEST_CONTAINS, true}, {">=", TEST_LESS, true},  {"=", TEST_EQUAL},
        {"~", TEST_CONTAINS},        {"<", TEST_LESS},         {">", TEST_GREATER},
    };
    array_each(known, operators) {
        if (take_symbol(parser, known->symbol)) {
            comparison->test = known->test;
            comparison->is_negated = known->is_negated;
            return true;
        }
    }
    return expected(parser, "an operator (=, !=, <, <=, >, >=, ~ or !~)");
}

static size_t unquoted_length(const char *at)
{
    size_t length = 0;
    while (!strchr(BLANKS "(),", at[length]) && !starts_with(at + length, "&&") &&
           !starts_with(at + length, "||"))
        length++;
    return length;
}

static bool take_value(struct parser *parser, struct comparison *comparison)
{
    const char *start = skip_blanks(parser);
    bool is_quoted = *start == '"' || *start == '\'';
    const char *end = is_quoted ? strchr(start + 1, *start) : start + unquoted_length(start);
    if (!end)
        return fail(parser, start, strlen(start), "this quote is not closed");
    if (end == start || strchr("<>=~", *start))
        return expected(parser, "a value");
    vector_push(&comparison->texts,
                xformat("%.*s", (int)(end - start - is_quoted), start + is_quoted));
    comparison->asks_for_null |= end - start == 4 && is_word(start, "null");
    parser->at = end + is_quoted;
    return true;
}

static bool take_values(struct parser *parser, struct comparison *comparison)
{
    const char *start = skip_blanks(parser);
    do {
        if (!take_value(parser, comparison))
            return false;
    } while (*parser->at == ',' && parser->at++);

    size_t length = (size_t)(parser->at - start);
    bool is_list = comparison->texts.count > 1;
    if (comparison->asks_for_null && (is_list || comparison->test != TEST_EQUAL))
        return fail(parser, start, length, "null stands alone, after = or !=");
    if (is_list && (comparison->test == TEST_LESS || comparison->test == TEST_GREATER))
        return fail(parser, start, length, "only one value can follow < or >; write 1.5, not 1,5");
    return true;
}

/* A unit may stand apart from its number, as in "2 GiB". Returns whether it took such a word. */
static bool take_separate_unit(struct parser *parser, struct comparison *comparison)
{
    const char *unit = parser->at + strspn(parser->at, BLANKS);
    char **number = &comparison->texts.items[comparison->texts.count - 1];
    if (comparison->field->column->kind == KIND_TEXT || comparison->asks_for_null ||
        !isdigit((unsigned char)parser->at[-1]) || is_word(unit, "and") || is_word(unit, "or") ||
        !(isalpha((unsigned char)*unit) || *unit == '%') ||
        strcspn(unit, NOT_IN_A_NAME) != unquoted_length(unit))
        return false;
    char *joined = xformat("%s %.*s", *number, (int)unquoted_length(unit), unit);
    free(*number);
    *number = joined;
    parser->at = unit + unquoted_length(unit);
    return true;
}

static bool parse_comparison(struct parser *parser, struct comparison *comparison)
{
    const char *name = skip_blanks(parser);
    size_t name_length = strcspn(name, NOT_IN_A_NAME);
    if (!name_length || is_word(name, "and") || is_word(name, "or"))
        return expected(parser, "a column");
    parser->at += name_length;
    const char *symbol = skip_blanks(parser);
    if (!take_operator(parser, comparison))
        return false;
    size_t symbol_length = (size_t)(parser->at - symbol);
    parser->mistake->comparisons++;
    const char *value = skip_blanks(parser);
    char typed[128];
    FORMAT(typed, "%.*s", (int)name_length, name);
    parser->mistake->has_column |= comparison_has_column(parser->relation, typed);
    if (!take_values(parser, comparison))
        return false;

    struct buffer problem = {0};
    enum binding binding = comparison_bind(comparison, parser->relation, typed, &problem);
    if (binding == BOUND && take_separate_unit(parser, comparison))
        binding = comparison_bind(comparison, parser->relation, typed, &problem);
    parser->mistake->lacks_column = binding == NO_SUCH_COLUMN;
    if (binding == NO_SUCH_COLUMN)
        fail(parser, name, name_length, "%s", problem.bytes);
    else if (binding == WRONG_OPERATOR)
        fail(parser, symbol, symbol_length, "%s", problem.bytes);
    else if (binding == WRONG_VALUE)
        fail(parser, value, (size_t)(parser->at - value), "%s", problem.bytes);
    buffer_free(&problem);
    return binding == BOUND;
}

static struct expression *add_operand(struct expression *expression)
{
    return *vector_push(&expression->operands, xcalloc(1, sizeof *expression));
}

// NOLINTBEGIN(misc-no-recursion): EXPRESSION_DEPTH_LIMIT bounds the depth
static bool parse_any(struct parser *parser, struct expression *any);

static bool parse_parentheses(struct parser *parser, const char *opening, struct expression *inner)
{
    if (!parse_any(parser, inner))
        return false;
    if (take_symbol(parser, ")"))
        return true;
    return *parser->at ? expected(parser, "'and', 'or' or ')'")
                       : fail(parser, opening, 1, "this parenthesis is not closed");
}

static bool parse_term(struct parser *parser, struct expression *term)
{
    const char *start = skip_blanks(parser);
    if (take_keyword(parser, "not", "!"))
        term->kind = NOT;
    else if (!take_symbol(parser, "("))
        return parse_comparison(parser, &term->comparison);
    if (++parser->depth > EXPRESSION_DEPTH_LIMIT)
        return fail(parser, start, 1, "parentheses and 'not' are nested more than %d deep",
                    EXPRESSION_DEPTH_LIMIT);
    bool is_valid = term->kind == NOT ? parse_term(parser, add_operand(term))
                                      : parse_parentheses(parser, start, term);
    parser->depth--;
    return is_valid;
}

static bool parse_any(struct parser *parser, struct expression *any)
{
    any->kind = ANY;
    do {
        struct expression *all = add_operand(any);
        all->kind = ALL;
        do {
            if (!parse_term(parser, add_operand(all)))
                return false;
        } while (take_keyword(parser, "and", "&&"));
    } while (take_keyword(parser, "or", "||"));
    return true;
}

void expression_free(struct expression *expression)
{
    if (!expression)
        return;
    vector_each(operand, &expression->operands)
        expression_free(*operand);
    vector_free(&expression->operands);
    comparison_free(&expression->comparison);
    free(expression);
}

static enum truth evaluate(const struct expression *expression, const struct snapshot *snapshot,
                           struct row_pair pair)
{
    const struct comparison *comparison = &expression->comparison;
    if (expression->kind == COMPARISON)
        return comparison_test(comparison, field_value(snapshot, comparison->field, pair),
                               card_value_in_words(snapshot, comparison->field, pair));
    if (expression->kind == NOT)
        return (enum truth)(-evaluate(expression->operands.items[0], snapshot, pair));

    enum truth decisive = expression->kind == ANY ? TRUTH_TRUE : TRUTH_FALSE;
    bool has_unknown = false;
    vector_each(operand, &expression->operands) {
        enum truth truth = evaluate(*operand, snapshot, pair);
        if (truth == decisive)
            return truth;
        has_unknown |= truth == TRUTH_UNKNOWN;
    }
    return has_unknown ? TRUTH_UNKNOWN : (enum truth)(-decisive);
}

static void add_fields(const struct expression *expression, field_vector *fields)
{
    if (expression->kind == COMPARISON)
        vector_push(fields, expression->comparison.field);
    vector_each(operand, &expression->operands)
        add_fields(*operand, fields);
}
// NOLINTEND(misc-no-recursion)

static bool parse_whole(struct parser *parser, struct expression *expression)
{
    if (strlen(parser->text) > EXPRESSION_LENGTH_LIMIT)
        return fail(parser, parser->text + EXPRESSION_LENGTH_LIMIT, 0,
                    "the expression is longer than %d bytes", EXPRESSION_LENGTH_LIMIT);
    if (!parse_any(parser, expression))
        return false;
    if (*parser->at == ')')
        return fail(parser, parser->at, 1, "this parenthesis was not opened");
    return !*parser->at || expected(parser, "'and' or 'or'");
}

struct expression *expression_new(const char *text, const struct relation *relation,
                                  struct mistake *mistake)
{
    struct expression *expression = xcalloc(1, sizeof *expression);
    *mistake = (struct mistake){0};
    if (parse_whole(&(struct parser){text, text, relation, mistake}, expression))
        return expression;
    expression_free(expression);
    return NULL;
}

bool expression_has_mistake(const char *text, const struct relation *relation,
                            bool needs_known_column, struct mistake *mistake)
{
    if (!text || !relation)
        return false;
    struct expression *expression = expression_new(text, relation, mistake);
    bool is_valid = expression != NULL;
    expression_free(expression);
    return !is_valid && (needs_known_column ? mistake->has_column : mistake->comparisons > 0);
}

bool expression_match(const struct expression *expression, const struct snapshot *snapshot,
                      struct row_pair pair)
{
    return evaluate(expression, snapshot, pair) == TRUTH_TRUE;
}

void expression_fields(const char *text, const struct relation *relation, field_vector *fields)
{
    struct expression *expression =
        text ? expression_new(text, relation, &(struct mistake){0}) : NULL;
    if (expression)
        add_fields(expression, fields);
    expression_free(expression);
}

void expression_request(const char *text, const struct relation *relation, struct request *request)
{
    field_vector fields = {0};
    expression_fields(text, relation, &fields);
    vector_each(field, &fields)
        request_field(request, *field);
    vector_free(&fields);
}
