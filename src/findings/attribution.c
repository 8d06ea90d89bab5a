/* Whom to name: the party that does most of something, and the cgroup that answers for a limit. */
#include "findings/rule_api.h"
#include "util/path.h"

static uint64_t party_of(struct item process)
{
    const char *container = word(process, "container_path"), *name = word(process, "name");
    return hash_string(container ? container : name ? name : "") | 1;
}

static int compare_members(const void *left, const void *right)
{
    const struct party *a = left, *b = right;
    return a->identity != b->identity
               ? COMPARE(a->identity, b->identity)
               : key_compare(a->largest.pair.now->key, b->largest.pair.now->key);
}

void gather_parties(const item_vector *processes, measure_fn *measure, party_vector *parties)
{
    parties->count = 0;
    vector_each(each, processes) {
        struct item process = *each;
        double besides = 0, amount = measure(&process, &besides);
        if (amount > 0 && process.pair.now)
            vector_push(parties,
                        (struct party){party_of(process), process, amount, amount, besides, 1});
    }
    vector_sort(parties, compare_members);

    size_t count = 0;
    const struct row *previous = NULL;
    vector_each(each, parties) {
        struct party member = *each, *party = count ? &parties->items[count - 1] : NULL;
        if (!party || party->identity != member.identity) {
            parties->items[count++] = member;
        } else {
            party->amount += member.amount;
            party->besides += member.besides;
            party->processes += member.largest.pair.now != previous;
            if (member.amount > party->largest_amount) {
                party->largest = member.largest;
                party->largest_amount = member.amount;
            }
        }
        previous = member.largest.pair.now;
    }
    parties->count = count;
}

struct party largest_party(const item_vector *processes, measure_fn *measure, double *total)
{
    party_vector parties = {0};
    struct party largest = {0};
    double sum = 0;
    if (processes->count && !is_excused(machine_of(processes->items[0]), "processes"))
        gather_parties(processes, measure, &parties);
    vector_each(party, &parties) {
        sum += party->amount;
        if (party->amount > largest.amount)
            largest = *party;
    }
    vector_free(&parties);
    if (total)
        *total = sum;
    return largest;
}

struct phrase party_label(const struct party *party)
{
    const char *container = word(party->largest, "container"), *name = word(party->largest, "name");
    struct item cgroup = container_of(party->largest);
    if (container)
        return cgroup.pair.now ? label(cgroup) : phrase("%s", container);
    return party->processes > 1 && name ? phrase("%s (%d processes)", name, party->processes)
                                        : label(party->largest);
}

struct item party_item(const struct party *party)
{
    struct item container = container_of(party->largest), process = party->largest;
    process.identity = party->identity;
    return container.pair.now ? container : process;
}

bool answers_for(struct item cgroup, const char *limit, bool (*is_near)(struct item cgroup))
{
    if (!is_near(cgroup))
        return false;
    if (word(cgroup, "container"))
        return true;
    struct item parent = parent_of(cgroup);
    const char *path = word(cgroup, "path");
    if (!path || (figure(parent, limit) == figure(cgroup, limit) && is_near(parent)))
        return false;
    vector_each(other, all_items(cgroup, "cgroups"))
        if (figure(*other, limit) == figure(cgroup, limit) && word(*other, "container") &&
            word(*other, "path") && path_within(word(*other, "path"), path) && is_near(*other))
            return false;
    return true;
}
