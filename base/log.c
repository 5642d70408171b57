#include "base/log.h"

#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/fd.h"
#include "base/text.h"

/* The least that POSIX lets a pipe that polls as writable take without blocking. */
#define SAFE_WRITE_SIZE 512

/* GitHub keeps no more of one. */
#define LONGEST_ANNOTATION 4096

/* There is one stderr, so there is one of these. */
static struct {
    LogLevel level;
    int patience_ms;
    bool mid_line;
    Arena arena;
    KnownSecretList secrets;
    Buffer annotation; /* the causes so far, escaped */
} stderr_log = {.level = LOG_NORMAL, .patience_ms = -1};

void log_set_level(LogLevel level)
{
    stderr_log.level = level;
}

void log_set_patience(int milliseconds)
{
    stderr_log.patience_ms = milliseconds;
}

void log_set_mid_line(bool mid_line)
{
    stderr_log.mid_line = mid_line;
}

void log_hide_secrets(const KnownSecretList *secrets)
{
    known_secrets_extend(&stderr_log.arena, &stderr_log.secrets, secrets);
}

static void write_line(const Buffer *line)
{
    Error ignored;
    for (size_t done = 0; done < line->size;) {
        size_t size = line->size - done;
        if (stderr_log.patience_ms >= 0 && size > SAFE_WRITE_SIZE)
            size = SAFE_WRITE_SIZE;
        if (!fd_wait(STDERR_FILENO, POLLOUT, stderr_log.patience_ms)) {
            stderr_log.patience_ms = 0;
            return;
        }
        if (!fd_write_all(STDERR_FILENO, line->data + done, size, &ignored))
            return;
        done += size;
    }
}

static void print_line(const char *start, const char *text)
{
    AUTO_BUFFER Buffer line = {0};
    buffer_format(&line, "%s%s%s\n", stderr_log.mid_line ? "\n" : "", start, text);
    stderr_log.mid_line = false;
    write_line(&line);
}

static const char *cleaned(Arena *arena, const char *text)
{
    return text_printable(arena, known_secrets_redact_text(arena, &stderr_log.secrets, text));
}

static void print(const char *label, const char *text)
{
    AUTO_ARENA Arena arena = {0};
    print_line(arena_format(&arena, "sbx-run: %s", label), cleaned(&arena, text));
}

PRINTF_LIKE(3, 0)
static void print_at(LogLevel level, const char *label, const char *format, va_list values)
{
    if (stderr_log.level < level)
        return;
    AUTO_BUFFER Buffer text = {0};
    buffer_format_list(&text, format, values);
    print(label, buffer_text(&text));
}

/* The runner decodes %0A, %0D and %25, and the text may quote the job. */
void log_keep_cause(const char *text)
{
    AUTO_ARENA Arena arena = {0};
    Buffer *annotation = &stderr_log.annotation;
    if (annotation->size >= LONGEST_ANNOTATION)
        return;
    if (annotation->size > 0)
        buffer_add_text(annotation, "%0A");
    for (const char *next = cleaned(&arena, text); *next; next++) {
        buffer_add_char(annotation, *next);
        if (*next == '%')
            buffer_add_text(annotation, "25");
    }
}

void log_cause(const char *format, ...)
{
    AUTO_BUFFER Buffer text = {0};
    va_list values;
    va_start(values, format);
    buffer_format_list(&text, format, values);
    va_end(values);
    print("", buffer_text(&text));
    log_keep_cause(buffer_text(&text));
}

void log_error(const Error *error)
{
    log_cause("%s", error->message);
    if (error->fix[0])
        log_cause("fix: %s", error->fix);
}

bool log_is_read_by_github(void)
{
    return text_equal(getenv("GITHUB_ACTIONS"), "true");
}

int log_conclude(int status)
{
    if (status != 0 && stderr_log.annotation.size > 0 && log_is_read_by_github())
        print_line("::error title=sbx-run::", buffer_text(&stderr_log.annotation));
    return status;
}

#define DEFINE_LOG_FUNCTION(name, level, label)                                                    \
    void name(const char *format, ...)                                                             \
    {                                                                                              \
        va_list values;                                                                            \
        va_start(values, format);                                                                  \
        print_at(level, label, format, values);                                                    \
        va_end(values);                                                                            \
    }

DEFINE_LOG_FUNCTION(log_warning, LOG_QUIET, "warning: ")
DEFINE_LOG_FUNCTION(log_notice, LOG_QUIET, "")
DEFINE_LOG_FUNCTION(log_info, LOG_NORMAL, "")
DEFINE_LOG_FUNCTION(log_debug, LOG_VERBOSE, "")
