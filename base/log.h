/* The one module that prints messages: lines on stderr that start with "sbx-run:".
 * Control characters are escaped, so text from a job cannot drive the terminal or a CI runner. */
#pragma once

#include "base/error.h"
#include "base/known_secret.h"

typedef enum {
    LOG_QUIET,
    LOG_NORMAL,
    LOG_VERBOSE,
} LogLevel;

void log_set_level(LogLevel level);

/* Drops lines once stderr has been full for this long. Negative, the default, waits for ever. */
void log_set_patience(int milliseconds);

/* Says whether others left stderr in the middle of a line, which the next message then ends. */
void log_set_mid_line(bool mid_line);

/* No later message holds one of these. They are copied. */
void log_hide_secrets(const KnownSecretList *secrets);

void log_warning(const char *format, ...) PRINTF_LIKE(1, 2); /* "warning: ...", even with -q */
void log_notice(const char *format, ...) PRINTF_LIKE(1, 2);  /* even with -q */
void log_info(const char *format, ...) PRINTF_LIKE(1, 2);    /* not with -q */
void log_debug(const char *format, ...) PRINTF_LIKE(1, 2);   /* only with -v */

/* Why the command fails. These print even with -q, and keep the text for log_conclude(). */
void log_error(const Error *error);
void log_cause(const char *format, ...) PRINTF_LIKE(1, 2);
void log_keep_cause(const char *text); /* prints nothing, for what is said in another way */

/* Whether this is a step of GitHub Actions, whose runner obeys commands in the output. */
bool log_is_read_by_github(void);

/* For the main() of a command; returns `status`. There, the causes of a failure become one
 * annotation, which the workflow's page shows. */
int log_conclude(int status);
