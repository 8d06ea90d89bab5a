#include "backends/accelerator/devices.h"

#include "backends/common/procfs.h"
#include "util/parse.h"
#include "util/path.h"

#define MAX_DISCOVERY_PERIOD (10 * SECOND)
#define SAMPLES_PER_DISCOVERY 10

static int compare_address_to_card(const void *address, const void *card)
{
    return COMPARE(*(const uint64_t *)address, (*(struct card *const *)card)->identity.address);
}

struct card *card_at(const struct cards *cards, uint64_t address)
{
    struct card **found = vector_search(&cards->all, &address, compare_address_to_card);
    return found ? *found : NULL;
}

bool card_has_node(const struct card *card, const char *node)
{
    vector_each(own, &card->nodes)
        if (equals(*own, node))
            return true;
    const struct card_reading *reading = card_best_reading(card, VALUE_NODE);
    const char *rest = reading_has(reading, VALUE_NODE) ? reading->values[VALUE_NODE].text : "";
    for (char own[VALUE_TEXT_SIZE]; scan_word(&rest, own, sizeof own);)
        if (equals(own, node))
            return true;
    return false;
}

static void card_free(struct card *card)
{
    strings_free(&card->nodes);
    vector_free(&card->faults);
    vector_free(&card->faulty_pids);
    vector_free(&card->driver_ids);
    vector_free(&card->clients);
    vector_free(&card->instances);
    free(card);
}

void cards_free(struct cards *cards)
{
    vector_each(card, &cards->all)
        card_free(*card);
    vector_free(&cards->all);
}

static void find_nodes(struct card *card, int device)
{
    /* Each class's folder in sysfs, and the folder of its nodes below /dev. */
    const char *const classes[][2] = {{"drm", "dri/"},
                                      {"accel", "accel/"},
                                      {"vfio-dev", "vfio/devices/"},
                                      {card->sysfs_driver->class_folder, ""}};
    string_vector names = {0}, earlier = {0};
    char group[256];
    bool complete = true;
    vector_swap(&card->nodes, &earlier);
    array_each(class, classes) {
        if (!(*class)[0])
            continue;
        complete &= !is_shortage(directory_names(device, (*class)[0], &names));
        vector_each(name, &names)
            if (!strstr(*name, "control")) /* only monitoring tools open control nodes */
                vector_push(&card->nodes, xformat("%s%s", (*class)[1], *name));
    }
    strings_free(&names);
    if (strstr(card->driver, "vfio") && link_read(device, "iommu_group", group, sizeof group) > 0)
        vector_push(&card->nodes, xformat("vfio/%s", path_leaf(group)));
    if (!complete)
        vector_swap(&card->nodes, &earlier);
    strings_free(&earlier);
}

static void reset_for_driver(struct card *card, const char *driver)
{
    FORMAT(card->driver, "%s", driver);
    card->sysfs_driver = vendor_driver_named(driver);
    card->uses_library = vendor_uses_library(card->vendor, driver);
    card->sysfs = card->library = (struct card_source){0};
    card->quarantine = (struct backoff){0};
    card->lasting_fault.action = NO_ACTION;
    card->client_list = NOT_READ;
    card->clients.count = card->instances.count = card->driver_ids.count = 0;
    status_set(&card->library.reading.status, STATE_STARTING, "the vendor's library is starting");
}

/*
 * Rereads the card's driver, nodes and power settings, none of which wakes the card. Returns true
 * if the card is new, has come back or has another driver.
 */
static bool refresh_card(struct card *card, const struct sysroot *root)
{
    char path[96], target[256], control[16];
    int64_t slept_ms;
    if (card->is_off_bus)
        return false;
    int device = directory_open(root->fd, FORMAT(path, PCI_DEVICES "/%s", card->bus_id));
    if (device < 0)
        return false;
    link_read(device, "driver", target, sizeof target);
    bool changed = !card->present || !equals(card->driver, path_leaf(target));
    if (changed)
        reset_for_driver(card, path_leaf(target));
    card->present = true;
    card->has_slept = file_read_first_line(device, "power/control", control, sizeof control) == 0 &&
                      equals(control, "auto") &&
                      file_read_integer(device, "power/runtime_suspended_time", &slept_ms) == 0 &&
                      slept_ms > 0;
    if (file_read_integer(device, "numa_node", &card->numa_node) < 0)
        card->numa_node = UNKNOWN;
    find_nodes(card, device);
    file_close(&device);
    return changed;
}

static struct card *add_card(struct cards *cards, const struct pci_identity *identity, bool is_new)
{
    struct card *card = card_at(cards, identity->address);
    if (!card) {
        size_t at = vector_lower_bound(&cards->all, &identity->address, compare_address_to_card);
        card = xcalloc(1, sizeof *card);
        card->is_new = is_new;
        card->sysfs_driver = vendor_driver_named(card->driver);
        card->reported_errors = UNKNOWN;
        if (is_pci_address(identity->address))
            format_bus_id(card->bus_id, identity->address);
        vector_insert(&cards->all, at, card);
    }
    card->identity = *identity;
    card->vendor = vendor_with_id(identity->vendor_id);
    return card;
}

static void scan(struct cards *cards, const struct sample_context *ctx)
{
    identity_vector found = {0};
    pci_find_accelerators(ctx->root, &found, &cards->incomplete);
    vector_each(identity, &found)
        add_card(cards, identity, ctx->snapshot->sequence > 0);
    vector_free(&found);
}

/*
 * A missing card stays, as "lost". SR-IOV virtual functions are dropped: their removal is normal.
 * WSL2's adapters are dropped once a library has listed the cards behind them.
 */
static bool drop_cards(struct cards *cards)
{
    size_t count = cards->all.count;
    bool any_off_bus = false;
    vector_each(card, &cards->all)
        any_off_bus |= (*card)->is_off_bus;
    for (size_t i = count; i--;) {
        struct card *card = cards->all.items[i];
        bool was_removed =
            !card->present && card->reported == STATE_LOST && card->identity.virtual_function;
        if (!was_removed && !(any_off_bus && card_is_wsl_adapter(card)))
            continue;
        card_free(card);
        vector_remove(&cards->all, i);
    }
    return count != cards->all.count;
}

void cards_add_off_bus(struct cards *cards, const struct listed_card *listed)
{
    const struct vendor *vendor = cards->off_bus_vendor;
    struct pci_identity identity = {listed->address, vendor->pci_vendor, listed->device_id};
    if (!is_pci_address(listed->address))
        FORMAT(identity.name, "%s accelerator", vendor->display_name);
    pci_complete_names(&identity);
    struct card *card = add_card(cards, &identity, false);
    card->is_off_bus = card->present = true;
    card->numa_node = UNKNOWN;
    reset_for_driver(card, vendor->library->driver ? vendor->library->driver : "");
    drop_cards(cards);
}

static const struct vendor *find_off_bus_vendor(const struct cards *cards,
                                                const struct sysroot *root)
{
    for (size_t i = 0; i < vendor_count; i++) {
        bool is_candidate = vendors[i]->library && vendors[i]->library->list;
        vector_each(card, &cards->all)
            is_candidate &= (*card)->vendor != vendors[i];
        if (!is_candidate)
            continue;
        array_each(node, vendors[i]->library->off_bus_nodes)
            if (*node && file_exists(root->fd, *node))
                return vendors[i];
    }
    return NULL;
}

static void set_bus_unreadable(struct cards *cards, int error)
{
    char sentence[SENTENCE_SIZE];
    FORMAT(sentence, "cannot read /" PCI_DEVICES ": %s", strerror(-error));
    if (is_denial(error))
        reason_set_denied(&cards->incomplete, "%s", sentence);
    else
        reason_set(&cards->incomplete, is_shortage(error) ? REASON_LIMIT : REASON_UNREADABLE, "%s",
                   sentence);
}

bool cards_discover(struct cards *cards, struct sample_context *ctx)
{
    uint64_t fingerprint;
    if (!sample_due(ctx, &cards->discovered_ns,
                    MIN(SAMPLES_PER_DISCOVERY * ctx->request->interval_ns, MAX_DISCOVERY_PERIOD)))
        return false;
    int result = pci_fingerprint(ctx->root, &fingerprint);
    if (is_shortage(result)) { /* keep the known cards, and try again in the next sample */
        set_bus_unreadable(cards, result);
        cards->discovered_ns = 0;
        cards->fingerprint = 1; /* forces a scan then, which clears the reason */
        return false;
    }
    bool changed = fingerprint != cards->fingerprint;
    cards->fingerprint = fingerprint;
    if (result < 0 && result != -ENOENT) /* a machine without a PCI bus is not an error */
        set_bus_unreadable(cards, result);
    else if (result == -ENOENT)
        cards->incomplete = (struct reason){0};
    else if (changed)
        scan(cards, ctx);

    vector_each(card, &cards->all)
        cards->generation += refresh_card(*card, ctx->root);
    changed |= drop_cards(cards);
    cards->off_bus_vendor = find_off_bus_vendor(cards, ctx->root);
    for (size_t i = 0; i < vendor_count; i++)
        if (vendors[i]->discover)
            vendors[i]->discover(cards, ctx->root);
    return changed;
}
