#include "backends/accelerator/rows.h"

#include "backends/accelerator/activity.h"
#include "backends/accelerator/cells.h"
#include "backends/cgroup/columns.h"
#include "backends/common/text_limits.h"
#include "backends/process/columns.h"
#include "util/parse.h"

#define MAX_REASONS 4

/* The columns that come from readings. */
static const uint64_t measured =
    ((BIT(CARD_LINKS + 1) - BIT(CARD_TEMPERATURE)) &
     ~(BIT(CARD_MEMORY_SHARE) | BIT(CARD_STATE) | BIT(CARD_STALE))) |
    BIT(CARD_DRIVER_VERSION) | BIT(CARD_RUNTIME_VERSION) | BIT(CARD_FIRMWARE_VERSION) |
    (BIT(CARD_REMAPPED_UNCORRECTED + 1) - BIT(CARD_UUID)) | BIT(CARD_VIDEO_BUSY) |
    BIT(CARD_PCIE_REPLAYS) | BIT(CARD_PEER_ERRORS);

/* The columns that only a PCI device has. */
static const uint64_t of_pci = BIT(CARD_BUS_ID) | BIT(CARD_PCI_ID) |
                               (BIT(CARD_PCIE_MAX_WIDTH + 1) - BIT(CARD_PCIE_GENERATION));
static const struct reason no_pci_address = {REASON_UNSUPPORTED, "the card has no PCI address"};

static const char *bus_id_of(const struct card *card)
{
    return *card->bus_id ? card->bus_id : NULL;
}

static bool copy_value(struct row *row, int column, const struct card *card)
{
    const struct card_reading *reading = card_best_reading(card, column);
    if (!reading_has(reading, column))
        return false;
    if (card_spec.columns[column].kind == KIND_TEXT)
        row_set_string(row, column, reading->values[column].text);
    else
        row_set(row, column, reading->values[column].number);
    return true;
}

static bool is_busy_by_clients(const struct card *card)
{
    return card->summary.has_engines && card_may_be_read(card) &&
           card_best_reading(card, CARD_BUSY)->outcomes[CARD_BUSY] == NOT_READ;
}

/* Appends an item unless the list already has it. */
static void add_once(struct buffer *list, const char *item, size_t length, const char *separator)
{
    for (const char *at = list->length ? list->bytes : NULL; at;) {
        const char *end = strstr(at, separator);
        if ((end ? (size_t)(end - at) : strlen(at)) == length && memcmp(at, item, length) == 0)
            return;
        at = end ? end + strlen(separator) : NULL;
    }
    buffer_add_string(list, list->length ? separator : "");
    buffer_add(list, item, length);
}

static const char *holder_name(char out[32], const struct holder *holder)
{
    if (holder->member && row_has(holder->member, MEMBER_CONTAINER))
        return row_string(holder->member, MEMBER_CONTAINER);
    if (holder->process)
        return row_string(holder->process, PROCESS_NAME);
    return format_into(out, 32, "%spid %d", holder->foreign ? "foreign " : "", holder->use.pid);
}

/*
 * Sets the cgroup paths of one instance's holders, or of all the card's if `instance` is UNKNOWN.
 */
static void set_paths(struct row *row, int column, const struct holders *holders,
                      const struct card *card, int instance)
{
    struct buffer paths = {0};
    vector_each(holder, &holders->all) {
        if (holder->card != card || !holder->member || !holder_counts(holder) ||
            (instance != UNKNOWN && holder->use.instance != instance))
            continue;
        for (const char *path = row_string(holder->member, MEMBER_ALL_PATHS); path && *path;
             path = next_line(path))
            add_once(&paths, path, strcspn(path, "\n"), "\n");
    }
    row_set_string(row, column, paths.bytes);
    buffer_free(&paths);
}

static void set_holders(struct row *row, const struct card *card, const struct holders *holders)
{
    struct buffer users = {0}, openers = {0}, owners = {0};
    vector_each(holder, &holders->all) {
        char text[32];
        if (holder->card != card || !holder_counts(holder))
            continue;
        const char *name = holder_name(text, holder);
        add_once(holder->source == ONLY_OPEN ? &openers : &users, name, strlen(name), ", ");
        const char *owner = holder->process ? row_string(holder->process, PROCESS_USER) : NULL;
        if (owner)
            add_once(&owners, owner, strlen(owner), ", ");
    }
    if (openers.length)
        buffer_printf(&users, "%sopen: %s", users.length ? "; " : "", openers.bytes);
    row_set_name(row, CARD_HELD_BY, users.bytes);
    row_set_name(row, CARD_USERS, owners.bytes);
    buffer_free(&owners);
    buffer_free(&users);
    buffer_free(&openers);
    if (card->summary.count || !card->summary.incomplete)
        row_set(row, CARD_HOLDERS, (int64_t)card->summary.count);
    set_paths(row, CARD_PATHS, holders, card, UNKNOWN);
}

static const struct reason *why_unknown(const struct card *card, int column)
{
    enum outcome outcome = card_best_reading(card, column)->outcomes[column];
    enum card_state state = card->status.state;
    if (!bus_id_of(card) && of_pci & BIT(column))
        return &no_pci_address;
    if (column == CARD_HOLDERS)
        return card->summary.incomplete;
    if (state != STATE_AVAILABLE && state != STATE_WARNING &&
        (outcome == NOT_READ || (state <= STATE_STALE && outcome == READ_UNSUPPORTED)))
        return &card->status.reason;
    if (column != CARD_BUSY || outcome != NOT_READ)
        return outcome_reason(outcome);
    if (card->summary.incomplete && card->nodes.count)
        return card->summary.incomplete;
    return outcome_reason(card->summary.has_engines ? READ_NEEDS_EARLIER : READ_UNSUPPORTED);
}

/* The reason that --doctor reports for this card, or NULL if the card works fully. */
static const struct reason *main_reason(const struct card *card, const struct row *row)
{
    if (card->status.state != STATE_AVAILABLE)
        return &card->status.reason;
    if (!row_has(row, CARD_BUSY))
        return why_unknown(card, CARD_BUSY);
    return row_has(row, CARD_HOLDERS) ? NULL : why_unknown(card, CARD_HOLDERS);
}

static struct row *card_row(struct card *card, const struct holders *holders, int64_t uptime_ns)
{
    char id[16];
    const char *note = card->status.reason.sentence;
    const struct pci_identity *identity = &card->identity;
    struct row *row = row_new(&card_spec, (struct key){identity->address});
    row_set(row, CARD_INDEX, card->index);
    row_set_string(row, CARD_BUS_ID, bus_id_of(card));
    row_set_string(row, CARD_VENDOR, identity->vendor);
    if (bus_id_of(card))
        row_set_string(row, CARD_PCI_ID,
                       FORMAT(id, "%04x:%04x", identity->vendor_id, identity->device_id));
    row_set_string(row, CARD_DRIVER, *card->driver ? card->driver : NULL);
    row_set_string(row, CARD_STATE, card_state_name(card->status.state));
    row_set_string(row, CARD_NOTE, *note ? note : NULL);
    row_set_string(row, CARD_ACTION, card_action_name(card->status.action));
    row_set(row, CARD_STALE, card->status.state == STATE_STALE);
    set_if_known(row, CARD_NUMA_NODE, card->numa_node);
    if (!copy_value(row, CARD_NAME, card))
        row_set_string(row, CARD_NAME, identity->name);
    for (uint64_t rest = measured; rest; rest &= rest - 1)
        copy_value(row, __builtin_ctzll(rest), card);
    if (is_busy_by_clients(card) && !card->summary.incomplete)
        set_percent(row, CARD_BUSY, card->summary.busy_percent);
    set_holders(row, card, holders);
    set_card_activity(row, card, holders, uptime_ns);
    const struct reason *reason = main_reason(card, row);
    if (reason && *reason->fix)
        row_set_string(row, CARD_FIX, reason->fix);
    return row;
}

/* Gives a column the code and the fix of `cause`, with another sentence. */
static PRINTF_LIKE(4) void set_reason_as(struct table *table, int column,
                                         const struct reason *cause, const char *format, ...)
{
    struct reason reason = *cause;
    FORMAT_ARGUMENTS(reason.sentence, format);
    table_set_reason(table, column, column, &reason);
}

/* Cards whose reasons would print the same are listed together. */
static bool print_alike(const struct reason *a, const struct reason *b)
{
    return a == b || (a->code == b->code && equals(a->sentence, b->sentence));
}

/*
 * Gives a column one reason for all the cards that lack its value: "why" if that is true of every
 * card, or else "GPU 0,1: why; GPU 2: why". The code and the fix come from the first card with a
 * fix, or else from the first card.
 */
static void explain_column(struct table *table, int column, const struct cards *cards,
                           const struct kernel_release *kernel, struct buffer *text)
{
    const struct reason *reasons[MAX_REASONS], *cause = NULL;
    size_t count = 0, lacking = 0;
    vector_each(card, &cards->all) {
        if (row_has(table->rows.items[card - cards->all.items], column))
            continue;
        const struct reason *reason = why_unknown(*card, column);
        size_t at = 0;
        while (at < count && !print_alike(reasons[at], reason))
            at++;
        if (at == count && count < MAX_REASONS)
            reasons[count++] = reason;
        lacking++;
    }
    bool is_link = column >= CARD_PCIE_GENERATION && column <= CARD_PCIE_MAX_WIDTH;
    if (is_link && count == 1 && reasons[0] == outcome_reason(READ_UNSUPPORTED) &&
        kernel->rhel < 7 &&
        table_set_old_kernel(table, column, kernel, LINUX(4, 13), "reading the PCIe link"))
        return;
    buffer_clear(text);
    for (size_t i = 0; i < count; i++) {
        const char *before = i ? "; GPU " : "GPU ";
        vector_each(card, &cards->all) {
            if ((count == 1 && lacking == cards->all.count) ||
                row_has(table->rows.items[card - cards->all.items], column) ||
                !print_alike(why_unknown(*card, column), reasons[i]))
                continue;
            buffer_printf(text, "%s%d", before, (*card)->index);
            before = ",";
        }
        buffer_printf(text, "%s%s", *before == ',' ? ": " : "", reasons[i]->sentence);
        if (!cause || (!*cause->fix && *reasons[i]->fix))
            cause = reasons[i];
    }
    if (cause)
        set_reason_as(table, column, cause, "%s", text->bytes);
}

static void fill_cards(const struct cards *cards, const struct holders *holders,
                       struct sample_context *ctx)
{
    struct table *table = sample_begin(ctx, &card_spec);
    struct buffer text = {0};
    vector_each(card, &cards->all)
        sample_take_row(ctx, table, card_row(*card, holders, ctx->uptime_ns));
    for (uint64_t rest = measured | of_pci | BIT(CARD_HOLDERS); rest; rest &= rest - 1)
        explain_column(table, __builtin_ctzll(rest), cards, &ctx->root->kernel, &text);
    buffer_free(&text);
    table_set_reason(table, WHOLE_TABLE, WHOLE_TABLE,
                     cards->incomplete.code || cards->all.count ? &cards->incomplete
                                                                : &cards->off_bus_failure);
}

/* The keys of a card's clients sort by pid. A reused pid gets a new key. */
static struct key client_key(const struct holder *holder)
{
    uint64_t birth = holder->process ? holder->process->key.generation & UINT32_MAX : 0;
    return (struct key){holder->card->identity.address,
                        (uint64_t)holder->foreign << 63 | (uint64_t)holder->use.pid << 40 |
                            birth << 8 | (uint8_t)holder->use.instance};
}

static struct row *client_row(const struct holder *holder)
{
    static const char *const source[] = {
        [FROM_DRIVER] = "driver", [FROM_FDINFO] = "fdinfo", [ONLY_OPEN] = "open"};
    struct row *row = row_new(&client_spec, client_key(holder));
    row_set(row, CLIENT_INDEX, holder->card->index);
    row_set_string(row, CLIENT_BUS_ID, bus_id_of(holder->card));
    row_set(row, holder->foreign ? CLIENT_FOREIGN_PID : CLIENT_PID, holder->use.pid);
    row_set_string(row, CLIENT_SOURCE, source[holder->source]);
    set_if_known(row, CLIENT_INSTANCE, holder->use.instance);
    set_if_known(row, CLIENT_MEMORY, holder->use.memory_bytes);
    set_percent(row, CLIENT_BUSY, holder->use.busy_percent);
    if (holder->member)
        row_copy_cell(row, CLIENT_CONTAINER, holder->member, MEMBER_CONTAINER);
    if (holder->process) {
        row_copy_cell(row, CLIENT_USER, holder->process, PROCESS_USER);
        row_copy_cell(row, CLIENT_NAME, holder->process, PROCESS_NAME);
        row_copy_cell(row, CLIENT_COMMAND, holder->process, PROCESS_COMMAND);
        row_copy_cell(row, CLIENT_TITLE, holder->process, PROCESS_TITLE);
        row_copy_cell(row, CLIENT_CPU, holder->process, PROCESS_CPU);
        row_copy_cell(row, CLIENT_RSS, holder->process, PROCESS_RSS);
        row_copy_cell(row, CLIENT_START, holder->process, PROCESS_START);
    }
    return row;
}

static struct row *instance_row(const struct card *card, const struct instance *instance,
                                const struct holders *holders)
{
    struct row *row =
        row_new(&instance_spec, (struct key){card->identity.address, (uint64_t)instance->id});
    row_set(row, INSTANCE_INDEX, card->index);
    row_set_string(row, INSTANCE_BUS_ID, bus_id_of(card));
    row_set(row, INSTANCE_ID, instance->id);
    row_set_string(row, INSTANCE_NAME, *instance->name ? instance->name : NULL);
    set_if_known(row, INSTANCE_MEMORY_USED, instance->used_bytes);
    set_if_known(row, INSTANCE_MEMORY_TOTAL, instance->total_bytes);
    row_set_string(row, INSTANCE_UUID, *instance->uuid ? instance->uuid : NULL);
    set_percent(row, INSTANCE_BUSY, instance->busy_percent);
    set_percent(row, INSTANCE_SM_ACTIVE, instance->sm_percent);
    set_percent(row, INSTANCE_TENSOR_ACTIVE, instance->tensor_percent);
    set_percent(row, INSTANCE_MEMORY_BANDWIDTH, instance->bandwidth_percent);
    set_paths(row, INSTANCE_PATHS, holders, card, instance->id);
    return row;
}

void fill_card_tables(const struct cards *cards, const struct holders *holders,
                      struct sample_context *ctx)
{
    fill_cards(cards, holders, ctx);

    struct table *clients = sample_begin(ctx, &client_spec);
    vector_each(holder, &holders->all) {
        sample_take_row(ctx, clients, client_row(holder));
        if (!bus_id_of(holder->card))
            table_set_reason(clients, CLIENT_BUS_ID, CLIENT_BUS_ID, &no_pci_address);
    }
    if (holders->incomplete)
        set_reason_as(clients, WHOLE_TABLE, holders->incomplete, "some clients may be missing: %s",
                      holders->incomplete->sentence);

    struct table *instances = sample_begin(ctx, &instance_spec);
    vector_each(card, &cards->all)
        vector_each(instance, &(*card)->instances)
            sample_take_row(ctx, instances, instance_row(*card, instance, holders));
}
