/*
 * One sample of the accelerator back end. On a machine without cards, the empty tables are made
 * only once.
 */
#include "backends/accelerator/clients/client_totals.h"
#include "backends/accelerator/events.h"
#include "backends/accelerator/rows.h"
#include "backends/accelerator/vendors/supervisor.h"

struct state {
    struct cards cards;
    VECTOR(struct supervisor) supervisors;
    int_vector vendor_pids;
    struct holders holders;
};

static void open_accelerators(void *memory, const struct sysroot *root)
{
    struct state *state = memory;
    for (size_t i = 0; i < vendor_count; i++)
        if (vendors[i]->library)
            vector_push(&state->supervisors, (struct supervisor){vendors[i], .socket = -1});
}

static void close_accelerators(void *memory)
{
    struct state *state = memory;
    vector_each(supervisor, &state->supervisors)
        supervisor_free(supervisor);
    vector_free(&state->supervisors);
    vector_free(&state->vendor_pids);
    card_holders_free(&state->holders);
    cards_free(&state->cards);
}

static void ask_libraries(struct state *state, const struct sample_context *ctx)
{
    state->vendor_pids.count = 0;
    vector_each(supervisor, &state->supervisors)
        supervisor_ask(supervisor, &state->cards, ctx);
    vector_each(supervisor, &state->supervisors) {
        supervisor_wait(supervisor, &state->cards, ctx);
        vector_push(&state->vendor_pids, supervisor->pid);
    }
}

static void sample_accelerators(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    struct cards *cards = &state->cards;
    if (!cards_discover(cards, ctx) && !cards->all.count && !cards->off_bus_vendor &&
        sample_latest(ctx, &card_spec))
        return;

    cards_read(cards, ctx);
    ask_libraries(state, ctx);
    vector_each(card, &cards->all) {
        card_take_logged_faults(*card, ctx);
        card_update_state(*card, monotonic_ns());
    }
    cards_number(cards);
    for (size_t i = 0; i < vendor_count; i++)
        if (vendors[i]->list_clients)
            vendors[i]->list_clients(cards, ctx);
    card_holders_find(&state->holders, cards, &state->vendor_pids, ctx);

    fill_card_tables(cards, &state->holders, ctx);
    fill_holding_tables(&state->holders, ctx);
    vector_each(card, &cards->all) {
        emit_card_events(*card, ctx);
        card_update_rest(*card, ctx->snapshot->time_ns);
    }
}

const struct backend accelerator_backend = {
    .tables = {&card_spec, &client_spec, &instance_spec, &process_holding_spec,
               &cgroup_holding_spec},
    .min_period_ns = SECOND,
    .state_size = sizeof(struct state),
    .open = open_accelerators,
    .sample = sample_accelerators,
    .close = close_accelerators,
};
