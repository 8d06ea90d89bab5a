/* Writes the subject's use in each sample, as CSV. */
#include "output/report/report.h"

void write_series_sample(const struct run_summary *run, struct buffer *out)
{
    char time[TIME_TEXT_SIZE], number[NUMBER_SIZE];
    if (run->period->samples == 1)
        buffer_add_string(out,
                          "time,interval_seconds,cpu_percent,memory_bytes,read_bytes_per_second,"
                          "write_bytes_per_second,receive_bytes_per_second,"
                          "transmit_bytes_per_second,accelerator_busy_percent,"
                          "accelerator_memory_bytes,machine_cpu_percent,machine_memory_bytes,"
                          "machine_link_bytes_per_second\n");
    buffer_printf(out, "%s,%s", format_utc(time, run->period->to_ns),
                  format_exact(number, to_seconds(run->last->interval_ns), 6));
    array_each(series, run->series)
        buffer_printf(out, ",%s",
                      isnan(series->latest) ? "" : format_exact(number, series->latest, 2));
    buffer_add_char(out, '\n');
}
