/* One run of hwtop: what main prepares, and the two loops that it can hand over to. */
#pragma once

#include "app/options.h"
#include "app/sampler.h"
#include "ui/settings.h"
#include "ui/theme.h"

struct app {
    struct options options;
    struct root root;
    struct schema *schema;
    struct settings settings;
    struct theme theme;
    char *settings_path;    /* may be NULL */
    string_vector warnings; /* about the settings and the theme */
    struct filter filter;   /* from the command line */

    struct sampler *sampler;
    int signal_fd;
    int64_t samples;  /* taken so far that cover an interval */
    int64_t first_ns; /* when the first of them began */
};

/* Each returns the exit status. */
int run_screen(struct app *app);
int run_printing(struct app *app);

/* Prints "hwtop: ..." on stderr, made safe for a terminal, and returns `status`. */
int complain(int status, const char *format, ...) PRINTF_LIKE(2);

/* Blocks the signals that loops handle, in every thread to come, and starts sampling. */
int app_start(struct app *app, const struct request *request, enum pace pace);
/* The next pending signal, or 0. */
int app_signal(const struct app *app);
/* Counts a new sample, and says whether -n or --duration makes it the last. */
bool app_count(struct app *app, const struct snapshot *snapshot);
