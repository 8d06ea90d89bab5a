/* Reads the threads of one process. This can hang, so stack_reader.c runs it on a worker. */
#pragma once

#include <errno.h>

#include "backends/trace/libraries.h"
#include "backends/trace/threads/stack_reader.h"

struct capture_cache;

struct capture_cache *capture_cache_new(const struct sysroot *root);
void capture_cache_free(struct capture_cache *cache);

/* Without `reads_memory`, it touches neither the process's memory nor its libraries. */
void capture_process(struct capture_cache *cache, const struct stack_query *query,
                     bool reads_memory, struct process_stacks *out);
