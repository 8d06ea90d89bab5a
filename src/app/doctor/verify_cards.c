/* Compares each card with its vendor's tool. hwtop takes a sample before the tool and one after. */
#include <math.h>

#include "app/doctor/smi.h"
#include "app/doctor/verify.h"
#include "backends/accelerator/vendor.h"
#include "model/value.h"
#include "util/find_program.h"

#define MIB 0x1p20

/* A figure may be off by an amount plus a share of the tool's value. Others must be equal. */
static const struct {
    double amount, share;
} tolerances[CARD_COLUMNS] = {
    [CARD_TEMPERATURE] = {2},
    [CARD_MEMORY_TEMPERATURE] = {2},
    [CARD_POWER] = {2, 0.05},
    [CARD_POWER_LIMIT] = {1},
    [CARD_MEMORY_USED] = {2 * MIB, 0.01},
    [CARD_MEMORY_TOTAL] = {2 * MIB},
    [CARD_BUSY] = {5},
    [CARD_SM_ACTIVE] = {5},
    [CARD_CLOCK] = {0, 0.02},
    [CARD_MEMORY_CLOCK] = {0, 0.02},
    [CARD_FAN_SHARE] = {2},
};

struct card_round {
    struct tool_report *report;
    const struct vendor *vendor;
    struct snapshot *before, *after;
    smi_cards theirs;
};

static const struct field *card_field(const struct snapshot *snapshot, int column)
{
    return schema_field(snapshot->schema, card_spec.name, card_spec.columns[column].name);
}

static struct value card_value(const struct snapshot *snapshot, struct key key, int column)
{
    const struct field *field = card_field(snapshot, column);
    return field_value(snapshot, field, row_pair_find(snapshot, field->slot, key));
}

static bool agrees(int column, struct value before, struct value after,
                   const struct figure_value *theirs)
{
    if (*theirs->text)
        return equals(theirs->text, text_or(after.text, ""));
    double slack = tolerances[column].amount + tolerances[column].share * theirs->number;
    double earlier = value_or(before, after.number);
    return theirs->number >= MIN(earlier, after.number) - slack &&
           theirs->number <= MAX(earlier, after.number) + slack;
}

static struct comparison begin_comparison(const struct row *card, int column)
{
    struct comparison comparison = {.column = &card_spec.columns[column], {NAN}, {NAN}};
    FORMAT(comparison.subject, "GPU %d", (int)row_number(card, CARD_INDEX));
    return comparison;
}

static void compare_figure(const struct card_round *round, const struct row *card,
                           const struct smi_card *theirs, int column)
{
    struct comparison comparison = begin_comparison(card, column);
    struct value ours = card_value(round->after, card->key, column);
    comparison.theirs.number = theirs->numbers[column];
    FORMAT(comparison.theirs.text, "%s", theirs->texts[column]);
    if (!ours.known) {
        const char *reason = field_reason(round->after, card_field(round->after, column));
        comparison.verdict = ONLY_TOOL;
        FORMAT(comparison.reason, "%s", text_or(row_text(card, CARD_NOTE), reason ? reason : ""));
    } else {
        struct value before = card_value(round->before, card->key, column);
        comparison.verdict = agrees(column, before, ours, &comparison.theirs) ? AGREES : DIFFERS;
        comparison.ours.number = ours.text ? NAN : ours.number;
        FORMAT(comparison.ours.text, "%s", text_or(ours.text, ""));
    }
    add_comparison(round->report, &comparison);
}

static bool is_of_vendor(const struct card_round *round, const struct row *card)
{
    return equals(text_or(row_text(card, CARD_VENDOR), ""), round->vendor->display_name);
}

/* Without a PCI address, only the board's number tells cards apart. */
static bool has_same_place(const struct row *card, const struct smi_card *theirs)
{
    if (row_has(card, CARD_BUS_ID) || *theirs->texts[CARD_BUS_ID])
        return equals(theirs->texts[CARD_BUS_ID], text_or(row_text(card, CARD_BUS_ID), ""));
    return row_has(card, CARD_VENDOR_INDEX) &&
           (double)row_number(card, CARD_VENDOR_INDEX) == theirs->numbers[CARD_VENDOR_INDEX];
}

static void compare_listed_card(const struct card_round *round, const struct table *cards,
                                const struct smi_card *theirs)
{
    const char *bus_id = theirs->texts[CARD_BUS_ID];
    size_t earlier_chips = 0; /* hwtop and the tool list a board's chips in the same order */
    for (const struct smi_card *other = round->theirs.items; !*bus_id && other < theirs; other++)
        earlier_chips += !*other->texts[CARD_BUS_ID] &&
                         other->numbers[CARD_VENDOR_INDEX] == theirs->numbers[CARD_VENDOR_INDEX];
    for (size_t i = 0; i < table_size(cards); i++) {
        const struct row *card = cards->rows.items[i];
        if (!has_same_place(card, theirs))
            continue;
        if (earlier_chips) {
            earlier_chips--;
            continue;
        }
        for (int column = 0; column < CARD_COLUMNS; column++)
            if (column != CARD_BUS_ID &&
                (!isnan(theirs->numbers[column]) || *theirs->texts[column]))
                compare_figure(round, card, theirs, column);
        return;
    }
    struct comparison missing = {
        .column = &card_spec.columns[CARD_BUS_ID], {NAN}, {NAN}, DIFFERS, "hwtop has no such card"};
    FORMAT(missing.subject, "%s %.0f", round->report->tool, theirs->numbers[CARD_VENDOR_INDEX]);
    FORMAT(missing.theirs.text, "%s", *bus_id ? bus_id : "not on PCI");
    add_comparison(round->report, &missing);
}

/* The tool rightly leaves out a card that hwtop cannot read either, such as one given to a guest.
 */
static void note_if_unlisted(const struct card_round *round, const struct row *card)
{
    const char *bus_id = text_or(row_text(card, CARD_BUS_ID), "not on PCI");
    if (!is_of_vendor(round, card))
        return;
    vector_each(theirs, &round->theirs)
        if (has_same_place(card, theirs))
            return;
    struct comparison comparison = begin_comparison(card, CARD_BUS_ID);
    comparison.verdict = row_has(card, CARD_MEMORY_TOTAL) ? DIFFERS : ONLY_HWTOP;
    FORMAT(comparison.ours.text, "%s", bus_id);
    FORMAT(comparison.reason, "%s does not list this card", round->report->tool);
    add_comparison(round->report, &comparison);
}

static void run_smi(struct card_round *round, const struct smi_format *format, const char *path)
{
    struct tool_report *report = round->report;
    const char *argv[] = {path, format->arguments[0], format->arguments[1], NULL};
    struct tool_run run;
    tool_start(&run, argv, "");
    tool_finish(&run);
    const char *processes =
        format->process_heading ? strstr(run.output.bytes, format->process_heading) : NULL;
    if (processes)
        buffer_set_length(&run.output, (size_t)(processes - run.output.bytes));
    format->parse(run.output.bytes, &round->theirs);
    if (!round->theirs.count && !*run.failure)
        FORMAT(run.failure, "hwtop finds no card in its output");
    keep_run(report, argv, &run);
}

/* False if another round cannot help. A tool that fails for one card may still list the others. */
static bool compare_once(struct sample_source *source, struct card_round round,
                         const struct smi_format *format, const char *path)
{
    round.before = take_sample_after(source, monotonic_ns());
    run_smi(&round, format, path);
    /* The next sample may still have an earlier answer of a slow library. */
    snapshot_unref(take_sample_after(source, monotonic_ns()));
    round.after = take_sample_after(source, monotonic_ns());
    if (!round.before || !round.after) {
        FORMAT(round.report->failure, "hwtop got no sample: reading /proc or /sys hangs");
    } else if (round.theirs.count) {
        const struct table *cards = snapshot_table(round.after, card_spec.name);
        vector_each(theirs, &round.theirs)
            compare_listed_card(&round, cards, theirs);
        for (size_t i = 0; i < table_size(cards); i++)
            note_if_unlisted(&round, cards->rows.items[i]);
    }
    snapshot_unref(round.before);
    snapshot_unref(round.after);
    vector_free(&round.theirs);
    return !*round.report->failure && count_verdicts(round.report, DIFFERS);
}

void verify_cards(struct verification *verification)
{
    source_request(
        verification->source,
        &(struct request){VERIFY_INTERVAL, recorded_slots(verification->source->schema)});
    for (size_t i = 0; i < vendor_count; i++) {
        const struct vendor_smi *smi = &vendors[i]->smi;
        const struct smi_format *format = smi->program ? smi_format_of(smi->program) : NULL;
        struct path program;
        if (!format)
            continue;
        struct card_round round = {
            vector_push(&verification->reports, (struct tool_report){smi->program}), vendors[i]};
        bool goes_on = round.report->is_installed =
            find_vendor_program(smi->program, smi->folder, &program);
        for (int count = 0; goes_on && count < VERIFY_ROUNDS; count++)
            goes_on = compare_once(verification->source, round, format, program.text);
    }
}
