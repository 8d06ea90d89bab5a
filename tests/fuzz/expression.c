/* A libFuzzer target for the expressions of --where. The input is the text. */
#include "query/expression.h"

#include "fuzz.h"

static const struct column columns[] = {
    {"name", "NAME", KIND_TEXT},
    {"severity", "SEVERITY", KIND_TEXT, .highlight = HIGHLIGHT_SEVERITY},
    {"rss_bytes", "RSS", KIND_GAUGE, UNIT_BYTES},
    {"cpu_percent", "CPU%", KIND_GAUGE, UNIT_PERCENT},
    {"age_seconds", "AGE", KIND_GAUGE, UNIT_SECONDS},
    {"busy", "BUSY", KIND_GAUGE, UNIT_FLAG},
    {"faults_per_second", "FAULT/s", KIND_RATE, UNIT_COUNT},
};
static const struct table_spec spec = {"things", COLUMNS(columns)};
static struct snapshot *snapshot;
static struct row *row;

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    snapshot = snapshot_new(schema_new((const struct table_spec *[]){&spec}, 1));
    snapshot_put(snapshot, 0, table_new(&spec, 1, -1));
    row = table_add(snapshot->now[0], (struct key){1});
    row_set_string(row, 0, "python \xff");
    row_set_string(row, 1, "warning");
    row_set(row, 2, 1 << 30);
    row_set(row, 3, 50);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct relation *relation = snapshot->schema->relations.items;
    char *text = xformat("%.*s", (int)size, size ? (const char *)data : "");
    struct mistake mistake;
    struct expression *expression = expression_new(text, relation, &mistake);
    if (expression)
        expression_match(expression, snapshot, (struct row_pair){row});
    else
        require(mistake.sentence[0] && mistake.at + mistake.length <= strlen(text));
    expression_free(expression);
    free(text);
    return 0;
}
