#include "runner/files/file_plan.h"

#include <fcntl.h>
#include <stdarg.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "runner/files/planner.h"

/* A checkout can cause any number of warnings, and comparing them all would take quadratic time. */
#define MOST_WARNINGS 1000

void planner_warn(Planner *planner, const char *format, ...)
{
    AUTO_BUFFER Buffer text = {0};
    va_list values;
    va_start(values, format);
    buffer_format_list(&text, format, values);
    va_end(values);
    StringList *warnings = &planner->plan->warnings;
    if (warnings->count < MOST_WARNINGS && !strings_contain(warnings, buffer_text(&text)))
        strings_add(planner->arena, warnings, arena_copy(planner->arena, buffer_text(&text)));
}

const PathRule *file_plan_rule(const FilePlan *plan, const char *path)
{
    return rules_for(&plan->rules, path);
}

bool file_plan_in_tree(const FilePlan *plan, const char *path)
{
    return path_is_within(path, plan->request.policy->checkout) ||
           (plan->git.outside && path_is_within(path, plan->git.outside));
}

PathAccess file_plan_access(const FilePlan *plan, const PathRule *rule)
{
    bool is_copied =
        file_plan_in_tree(plan, rule->path) && plan->request.workspace != WORKSPACE_DIRECT;
    if (rule->mirrored)
        return PATH_THROWAWAY;
    if (plan->mounts || is_copied || path_is_within(rule->path, "/dev"))
        return rule->access;
    if (rule->access == PATH_PRIVATE || rule->content.data)
        return PATH_HIDDEN;
    return rule->access == PATH_THROWAWAY ? PATH_READ_ONLY : rule->access;
}

bool file_plan_writes_host(const FilePlan *plan, const PathRule *rule)
{
    return rule->access == PATH_WRITABLE ||
           (rule->access == PATH_WORKSPACE && plan->request.workspace == WORKSPACE_DIRECT);
}

bool file_plan_can_open(const FilePlan *plan, const char *path)
{
    return access_shows_host(file_plan_access(plan, file_plan_rule(plan, path)));
}

static Denial denial_of(const PathRule *rule)
{
    bool denied = rule->access != PATH_WORKSPACE || rule->content.data;
    if (!denied)
        return DENIAL_NONE;
    return rule->by_rule ? DENIAL_BY_RULE : DENIAL_BY_DEFAULT;
}

static void add_denials(Planner *planner)
{
    Denials *denials = &planner->plan->denials;
    const char *checkout = planner->policy->checkout;
    list_each (rule, &planner->plan->rules) {
        const char *relative = path_relative(rule->path, checkout);
        if (!relative || rule->internal)
            continue;
        DeniedPath entry = {relative, denial_of(rule)};
        bool reopens = *relative && denial_of(rules_above(&planner->plan->rules, rule));
        if (entry.denial || reopens)
            list_add(planner->arena, &denials->paths, entry);
    }
    list_each (glob, &planner->denied_globs) {
        StringList rests = glob_rests_below(planner->arena, *glob, checkout);
        strings_extend(planner->arena, &denials->globs, &rests);
    }
    strings_sort_unique(&denials->globs);
}

/* Nothing can be laid over a missing path, so a rule on one holds only after the run. */
static bool job_can_make(const FilePlan *plan, const PathRule *rule)
{
    const PathRule *over = rule;
    while (!over->exists && !file_plan_writes_host(plan, over) && over != plan->rules.items)
        over = rules_above(&plan->rules, over);
    return over != rule && file_plan_writes_host(plan, over);
}

static void add_searches(Planner *planner, const PathRule *rule)
{
    Watches *watches = &planner->plan->watches;
    list_each (glob, &planner->denied_globs) {
        GlobSearch search = glob_search_of(planner->arena, *glob);
        if (!search.folder)
            continue;
        if (file_plan_rule(planner->plan, search.folder) == rule) {
            list_add(planner->arena, &watches->searches, search);
        } else if (path_is_within(rule->path, search.folder)) {
            StringList rests = glob_rests_below(planner->arena, *glob, rule->path);
            list_each (rest, &rests)
                list_add(planner->arena, &watches->searches, (GlobSearch){rule->path, *rest});
        }
    }
}

static void add_watches(Planner *planner)
{
    FilePlan *plan = planner->plan;
    list_each (rule, &plan->rules) {
        bool denies = rule->access == PATH_HIDDEN || rule->access == PATH_READ_ONLY;
        if (file_plan_writes_host(plan, rule))
            add_searches(planner, rule);
        else if (denies && !rule->content.data && job_can_make(plan, rule))
            strings_add(planner->arena, &plan->watches.paths, rule->path);
    }
    strings_sort_unique(&planner->guarded_links);
    list_each (path, &planner->guarded_links) {
        if (!file_plan_writes_host(plan, file_plan_rule(plan, *path)))
            continue;
        KeptLink link = {*path, file_read_link(planner->arena, AT_FDCWD, *path)};
        if (link.target)
            list_add(planner->arena, &plan->watches.links, link);
    }
}

static void add_withheld(Planner *planner)
{
    FilePlan *plan = planner->plan;
    list_each (rule, &plan->rules) {
        bool withholds = rule->concealment || rule->replaced || rule->lost_secrets;
        if (withholds && rule->exists && !text_equal(rule->path, planner->policy->state_folder))
            list_add(planner->arena, &plan->withheld, *rule);
    }
}

bool file_plan_make(Arena *arena, const FileRequest *request, FilePlan *plan, Error *error)
{
    *plan = (FilePlan){.request = *request, .mounts = request->backend == JAIL_BWRAP};
    Planner planner = {.arena = arena,
                       .plan = plan,
                       .policy = request->policy,
                       .settings = request->policy->settings};
    planner.strict = request->policy->credentials == CREDENTIALS_STRICT &&
                     !settings_on(planner.settings, KEY_FILESYSTEM_DISABLED);
    CLEANUP(secret_search_end)
    SecretSearch *secrets = planner.strict ? secret_search_start(&planner) : NULL;
    if (!claim_for_caller(&planner, error))
        return false;
    settle_claims(&planner);

    if (!survey_git(&planner, error))
        return false;
    if (secrets)
        survey_secrets(&planner, secrets);
    survey_added_settings(&planner);
    survey_guards(&planner);
    settle_claims(&planner);

    fill_contents(&planner);
    fit_throwaway_folders(&planner);
    strings_sort_unique(&planner.denied_globs);
    add_withheld(&planner);
    add_denials(&planner);
    add_watches(&planner);
    if (planner.unguarded.count > 0)
        planner_warn(&planner, "Landlock cannot keep these read-only within a writable folder: %s",
                     strings_join(arena, &planner.unguarded, ", "));
    return true;
}
