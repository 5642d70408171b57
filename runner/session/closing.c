#include "runner/session/closing.h"

static void add_cause(Arena *arena, Closing *closing, const char *cause, const char *fix)
{
    if (cause)
        strings_add_unique(arena, &closing->notices, arena_copy(arena, cause));
    if (fix && *fix)
        list_add(arena, &closing->notices, arena_format(arena, "fix: %s", fix));
}

Closing closing_of_report(Arena *arena, const RunReport *report)
{
    Closing closing = {.outcome = report->outcome, .exit_code = report->exit_code};
    strings_extend(arena, &closing.warnings, &report->warnings);
    if (report->changes)
        strings_extend(arena, &closing.warnings, &report->changes->warnings);
    list_each (rejection, &report->rejections)
        list_add(arena, &closing.notices, arena_format(arena, "rejected: %s", *rejection));
    if (report->outcome != OUTCOME_REJECTED)
        add_cause(arena, &closing, report->cause, report->fix);
    return closing;
}

void closing_add_error(Arena *arena, Closing *closing, const Error *error)
{
    closing->outcome = OUTCOME_ERROR;
    closing->exit_code = EXIT_OWN_FAULT;
    add_cause(arena, closing, error->message, error->fix);
}

void closing_redact(Arena *arena, Closing *closing, const KnownSecretList *secrets)
{
    StringList *parts[] = {&closing->warnings, &closing->notices, &closing->summary};
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++)
        list_each (line, parts[i])
            *line = known_secrets_redact_text(arena, secrets, *line);
}

void closing_print(const Closing *closing)
{
    list_each (line, &closing->warnings)
        log_warning("%s", *line);
    AUTO_ARENA Arena arena = {0};
    log_keep_cause(
        arena_format(&arena, "%s (exit %d)", outcome_name(closing->outcome), closing->exit_code));
    list_each (line, &closing->notices)
        log_cause("%s", *line);
    list_each (line, &closing->summary)
        log_info("%s", *line);
}
