/* The message above the footer. */
#include "ui/state/ui_state.h"

#define MESSAGE_DURATION (4 * SECOND)

static void set_message(struct ui *ui, enum style style, int64_t until_ns, const char *format,
                        va_list arguments) __attribute__((format(printf, 4, 0)));

static void set_message(struct ui *ui, enum style style, int64_t until_ns, const char *format,
                        va_list arguments)
{
    vsnprintf(ui->message, sizeof ui->message, format, arguments);
    ui->message_style = style;
    ui->message_until_ns = until_ns;
}

void ui_say(struct ui *ui, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_message(ui, STYLE_ACCENT, monotonic_ns() + MESSAGE_DURATION, format, arguments);
    va_end(arguments);
}

void ui_notice(struct ui *ui, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_message(ui, STYLE_ACCENT, INT64_MAX, format, arguments);
    va_end(arguments);
}

void ui_warn(struct ui *ui, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_message(ui, STYLE_WARNING, INT64_MAX, format, arguments);
    va_end(arguments);
}

struct key_name ui_key_name(const struct ui *ui, enum action action)
{
    return keymap_name(ui->keymap, action);
}
