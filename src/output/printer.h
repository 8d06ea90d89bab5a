/* Printing samples as text, JSON Lines, CSV or folded stacks. */
#pragma once

#include "model/request.h"
#include "query/view.h"
#include "util/buffer.h"

enum format {
    FORMAT_NONE,
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_CSV,
    FORMAT_FOLDED
};

/* What the user asked for, as typed. The lists are comma-separated, and each may be NULL. */
struct print_choice {
    enum format format;
    const char *tables, *columns, *sort;
    bool reversed;
    int64_t top; /* 0: all rows */
    bool ascii;
};

/* One table to print. */
struct section {
    const struct relation *relation;
    field_vector fields;
    struct sort_order order;
    size_t limit;
    bool by_default; /* nobody chose the columns */
    bool if_any;     /* in text, it is left out when it has no rows */

    struct view view; /* of the sample being printed */
    size_t count;     /* of its lines that are printed */
};

struct printer {
    enum format format;
    bool ascii;
    const struct filter *filter;
    VECTOR(struct section) sections;
    uint64_t printed;
};

/* On failure, `problem` says which name is wrong. */
bool printer_init(struct printer *printer, const struct schema *schema,
                  const struct print_choice *choice, const struct filter *filter,
                  struct buffer *problem);
void printer_free(struct printer *printer);

/* Asks for the tables that it prints. */
void printer_request(const struct printer *printer, struct request *request);
void printer_print(struct printer *printer, const struct snapshot *snapshot, struct buffer *out);

/* The formats. Each prints the sections' views. */
void print_text(const struct printer *printer, const struct snapshot *snapshot, struct buffer *out);
void print_json(const struct printer *printer, const struct snapshot *snapshot, struct buffer *out);
void print_csv(const struct printer *printer, const struct snapshot *snapshot, struct buffer *out);
void print_folded(const struct printer *printer, const struct snapshot *snapshot,
                  struct buffer *out);

/* A CSV cell that a spreadsheet takes for text. */
void csv_string(struct buffer *out, const char *text);

/* Every table and column with its meaning, as text or as JSON Lines. */
void print_column_list(const struct schema *schema, enum format format, struct buffer *out);
