/* --attempts, and what the job is told of the work that it finds.
 *
 * A later attempt gets the very workspace that the last one left. One made from the sealed change
 * would lack what sealing withheld or ignored, and a run that was rejected for such lost work would
 * then pass without it. */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "quota/disk.h"
#include "runner/results/fields.h"
#include "runner/session/progress.h"
#include "runner/session/recovery.h"
#include "runner/session/run_parts.h"
#include "runner/session/signals.h"

#define MOST_CAUSES 20

void run_set_feedback(Run *run, const char *start, const StringList *causes, const char *log_end)
{
    const StepResult *unpatched = &run->report.unpatched;
    AUTO_BUFFER Buffer text = {0};
    buffer_format(&text, "%s\n", start);
    for (size_t i = 0; i < causes->count && i < MOST_CAUSES; i++)
        buffer_format(&text, "- %s\n", causes->items[i]);
    if (causes->count > MOST_CAUSES)
        buffer_format(&text, "- and %zu more\n", causes->count - MOST_CAUSES);
    if (log_end && run->policy->verify)
        buffer_format(&text, "\nThe verification is:\n%s\n", run->policy->verify);
    if (log_end && unpatched->ran && unpatched->outcome == OUTCOME_FAILED)
        buffer_add_text(&text, "\nIt fails without the patch too.\n");
    if (log_end && *log_end)
        buffer_format(&text, "\nThe end of the verification's log:\n%s\n", log_end);
    /* An agent may refuse a prompt that is not UTF-8. */
    json_auto_t *clean = value_of_text(results_secrets(run->results), buffer_text(&text));
    run->feedback = arena_copy(run->arena, json_string_value(clean));
}

/* The job may end halfway through undoing this work. */
bool run_set_change_aside(Run *run, const Changes *changes, Error *error)
{
    bool has_work = changes->files.count + changes->commits.count + changes->side_work.count > 0;
    return results_set_change_aside(run->results, has_work && changes->secrets.count == 0, error);
}

/* --disk holds for all attempts together. */
static uint64_t disk_spent(Run *run)
{
    if (run->policy->attempts == 1 || !run->policy->limits.disk_bytes)
        return 0;
    StringList folders = workspace_growing_folders(run->workspace);
    uint64_t bytes = disk_usage(&folders, UINT64_MAX, clock_deadline(-1));
    if (run->report.attempts.count == 1)
        run->disk_before_job = bytes;
    return bytes > run->disk_before_job ? bytes - run->disk_before_job : 0;
}

static bool describe_attempt(Run *run, JobAttempt *attempt, Error *error)
{
    Arena *arena = run->arena;
    attempt->disk_spent = disk_spent(run);
    strings_add(arena, &attempt->variables,
                arena_format(arena, "SBX_ATTEMPT=%zu", run->report.attempts.count));
    if (!policy_gives_feedback(run->policy))
        return true;
    attempt->shown = run_folder_part(run->folder, PART_FEEDBACK);
    const char *file = path_join(arena, attempt->shown, "feedback.txt");
    const char *text = run->feedback ? run->feedback : "";
    strings_add(arena, &attempt->variables, arena_format(arena, "SBX_FEEDBACK=%s", file));
    return folder_make(AT_FDCWD, attempt->shown, 0700, error) &&
           file_write(AT_FDCWD, file, text, strlen(text), 0600, error);
}

bool run_begin_attempt(Run *run, JobAttempt *attempt)
{
    RunReport *report = &run->report;
    if (!run_is_going_well(run))
        return false;
    /* As `gc` would report it. */
    list_add(run->arena, &report->attempts,
             (Attempt){.outcome = OUTCOME_ERROR, .exit_code = EXIT_OWN_FAULT});
    results_note_attempts(run->results, report);
    results_log_attempt(run->results, report->attempts.count);
    run->attempt_began_ms = clock_monotonic_ms();
    if (run->policy->attempts > 1 && run->policy->command.count > 0)
        progress_heading("attempt %zu of %" PRIu64, report->attempts.count, run->policy->attempts);
    Error error;
    *attempt = (JobAttempt){0};
    return describe_attempt(run, attempt, &error) || run_fail(run, &error);
}

static void record_attempt(Run *run)
{
    RunReport *report = &run->report;
    report->attempts.items[report->attempts.count - 1] = (Attempt){
        .outcome = run->ending.outcome,
        .exit_code = run->ending.exit_code,
        .cause = run->ending.cause,
        .rejections = report->rejections,
        .wall_ms = (uint64_t)(clock_monotonic_ms() - run->attempt_began_ms),
        .verify = report->verify,
        .files = run->changes.files.count,
    };
    results_note_attempts(run->results, report);
}

/* Why a rejected job that has attempts left gets none of them, or NULL. */
static const char *obstacle(const Run *run)
{
    const Policy *policy = run->policy;
    if (run->changes.secrets.count > 0)
        return "the job's work holds a secret";
    if (policy->fail_on_denied && run_first_refusal(run))
        return "the job cannot take back what was refused";
    if (policy->timeout_ms && clock_left(run->clock_ms + (int64_t)policy->timeout_ms) == 0)
        return "the time of --timeout is up";
    return NULL;
}

static const char *failed_log_end(const RunReport *report)
{
    const StepResult *step =
        report->verify.ran ? &report->verify : &report->verification.setup_again;
    if (!step->ran || step->outcome == OUTCOME_SUCCEEDED)
        return NULL;
    return step->log_end ? step->log_end : "";
}

static bool prepare_next(Run *run)
{
    RunReport *report = &run->report;
    list_each (rejection, &report->rejections)
        log_info("rejected: %s", *rejection);
    run_set_feedback(run,
                     arena_format(run->arena,
                                  "Attempt %zu of %" PRIu64
                                  " was rejected. Its work is still in the "
                                  "workspace. Go on from there, and mend this:",
                                  report->attempts.count, run->policy->attempts),
                     &report->rejections, failed_log_end(report));
    Error error;
    if (!workspace_return_to_job(run->workspace, &error) ||
        !run_set_change_aside(run, &run->changes, &error)) {
        run->must_keep_folder = true;
        error_wrap(&error, "cannot prepare another attempt");
        return run_fail(run, &error);
    }
    run->ending = (Ending){0};
    run->changes = (Changes){0};
    report->changes = NULL;
    report->rejections = (StringList){0};
    report->verify = (StepResult){0};
    report->verification = (Verification){0};
    return true;
}

bool run_tries_again(Run *run)
{
    const Policy *policy = run->policy;
    size_t made = run->report.attempts.count;
    if (made == 0)
        return false;
    record_attempt(run);
    bool is_session = policy->command.count == 0;
    if (run->ending.outcome != OUTCOME_REJECTED || made >= policy->attempts || is_session ||
        run->must_keep_folder)
        return false;
    const char *why = obstacle(run);
    if (!why && signals_cancellation()) {
        run->ending = ending_of_signal(signals_cancellation());
        return false;
    }
    if (why)
        list_add(run->arena, &run->report.warnings,
                 arena_format(run->arena, "there is no other attempt, since %s", why));
    return !why && prepare_next(run);
}
