/* Texts in `job_processes` that the rules recognise. Recordings hold them, so they must stay. */
#pragma once

/* In the column `waits_on`. */
#define WAITS_ON_SLEEP "a sleep"

/* In the column `call`: the barriers whose names lack the word "barrier". */
#define ACCELERATE_BARRIER "wait_for_everyone"
#define JAX_BARRIER "sync_global_devices"
