/* What the files of this folder share. */
#pragma once

#include "findings/incidents/incidents.h"
#include "findings/incidents/last_stacks.h"
#include "findings/incidents/memory_growth.h"
#include "findings/incidents/topics.h"

/* What happens within this time of a death or a fault can be its consequence. */
#define CONSEQUENCE_TIME (60 * SECOND)
#define LOOP_DEATHS 3 /* this many deaths, one after another, make a loop */

/* Whom a finding, an event or a death is about. Each text may be NULL. */
struct subject {
    struct text *name, *user, *container;
    struct text *cgroup; /* for a card, the cgroups that hold it, one on each line */
    int pid;             /* 0 if it is not about one process */
};

/* A finding, or an event that is not a death. One symptom stands for all its recurrences. */
struct symptom {
    struct subject subject;
    struct text *kind;
    struct text *text; /* the latest sentence at the worst severity */
    const struct kind_topic *topic;
    enum severity severity;
    struct row *finding; /* NULL for an event */
    int64_t start_ns, end_ns;
    int64_t times;
    bool is_open; /* the finding has not ended */
};

struct death {
    struct subject subject; /* the name is the process's title, if the process is known */
    enum severity severity;
    int64_t wall_ns;
    struct text *event_text; /* NULL if no event tells of the death */
    struct key cgroup_key;
    double limit_bytes; /* of that cgroup; 0 if it has none */

    /* If the process is known: */
    bool has_process;
    struct key key;
    int parent, launcher, rank; /* `launcher` is 0 for a process without a rank */
    int status;                 /* as in a shell */
    struct text *signal, *last_frame;
    int64_t last_frame_ns; /* when `last_frame` was read */
    double life_seconds, ended_seconds_ago, rss_bytes;

    bool is_oom_kill;
    bool is_inferred; /* several processes got SIGKILL, and this was by far the largest */
    struct memory_growth growth;
};

/* What came after an incident's first death. */
struct aftermath {
    VECTOR(struct key) ranks_left; /* the other ranks of the launch, while they are being watched */
    int ranks, ranks_ended;
    int64_t last_rank_ns;
    bool ranks_went_on; /* those that have not ended were still there after CONSEQUENCE_TIME */
    int others;         /* processes that ended with it, and are no ranks */
    struct text *first_other;
};

/* A process that died in an incident's latest death or as a consequence of it. */
struct relative {
    int pid, parent;
};

struct incident {
    uint64_t serial;
    int64_t start_ns, end_ns; /* wall time */
    int64_t moment_ns;
    uint64_t position;
    enum severity severity;
    VECTOR(struct symptom) symptoms; /* in the order in which they were seen */

    /* Deaths that are the consequence of an earlier one are not counted. */
    int deaths;
    struct death first, latest;
    struct aftermath aftermath;
    VECTOR(struct relative) family;
    bool deaths_differ; /* in their status or cause */
    double shortest_life, longest_life;

    /* The container in which the deaths happened: */
    int restarts;
    bool is_stopped;
    bool stayed_stopped; /* for CONSEQUENCE_TIME at least */
};

struct incidents {
    const struct schema *schema;
    const struct filter *filter;
    const struct relation *events, *processes, *cgroups, *findings, *changes;

    /* The sample that is being added: */
    const struct snapshot *snapshot;
    uint64_t position;

    /* The sample before it: */
    int64_t previous_ns; /* 0 before the first sample */
    struct text *boot_id;
    struct table *known_findings;

    struct memory_histories memory;
    struct last_stacks stacks;

    VECTOR(struct incident *) open; /* those that something may still join, the newest last */
    VECTOR(struct row *) closed;
    uint64_t serial;
    size_t left_out;
};

/* incidents.c */

/* Begins an incident in the sample that is being added. */
struct incident *incident_begin(struct incidents *incidents);
/* Extends an incident by something of this severity, between two times. */
void incident_extend(struct incident *incident, enum severity severity, int64_t start_ns,
                     int64_t end_ns);
bool incident_is_ongoing(const struct incident *incident);

/* Calls `take` for each row of the table that passes the filter. */
typedef void row_taker(struct incidents *incidents, const struct row *row, void *context);
void take_rows(struct incidents *incidents, const struct relation *relation,
               const struct table *table, row_taker *take, void *context);

/* A cell of the relation's own declaration. The caller takes no reference. */
struct text *text_in(const struct relation *relation, const struct row *row, const char *column);
/* Of a finding or an event. The caller frees it. */
struct subject subject_of(const struct relation *relation, const struct row *row);
struct subject subject_copy(const struct subject *subject);
void subject_free(struct subject *subject);
/* Whether `inner` is the process that `outer` names, or else is in its container or its cgroups. */
bool subject_covers(const struct subject *outer, const struct subject *inner);

/* symptoms.c */

void add_findings(struct incidents *incidents);
/* Adds the sample's events that are not deaths. */
void add_faults(struct incidents *incidents);
/* The findings that are open end with the previous sample. */
void end_all_findings(struct incidents *incidents);
void add_reboot(struct incidents *incidents, int64_t booted_ns);
void symptom_free(struct symptom *symptom);

/* deaths.c */

void add_deaths(struct incidents *incidents);
/* Notes which of the ranks that outlived the incident's first death have ended by now. */
void watch_ranks(struct incidents *incidents, struct incident *incident);
void death_free(struct death *death);

/* sentence.c */

void describe_incident(const struct incident *incident, struct buffer *out);

/* table.c */

/* NULL for an incident that is not worth listing, such as one quick failure. */
struct row *incident_row(const struct incident *incident);
