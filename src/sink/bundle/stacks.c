/*
 * The stacks of the job's threads. Ctrl-C reaches the job and hwtop at the same moment, which is
 * too late to read them. So they are read now and then, and the last reading before that is kept.
 */
#include "output/stacks_text.h"
#include "sink/bundle/bundle.h"

#define STACKS_FILE OWN_FOLDER "/stacks.txt"

void keep_stacks(struct bundle *bundle, struct snapshot *snapshot)
{
    const struct table *stacks = snapshot_table(snapshot, "thread_stacks");
    if (!stacks || (bundle->stacks && stacks == snapshot_table(bundle->stacks, "thread_stacks")))
        return;
    bool has_rows = bundle->stacks && table_size(snapshot_table(bundle->stacks, "thread_stacks"));
    if (has_rows && (!table_size(stacks) || job_was_asked_to_stop(bundle->context->job)))
        return;
    snapshot_unref(bundle->stacks);
    bundle->stacks = snapshot_ref(snapshot);
}

void save_stacks(struct bundle *bundle)
{
    const struct table *stacks =
        bundle->stacks ? snapshot_table(bundle->stacks, "thread_stacks") : NULL;
    const char *reason = stacks ? table_reason_sentence(stacks, WHOLE_TABLE) : NULL;
    struct buffer text = {0};
    if (!table_size(stacks)) {
        manifest_note(bundle, "skipped", STACKS_FILE, "absent: %s",
                      reason ? reason : "no process was running when stacks were read");
        return;
    }
    print_stacks_text(bundle->stacks, &(struct filter){0},
                      (struct stacks_style){.unfolds_idle = true}, &text);
    bundle_write_file(bundle, STACKS_FILE, &text);
    buffer_free(&text);
}
