#include "output/stacks_text.h"

#include "query/stack_labels.h"
#include "util/clock.h"
#include "util/unicode.h"

#define INDENT "    "

struct writer {
    struct buffer *out;
    struct buffer line; /* may hold foreign text */
    bool ascii;
};

static void end_line(struct writer *writer)
{
    add_displayable(writer->out, writer->line.length ? writer->line.bytes : "", writer->ascii);
    buffer_add_char(writer->out, '\n');
    buffer_clear(&writer->line);
}

static void add_heading(struct writer *writer, const struct stack_group *group)
{
    stack_label_threads(&writer->line, group);
    buffer_add_string(&writer->line, " (");
    stack_label_processes(&writer->line, group);
    buffer_add_string(&writer->line, "): ");
    stack_label_activity(&writer->line, group, true);
}

static void add_note(struct writer *writer, const char *indent, const char *note)
{
    if (!note)
        return;
    buffer_printf(&writer->line, "%s# %s", indent, note);
    end_line(writer);
}

/* The marks in front let the eye find the Python frames among many native ones. */
static void add_group(struct writer *writer, const struct stack_group *group)
{
    static const char *const marks[] = {
        [FRAME_NATIVE] = "      ", [FRAME_PYTHON] = "python", [FRAME_KERNEL] = "kernel"};
    frame_vector frames = {0};
    end_line(writer);
    add_heading(writer, group);
    end_line(writer);
    add_note(writer, INDENT, group->differs_within ? STACKS_DIFFER : NULL);
    stack_split(group->threads->stack, group->shared_length, &frames);
    vector_each(frame, &frames) {
        buffer_printf(&writer->line, INDENT "%s %.*s", marks[frame->kind], frame->length,
                      frame->name);
        end_line(writer);
    }
    add_note(writer, INDENT, stack_group_note(group));
    vector_free(&frames);
}

static void add_idle_groups(struct writer *writer, const struct stack_groups *groups)
{
    end_line(writer);
    stack_label_idle(&writer->line, groups);
    end_line(writer);
    vector_each(group, &groups->all) {
        if (group->class != GROUP_IDLE)
            continue;
        buffer_add_string(&writer->line, INDENT);
        stack_label_threads(&writer->line, group);
        buffer_add_string(&writer->line, ": ");
        size_t length = writer->line.length;
        stack_label_place(&writer->line, group, " < ");
        buffer_add_string(&writer->line, writer->line.length > length ? "; " : "");
        stack_label_activity(&writer->line, group, true);
        end_line(writer);
    }
}

static void add_first_line(struct writer *writer, const struct stack_groups *groups,
                           int64_t wall_ns, const char *where)
{
    char time[TIME_TEXT_SIZE];
    int64_t read_ns = wall_ns - (int64_t)(CLAMP(groups->age_seconds, 0, 1e9) * 1e9);
    buffer_printf(&writer->line, "%s  %s  %zu thread%s of %zu process%s, innermost frame first",
                  format_zoned(time, read_ns), where, groups->threads.count,
                  groups->threads.count == 1 ? "" : "s", groups->processes,
                  groups->processes == 1 ? "" : "es");
    end_line(writer);
}

static void add_groups(struct writer *writer, const struct stack_groups *groups, bool unfolds_idle)
{
    vector_each(group, &groups->all)
        if (group->class != GROUP_IDLE || unfolds_idle)
            add_group(writer, group);
    if (groups->idle_threads && !unfolds_idle)
        add_idle_groups(writer, groups);
}

void print_stacks_text(const struct snapshot *snapshot, const struct filter *filter,
                       struct stacks_style style, struct buffer *out)
{
    const struct relation *relation = schema_relation(snapshot->schema, "thread_stacks");
    const struct table *table = snapshot->now[relation->slot];
    struct writer writer = {out, .ascii = style.ascii};
    struct stack_groups groups = {0};
    struct view view = {0};
    view_build(&view, snapshot, &(struct query){relation, filter});
    stack_groups_build(&groups, &view, false);

    add_first_line(&writer, &groups, snapshot->wall_ns,
                   text_or(system_value(snapshot, "hostname").text, "-"));
    add_note(&writer, "", table ? table_reason_sentence(table, WHOLE_TABLE) : "not collected");
    add_groups(&writer, &groups, style.unfolds_idle);

    stack_groups_free(&groups);
    view_free(&view);
    buffer_free(&writer.line);
}

void print_stacks_across_hosts(const struct stack_groups *groups,
                               const struct hosts_heading *heading, struct stacks_style style,
                               struct buffer *out)
{
    struct writer writer = {out, .ascii = style.ascii};
    char where[2 * NUMBER_SIZE];
    FORMAT(where, "%zu of %zu host%s", heading->hosts, heading->all_hosts,
           heading->all_hosts == 1 ? "" : "s");
    add_first_line(&writer, groups, heading->wall_ns, where);
    vector_each(note, &heading->notes)
        add_note(&writer, "", *note);
    vector_each(verdict, &heading->verdicts) {
        end_line(&writer);
        buffer_add_string(&writer.line, *verdict);
        end_line(&writer);
    }
    add_groups(&writer, groups, style.unfolds_idle);
    buffer_free(&writer.line);
}
