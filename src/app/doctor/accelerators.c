/* The diagnoses of each accelerator, and of its vendor's library. */
#include "app/doctor/doctor.h"
#include "backends/accelerator/vendor.h"

static const char *card_text(const struct row *card, int column)
{
    return text_or(row_text(card, column), "");
}

static enum health health_of(enum card_state state)
{
    switch (state) {
    case STATE_AVAILABLE:
        return WORKS;
    case STATE_HIDDEN:
        return ABSENT;
    case STATE_ASLEEP:
    case STATE_RESTING:
    case STATE_WARNING:
    case STATE_NO_LIBRARY:
        return PARTLY;
    default:
        return FAILS;
    }
}

static bool library_has_failed(enum card_state state)
{
    return state == STATE_STARTING || state == STATE_NO_LIBRARY || state == STATE_UNREADABLE ||
           state == STATE_STALE;
}

static void check_library(struct checks *checks, const struct row *card, const char *card_name)
{
    char source[48];
    enum card_state state = card_state_of(card);
    const char *version = card_text(card, CARD_DRIVER_VERSION),
               *driver = card_text(card, CARD_DRIVER);
    const struct vendor *vendor = vendor_with_display_name(card_text(card, CARD_VENDOR));
    const char *file = vendor && vendor->library ? vendor->library->files[0] : NULL;
    FORMAT(source, "%s library", card_name);
    if (!file)
        diagnose(checks, source, WORKS, NULL,
                 "the card is read through sysfs, and needs no library");
    else if (state == STATE_NO_DRIVER || state == STATE_VFIO || state == STATE_ASLEEP)
        diagnose(checks, source, ABSENT, NULL, "%s is not loaded while the card's state is '%s'",
                 file, card_state_name(state));
    else if (!vendor_uses_library(vendor, driver))
        diagnose(checks, source, ABSENT, NULL, "%s does not work with the %s driver", file, driver);
    else if (library_has_failed(state))
        diagnose(checks, source, FAILS, card_text(card, CARD_FIX), "%s",
                 card_text(card, CARD_NOTE));
    else
        diagnose(checks, source, WORKS, NULL, "%s%s%s", file, *version ? ", driver " : "", version);
}

static void check_card(struct checks *checks, const struct table *cards, const struct row *card)
{
    char source[32], what[256];
    enum card_state state = card_state_of(card);
    const char *fix = card_text(card, CARD_FIX);
    int column = row_has(card, CARD_BUSY) ? CARD_HOLDERS : CARD_BUSY;
    const char *why_missing = row_has(card, column) ? NULL : table_reason_sentence(cards, column);
    FORMAT(source, "GPU %d", (int)row_number(card, CARD_INDEX));
    FORMAT(what, "%s %s%s", card_text(card, CARD_NAME),
           row_has(card, CARD_BUS_ID) ? "at " : "without a PCI address",
           card_text(card, CARD_BUS_ID));
    if (state != STATE_AVAILABLE)
        diagnose(checks, source, health_of(state), fix, "%s: %s%s%s", what,
                 card_text(card, CARD_NOTE), row_has(card, CARD_ACTION) ? "; " : "",
                 card_text(card, CARD_ACTION));
    else if (why_missing)
        diagnose(checks, source, PARTLY, fix, "%s: no %s: %s", what, card_spec.columns[column].name,
                 why_missing);
    else
        diagnose(checks, source, WORKS, NULL, "%s", what);
    check_library(checks, card, source);
}

void check_accelerators(struct checks *checks)
{
    const struct table *cards = snapshot_table(checks->snapshot, card_spec.name);
    const struct missing_reason *reason = cards ? table_reason(cards, WHOLE_TABLE) : NULL;
    if (reason)
        diagnose_reason(checks, "accelerators", FAILS, reason);
    else if (!table_size(cards))
        diagnose(checks, "accelerators", ABSENT, NULL, "no accelerator is on the PCI bus");
    for (size_t i = 0; i < table_size(cards); i++)
        check_card(checks, cards, cards->rows.items[i]);
}
