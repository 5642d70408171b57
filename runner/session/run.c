#include "runner/session/run.h"

#include <errno.h>

#include "base/clock.h"
#include "base/text.h"
#include "network/protocol.h"
#include "runner/host/host.h"
#include "runner/patch/history/history.h"
#include "runner/results/folder.h"
#include "runner/session/recovery.h"
#include "runner/session/run_parts.h"
#include "runner/session/signals.h"

/* A stderr that nobody reads must not keep the job from starting. */
#define PATIENCE_BEFORE_JOB_MS 1000

/* Whoever sent the signal waits five seconds for the exit. */
#define CLEAN_UP_AFTER_SIGNAL_MS 4300
#define SHORTEST_CLEAN_UP_MS 300

bool run_fail(Run *run, const Error *error)
{
    if (signals_cancellation() && error->code == EINTR)
        (void)run_is_going_well(run);
    else if (run->ending.outcome == OUTCOME_ERROR)
        list_add(run->arena, &run->report.warnings, arena_copy(run->arena, error->message));
    else
        run->ending = ending_of_error(run->arena, error);
    return false;
}

bool run_is_going_well(Run *run)
{
    if (signals_cancellation() && !ending_was_imposed(&run->ending))
        run->ending = ending_of_signal(signals_cancellation());
    return run->ending.outcome == OUTCOME_SUCCEEDED;
}

static bool open_results(Run *run, Error *error)
{
    const Policy *policy = run->policy;
    if (!signals_take_over(error) || !(run->loop = loop_create(error)))
        return false;
    recovery_make_room(policy->state_folder);
    if (!run->folder)
        run->folder = run_folder_create(run->arena, policy->state_folder, error);
    if (!run->folder || !(run->staging = run_folder_make_part(run->folder, PART_STAGING, error)))
        return false;
    const char *fallback = arena_format(run->arena, "%s/" STATE_RESULTS "/%s", policy->state_folder,
                                        run_folder_id(run->folder));
    run->results = results_open(run->arena, policy, run->staging, fallback, error);
    return run->results != NULL;
}

bool run_learn_secrets(Run *run, const KnownSecretList *secrets, Error *error)
{
    results_learn_secrets(run->results, secrets);
    const KnownSecretList *known = results_secrets(run->results);
    if (known->count > run->noted_secrets && !recovery_note_secrets(run->folder, known, error))
        return false;
    run->noted_secrets = known->count;
    return true;
}

/* All are made first, so that what cannot be had stops the run before anything starts. */
static bool make_plans(Run *run, Error *error)
{
    const Policy *policy = run->policy;
    Arena *arena = run->arena;
    if (!host_plan(arena, policy, &run->plan, error))
        return false;
    run->report.plan = &run->plan;
    if ((policy->setup &&
         !plan_make_for_stage(arena, policy->setup_policy, &run->plan, &run->setup_plan, error)) ||
        (policy->verify_policy &&
         !plan_make_for_stage(arena, policy->verify_policy, &run->plan, &run->verify_plan, error)))
        return false;
    if (!run_learn_secrets(run, &run->plan.secrets, error) ||
        !run_learn_secrets(run, &run->setup_plan.secrets, error))
        return false;
    list_each (warning, &run->setup_plan.warnings)
        strings_add_unique(arena, &run->plan.warnings, *warning);
    list_each (warning, &run->plan.warnings)
        log_warning("%s", *warning);
    return true;
}

static bool may_inspect(Run *run)
{
    return spec_inspects(&run->plan.network) || spec_inspects(&run->setup_plan.network) ||
           asker_can_ask(run->policy, &run->caller);
}

static bool make_workspace(Run *run, Error *error)
{
    if (may_inspect(run))
        run->plan.network.folder = run_folder_part(run->folder, PART_NETWORK);
    const char *folder = run_folder_make_part(run->folder, PART_WORKSPACE, error);
    run->workspace = folder ? workspace_create(run->arena, &run->plan, folder, error) : NULL;
    if (!run->workspace)
        return false;
    StringList warnings = workspace_warnings(run->workspace);
    list_each (warning, &warnings)
        log_warning("%s", *warning);
    strings_extend(run->arena, &run->plan.warnings, &warnings);
    PatchJob job = run_patch_job(run);
    return history_filter(run->arena, run->plan.files, run->workspace, &job, error) &&
           recovery_arm(run->folder, &run->plan, !run->policy->setup && !run->policy->resume,
                        error);
}

static bool prepare(Run *run)
{
    Error error;
    if (!open_results(run, &error) || !run_check_resumed(run, &error) || !make_plans(run, &error) ||
        !results_begin(run->results, &run->plan, &error) || !make_workspace(run, &error))
        return run_fail(run, &error);
    run->clock_ms = clock_monotonic_ms();
    log_debug("run %s: %s mode, %s, %s workspace", run_folder_id(run->folder),
              mode_name(run->plan.mode), jail_backend_name(run->plan.jail.backend),
              workspace_kind_name(run->plan.workspace));
    return run_settle_base(run) && run_is_going_well(run);
}

Closing run_execute(Run *run, JobDriver *drive, void *context)
{
    run->started_ms = clock_monotonic_ms();
    run->report = (RunReport){.policy = run->policy, .usage = QUOTA_UNMEASURED};
    log_set_patience(PATIENCE_BEFORE_JOB_MS);
    if (prepare(run)) {
        run_set_up(run);
        run_resume(run);
    }
    do {
        run_job(run, drive, context);
        run_quarantine(run);
        run_collect(run);
        run_verify(run);
        run_judge(run);
    } while (run_tries_again(run));
    return run_deliver(run);
}

static int time_for_clean_up(void)
{
    if (!signals_cancellation())
        return -1;
    int left = clock_left(signals_cancellation_ms() + CLEAN_UP_AFTER_SIGNAL_MS);
    return left > SHORTEST_CLEAN_UP_MS ? left : SHORTEST_CLEAN_UP_MS;
}

void run_clean_up(Run *run)
{
    Error error;
    loop_free(&run->loop);
    if (run->folder && run->must_keep_folder)
        run_folder_keep(run->folder);
    else if (run->folder && !recovery_discard(run->folder, time_for_clean_up(), &error))
        log_warning("%s; `sbx-run gc --state-dir %s` tries again", error.message,
                    text_shell_quote(run->arena, run->policy->state_folder));
}

const char *run_start_folder(const Run *run)
{
    return workspace_job_path(run->workspace, run->arena, run->policy->start_folder);
}
