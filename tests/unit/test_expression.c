#include "query/expression.h"
#include "tests/unit/unit.h"

enum {
    USER,
    SEVERITY,
    CPU,
    CPU_TIME,
    RSS,
    NICE,
    READ,
    SWITCHES,
    CLOCK,
    KERNEL
};

static const struct column columns[] = {
    [USER] = {"user", "USER", KIND_TEXT},
    [SEVERITY] = {"severity", "SEVERITY", KIND_TEXT, .highlight = HIGHLIGHT_SEVERITY},
    [CPU] = {"cpu_percent", "CPU%", KIND_GAUGE, UNIT_PERCENT, .aliases = "CPU", .scale = 1e-3},
    [CPU_TIME] = {"cpu_seconds", "TIME", KIND_GAUGE, UNIT_SECONDS},
    [RSS] = {"rss_bytes", "RSS", KIND_GAUGE, UNIT_BYTES, .aliases = "RES"},
    [NICE] = {"nice", "NI", KIND_GAUGE, UNIT_ID},
    [READ] = {"read_bytes_per_second", "READ/s", KIND_GAUGE, UNIT_BYTES},
    [SWITCHES] = {"switches", "CSW", KIND_GAUGE, UNIT_COUNT},
    [CLOCK] = {"clock_hertz", "CLOCK", KIND_GAUGE, UNIT_HERTZ},
    [KERNEL] = {"kernel_thread", "K", KIND_GAUGE, UNIT_FLAG},
};
static const struct table_spec spec = {"processes", COLUMNS(columns)};

static struct schema *schema;
static struct snapshot *snapshot;
static struct row *row;

static int set_up(void **unused)
{
    schema = schema_new((const struct table_spec *[]){&spec}, 1);
    snapshot = snapshot_new(schema);
    snapshot_put(snapshot, 0, table_new(&spec, 1, -1));
    row = table_add(snapshot->now[0], (struct key){1});
    return 0;
}

static int tear_down(void **unused)
{
    snapshot_unref(snapshot);
    schema_free(schema);
    return 0;
}

static void check(const char *text, bool wanted)
{
    struct mistake mistake;
    struct expression *expression = expression_new(text, schema->relations.items, &mistake);
    if (!expression)
        fail_msg("%s: %s", text, mistake.sentence);
    else if (expression_match(expression, snapshot, (struct row_pair){row}) != wanted)
        fail_msg("%s is not %s", text, wanted ? "true" : "false");
    expression_free(expression);
}

TEST(values_are_read_in_the_unit_of_their_column)
{
    static const char *const equal[] = {
        "rss=1.5G",
        "RES = 1536 MiB",
        "rss_bytes==1610612736",
        "processes.rss=1.5gb",
        "cpu=12.35",
        "CPU%=12.35%",
        "cpu = 12.35 %",
        "cpu=1h30m",
        "time=90 min",
        "ni=-5",
        "read=2M/s",
        "READ/s=2048k",
        "switches=1.5k",
        "clock=2.4GHz",
        "kernel-thread=no",
        "severity=WARNING",
        "user='ada l'",
        "user=a?a*",
        "user~A.L,DA",
        "user~d*L",
    };
    row_set_string(row, USER, "ada l");
    row_set_string(row, SEVERITY, "warning");
    row_set(row, CPU, 12351);
    row_set(row, CPU_TIME, 5400);
    row_set(row, RSS, 3 << 29);
    row_set(row, NICE, -5);
    row_set(row, READ, 2 << 20);
    row_set(row, SWITCHES, 1500);
    row_set(row, CLOCK, 2400000000);
    row_set(row, KERNEL, 0);
    array_each(text, equal)
        check(*text, true);
    check("user=ada or user=ADA* or user!=x,ada* or rss>1.5G or cpu>12.35", false);
    check("severity>=warning and severity>notice and severity<critical", true);
}

TEST(an_unknown_number_decides_nothing_and_an_unknown_text_is_empty)
{
    check("rss>0 or rss<=0 or rss!=0 or not rss>0 or rss!=null or user=*", false);
    check("rss=null and user=null and user='' and user!=root and user!~o", true);
    check("rss>0 or user!=root", true);
    check("not (rss>0 and user=root)", true);
}

TEST(a_mistake_has_its_place)
{
    static const struct {
        const char *text, *place, *sentence;
    } cases[] = {
        {"rss>1G and usr=x", "           ^^^", "did you mean 'user'?"},
        {"rss>1X", "    ^^", "rss_bytes takes a size such as"},
        {"rss>1 X", "    ^^^", "not '1 X'"},
        {"rss>", "    ", "a value is missing at the end"},
        {"rss=>1", "    ^^", "expected a value"},
        {"rss 1G", "    ^^", "expected an operator"},
        {"rss>1 user=x", "      ^^^^^^", "expected 'and' or 'or'"},
        {"rss>1 and or ni=1", "          ^^", "expected a column"},
        {"user>x", "    ^", "user is text"},
        {"rss~1", "   ^", "rss_bytes is a number"},
        {"cpu>1,5", "    ^^^", "write 1.5"},
        {"rss>null", "    ^^^^", "null stands alone"},
        {"severity=bad", "         ^^^", "minor, notice"},
        {"not (rss>1", "    ^", "not closed"},
        {"rss>1)", "     ^", "not opened"},
        {"user='a", "     ^^", "quote is not closed"},
    };
    array_each(wrong, cases) {
        struct mistake mistake;
        assert_null(expression_new(wrong->text, schema->relations.items, &mistake));
        if (mistake.at != strspn(wrong->place, " ") ||
            mistake.at + mistake.length != strlen(wrong->place) ||
            !strstr(mistake.sentence, wrong->sentence))
            fail_msg("%s: %zu+%zu %s", wrong->text, mistake.at, mistake.length, mistake.sentence);
    }
}

static bool accepts(int depth, size_t length)
{
    struct buffer text = {0};
    buffer_repeat(&text, '(', depth);
    buffer_add_string(&text, "rss>1");
    buffer_repeat(&text, ')', depth);
    buffer_repeat(&text, ' ', (int)rise(text.length, length));
    struct expression *expression =
        expression_new(text.bytes, schema->relations.items, &(struct mistake){0});
    bool is_valid = expression != NULL;
    expression_free(expression);
    buffer_free(&text);
    return is_valid;
}

TEST(the_limits_are_as_stated)
{
    assert_true(accepts(32, 4096));
    assert_false(accepts(33, 0));
    assert_false(accepts(0, 4097));
}

/* The oracle has false as 0, unknown as 1 and true as 2. */
static int write_comparison(uint64_t *seed, struct buffer *text)
{
    static const char *const operators[] = {"<", "<=", "==", "!=", ">=", ">"};
    int column = random_below(seed, 2) ? RSS : NICE, wanted = (int)random_below(seed, 3);
    uint32_t chosen = random_below(seed, COUNT_OF(operators));
    const char *blank = random_below(seed, 2) ? " " : "";
    buffer_printf(text, "%s%s%s%s%d", columns[column].header, blank, operators[chosen], blank,
                  wanted);
    int64_t value = row_number(row, column);
    const bool answers[] = {(value < wanted), value <= wanted, value == wanted,
                            value != wanted,  value >= wanted, (value > wanted)};
    return row_has(row, column) ? 2 * answers[chosen] : 1;
}

/* Writes parentheses only where the operator binds less tightly than `least`. */
// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it
static int write_expression(uint64_t *seed, int depth, uint32_t least, struct buffer *text)
{
    static const char *const words[][2] = {{" or ", "||"}, {" AND ", " && "}, {"not ", "!"}};
    uint32_t kind = depth ? random_below(seed, 4) : 3;
    if (kind == 3)
        return write_comparison(seed, text);
    buffer_repeat(text, '(', kind < least);
    int left = kind == 2 ? 0 : write_expression(seed, depth - 1, kind, text);
    buffer_add_string(text, words[kind][random_below(seed, 2)]);
    int right = write_expression(seed, depth - 1, kind, text);
    buffer_repeat(text, ')', kind < least);
    return kind == 0 ? MAX(left, right) : kind == 1 ? MIN(left, right) : 2 - right;
}

TEST(random_expressions_agree_with_three_valued_logic)
{
    uint64_t seed = 20;
    int seen[3] = {0};
    for (int round = 0; round < 3000; round++) {
        struct buffer text = {0};
        row_set(row, RSS, random_below(&seed, 3));
        row_set(row, NICE, random_below(&seed, 3));
        if (random_below(&seed, 2))
            row_unset(row, NICE);
        int truth = write_expression(&seed, 5, 0, &text);
        char *opposite = xformat("not(%s)", text.bytes);
        check(text.bytes, truth == 2);
        check(opposite, truth == 0);
        seen[truth]++;
        free(opposite);
        buffer_free(&text);
    }
    array_each(count, seen)
        assert_true(*count > 300);
}

#define WITH_ROW(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

RUN_TESTS(WITH_ROW(values_are_read_in_the_unit_of_their_column),
          WITH_ROW(an_unknown_number_decides_nothing_and_an_unknown_text_is_empty),
          WITH_ROW(a_mistake_has_its_place), WITH_ROW(the_limits_are_as_stated),
          WITH_ROW(random_expressions_agree_with_three_valued_logic))
