/*
 * Why a value is missing. The back end that knows the cause gives a code for programs, a sentence
 * for people, and the command that removes the cause. No code may search a sentence for words.
 */
#pragma once

#include "util/base.h"

enum reason_code {
    REASON_NONE,          /* nothing is missing */
    REASON_RECORDED,      /* from a recording, which stores only the sentence */
    REASON_NOT_REQUESTED, /* nobody asked for the value; this is not a fault */
    REASON_PENDING,       /* a later sample will have the value */
    REASON_NEEDS_ROOT,    /* this user may not read the value, but root may */
    REASON_DENIED,        /* a security policy, or a missing capability, denies even root */
    REASON_HIDDEN,        /* /proc is mounted with hidepid */
    REASON_NAMESPACE,     /* hwtop is in a container, and the value is outside it */
    REASON_SYSROOT,       /* only a running kernel has the value, and --sysroot is only files */
    REASON_DISABLED,      /* a sysctl, boot option, mount or setting has switched it off */
    REASON_OLD_KERNEL,    /* a newer kernel has the value */
    REASON_UNSUPPORTED,   /* this hardware, driver or build cannot give the value */
    REASON_NOT_INSTALLED, /* a driver or library is missing */
    REASON_UNREADABLE,    /* a read failed, or gave something unexpected */
    REASON_TIMED_OUT,     /* a read has not returned */
    REASON_LIMIT,         /* a limit or a shortage left something out */
};

#define SENTENCE_SIZE 512
#define FIX_SIZE 256

/* A plain value that needs no freeing. A zeroed one means that nothing is missing. */
struct reason {
    enum reason_code code;
    char sentence[SENTENCE_SIZE];
    char fix[FIX_SIZE]; /* a shell command; empty if no command helps */
};

/* Sets the code and the sentence, and clears the fix. */
void reason_set(struct reason *reason, enum reason_code code, const char *format, ...)
    PRINTF_LIKE(3);
void reason_set_fix(struct reason *reason, const char *format, ...) PRINTF_LIKE(2);
