/* The accumulator and the incidents of one period, for the tables that a printer prints. */
#pragma once

#include "findings/incidents/incidents.h"
#include "output/printer.h"
#include "query/period/accumulator.h"

/* `usage` is by container if the period has one, and otherwise by program. */
#define BY_WHAT_FITS GROUPINGS

struct period_totals {
    const struct schema *schema;
    const struct filter *filter;
    enum grouping grouping;
    struct accumulator *accumulator;
    struct incidents *incidents; /* NULL unless they are wanted */
};

/* The filter must outlive the totals. */
void period_totals_init(struct period_totals *totals, const struct schema *schema,
                        const struct filter *filter, struct slot_set slots, enum grouping grouping);
void period_totals_free(struct period_totals *totals);
void period_totals_add(struct period_totals *totals, const struct snapshot *sample);
void period_totals_restart(struct period_totals *totals);

/* The grouping that BY_WHAT_FITS comes to, or else the one that was asked for. */
enum grouping period_totals_grouping(const struct period_totals *totals);
/* NULL if the period has no sample. */
struct snapshot *period_totals_result(const struct period_totals *totals, enum grouping grouping);

/* The tables that a printer needs added up. */
struct slot_set printed_slots(const struct printer *printer, const struct schema *schema);
/* Requests what a live source must collect for them. */
void request_for_period(const struct printer *printer, const struct schema *schema,
                        struct request *request);
