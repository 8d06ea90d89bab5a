/*
 * Draws a measure over time as SVG. At each point, the line shows the mean and the band shows the
 * peak. A dotted line is the limit, and numbers mark the incidents.
 */
#include "findings/incidents/incidents.h"
#include "output/report/report.h"

#define WIDTH 520
#define HEIGHT 184
#define LEFT 52
#define RIGHT 10
#define TOP 24
#define BOTTOM 22
#define LETTER_WIDTH 6.5
#define MARK_RADIUS 7
/* A limit that is this many times the peak would flatten the line, so only the caption has it. */
#define FAR_LIMIT 4

struct axes {
    const struct run_summary *run;
    double top; /* the value at the top of the y axis */
};

/* Rounds up to 1, 2 or 5 times a power of ten. */
static double round_up(double number)
{
    double power = pow(10, floor(log10(number))), digits = number / power;
    return power * (digits <= 1 ? 1 : digits <= 2 ? 2 : digits <= 5 ? 5 : 10);
}

static double scale_for(const struct plot *plot, double peak)
{
    if (plot->unit == UNIT_BYTES)
        return exp2(ceil(log2(fmax(peak, 4096))));
    return peak <= 100 ? round_up(fmax(peak, 2)) : 50 * ceil(peak / 50);
}

static double x_at(const struct axes *axes, double seconds)
{
    return LEFT + fmin(seconds / axes->run->period->clock, 1) * (WIDTH - LEFT - RIGHT);
}

static double y_at(const struct axes *axes, double value)
{
    return HEIGHT - BOTTOM - value / axes->top * (HEIGHT - TOP - BOTTOM);
}

static const char *with_unit(char out[NUMBER_SIZE], const struct plot *plot, double value)
{
    char number[NUMBER_SIZE];
    if (plot->unit == UNIT_BYTES)
        return format_into(out, NUMBER_SIZE, "%s%s", format_bytes(number, value),
                           plot->is_rate && value >= 1 ? "/s" : "");
    return format_into(out, NUMBER_SIZE, "%s%%", format_exact(number, value, value < 10));
}

static double time_step(double seconds)
{
    static const double steps[] = {10,  15,   30,   60,   120,   300,  600,
                                   900, 1800, 3600, 7200, 21600, 43200};
    if (seconds > 5)
        array_each(step, steps)
            if (*step >= seconds)
                return *step;
    return seconds > 5 ? 86400 * round_up(fmax(seconds / 86400, 1)) : round_up(seconds);
}

/* A short run's ticks count seconds. Others stand at round times of the local clock. */
static void write_ticks(const struct axes *axes, struct buffer *out)
{
    const struct run_summary *run = axes->run;
    char label[TIME_TEXT_SIZE], number[NUMBER_SIZE];
    double step = time_step(run->period->clock / 6);
    bool shows_clock = step >= 10;
    time_t began = run->period->from_ns / SECOND;
    struct tm local = {0};
    localtime_r(&began, &local);
    double fraction = to_seconds(run->period->from_ns % SECOND);
    double first =
        shows_clock ? step - fmod((double)(began + local.tm_gmtoff), step) - fraction : 0;
    for (int i = 0; first + i * step <= run->period->clock; i++) {
        double at = first + i * step, x = x_at(axes, at);
        int64_t wall_ns = (began + llround(fmin(at + fraction, 9e8))) * SECOND;
        if (!shows_clock)
            FORMAT(label, "%ss", format_exact(number, at, 3));
        else
            format_local(label, step < 60 ? "%T" : step < 21600 ? "%H:%M" : "%m-%d %H:%M", wall_ns);
        if (x + LETTER_WIDTH * (double)strlen(label) / 2 <= WIDTH)
            buffer_printf(out,
                          "<path class=\"grid\" d=\"M%.1f %dV%d\"/>"
                          "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%s</text>",
                          x, TOP, HEIGHT - BOTTOM + 4, x, HEIGHT - 5, label);
    }
}

static void write_axes(const struct axes *axes, const struct plot *plot, struct buffer *out)
{
    char label[NUMBER_SIZE];
    for (int half = 0; half <= 2; half++) {
        double value = axes->top * half / 2, y = y_at(axes, value);
        buffer_printf(out,
                      "<path class=\"grid\" d=\"M%d %.1fH%d\"/><text x=\"%d\" y=\"%.1f\" "
                      "text-anchor=\"end\">%s</text>",
                      LEFT, y, WIDTH - RIGHT, LEFT - 6, y + 4, with_unit(label, plot, value));
    }
    write_ticks(axes, out);
}

/* Draws a step line, with gaps where the value is unknown. */
static void write_path(const struct axes *axes, const struct period_series *series, bool is_band,
                       struct buffer *out)
{
    double width = series->point_seconds, floor_y = y_at(axes, 0);
    for (int i = 0; i < PERIOD_POINTS; i++) {
        double value = is_band ? series->peaks[i] : mean_of(series->points[i]);
        if (!(series->points[i].weight > 0))
            continue;
        if (!i || !(series->points[i - 1].weight > 0))
            buffer_printf(out, "M%.1f %.1f", x_at(axes, i * width),
                          is_band ? floor_y : y_at(axes, value));
        buffer_printf(out, "V%.1fH%.1f", y_at(axes, value), x_at(axes, (i + 1) * width));
        if (is_band && (i + 1 == PERIOD_POINTS || !(series->points[i + 1].weight > 0)))
            buffer_printf(out, "V%.1fZ", floor_y);
    }
}

static double x_at_time(const struct axes *axes, int64_t wall_ns)
{
    return x_at(axes, fmax(((double)wall_ns - (double)axes->run->period->from_ns) / 1e9, 0));
}

/* The nearest place to `x` where a number covers none of the earlier ones. */
static double free_place(double x, const double *taken, size_t count)
{
    for (int tried = 0; tried < 2 * WIDTH; tried++) {
        double place = x + (tried % 2 ? tried + 1 : -tried) / 2.0;
        bool is_free = place >= MARK_RADIUS && place <= WIDTH - MARK_RADIUS;
        for (size_t i = 0; i < count; i++)
            is_free &= fabs(place - taken[i]) > 2 * MARK_RADIUS;
        if (is_free)
            return place;
    }
    return x;
}

/* A bar shows how long an incident lasted. The line is at its first death, or else at its start. */
static void write_marks(const struct axes *axes, struct buffer *out)
{
    struct marked_incidents marked = marked_incidents(axes->run);
    double number_xs[MAX_MARKED_INCIDENTS];
    for (size_t i = 0; i < marked.count; i++) {
        const struct row *incident = marked.rows[i];
        double from = x_at_time(axes, incident_start_ns(incident));
        double to = row_has(incident, INCIDENT_END_NS)
                        ? x_at_time(axes, row_number(incident, INCIDENT_END_NS))
                        : WIDTH - RIGHT;
        double x = row_number(incident, INCIDENT_IS_DEATH)
                       ? x_at_time(axes, row_number(incident, INCIDENT_MOMENT_NS))
                       : from;
        number_xs[i] = free_place(x, number_xs, i);
        buffer_printf(out, "<g class=\"mark %s\">", severity_name(incident_severity(incident)));
        html_element(out, "title", row_string(incident, INCIDENT_TEXT));
        buffer_printf(out,
                      "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"3\"/>"
                      "<path fill=\"none\" d=\"M%.1f %dV%dL%.1f %d\"/>"
                      "<circle cx=\"%.1f\" cy=\"%d\" r=\"%d\"/>"
                      "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%zu</text></g>",
                      from, TOP - 5, fmax(to - from, 0), x, HEIGHT - BOTTOM, TOP - 2, number_xs[i],
                      2 * MARK_RADIUS, number_xs[i], MARK_RADIUS + 1, MARK_RADIUS, number_xs[i],
                      MARK_RADIUS + 4, i + 1);
    }
}

/* The kernel's high-water mark can be above every sample. So can the mean of a very short job. */
static double peak_of(const struct run_summary *run, enum measure measure)
{
    return measure == USE_MEMORY ? run->peak_memory
                                 : fmax(run->series[measure].peak, summary_mean(run, measure));
}

static void write_caption(const struct run_summary *run, const struct plot *plot, int count,
                          struct buffer *out)
{
    char mean[NUMBER_SIZE], peak[NUMBER_SIZE], sampled[NUMBER_SIZE];
    buffer_printf(out, "<figcaption><b>%s</b>", plot->title);
    for (int i = 0; i < count; i++) {
        enum measure measure = plot->lines[i].measure;
        if (isnan(run->series[measure].peak))
            continue;
        with_unit(peak, plot, peak_of(run, measure));
        with_unit(sampled, plot, run->series[measure].peak);
        buffer_printf(out, " <span class=\"key%d\">%s mean %s, peak %s%s</span>", i,
                      plot->lines[i].name, with_unit(mean, plot, summary_mean(run, measure)), peak,
                      equals(peak, sampled) ? "" : " between samples");
    }
    const struct period_series *limit = &run->limits[plot->lines[0].measure];
    if (!isnan(limit->peak))
        buffer_printf(out, " <span class=\"keylimit\">limit %s%s</span>",
                      mean_of(limit->over_time) < 0.999999 * limit->peak ? "up to " : "",
                      with_unit(peak, plot, limit->peak));
    buffer_add_string(out, "</figcaption>");
}

void write_plot(const struct run_summary *run, const struct plot *plot, struct buffer *out)
{
    int count = plot->lines[1].name ? 2 : 1;
    const struct period_series *limit = &run->limits[plot->lines[0].measure];
    double peak = fmax(run->series[plot->lines[0].measure].peak,
                       run->series[plot->lines[count - 1].measure].peak);
    if (!isfinite(peak) || !(run->period->clock > 0))
        return;
    bool draws_limit = limit->peak <= FAR_LIMIT * peak_of(run, plot->lines[0].measure);
    struct axes axes = {run, scale_for(plot, draws_limit ? fmax(peak, limit->peak) : peak)};
    buffer_add_string(out, "<figure>");
    write_caption(run, plot, count, out);
    buffer_printf(out, "<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"%s\">", WIDTH, HEIGHT,
                  plot->title);
    write_axes(&axes, plot, out);
    for (int i = 0; i < 2 * count; i++) {
        buffer_printf(out, "<path class=\"%s%d\" d=\"", i < count ? "band" : "line", i % count);
        write_path(&axes, &run->series[plot->lines[i % count].measure], i < count, out);
        buffer_add_string(out, "\"/>");
    }
    if (draws_limit) {
        buffer_add_string(out, "<path class=\"limit\" d=\"");
        write_path(&axes, limit, false, out);
        buffer_add_string(out, "\"/>");
    }
    write_marks(&axes, out);
    buffer_add_string(out, "</svg></figure>\n");
}
