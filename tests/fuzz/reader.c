/*
 * A libFuzzer target for the log reader. If the first byte is odd, the rest is a recording.
 * Otherwise the rest is a list of payloads, each after a 16-bit length, and this file wraps them in
 * valid frames. Without that, checksums and compression would keep the fuzzer from reaching the
 * decoder. Each sample is printed, so that every value is used.
 */
#include "log/reader.h"
#include "frames.h"
#include "fuzz.h"
#include "output/printer.h"

static bool print_sample(void *context, uint64_t position, struct snapshot *snapshot)
{
    struct buffer out = {0};
    vector_each(relation, &snapshot->schema->relations) {
        struct print_choice choice = {position % 2 ? FORMAT_TEXT : FORMAT_JSON,
                                      relation->spec->name, .top = 3};
        struct filter filter = {.by_user = position % 3 == 2};
        struct printer printer;
        if (printer_init(&printer, snapshot->schema, &choice, &filter, &out))
            printer_print(&printer, snapshot, &out);
        printer_free(&printer);
        buffer_clear(&out);
    }
    buffer_free(&out);
    return position < 8;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct column columns[] = {
        {"pid", "PID", KIND_GAUGE}, {"name", "NAME", KIND_TEXT}, {"gone", "GONE", KIND_RATE}};
    static const struct table_spec own = {"processes", COLUMNS(columns)};
    struct buffer bytes = {0};
    if (!size)
        return 0;
    if (data[0] & 1)
        buffer_add(&bytes, data + 1, size - 1);
    else
        frame_payloads(data + 1, size - 1, &bytes);

    struct schema *schema = schema_new((const struct table_spec *[]){&own}, 1);
    struct log *log = log_new(schema);
    struct log_source *source = log_source_in_memory(bytes);
    struct timeline *timeline = &log->timeline;
    struct timeline_bucket buckets[20];
    (data[0] & 2 ? log_source_scan_frames : log_source_scan_indexes)(source);
    log_add_source(log, source);
    log_merge_schema(log);
    timeline->summarize(timeline, buckets, COUNT_OF(buckets));
    timeline->read_events(timeline, UINT64_MAX, BACKWARDS, SEVERITY_MINOR, print_sample, NULL);
    timeline->read(timeline, timeline->at_time(timeline, 0, 0), print_sample, NULL);
    timeline->summarize(timeline, buckets, COUNT_OF(buckets));
    log_free(log);
    schema_free(schema);
    return 0;
}
