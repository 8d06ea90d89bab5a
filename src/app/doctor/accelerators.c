/* The diagnoses of each accelerator, and of its vendor's library. */
#include "app/doctor/doctor.h"
#include "backends/accelerator/vendor.h"

static void check_library(struct checks *checks, const struct row *card, const char *source)
{
    const char *state = text_of(checks, "accelerators", card, "state");
    const char *version = text_of(checks, "accelerators", card, "driver_version");
    const struct vendor *vendor = vendor_with_id(
        (unsigned)strtoul(text_of(checks, "accelerators", card, "pci_id"), NULL, 16));
    char name[96];
    FORMAT(name, "%s library", source);
    if (!vendor || !vendor->library)
        diagnose(checks, name, WORKS, NULL, "it is read through sysfs, and needs none");
    else if (equals(state, "no driver") || equals(state, "vfio") || equals(state, "asleep"))
        diagnose(checks, name, ABSENT, NULL, "%s is not loaded for such a card",
                 vendor->library->files[0]);
    else if (!equals(state, "no library") && !equals(state, "stale") &&
             !equals(state, "unreadable") && !equals(state, "starting"))
        diagnose(checks, name, WORKS, NULL, "%s%s%s", vendor->library->files[0],
                 *version ? ", driver " : "", version);
    else {
        const char *note = text_of(checks, "accelerators", card, "note");
        diagnose(checks, name, FAILS, NULL, "%s", note);
    }
}

static void check_card(struct checks *checks, const struct row *card)
{
    char source[32], what[256];
    const char *state = text_of(checks, "accelerators", card, "state");
    const char *note = text_of(checks, "accelerators", card, "note");
    const char *lacking = !value_of(checks, "accelerators", card, "busy_percent").known
                              ? "busy_percent"
                          : !value_of(checks, "accelerators", card, "holders").known ? "holders"
                                                                                     : NULL;
    const char *reason =
        lacking ? field_missing_sentence(checks->snapshot, schema_field(checks->snapshot->schema,
                                                                        "accelerators", lacking))
                : NULL;
    FORMAT(source, "GPU %d", to_int(value_of(checks, "accelerators", card, "index")));
    FORMAT(what, "%s at %s", text_of(checks, "accelerators", card, "name"),
           text_of(checks, "accelerators", card, "bus_id"));
    if (!equals(state, "available"))
        diagnose(checks, source,
                 equals(state, "asleep") || equals(state, "resting") || equals(state, "warning") ||
                         equals(state, "no library")
                     ? PARTLY
                     : FAILS,
                 NULL, "%s: %s", what, *note ? note : state);
    else if (reason)
        diagnose(checks, source, PARTLY, NULL, "%s: no %s: %s", what, lacking, reason);
    else
        diagnose(checks, source, WORKS, NULL, "%s", what);
    check_library(checks, card, source);
}

void check_accelerators(struct checks *checks)
{
    const struct table *cards = snapshot_table(checks->snapshot, "accelerators");
    const char *reason = cards ? table_reason_sentence(cards, WHOLE_TABLE) : NULL;
    if (reason || !table_size(cards))
        diagnose(checks, "accelerators", reason ? FAILS : ABSENT, NULL, "%s",
                 reason ? reason : "none is on the PCI bus");
    for (size_t i = 0; i < table_size(cards); i++)
        check_card(checks, cards->rows.items[i]);
}
