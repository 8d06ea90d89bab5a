/* The sink for --bundle. */
#pragma once

#include "log/file_set.h"
#include "sink/sink.h"

struct bundle_options {
    const char *archive;
    const char *sysroot; /* for the runs of hwtop whose output is packed; may be NULL */
    path_list scripts;
    path_list without; /* each item is a comma-separated list of modules */
    uint64_t core_size;
    int64_t timeout_ns; /* 0 for the default */
    bool with_environment;
    bool is_redacted; /* pack only what is made from the redacted samples, or describes the machine
                       */
};

#define DEFAULT_CORE_SIZE (UINT64_C(2) << 30)

/* False if --no-module names the module. */
bool module_is_on(const struct bundle_options *options, const char *name);

/* The sink copies the options, but not the lists and strings that they point to. */
struct sink *bundle_sink_new(struct sink_context *context, const struct bundle_options *options,
                             struct buffer *problem);
