/* One table's rows as series. */
#pragma once

#include "model/filter.h"
#include "output/metrics/catalogue.h"
#include "output/metrics/exposition.h"
#include "output/metrics/integrals.h"

/* The filter may be NULL. */
void expose_subject(struct exposition *exposition, const struct subject *subject,
                    const struct snapshot *snapshot, const struct filter *filter,
                    const struct integrals *integrals);
