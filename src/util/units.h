/* Quantities as people read and write them. Each format_ function returns `out`. */
#pragma once

#include "util/base.h"

#define NUMBER_SIZE 32

/* Plain digits with at most `decimals` places and no trailing zeros, for programs to read. */
char *format_exact(char out[NUMBER_SIZE], double value, int decimals);
/* Exactly `decimals` places. */
char *format_fixed(char out[NUMBER_SIZE], double value, int decimals);

/* At most five characters: "0", "512", "1.2K", "38.1G", "412G". Steps are 1024. */
char *format_bytes(char out[NUMBER_SIZE], double bytes);
/* At most five characters: "0", "0.5", "9999", "12.3k", "4.0M". Steps are 1000. */
char *format_count(char out[NUMBER_SIZE], double count);
/* "3,112" */
char *format_grouped(char out[NUMBER_SIZE], double count);
/* At most six characters: "80us", "1.2ms", "4.5s", "3m12s", "3h12m", "41d3h". */
char *format_duration(char out[NUMBER_SIZE], double seconds);

/*
 * "1.5", "250ms", "10m", "1h30m", "2 weeks", "6mo", "1y". A bare number is seconds, "m" is minutes,
 * a month is 30 days and a year is 365.
 */
bool parse_duration(const char *string, int64_t *ns);
/* "500K", "1.5G", "64 MiB" or "2gb"; steps are 1024, and a bare number is bytes. */
bool parse_size(const char *string, uint64_t *bytes);
