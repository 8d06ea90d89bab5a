/* The reader that takes all processes from one pass of the BPF task iterator in each sample. */
#pragma once

#include "backends/common/task_iterator.h"

struct collector;

/* The setting task_iterator. It takes effect in the next sample. */
void task_iterator_allow(bool is_allowed);

/* What a pass has about one process. The offsets are into `entries`, and 0 means none. */
struct visit {
    uint32_t threads;
    uint32_t first_thread_report, process_report;
};

struct iterator_reader {
    bool is_open;
    bool has_failed;      /* it is not tried again */
    struct reason reason; /* why it is not open */
    struct task_iterator iterator;
    struct task_request *request;
    VECTOR(char) entries;            /* this sample's pass */
    VECTOR(struct visit) visits;     /* one for each of the collector's processes */
    VECTOR(struct task_entry) tasks; /* the entries alone; filled only when they must be searched */
};

/* Opens or closes the iterator, as the setting and the machine allow. */
void choose_reader(struct collector *collector);
/* Fills the collector's `candidates` with all pids. After a failure, it closes the iterator. */
void run_pass(struct collector *collector);
/* Call this when the new processes have been added. It sets GONE, RAN and CHECK. */
void mark_from_pass(struct collector *collector);
/* Call this after the reads. */
void finish_pass(struct iterator_reader *reader);
void iterator_reader_close(struct iterator_reader *reader);
