/* Writes report.html: one file, with no external resource. */
#include "model/events.h"
#include "output/report/flame_graph.h"
#include "output/report/report.h"

#define TOP_PROCESSES 20
#define MAX_COMMAND_BYTES 400

static const char style[] =
    ":root{color-scheme:light dark;--page:#fff;--card:#f5f6f8;--text:#1c2128;--dim:#626b77;"
    "--rule:#d9dde3;--a:#1f6feb;--b:#c2570c;--bad:#c62828;--warn:#9a6700}"
    "@media(prefers-color-scheme:dark){:root{--page:#14171c;--card:#1d2128;--text:#e3e7ed;"
    "--dim:#929ba7;--rule:#333a45;--a:#58a6ff;--b:#f0883e;--bad:#ff7b72;--warn:#e3b341}}"
    "body{font:15px/1.45 system-ui,sans-serif;background:var(--page);color:var(--text);"
    "max-width:1120px;margin:2em auto;padding:0 1.2em}"
    "h1{font:600 1.35em ui-monospace,monospace;margin:0;overflow-wrap:anywhere}"
    "h2{font-size:1.05em;margin:1.8em 0 .6em}p{margin:.3em 0}"
    "small,th,dt,.dim,figcaption span{color:var(--dim);font-weight:400}"
    "dl,.plots{display:grid;gap:10px;margin:0}"
    "dl{grid-template-columns:repeat(auto-fill,minmax(250px,1fr))}"
    ".plots{grid-template-columns:repeat(auto-fit,minmax(min(420px,100%),1fr))}"
    "dl div,figure{background:var(--card);border-radius:8px;padding:10px 14px;margin:0}"
    "dd{margin:0;font-weight:600}dd small{display:block}dt{font-size:.87em}"
    "figcaption span{font-size:.87em;margin-left:1em;white-space:nowrap}"
    "figcaption span:before{content:'';display:inline-block;width:14px;margin-right:5px;"
    "vertical-align:middle;border-top:2px solid var(--a)}"
    "figcaption .key1:before{border-top:2px dashed var(--b)}"
    "svg{width:100%;display:block}.plots "
    "text{fill:var(--dim);font-size:11px}.grid{stroke:var(--rule)}"
    ".line0,.line1{fill:none;stroke:var(--a);stroke-width:1.5}"
    ".line1{stroke:var(--b);stroke-dasharray:5 2}"
    ".band0,.band1{fill:var(--a);opacity:.15}.band1{fill:var(--b)}"
    "table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}"
    "td,th{padding:4px 10px;text-align:left;border-bottom:1px solid var(--rule);white-space:nowrap;"
    "vertical-align:top}.n{text-align:right}.wide{white-space:normal;width:100%;overflow-wrap:"
    "anywhere}"
    "code,pre{font-size:.87em}pre{overflow-x:auto}"
    ".plots figure{display:grid;align-content:space-between}"
    ".limit{fill:none;stroke:var(--text);stroke-dasharray:2 3}"
    "figcaption .keylimit:before{border-top:2px dotted var(--text)}"
    ".mark path{stroke:currentColor;opacity:.6}.mark rect{fill:currentColor;opacity:.4}"
    ".mark circle{fill:currentColor}.plots .mark text{fill:var(--page);font-size:9px}"
    ".mark.notice{color:var(--dim)}summary{cursor:pointer;color:var(--dim);margin:.5em 0}"
    ".critical{color:var(--bad);font-weight:600}.warning{color:var(--warn)}";

static char *format_whole(char *out, double number)
{
    return format_fixed(out, number, 0);
}

static void write_head(const struct run_summary *run, struct buffer *out)
{
    char *title = summary_title(run), from[TIME_TEXT_SIZE], to[TIME_TEXT_SIZE], line[512];
    char memory[NUMBER_SIZE], cut[MAX_COMMAND_BYTES];
    buffer_printf(out,
                  "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\">"
                  "<meta name=\"viewport\" content=\"width=device-width\">"
                  "<meta http-equiv=\"Content-Security-Policy\" "
                  "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src '%s'\">\n",
                  flame_graph_script_hash);
    html_element(out, "title", FORMAT(line, "hwtop: %s", FORMAT(cut, "%s", title)));
    buffer_printf(out, "<style>%s%s</style>\n", style, flame_graph_style);
    html_element(out, "h1", FORMAT(line, "%s%s", cut, strlen(title) < sizeof cut ? "" : "..."));
    html_element(out, "p class=\"dim\"",
                 FORMAT(line, "%s to %s, on %s: %.0f CPUs, %s of memory, Linux %s",
                        format_local(from, "%F %T", run->period->from_ns),
                        format_local(to, "%F %T %Z", run->period->to_ns),
                        text_or(system_value(run->last, "hostname").text, "-"),
                        system_value(run->last, "cpu_count").number,
                        format_bytes(memory, system_value(run->last, "memory_total_bytes").number),
                        text_or(system_value(run->last, "kernel").text, "-")));
    if (run->has_several_filters)
        html_element(
            out, "p class=\"warning\"",
            "The samples were recorded with different filters, so the figures below do not "
            "describe the same processes throughout. Choose one part with --from and --to.");
    free(title);
}

static void write_figures(const struct run_summary *run, struct buffer *out)
{
    summary lines = {0};
    summary_lines(run, &lines);
    buffer_add_string(out, "\n<h2>Summary</h2><dl>");
    vector_each(line, &lines) {
        buffer_add_string(out, "<div>");
        html_element(out, "dt", line->label);
        buffer_add_string(out, "<dd>");
        html_text(out, line->value);
        if (line->caveat)
            html_element(out, "small", line->caveat);
        buffer_add_string(out, "</dd></div>\n");
    }
    buffer_add_string(out, "</dl>\n");
    summary_free(&lines);
}

static void write_annotation(const struct run_summary *run, const struct annotation *annotation,
                             struct buffer *out)
{
    const char *severity = severity_name(severity_named(annotation->severity));
    char time[TIME_TEXT_SIZE], tag[48];
    struct buffer text = {0};
    buffer_add_string(out, "\n<tr>");
    html_element(out, "td", format_in_run(time, run, annotation->from_ns));
    if (annotation->is_finding)
        html_element(out, "td",
                     annotation->is_open ? "the end" : format_in_run(time, run, annotation->to_ns));
    html_element(out, FORMAT(tag, "td class=\"%s\"", severity), severity);
    if (annotation->as_of_ns)
        buffer_printf(&text, "At %s: ", format_in_run(time, run, annotation->as_of_ns));
    buffer_add_string(&text, text_or(annotation->text, ""));
    if (annotation->explained_by)
        buffer_printf(&text, " (explained by %s)", annotation->explained_by->bytes);
    html_element(out, "td class=\"wide\"", text.bytes);
    buffer_free(&text);
}

static void write_annotations(const struct run_summary *run, bool findings, struct buffer *out)
{
    size_t count = 0;
    for (int explained = 0; explained <= 1; explained++) {
        vector_each(annotation, &run->annotations) {
            if (annotation->is_finding != findings ||
                (annotation->explained_by != NULL) != explained)
                continue;
            if (!count++)
                findings ? HTML_BEGIN_TABLE(out, "Findings", "From", "To", "Severity", "Finding")
                         : HTML_BEGIN_TABLE(out, "Events", "Time", "Severity", "Event");
            write_annotation(run, annotation, out);
        }
    }
    if (count)
        buffer_add_string(out, "</table>\n");
    if (!findings && run->annotations_left_out)
        buffer_printf(out, "<p class=\"dim\">%llu more events are not shown.</p>\n",
                      (unsigned long long)run->annotations_left_out);
}

static void write_plots(const struct run_summary *run, struct buffer *out)
{
    static const struct plot plots[] = {
        {"CPU (100% is one CPU)", UNIT_PERCENT, false, {{USE_CPU, ""}}},
        {"Memory", UNIT_BYTES, false, {{USE_MEMORY, ""}}},
        {"Disk", UNIT_BYTES, true, {{USE_READ, "read:"}, {USE_WRITE, "write:"}}},
        {"Network", UNIT_BYTES, true, {{USE_RECEIVE, "in:"}, {USE_TRANSMIT, "out:"}}},
        {"Accelerators busy", UNIT_PERCENT, false, {{USE_CARD_BUSY, ""}}},
        {"Accelerator memory", UNIT_BYTES, false, {{USE_CARD_MEMORY, ""}}},
        {"The whole machine's CPUs", UNIT_PERCENT, false, {{MACHINE_CPU, ""}}},
        {"The whole machine's memory", UNIT_BYTES, false, {{MACHINE_MEMORY, ""}}},
    };
    buffer_add_string(out, "<h2>Over time</h2><div class=\"plots\">\n");
    array_each(plot, plots)
        if (run->subject != OF_MACHINE || plot->lines[0].measure < MACHINE_CPU)
            write_plot(run, plot, out);
    buffer_add_string(out, "</div>\n");
}

static void write_processes(const struct run_summary *run, struct buffer *out)
{
    const struct process_use **ranked = rank_processes(run, by_cpu);
    char text[MAX_COMMAND_BYTES], count[NUMBER_SIZE];
    if (*ranked)
        HTML_BEGIN_TABLE(out,
                         FORMAT(text, "Top processes by CPU time, out of %s%s",
                                run->too_many_processes ? "the largest " : "",
                                format_grouped(count, (double)run->processes.count)),
                         ">PID", "Title", "User", ">CPU time", ">Peak RSS", ">Read", ">Written",
                         ">Exit", "Command");
    for (size_t i = 0; i < TOP_PROCESSES && ranked[i]; i++) {
        const struct process_use *process = ranked[i];
        buffer_add_string(out, "\n<tr>");
        html_number_cell(out, format_whole, (double)process->key.id);
        html_element(out, "td", text_or(process->title, "-"));
        html_element(out, "td", text_or(process->user, "-"));
        html_number_cell(out, format_duration, process->cpu_seconds);
        html_number_cell(out, format_bytes, process->peak_rss);
        html_number_cell(out, format_bytes, process->read);
        html_number_cell(out, format_bytes, process->written);
        html_number_cell(out, format_whole, process->exit_status);
        buffer_add_string(out, "<td class=\"wide\">");
        html_element(out, "code",
                     FORMAT(text, "%s", text_or(process->command, text_or(process->name, "-"))));
        buffer_add_string(out, "</td>");
    }
    buffer_add_string(out, *ranked ? "</table>\n" : "");
    free(ranked);
}

static void write_device_users(const struct run_summary *run, struct buffer *out)
{
    if (!run->device_users.count)
        return;
    HTML_BEGIN_TABLE(out, "Accelerator time", ">Held", ">Busy", "User", "Container");
    vector_each(user, &run->device_users) {
        buffer_add_string(out, "\n<tr>");
        html_number_cell(out, format_duration, user->held_seconds);
        html_number_cell(out, format_duration, user->busy_seconds);
        html_element(out, "td", text_or(user->user, "-"));
        html_element(out, "td class=\"wide\"", text_or(user->container, ""));
    }
    buffer_add_string(out, "</table>\n");
}

void write_html(const struct run_summary *run, const char *extra, struct buffer *out)
{
    write_head(run, out);
    write_figures(run, out);
    write_incidents(run, out);
    write_job_time_html(run, out);
    write_plots(run, out);
    write_usage(run, out);
    write_processes(run, out);
    write_device_users(run, out);
    buffer_add_string(out, extra);
    write_annotations(run, false, out);
    buffer_add_string(out, "</html>\n");
}
