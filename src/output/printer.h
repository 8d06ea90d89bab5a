/* Prints samples as text, JSON Lines, CSV or folded stacks. */
#pragma once

#include "model/request.h"
#include "query/view.h"
#include "util/json_writer.h"

enum format {
    FORMAT_NONE,
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_CSV,
    FORMAT_FOLDED
};

/* What the printers of several hosts share, so that their output reads as one. */
struct shared_print {
    int host_width; /* of the longest name */
    bool has_printed;
    string_vector csv_columns; /* as in the header. Another release can have other columns */
    /* For print_event_text: the table whose header was printed last, and its columns' widths. */
    const char *headed;
    int_vector widths;
};

void shared_print_free(struct shared_print *shared);

/*
 * The printing options, as the user typed them. The lists are comma-separated, and each may be
 * NULL.
 */
struct print_choice {
    enum format format;
    const char *tables, *columns, *sort;
    const char *words; /* of --filter, for `processes` */
    bool reversed;
    int64_t top; /* 0 prints all rows */
    bool ascii;
    bool stacks; /* --stacks: only `thread_stacks`, and in text with equal stacks together */
    /* In a run across hosts; otherwise NULL. */
    const char *host;
    struct shared_print *shared;
};

/* One table to print. */
struct section {
    const struct relation *relation;
    field_vector fields;
    struct sort_order order;
    size_t limit;
    bool by_default; /* the user did not choose the columns */
    bool if_any;     /* in text, omit the table when it has no rows */
    bool follows;    /* it is printed only as the `printed_with` table of the one before */

    struct view view; /* of the sample being printed */
    size_t count;     /* how many of the view's lines are printed */

    /* For print_event_text: */
    int_vector widths;
    bool had_reason;
};

struct printer {
    enum format format;
    bool ascii;
    const struct filter *filter;
    bool groups_stacks;
    const char *host; /* these two are as in the choice */
    struct shared_print *shared;
    char *words; /* of --filter; may be NULL */
    VECTOR(struct section) sections;
    uint64_t printed;
    const char *headed; /* for print_event_text: the table whose header was printed last */
};

/* The name that a host has in its host set, or else its hostname, or else `unknown`. */
static inline const char *host_name(const char *in_set, const struct snapshot *snapshot,
                                    const char *unknown)
{
    return in_set ? in_set : text_or(system_value(snapshot, "hostname").text, unknown);
}

/* Whether the output already has a sample, from any host. */
static inline bool printer_continues(const struct printer *printer)
{
    return printer->shared ? printer->shared->has_printed : printer->printed > 0;
}

void printer_count_sample(struct printer *printer);

/* Returns false if a table or column name is wrong, and explains it in `problem`. */
bool printer_init(struct printer *printer, const struct schema *schema,
                  const struct print_choice *choice, const struct filter *filter,
                  struct buffer *problem);
void printer_free(struct printer *printer);

/* Adds the tables and columns that the printer needs to `request`. */
void printer_request(const struct printer *printer, struct request *request);
/* Sorts and filters the sections' rows. printer_print does this itself. */
void printer_build_views(struct printer *printer, const struct snapshot *snapshot);
void printer_print(struct printer *printer, const struct snapshot *snapshot, struct buffer *out);

/*
 * One function for each format. printer_print builds the sections' views, and then calls one of
 * these.
 */
void print_text(const struct printer *printer, const struct snapshot *snapshot, struct buffer *out);
/* For text that has only tables of events: all samples continue one table. */
void print_event_text(struct printer *printer, const struct snapshot *snapshot, struct buffer *out);
/* Whether print_text would print no row, and no news of why. */
bool text_is_empty(const struct printer *printer, const struct snapshot *snapshot);
void print_json(const struct printer *printer, const struct snapshot *snapshot, struct buffer *out);
void print_csv(const struct printer *printer, const struct snapshot *snapshot, struct buffer *out);
void print_folded(const struct printer *printer, const struct snapshot *snapshot,
                  struct buffer *out);

/* The parts of print_text and print_json that a summary shares. */
void print_text_section(struct buffer *out, const struct section *section,
                        const struct snapshot *snapshot, bool ascii);
void print_json_sections(const struct printer *printer, const struct snapshot *snapshot,
                         struct json_writer *json);

/* Writes a value as a member of an object, under its column's name. */
void json_value(struct json_writer *json, const struct column *column, struct value value);
/* Writes one CSV cell, quoted so that a spreadsheet never runs it as a formula. */
void csv_string(struct buffer *out, const char *text);

/* Prints every table and column with its help, as text or as JSON Lines. */
void print_column_list(const struct schema *schema, enum format format, struct buffer *out);
