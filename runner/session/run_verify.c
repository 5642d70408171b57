/* --verify. A pass should mean that a clone of the published branch passes too. So the check runs
 * on the baseline plus the sealed change, without what only this checkout has, and after a second
 * set-up if the change alters what that would make. What it saw of the caller's uncommitted work
 * all the same goes into the report, for `publish` to judge. */
#include <string.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/sorted.h"
#include "base/text.h"
#include "runner/patch/replay.h"
#include "runner/session/run_parts.h"
#include "runner/session/setup_again.h"
#include "runner/settings/ecosystems.h"

typedef struct {
    Run *run;
    Arena *arena;
    Verification *facts;
    StringList patched; /* sorted */
    const char *input;  /* a patched file on which the set-up depends, or NULL */
    Plan *set_up_plan;
    StringList offline; /* the ecosystems that it keeps offline */
    Leftovers leftovers;
    int64_t since_ms; /* when the one deadline of all stages began to run */
    unsigned stages;
} Verifier;

/* A set-up, if one is due, and a check. */
typedef struct {
    bool with_untracked; /* and with the stale packages */
    bool unpatched;
    BaselineKind baseline;
    Workspace *workspace;
    Survey survey;        /* of that, before the patch */
    StringList untracked; /* the caller's, which the patch does not name; sorted */
    StringList packages;  /* ignored folders that the caller installed for the old manifests */
    bool needs_callers;   /* its workspace cannot be made without those */
    bool met_closed_path; /* a script's output shows that it wanted the old code */
    Replay replay;
    bool stale;          /* the patch removes a package that this baseline has installed */
    const char *failure; /* why it rejects the run, or NULL */
} Trial;

static void note_git_failure(Run *run, const Error *error)
{
    if (!run_is_going_well(run) || run->report.verification.survey_failure)
        return;
    run->report.verification.survey_failure = arena_copy(run->arena, error->message);
    list_add(run->arena, &run->report.warnings,
             arena_format(run->arena,
                          "--verify cannot vouch for a branch, since git cannot tell which files "
                          "are uncommitted: %s",
                          error->message));
}

static bool survey_against_base(Run *run, Workspace *workspace, Survey *survey)
{
    Error error;
    PatchJob job = run_patch_job(run);
    SurveyQuestion question = {.environment = &run->plan.environment, .base = run->base};
    if (survey_workspace(run->arena, workspace, &job, &question, survey, &error))
        return true;
    note_git_failure(run, &error);
    return false;
}

void run_survey_before_set_up(Run *run)
{
    if (run->policy->verify)
        (void)survey_against_base(run, run->workspace, &run->before_set_up);
}

static void announce(Verifier *verifier, const char *what)
{
    log_info("%s", what);
    const char *line = arena_format(verifier->arena, "sbx-run: %s\n", what);
    results_log_output(verifier->run->results, LOG_OF_VERIFY, line, strlen(line));
}

static StringList set_up_paths_in(const Verifier *verifier, const Trial *trial)
{
    return trial->baseline == BASELINE_WHOLE ? workspace_set_up_paths(verifier->run->workspace)
                                             : (StringList){0};
}

/* A file that set-up wrote differs by the caller's doing only if it did so before. Returns the
 * caller's untracked files that can be left out. */
static StringList note_callers_work(Verifier *verifier, const Trial *trial, const Survey *survey)
{
    Arena *arena = verifier->arena;
    const Survey *before = &verifier->run->before_set_up;
    StringList written = set_up_paths_in(verifier, trial), untracked = {0};
    StringList *edits = &verifier->facts->edits_seen;
    list_each (path, &survey->edited) {
        bool by_set_up = sorted_covers(&written, *path) || sorted_has_below(&written, *path);
        if (!by_set_up || sorted_contains(&before->edited, *path))
            strings_add(arena, edits, *path);
    }
    list_each (path, &survey->untracked) {
        if (sorted_contains(&verifier->patched, *path))
            continue;
        /* Where set-up replaced a whole folder, nothing of the caller's is left in it. */
        bool is_mixed = sorted_contains(&written, *path) || sorted_has_below(&written, *path);
        bool by_set_up = is_mixed || sorted_covers(&written, *path);
        if (by_set_up ? is_mixed && sorted_contains(&before->untracked, *path)
                      : sorted_has_below(&verifier->patched, *path))
            strings_add(arena, edits, *path);
        else if (!by_set_up)
            strings_add(arena, &untracked, *path);
    }
    strings_sort_unique(edits);
    return untracked;
}

/* Those that neither the set-up nor the patch has a use for. */
static void add_empty_folders(const Verifier *verifier, Trial *trial)
{
    const Run *run = verifier->run;
    StringList written = set_up_paths_in(verifier, trial);
    list_each (path, &trial->survey.empty_folders) {
        if ((!run->policy->setup || sorted_contains(&run->before_set_up.empty_folders, *path)) &&
            !sorted_covers(&written, *path) && !sorted_covers(&verifier->patched, *path) &&
            !sorted_has_below(&verifier->patched, *path))
            strings_add(verifier->arena, &trial->untracked, *path);
    }
    strings_sort_unique(&trial->untracked);
}

static bool changes_ignore_rules(const Verifier *verifier)
{
    list_each (path, &verifier->patched) {
        if (text_equal(path_name(*path), ".gitignore"))
            return true;
    }
    return false;
}

/* Git 2.30 lists nothing as ignored within an untracked folder, so `ignored` is not enough. */
static bool was_ignored(const Survey *survey, const char *path)
{
    return sorted_covers(&survey->ignored, path) ||
           (sorted_covers(&survey->not_tracked, path) && !sorted_covers(&survey->untracked, path) &&
            !sorted_has_below(&survey->untracked, path));
}

/* The caller's files that only the old rules ignored. The workspace has the patch by now. */
static StringList find_unignored(Verifier *verifier, const Trial *trial)
{
    StringList found = {0}, written = set_up_paths_in(verifier, trial);
    Survey now;
    if (trial->unpatched || !changes_ignore_rules(verifier) ||
        !survey_against_base(verifier->run, trial->workspace, &now))
        return found;
    list_each (path, &now.untracked) {
        if (was_ignored(&trial->survey, *path) && !sorted_covers(&written, *path) &&
            !sorted_contains(&verifier->patched, *path) &&
            !sorted_has_below(&verifier->patched, *path))
            strings_add(verifier->arena, &found, *path);
    }
    return found;
}

/* What is left out of the workspace must not stay open at the checkout's own path. */
static void close_original(const Verifier *verifier, const Trial *trial, StringList gone)
{
    StringList open = trial->with_untracked ? trial->survey.not_tracked : (StringList){0};
    strings_extend(verifier->arena, &gone, &trial->packages);
    strings_sort_unique(&gone);
    list_each (path, &trial->survey.ignored) {
        if (!trial->with_untracked && !sorted_covers(&gone, *path) &&
            !sorted_has_below(&gone, *path))
            strings_add(verifier->arena, &open, *path);
    }
    workspace_close_original(trial->workspace, &open, &verifier->patched);
}

/* The patch may change a file among them, and they may be another user's. */
static bool leave_out_packages(Verifier *verifier, Trial *trial, const PatchJob *job)
{
    Run *run = verifier->run;
    const Survey *callers = run->policy->setup ? &run->before_set_up : &trial->survey;
    trial->packages =
        setup_stale_folders(run->arena, run->policy, &verifier->patched, &callers->ignored);
    if (trial->with_untracked)
        return true;
    Error error;
    trial->needs_callers =
        !survey_prune(run->arena, trial->workspace, job, &trial->packages, &error);
    list_each (folder, &trial->packages)
        trial->needs_callers |= sorted_has_below(&verifier->patched, *folder);
    if (trial->needs_callers)
        trial->failure = "--verify cannot run without the packages from before the run";
    return !trial->needs_callers;
}

static bool fail_to_make(Verifier *verifier, Error *error)
{
    error_wrap(error, "cannot make the workspace for --verify");
    return run_is_going_well(verifier->run) && run_fail(verifier->run, error);
}

/* A patch takes a submodule's files away, but not its .git. */
static StringList left_out(const Verifier *verifier, const Trial *trial)
{
    Arena *arena = verifier->arena;
    StringList paths =
        trial->with_untracked ? (StringList){0} : strings_copy(arena, &trial->untracked);
    list_each (moved, &verifier->run->changes.submodules) {
        if (!moved->commit && !trial->unpatched)
            strings_add(arena, &paths, path_join(arena, moved->path, ".git"));
    }
    return paths;
}

static void update_index(Verifier *verifier, const Trial *trial, const PatchJob *job,
                         StringList paths)
{
    Run *run = verifier->run;
    strings_extend(run->arena, &paths, &verifier->patched);
    strings_sort_unique(&paths);
    Error error;
    if (!survey_track(run->arena, trial->workspace, job, &run->plan.environment, &paths, &error))
        note_git_failure(run, &error);
}

static bool make_workspace(Verifier *verifier, Trial *trial, BaselineKind baseline)
{
    Run *run = verifier->run;
    Error error;
    trial->baseline = baseline;
    trial->failure = NULL;
    trial->workspace = workspace_from_baseline(run->workspace, baseline, &error);
    if (!trial->workspace)
        return fail_to_make(verifier, &error);

    verifier->facts->edits_seen = (StringList){0};
    if (survey_against_base(run, trial->workspace, &trial->survey))
        verifier->facts->hidden = trial->survey.concealed;
    verifier->facts->outside_sparse = trial->survey.outside_sparse;
    trial->untracked = note_callers_work(verifier, trial, &trial->survey);
    add_empty_folders(verifier, trial);

    PatchJob job = run_patch_job(run);
    if (!leave_out_packages(verifier, trial, &job))
        return false;
    trial->replay =
        (Replay){.may_merge = baseline == BASELINE_WHOLE, .lists = verifier->leftovers.lists};
    StringList pruned = left_out(verifier, trial);
    if (!survey_prune(run->arena, trial->workspace, &job, &pruned, &error) ||
        (!trial->unpatched &&
         !patch_replay(run->arena, trial->workspace, &job, &trial->replay, &error)))
        return fail_to_make(verifier, &error);
    if (trial->replay.conflict) {
        trial->failure = arena_format(
            run->arena, "--verify cannot run, since the checkout changed during the run: %s",
            trial->replay.conflict);
        return false;
    }
    StringList unignored = find_unignored(verifier, trial);
    if (!trial->with_untracked &&
        !survey_prune(run->arena, trial->workspace, &job, &unignored, &error))
        return fail_to_make(verifier, &error);
    strings_extend(run->arena, &trial->untracked, &unignored);
    strings_sort_unique(&trial->untracked);
    update_index(verifier, trial, &job, pruned);
    close_original(verifier, trial, unignored);
    return run_is_going_well(run);
}

static bool shows_refusal_of(Arena *arena, const char *output, const char *path)
{
    static const char *const complaints[] = {"denied", "not permitted", "no such file", "EACCES"};
    StringList lines = strings_split(arena, output, "\n");
    list_each (line, &lines) {
        for (size_t i = 0; i < ARRAY_COUNT(complaints); i++) {
            if (strstr(*line, path) && strcasestr(*line, complaints[i]))
                return true;
        }
    }
    return false;
}

static StageResult run_stage(Verifier *verifier, Trial *trial, const Plan *plan, StepResult *step)
{
    Run *run = verifier->run;
    if (verifier->stages++ == 0)
        verifier->since_ms = clock_monotonic_ms();
    const char *name =
        verifier->stages == 1 ? "verify" : arena_format(run->arena, "verify%u", verifier->stages);
    StageSpec spec = run_stage_spec(
        run, plan, name, step == &run->report.unpatched ? LOG_OF_UNPATCHED : LOG_OF_VERIFY);
    spec.workspace = trial->workspace;
    spec.sets_up_again = plan == verifier->set_up_plan;
    spec.timeout_ms = run->policy->verify_timeout_ms;
    spec.since_ms = verifier->since_ms;
    StageResult result = run_step(run, &spec, step);
    const char *closed = workspace_closed_path(trial->workspace);
    trial->met_closed_path = result.ending.outcome == OUTCOME_FAILED && closed &&
                             result.last_output &&
                             shows_refusal_of(run->arena, result.last_output, closed);
    if (result.ending.outcome == OUTCOME_CANCELLED || result.ending.outcome == OUTCOME_ERROR ||
        result.ending.outcome == OUTCOME_OUT_OF_BUDGET)
        run->ending = result.ending;
    return result;
}

/* Whether another try could end in another way. */
static bool can_go_on(Verifier *verifier)
{
    return run_is_going_well(verifier->run) &&
           verifier->facts->setup_again.outcome != OUTCOME_TIMED_OUT &&
           verifier->run->report.verify.outcome != OUTCOME_TIMED_OUT;
}

static const char *option_for_registry(Verifier *verifier, const StringList *offline)
{
    list_each (name, offline) {
        const Ecosystem *ecosystem = ecosystem_named(*name);
        if (ecosystem->hosts.count + ecosystem->urls.count > 0 &&
            ecosystem_has_manifest(ecosystem, verifier->input))
            return arena_format(verifier->arena, "--preset %s", *name);
    }
    return "--preset or --allow-domain";
}

static const char *explain_set_up_failure(Verifier *verifier, const StageResult *result)
{
    Run *run = verifier->run;
    const StringList *offline = &verifier->offline;
    Arena *arena = run->arena;
    const char *failure = arena_format(arena, "the patch changes %s, and then %s", verifier->input,
                                       run_step_failure(arena, "--setup", &result->ending));
    if (result->traffic.denied.count) {
        const char *host = result->traffic.denied.items[0].host;
        return arena_format(arena,
                            "%s; the host %s was refused: on the job's code it has no grant of "
                            "--setup-settings, so allow the host with --allow-domain",
                            failure, host);
    }
    if (offline->count == 0)
        return failure;
    const char *lacked = setup_lacked_host(&run->verify_plan, &run->set_up_hosts);
    return arena_format(arena, "%s; it ran offline%s%s, and %s gives it the registry", failure,
                        lacked ? ", without the host " : "", lacked ? lacked : "",
                        lacked ? arena_format(arena, "--allow-domain %s", lacked)
                               : option_for_registry(verifier, offline));
}

/* `afresh` is why the set-up failed on a baseline without the package, if it ran there. */
static const char *explain_stale(Arena *arena, const DroppedWord *dropped, const char *afresh)
{
    return arena_format(
        arena,
        "%s%sthe patch removes %s from %s, and what the first --setup installed for that would "
        "hide its lack from --verify%s",
        afresh ? afresh : "", afresh ? "; it must start afresh, since " : "", dropped->word,
        dropped->path,
        afresh ? ""
               : "; it cannot start afresh while it moves HEAD or the patch changes its files, so "
                 "remove the requirement in a run of its own");
}

static bool set_up_on(Verifier *verifier, Trial *trial, BaselineKind baseline)
{
    static const char *const starts[] = {
        [BASELINE_WHOLE] = ", over the files of its first run",
        [BASELINE_WITHOUT_SET_UP_FILES] = "",
        [BASELINE_WITHOUT_SET_UP] = ", without what its first run left in $HOME",
    };
    Run *run = verifier->run;
    const char *afresh = verifier->facts->setup_again.ran ? trial->failure : NULL;
    if (!make_workspace(verifier, trial, baseline))
        return false;
    const DroppedWord *stale =
        setup_stale_requirement(&verifier->leftovers, baseline, &trial->replay);
    trial->stale = stale != NULL;
    if (stale) {
        trial->failure = explain_stale(run->arena, stale, afresh);
        return false;
    }
    verifier->facts->setup_over_first = baseline == BASELINE_WHOLE;
    announce(verifier, arena_format(run->arena, "the patch changes %s, so --setup runs again%s",
                                    text_printable(run->arena, verifier->input), starts[baseline]));
    StageResult result =
        run_stage(verifier, trial, verifier->set_up_plan, &verifier->facts->setup_again);
    if (result.ending.outcome != OUTCOME_SUCCEEDED)
        trial->failure = explain_set_up_failure(verifier, &result);
    return !trial->failure;
}

/* Then the patch broke the set-up, and the first one's files would only hide that. */
static bool starts_afresh_without_patch(Verifier *verifier, const Trial *trial)
{
    Trial control = {.with_untracked = trial->with_untracked, .unpatched = true};
    StepResult step;
    if (!make_workspace(verifier, &control, BASELINE_WITHOUT_SET_UP_FILES))
        return false;
    announce(verifier, "--setup runs without the patch, to tell whether that is why it failed");
    run_stage(verifier, &control, verifier->set_up_plan, &step);
    return step.outcome == OUTCOME_SUCCEEDED;
}

/* Only a set-up from nothing does what it would in a clone. But the patch may need the first one's
 * files or the commit that it moved to, and its cache may lie among them. */
static bool set_up_again(Verifier *verifier, Trial *trial)
{
    Run *run = verifier->run;
    if (workspace_set_up_git(run->workspace) && !text_equal(run->before_set_up.head, run->base))
        return set_up_on(verifier, trial, BASELINE_WHOLE);
    if (verifier->leftovers.elsewhere.count > 0 &&
        set_up_on(verifier, trial, BASELINE_WITHOUT_SET_UP))
        return true;
    if (can_go_on(verifier) && set_up_on(verifier, trial, BASELINE_WITHOUT_SET_UP_FILES))
        return true;
    if (trial->stale || !can_go_on(verifier) ||
        (!trial->replay.conflict && starts_afresh_without_patch(verifier, trial)))
        return false;
    return can_go_on(verifier) && set_up_on(verifier, trial, BASELINE_WHOLE);
}

static bool passes(Verifier *verifier, Trial *trial)
{
    Run *run = verifier->run;
    run->report.verify = verifier->facts->setup_again = (StepResult){0};
    if (!(verifier->input ? set_up_again(verifier, trial)
                          : make_workspace(verifier, trial, BASELINE_WHOLE)))
        return false;
    StageResult result = run_stage(verifier, trial, &run->verify_plan, &run->report.verify);
    if (result.ending.outcome != OUTCOME_SUCCEEDED)
        trial->failure = run_step_failure(run->arena, "--verify", &result.ending);
    return !trial->failure;
}

/* An overlay shows what a person does to the checkout while the check runs. */
static void look_again(Verifier *verifier, const Trial *trial)
{
    Run *run = verifier->run;
    if (run->plan.workspace != WORKSPACE_OVERLAY || !workspace_git_folder(run->workspace))
        return;
    Error error;
    Survey survey;
    Workspace *now = workspace_from_baseline(run->workspace, trial->baseline, &error);
    if (!now) {
        fail_to_make(verifier, &error);
        return;
    }
    if (!survey_against_base(run, now, &survey))
        return;
    StringList untracked = note_callers_work(verifier, trial, &survey);
    list_each (path, &untracked) {
        if (!sorted_contains(&trial->untracked, *path))
            strings_add(run->arena, &verifier->facts->edits_seen, *path);
    }
}

static void reject(Verifier *verifier, const Trial *trial)
{
    Run *run = verifier->run;
    const char *closed = workspace_closed_path(trial->workspace);
    list_add(run->arena, &run->report.rejections, trial->failure);
    if (trial->met_closed_path && run->plan.mode != MODE_UNCONFINED)
        list_add(run->arena, &run->report.warnings,
                 arena_format(run->arena,
                              "the old code at %s is closed to --verify; if a tool names that "
                              "path, as an editable install does, install it in --setup instead",
                              closed));
}

/* Once for a run: a check that fails anyway says little about the patch. What it sees of the
 * caller's files is not the verification's to report. */
static void check_unpatched(Verifier *verifier, const Trial *failed)
{
    Run *run = verifier->run;
    if (run->report.unpatched.ran || !run->report.verify.ran || !can_go_on(verifier) ||
        run->must_keep_folder)
        return;
    if (verifier->patched.count == 0) {
        run->report.unpatched = run->report.verify;
        return;
    }
    Verifier control = *verifier;
    control.facts = &(Verification){0};
    control.patched = (StringList){0};
    Trial trial = {.with_untracked = failed->with_untracked, .unpatched = true};
    if (make_workspace(&control, &trial, BASELINE_WHOLE))
        run_stage(&control, &trial, &run->verify_plan, &run->report.unpatched);
}

static void verify(Verifier *verifier)
{
    Trial trial = {0};
    bool passed = passes(verifier, &trial);
    const StringList *lacked = trial.packages.count ? &trial.packages : &trial.untracked;
    if (!passed && lacked->count > 0 && (verifier->stages > 0 || trial.needs_callers) &&
        can_go_on(verifier)) {
        announce(verifier,
                 arena_format(verifier->arena,
                              "verification failed without the checkout's %s, such as %s, and runs "
                              "once more with them",
                              trial.packages.count ? "packages for the old manifests"
                                                   : "untracked files",
                              text_printable(verifier->arena, lacked->items[0])));
        trial = (Trial){.with_untracked = true};
        passed = passes(verifier, &trial);
    }
    if (!run_is_going_well(verifier->run))
        return;
    if (!passed) {
        reject(verifier, &trial);
        check_unpatched(verifier, &trial);
        return;
    }
    if (trial.with_untracked) {
        verifier->facts->untracked_needed = trial.untracked;
        verifier->facts->stale_packages = trial.packages;
    }
    const DroppedWord *on_host =
        setup_stale_requirement(&verifier->leftovers, BASELINE_WHOLE, &trial.replay);
    if (on_host && !verifier->run->policy->setup)
        strings_add(verifier->arena, &verifier->facts->stale_packages, on_host->word);
    look_again(verifier, &trial);
}

/* The run is rejected anyway, and a pass would vouch for what is not the job's work. */
static bool has_no_true_tree(const Changes *changes)
{
    return changes->redacted || (changes->base && !changes->tree && changes->violations.count > 0);
}

static bool plan_set_up(Verifier *verifier)
{
    Run *run = verifier->run;
    Arena *arena = verifier->arena;
    StringList written = workspace_set_up_paths(run->workspace);
    verifier->input = setup_touched_input(arena, run->policy, &verifier->patched, &written);
    if (!verifier->input)
        return true;
    Plan *plan = verifier->set_up_plan = arena_alloc(arena, sizeof *plan);
    *plan = run->verify_plan;
    verifier->offline = setup_plan_again(arena, run->policy, &run->set_up_hosts, plan);
    Error error;
    if (setup_find_leftovers(arena, run->policy, run->workspace, &verifier->patched,
                             &verifier->leftovers, &error))
        return true;
    fail_to_make(verifier, &error);
    return false;
}

void run_verify(Run *run)
{
    if (!run->policy->verify)
        return;
    run->report.verification.command = run->policy->verify;
    if (!run_is_going_well(run) || has_no_true_tree(&run->changes))
        return;
    Verifier verifier = {
        .run = run,
        .arena = run->arena,
        .facts = &run->report.verification,
        .patched = run->changes.patched_paths,
    };
    if (!run->policy->setup)
        verifier.leftovers = setup_find_host_leftovers(run->arena, run->policy, &verifier.patched);
    else if (!plan_set_up(&verifier))
        return;
    verify(&verifier);
    run_quarantine(run); /* the verification runs the job's code too */
}
