#include "runner/results/results.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "runner/results/bounded_log.h"
#include "runner/results/delivery.h"
#include "runner/results/earlier.h"
#include "runner/results/folder.h"
#include "runner/results/last_result.h"
#include "runner/results/recovery.h"
#include "runner/results/suggestion.h"
#include "runner/results/timeline.h"
#include "runner/results/views.h"

#define SHORTEST_SECRET_IN_ANY_CASE 16

enum {
    LOG_OF_NETWORK = LOG_OF_UNPATCHED + 1,
    LOG_OF_COMMANDS,
    LOG_OF_TIMELINE,
    LOG_COUNT,
};

struct Results {
    Arena *arena;
    const Policy *policy;
    const char *fallback;
    const char *out; /* NULL if the results go to the fallback */
    bool replaces_resumed;
    int staging;
    int folder; /* -1 until the fallback is needed, without --out */
    KnownSecretList secrets;
    BoundedLog logs[LOG_COUNT];
    int64_t started_unix_ms;
    LIST(StageRecord) stages;
    char closing_words[MODEL_EVENT_MOST_TEXT + 1];
    bool words_had_tools; /* unlike the answer to a side request, such as for a title */
};

static void prepare_logs(Results *results)
{
    static const char *const NAMES[LOG_COUNT] = {
        [LOG_OF_JOB] = RESULT_OUTPUT,
        [LOG_OF_SETUP] = RESULT_SETUP_OUTPUT,
        [LOG_OF_VERIFY] = RESULT_VERIFY_OUTPUT,
        [LOG_OF_NETWORK] = RESULT_NETWORK,
        [LOG_OF_COMMANDS] = RESULT_COMMANDS,
        [LOG_OF_TIMELINE] = RESULT_TIMELINE,
        [LOG_OF_UNPATCHED] = RESULT_UNPATCHED_OUTPUT,
    };
    for (size_t i = 0; i < LOG_COUNT; i++)
        results->logs[i] = (BoundedLog){
            .folder = results->staging, .name = NAMES[i], .json_lines = i >= LOG_OF_NETWORK};
}

static bool open_folder(Results *results, const char *path, Error *error)
{
    results->folder = result_folder_open(results->arena, path, results->policy->checkout, error);
    if (results->folder < 0)
        return false;
    struct stat ours, resumed;
    results->replaces_resumed = results->policy->resume && fstat(results->folder, &ours) == 0 &&
                                stat(results->policy->resume, &resumed) == 0 &&
                                ours.st_dev == resumed.st_dev && ours.st_ino == resumed.st_ino;
    return results->replaces_resumed ||
           earlier_result_make_way(results->arena, results->folder, path,
                                   results->policy->state_folder, error) ||
           error_wrap(error, "cannot put results in %s", path);
}

Results *results_open(Arena *arena, const Policy *policy, const char *staging, const char *fallback,
                      Error *error)
{
    Results *results = arena_alloc(arena, sizeof *results);
    *results = (Results){.arena = arena, .policy = policy, .fallback = fallback, .folder = -1};
    results->started_unix_ms = clock_unix_ms();
    results->out = policy->out;
    results->staging = open(staging, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (results->staging < 0) {
        error_errno(error, "cannot open %s", staging);
        return NULL;
    }
    if (policy->out && !open_folder(results, policy->out, error)) {
        fd_close(&results->staging);
        fd_close(&results->folder);
        return NULL;
    }
    prepare_logs(results);
    /* An empty timeline tells a quiet run from one that kept none. Its first line tries again. */
    Error unmade;
    if (policy->timeline && !bounded_log_open(&results->logs[LOG_OF_TIMELINE], &unmade))
        log_debug(RESULT_TIMELINE ": %s", unmade.message);
    /* A run that never gets a plan has a report too. */
    KnownSecretList secrets = {0};
    known_secrets_extend(arena, &secrets, &policy->secrets);
    plan_learn_secrets(arena, &secrets, &policy->caller_environment);
    results_learn_secrets(results, &secrets);
    return results;
}

static void set_stages(const Results *results, json_t *report)
{
    json_t *stages = json_array();
    list_each (stage, &results->stages)
        json_array_append_new(stages, report_of_stage(&results->secrets, stage));
    json_object_set_new(report, "stages", stages);
}

static json_t *build_report(const Results *results, const RunReport *run)
{
    json_t *report = report_build(&results->secrets, path_name(results->fallback), run);
    report_set_closing_words(report, &results->secrets, results->closing_words);
    json_object_set_new(report, "started_at", value_of_time(results->started_unix_ms));
    set_stages(results, report);
    return report;
}

bool results_begin(Results *results, const Plan *plan, Error *error)
{
    RunReport if_killed = {
        .policy = results->policy,
        .plan = plan,
        .confined = true,
        .outcome = OUTCOME_ERROR,
        .exit_code = EXIT_OWN_FAULT,
        .cause = "sbx-run ended before it had written its results; gc recovered these",
        .usage = QUOTA_UNMEASURED,
    };
    json_auto_t *report = build_report(results, &if_killed);
    json_object_set_new(json_object_get(report, "usage"), "wall_seconds", json_null());
    return recovery_note(results->staging, results->policy, results->fallback, report, error) ||
           error_wrap(error, "cannot prepare the results");
}

/* A pty puts a carriage return before each line feed. */
static const char *as_on_terminal(Arena *arena, const char *value)
{
    AUTO_BUFFER Buffer text = {0};
    for (; *value; value++) {
        if (*value == '\n')
            buffer_add_char(&text, '\r');
        buffer_add_char(&text, *value);
    }
    return arena_copy(arena, buffer_text(&text));
}

/* As in the arguments of a tool call. NULL for a value that JSON cannot hold. */
static const char *as_in_json(Arena *arena, const char *value)
{
    json_auto_t *string = json_string(value);
    if (!string)
        return NULL;
    AUTO_BUFFER Buffer quoted = {0};
    value_write(string, false, &quoted);
    return arena_copy_bytes(arena, quoted.data + 1, quoted.size - strlen("\"\"\n"));
}

/* The proxy reports hosts in lower case. NULL for a value that could then be an ordinary word. */
static const char *as_in_host(Arena *arena, const char *value)
{
    char *lower = arena_copy(arena, value);
    for (char *byte = lower; *byte; byte++) {
        if (!isalnum((unsigned char)*byte) && !strchr("-_.", *byte))
            return NULL;
        *byte = (char)tolower((unsigned char)*byte);
    }
    return strlen(lower) >= SHORTEST_SECRET_IN_ANY_CASE ? lower : NULL;
}

void results_learn_secrets(Results *results, const KnownSecretList *secrets)
{
    AUTO_ARENA Arena scratch = {0};
    list_each (secret, secrets) {
        if (secret->size < SHORTEST_SECRET)
            continue;
        const char *spellings[] = {secret->value, as_on_terminal(&scratch, secret->value),
                                   as_in_json(&scratch, secret->value),
                                   as_in_host(&scratch, secret->value)};
        for (size_t i = 0; i < ARRAY_COUNT(spellings); i++)
            known_secrets_add(results->arena, &results->secrets, secret->name, spellings[i]);
    }
    log_hide_secrets(&results->secrets);
}

const KnownSecretList *results_secrets(const Results *results)
{
    return &results->secrets;
}

void results_log_output(Results *results, OutputLog log, const void *bytes, size_t size)
{
    bounded_log_add(&results->logs[log], bytes, size);
}

static void log_line(BoundedLog *log, const json_t *value)
{
    AUTO_BUFFER Buffer line = {0};
    value_write(value, false, &line);
    bounded_log_add(log, line.data, line.size);
}

void results_log_network(Results *results, const NetworkDecision *decision)
{
    json_auto_t *line = report_of_decision(&results->secrets, decision);
    log_line(&results->logs[LOG_OF_NETWORK], line);
    if (decision->allowed || !results->policy->timeline)
        return;
    json_auto_t *refusal = timeline_of_refused_request(&results->secrets, decision);
    log_line(&results->logs[LOG_OF_TIMELINE], refusal);
}

void results_log_command(Results *results, const CommandRecord *record)
{
    json_auto_t *line = report_of_command(&results->secrets, record);
    log_line(&results->logs[LOG_OF_COMMANDS], line);
    if (!text_equal(record->verdict, "denied") || !results->policy->timeline)
        return;
    json_auto_t *refusal = timeline_of_refused_command(&results->secrets, record);
    log_line(&results->logs[LOG_OF_TIMELINE], refusal);
}

/* Only gc would miss it, so a failure does not stop the run. */
static void note_for_recovery(Results *results, RecoveryUpdate update, const json_t *fields)
{
    Error error;
    if (!recovery_update(results->staging, update, fields, &error))
        log_debug("%s", error.message);
}

void results_log_model(Results *results, const ModelEvent *event)
{
    if (!results->policy->timeline)
        return;
    json_auto_t *line = timeline_of_event(&results->secrets, event);
    log_line(&results->logs[LOG_OF_TIMELINE], line);
    const char *words = field_text(line, "text");
    if (event->kind != MODEL_SAID || !words[strspn(words, " \t\r\n")] ||
        (results->words_had_tools && !event->offered_tools))
        return;
    results->words_had_tools = event->offered_tools;
    snprintf(results->closing_words, sizeof results->closing_words, "%s", words);
    json_auto_t *fields = json_object();
    report_set_closing_words(fields, &results->secrets, results->closing_words);
    note_for_recovery(results, UPDATE_OF_WORDS, fields);
}

void results_log_stage(Results *results, const StageRecord *record)
{
    list_add(results->arena, &results->stages, *record);
    json_auto_t *fields = json_object();
    set_stages(results, fields);
    note_for_recovery(results, UPDATE_OF_STAGES, fields);
}

void results_note_usage(Results *results, const ModelTraffic *traffic)
{
    json_auto_t *fields = json_object();
    report_set_model(fields, &results->secrets, traffic);
    note_for_recovery(results, UPDATE_OF_USAGE, fields);
}

void results_note_attempts(Results *results, const RunReport *run)
{
    json_auto_t *fields = json_object();
    report_set_attempts(fields, &results->secrets, run);
    note_for_recovery(results, UPDATE_OF_ATTEMPTS, fields);
}

void results_log_attempt(Results *results, size_t number)
{
    if (!results->policy->timeline || results->policy->attempts < 2)
        return;
    json_auto_t *line = timeline_of_attempt(number);
    log_line(&results->logs[LOG_OF_TIMELINE], line);
}

static bool keep_as(int staging, const char *name, const char *kept, Error *error)
{
    if (renameat(staging, name, staging, kept) == 0)
        return true;
    return errno == ENOENT ? tree_remove(staging, kept, error)
                           : error_errno(error, "cannot keep %s", name);
}

bool results_set_change_aside(Results *results, bool keep, Error *error)
{
    static const char *const sealed[] = {RESULT_PATCH, RESULT_BUNDLE, RESULT_TREE_BUNDLE,
                                         RESULT_ORIGINALS};
    if (keep && !(keep_as(results->staging, RESULT_PATCH, RESULT_PREVIOUS_PATCH, error) &&
                  keep_as(results->staging, RESULT_BUNDLE, RESULT_PREVIOUS_BUNDLE, error)))
        return false;
    for (size_t i = 0; i < ARRAY_COUNT(sealed); i++)
        if (!tree_remove(results->staging, sealed[i], error))
            return false;
    return true;
}

/* Closes all, and reports the last failure. */
static bool close_logs(Results *results, Error *error)
{
    bool closed = true;
    for (size_t i = 0; i < LOG_COUNT; i++)
        if (!bounded_log_close(&results->logs[i], error))
            closed = false;
    return closed;
}

static bool worth_keeping(const Results *results, const RunReport *run)
{
    const Changes *changes = run->changes;
    if (changes && changes->files.count + changes->withheld.count + changes->commits.count +
                           changes->side_work.count >
                       0)
        return true;
    return results->policy->out || run->traffic.denied.count > 0 || run->quarantined.count > 0 ||
           run->model.total.requests > 0 ||
           (run->confined && results->policy->network.rules.learn) ||
           file_exists(results->staging, RESULT_ARTIFACTS);
}

/* Says so in the folder and in the note for gc, as far as there is room: the caller already has
 * the failure that matters. */
static void record_failure(Results *results, json_t *report, const Error *failure)
{
    report_set_error(report, &results->secrets, failure->message, failure->fix);
    Error secondary;
    if (!recovery_note(results->staging, results->policy, results->fallback, report, &secondary))
        log_debug("%s", secondary.message);
    Delivery delivery = {.folder = results->folder, .staging = results->staging, .report = report};
    if (results->folder >= 0 && !deliver_report(&delivery, &secondary))
        log_debug("%s", secondary.message);
}

static bool deliver(Results *results, json_t *report, Error *error)
{
    if (results->folder < 0 && !open_folder(results, results->fallback, error))
        return false;
    if (results->replaces_resumed && !result_folder_clear(results->folder, error))
        return false;
    json_auto_t *suggestion =
        suggest_settings(report, &results->policy->network.rules, &results->secrets);
    Delivery delivery = {
        .folder = results->folder,
        .staging = results->staging,
        .report = report,
        .suggestion = suggestion,
        .secrets = &results->secrets,
    };
    return deliver_all(&delivery, error);
}

static const char *folder_path(const Results *results)
{
    return results->out ? results->out : results->fallback;
}

static bool can_go_on(const RunReport *run)
{
    const Changes *changes = run->changes;
    return (run->outcome == OUTCOME_TIMED_OUT || run->outcome == OUTCOME_OUT_OF_BUDGET) &&
           changes && changes->secrets.count == 0 &&
           changes->files.count + changes->commits.count + changes->side_work.count > 0;
}

static void tell_folder(Arena *arena, const RunReport *run, const char *path, StringList *summary)
{
    if (can_go_on(run))
        strings_add(arena, summary,
                    arena_format(arena,
                                 "to go on from this work, run the job again with --resume %s",
                                 text_shell_quote(arena, path)));
    strings_add(arena, summary, arena_format(arena, "results: %s", path));
}

bool results_finish(Results *results, const RunReport *run, StringList *summary, Error *error)
{
    Arena *arena = results->arena;
    bool logs_closed = close_logs(results, error);
    bool is_kept = worth_keeping(results, run);
    if (results->replaces_resumed && !(run->resumed_id && run->changes)) {
        log_warning("%s is left as it was, since this run's result lacks its work", results->out);
        fd_close(&results->folder);
        results->out = NULL;
        results->replaces_resumed = false;
    }
    const char *path = folder_path(results);
    json_auto_t *report = build_report(results, run);
    *summary = view_closing_lines(arena, report, path);
    StringList of_network = report_network_warnings(arena, &run->traffic);
    strings_extend(arena, summary, &of_network);
    if (!is_kept)
        return true;
    if (!logs_closed) {
        log_warning("%s", error->message);
        json_array_append_new(json_object_get(report, "warnings"),
                              value_of_text(&results->secrets, error->message));
    }
    bool delivered = deliver(results, report, error);
    last_result_note(results->policy->state_folder, results->policy->checkout, path, report);
    if (delivered) {
        tell_folder(arena, run, path, summary);
        fd_close(&results->folder);
        return true;
    }
    error_wrap(error, "the results in %s are not complete", path);
    if (run->confined)
        error_fix(
            error,
            "the work is kept: make room or mend the folder, then run `sbx-run gc --state-dir %s`",
            text_shell_quote(results->arena, results->policy->state_folder));
    else
        error_fix(error, "the job did not start: make room or mend the folder, then run it again");
    if (run->changes &&
        run->changes->cut_short) /* gc makes another patch, and must describe that */
        json_object_set_new(report, "changes", json_null());
    record_failure(results, report, error);
    fd_close(&results->folder);
    return false;
}

bool results_of_failed_start(Arena *arena, const Policy *policy, const char *staging,
                             const Error *cause, int signal, Error *error)
{
    RunReport run = {
        .policy = policy,
        .outcome = signal ? OUTCOME_CANCELLED : OUTCOME_ERROR,
        .exit_code = signal ? 128 + signal : EXIT_OWN_FAULT,
        .cause = cause->message,
        .fix = cause->fix,
    };
    /* The run's folder gives the id; as a fallback it is never used, since nothing is kept. */
    Results *results = results_open(arena, policy, staging, path_parent(arena, staging), error);
    return results && results_finish(results, &run, &(StringList){0}, error);
}
