/* The source that reads the recordings of --replay. */
#pragma once

#include "log/file_set.h"
#include "source/source.h"

/* Wall times. Both ends are included. */
struct replay_period {
    int64_t from_ns, to_ns;
};

#define WHOLE_RECORDING ((struct replay_period){0, INT64_MAX})

/* The arguments are as for log_open, and must outlive the source. */
struct sample_source *replay_open(const struct schema *schema, const path_list *paths, bool verify,
                                  string_vector *warnings, struct buffer *problem);

/* The functions below take only a source that replay_open returned. */

/* Parses --from and --to, each of which may be NULL. Some forms are relative to the recording. */
bool replay_parse_period(struct sample_source *source, const char *from, const char *to,
                         struct replay_period *period, struct buffer *problem);
/* The period from a time on, which is written as for --from. */
bool replay_parse_start(struct sample_source *source, const char *time,
                        struct replay_period *period, struct buffer *problem);
/* The wall time of the latest sample, or 0 if there is none. */
int64_t replay_last_ns(struct sample_source *source);
/* Leaves out the samples outside the period. Fails if it has no sample. */
bool replay_set_period(struct sample_source *source, struct replay_period period,
                       struct buffer *problem);

/* For a period with samples from several hosts, the first fails and the second adds a warning. */
bool replay_require_one_host(struct sample_source *source, const char *option,
                             struct buffer *problem);
void replay_warn_of_hosts(struct sample_source *source);

struct log *replay_log(struct sample_source *source);
