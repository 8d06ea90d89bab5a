#include "source/damage.h"

#include <errno.h>

#include "util/units.h"

#define LOST_FILES_NAMED 10

static void describe_damage(const struct damage *damage, struct buffer *out)
{
    char time[TIME_TEXT_SIZE], bytes[NUMBER_SIZE], offset[NUMBER_SIZE];
    buffer_printf(out, "%s bytes at %s", format_grouped(bytes, (double)damage->bytes),
                  format_grouped(offset, (double)damage->offset));
    if (damage->samples)
        buffer_printf(out, ", with %llu sample%s", (unsigned long long)damage->samples,
                      damage->samples == 1 ? "" : "s");
    if (damage->after_ns)
        buffer_printf(out, ", after %s", format_local(time, "%F %T", damage->after_ns));
}

uint64_t torn_bytes(const struct log_source *source)
{
    return source->had_writer ? 0 : rise(source->scanned, source->size);
}

static void report_lost_files(const struct log *log, string_vector *lines)
{
    size_t count = 0;
    vector_each(each, &log->sources) {
        const struct log_source *source = *each;
        if (!source->lost_samples || ++count > LOST_FILES_NAMED)
            continue;
        if (source->open_result == -ENOENT)
            vector_push(lines, xformat("%s was deleted, emptied or moved during the replay; "
                                       "skipped %llu of its samples",
                                       source->path, (unsigned long long)source->lost_samples));
        else
            vector_push(lines, xformat("cannot open %s again: %s; skipped %llu of its samples",
                                       source->path, strerror(-source->open_result),
                                       (unsigned long long)source->lost_samples));
    }
    if (count > LOST_FILES_NAMED)
        vector_push(
            lines, xformat("%zu more files were lost during the replay", count - LOST_FILES_NAMED));
}

void report_damage(const struct log *log, string_vector *lines)
{
    vector_each(each, &log->sources) {
        const struct log_source *source = *each;
        vector_each(damage, &source->damages) {
            struct buffer line = {0};
            buffer_printf(&line, "%s is damaged; skipped ", source->path);
            describe_damage(damage, &line);
            vector_push(lines, line.bytes);
        }
        if (source->damage_count > source->damages.count + (source->lost_samples > 0))
            vector_push(lines, xformat("%s is damaged in more places than these", source->path));
        if (source->unpacked && source->unpacked->damage)
            vector_push(lines, xformat("%s %s", source->path, source->unpacked->damage));
        if (torn_bytes(source))
            vector_push(lines, xformat("%s is cut short; skipped its last %llu bytes", source->path,
                                       (unsigned long long)torn_bytes(source)));
    }
    report_lost_files(log, lines);
}
