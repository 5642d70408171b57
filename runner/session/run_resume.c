/* --resume, as the run sees it: the earlier work goes into the workspace, and the job is made ready
 * for it. runner/resume/ reads the result. */
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/sorted.h"
#include "base/text.h"
#include "runner/results/folder.h"
#include "runner/resume/resume.h"
#include "runner/session/progress.h"
#include "runner/session/recovery.h"
#include "runner/session/run_parts.h"
#include "runner/session/setup_again.h"
#include "runner/session/signals.h"

/* For the person and for the job. */
static void warn(Run *run, Resumption *earlier, const char *text)
{
    strings_add(run->arena, &earlier->warnings, text);
}

static bool seal(Run *run, Changes *changes, Error *error)
{
    PatchJob job = run_patch_job(run);
    job.artifacts = (StringList){0};
    return patch_collect(run->arena, run->workspace, &job, changes, error);
}

/* Where the checkout's own links put them, as `.claude -> shared` does. Relative and sorted. */
static StringList linked_settings(Arena *arena, const Policy *policy, const Setting *agent)
{
    const char *const folders[] = {policy->checkout, policy->start_folder};
    StringList found = {0};
    for (size_t i = 0; i < ARRAY_COUNT(folders); i++) {
        list_each (place, &agent->settings_paths) {
            const char *top = path_resolve(arena, folders[i], *place);
            const char *inside = path_relative(top, policy->checkout);
            StringList names = {0};
            Error no_folder;
            strings_add(arena, &found, inside);
            if (!inside || !folder_list(arena, AT_FDCWD, top, &names, &no_folder))
                continue;
            list_each (name, &names)
                strings_add(arena, &found,
                            path_relative(path_resolve(arena, top, *name), policy->checkout));
        }
    }
    strings_sort_unique(&found);
    return found;
}

static const char *first_setting(const Run *run, const Setting *agent, const StringList *patched)
{
    StringList linked = linked_settings(run->arena, run->policy, agent);
    list_each (path, patched) {
        AUTO_ARENA Arena arena = {0};
        const char *closed = arena_format(&arena, "/%s/", *path);
        if (sorted_covers(&linked, *path))
            return *path;
        list_each (place, &agent->settings_paths)
            if (strcasestr(closed, arena_format(&arena, "/%s/", *place)))
                return *path;
    }
    return NULL;
}

/* Such a file is work, and stays in the change. But the agent would run its hooks unasked. */
static bool keep_settings_from_agent(Run *run, const StringList *patched, Error *error)
{
    Arena *arena = run->arena;
    StringList *command = &run->plan.command;
    list_each (agent, &run->policy->settings->values[KEY_AGENTS]) {
        const char *path = first_setting(run, agent, patched);
        const char *name = path_name(agent->command.items[0]);
        if (!path)
            continue;
        if (agent->without_settings.count == 0 || command->count == 0 ||
            !text_equal(path_name(command->items[0]), name)) {
            error_set(error, "it changes %s, which %s would obey as its settings", path, name);
            return error_fix(
                error, "review that change, commit it in the checkout and resume again%s",
                agent->without_settings.count ? "; or start the agent with --task" : "");
        }
        StringList words = {0};
        strings_add(arena, &words, command->items[0]);
        strings_extend(arena, &words, &agent->without_settings);
        strings_add_array(arena, &words, command->items + 1);
        *command = words;
        list_add(arena, &run->report.warnings,
                 arena_format(arena,
                              "the resumed work changes %s, so %s ran with %s, and without the "
                              "checkout's settings",
                              path, name, strings_join(arena, &agent->without_settings, " ")));
    }
    return true;
}

/* Only the first set-up's work is part of the baseline. What a second one writes counts as the
 * job's, unless git ignores it. */
static bool set_up_would_enter_patch(Run *run, const StringList *patched)
{
    StringList written = workspace_set_up_paths(run->workspace);
    if (!workspace_git_folder(run->workspace))
        return written.count > 0;
    Error error;
    Survey survey;
    PatchJob job = run_patch_job(run);
    SurveyQuestion question = {.environment = &run->plan.environment, .base = run->base};
    if (workspace_set_up_git(run->workspace) ||
        !survey_workspace(run->arena, run->workspace, &job, &question, &survey, &error))
        return true;
    strings_extend(run->arena, &survey.edited, &survey.untracked);
    list_each (path, &survey.edited)
        if ((sorted_covers(&written, *path) || sorted_has_below(&written, *path)) &&
            !sorted_contains(patched, *path))
            return true;
    return false;
}

static bool check_work_survived(Run *run, const StringList *patched, Error *error)
{
    Changes now = {0};
    if (!seal(run, &now, error) || !results_set_change_aside(run->results, false, error))
        return false;
    list_each (path, patched) {
        if (sorted_contains(&now.patched_paths, *path) || now.cut_short)
            continue;
        error_set(error, "--setup ran again on its work, and undid the change to %s", *path);
        return error_fix(error, "take what resets the checkout's files out of --setup");
    }
    return true;
}

/* For the packages that the earlier job added. It runs that job's code, so it gets what the
 * verification's second set-up gets. If it fails, that is for the job to mend. */
static bool set_up_again(Run *run, Resumption *earlier, const StringList *patched, Error *error)
{
    Arena *arena = run->arena;
    if (!run->policy->setup || !run_is_going_well(run))
        return true;
    StringList written = workspace_set_up_paths(run->workspace);
    const char *input = setup_touched_input(arena, run->policy, patched, &written);
    if (!input)
        return true;
    if (set_up_would_enter_patch(run, patched)) {
        warn(run, earlier,
             arena_format(arena,
                          "what --setup installed is for %s as it was before the resumed work; it "
                          "did not run again, since it writes files that git does not ignore",
                          input));
        return true;
    }
    Plan *plan = arena_alloc(arena, sizeof *plan);
    *plan = run->verify_plan;
    (void)setup_plan_again(arena, run->policy, &run->set_up_hosts, plan);
    StageSpec spec = run_stage_spec(run, plan, "setup-resumed", LOG_OF_SETUP);
    spec.sets_up_again = true;
    StepResult step;
    Ending ending = run_step(run, &spec, &step).ending;
    if (ending.outcome == OUTCOME_FAILED)
        warn(run, earlier,
             arena_format(arena, "the resumed work changes %s, and then %s", input,
                          run_step_failure(arena, "--setup", &ending)));
    else
        run->ending = ending;
    if (run->must_keep_folder)
        return error_set(error, "the processes of --setup could not be ended");
    return check_work_survived(run, patched, error);
}

static bool resume(Run *run, Error *error)
{
    Arena *arena = run->arena;
    Resumption earlier = {0};
    Changes resumed = {0};
    PatchJob job = run_patch_job(run);
    job.artifacts = (StringList){0};
    if (!resume_into(arena, run->workspace, &job, &run->plan.environment, run->policy->resume,
                     &earlier, error) ||
        !seal(run, &resumed, error) || !run_set_change_aside(run, &resumed, error) ||
        !keep_settings_from_agent(run, &resumed.patched_paths, error) ||
        !set_up_again(run, &earlier, &resumed.patched_paths, error) ||
        !recovery_arm(run->folder, &run->plan, true, error))
        return false;
    run->report.resumed_id = earlier.id;
    results_note_attempts(run->results, &run->report);
    strings_extend(arena, &run->report.warnings, &earlier.warnings);
    StringList told = strings_copy(arena, &earlier.warnings);
    strings_extend(arena, &told, &earlier.causes);
    bool has_work = resumed.files.count + resumed.commits.count + resumed.side_work.count > 0;
    run_set_feedback(run,
                     arena_format(arena,
                                  has_work
                                      ? "The workspace holds the work of an earlier run, whose "
                                        "outcome was \"%s\". Go on from there."
                                      : "An earlier run, whose outcome was \"%s\", left no "
                                        "change to go on from.",
                                  earlier.outcome),
                     &told, earlier.log_end);
    return true;
}

bool run_check_resumed(const Run *run, Error *error)
{
    const char *folder = run->policy->resume;
    if (!folder || file_exists(AT_FDCWD, path_join(run->arena, folder, RESULT_REPORT)))
        return true;
    error_set(error, "cannot resume %s: there is no " RESULT_REPORT " in it", folder);
    return error_fix(error,
                     "name a folder that --out wrote, or leave --resume out of a first run; "
                     "`sbx-run gc --state-dir %s` completes a killed run's",
                     text_shell_quote(run->arena, run->policy->state_folder));
}

/* Even after a set-up that failed, so that this result too holds the earlier work. */
void run_resume(Run *run)
{
    (void)run_is_going_well(run);
    if (!run->policy->resume || run->must_keep_folder || run->ending.outcome == OUTCOME_ERROR ||
        run->ending.outcome == OUTCOME_CANCELLED)
        return;
    progress_heading("resume: %s", run->policy->resume);
    Error error;
    if (resume(run, &error))
        return;
    error_wrap(&error, "cannot resume %s", run->policy->resume);
    if (signals_cancellation())
        run->ending = ending_of_signal(signals_cancellation());
    else
        run_fail(run, &error);
}
