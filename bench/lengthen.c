/*
 * A long recording from a short one: lengthen SHORT LONG SAMPLES
 * It goes through the samples again and again, at one a second, and writes them as hwtop would.
 */
#include <stdio.h>

#include "backends/backend.h"
#include "log/file_set.h"
#include "log/file_writer.h"

struct lengthening {
    struct log_file file;
    struct buffer problem;
    int64_t done, wanted, began_ns;
};

static bool write_again(void *context, uint64_t position, struct snapshot *snapshot)
{
    struct lengthening *run = context;
    struct snapshot *copy = snapshot_copy(snapshot);
    copy->sequence = (uint64_t)++run->done;
    copy->interval_ns = SECOND;
    copy->time_ns = run->done * SECOND;
    copy->wall_ns = run->began_ns + copy->time_ns;
    bool written = log_file_add(&run->file, copy, &run->problem);
    snapshot_unref(copy);
    return written && run->done < run->wanted;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: lengthen SHORT LONG SAMPLES\n", stderr);
        return 2;
    }
    struct lengthening run = {.wanted = strtol(argv[3], NULL, 10)};
    struct log *log = log_open(backends_schema(), &(path_list){(const char **)&argv[1], 1}, false,
                               NULL, &run.problem);
    run.began_ns = clock_ns(CLOCK_REALTIME) - run.wanted * SECOND;
    if (log &&
        log_file_open(&run.file, argv[2], (struct rotation){0}, &(struct filter){0}, &run.problem))
        while (log->segments.count && run.done < run.wanted && !run.problem.length)
            log->timeline.read(&log->timeline, 0, write_again, &run);
    if (run.problem.length || !log_file_finish(&run.file, &run.problem))
        fprintf(stderr, "lengthen: %s\n", run.problem.bytes);
    return run.problem.length > 0;
}
