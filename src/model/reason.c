#include "model/reason.h"

void reason_set(struct reason *reason, enum reason_code code, const char *format, ...)
{
    char sentence[SENTENCE_SIZE]; /* an argument may be the reason's earlier sentence */
    FORMAT_ARGUMENTS(sentence, format);
    reason->code = code;
    memcpy(reason->sentence, sentence, strlen(sentence) + 1);
    reason->fix[0] = '\0';
}

void reason_set_fix(struct reason *reason, const char *format, ...)
{
    FORMAT_ARGUMENTS(reason->fix, format);
}
