#include "runner/cli/explanation_home.h"

#include "base/path.h"
#include "base/text.h"
#include "runner/workspace/preview.h"

#define MOST_LINKS 40
#define OWN_HOME "without mounts, the job has a home folder of its own"

/* The link on the way to a path, or else what is made at or below it. NULL if there is neither. */
static const Step *step_for(const Layout *layout, const char *path)
{
    const Step *found = NULL;
    list_each (step, &layout->steps) {
        if (step->kind == STEP_LINK && path_is_within(path, step->path))
            return step;
        if (text_equal(step->path, path) || (!found && path_is_within(step->path, path)))
            found = step;
    }
    return found;
}

static Verdict verdict_on_own(Arena *arena, const Plan *plan, const Step *step, const char *path,
                              bool writes)
{
    if (writes)
        return (Verdict){true, NULL, "writes succeed and vanish", OWN_HOME};
    if (!step)
        return (Verdict){false, NULL, "it is hidden", OWN_HOME ", which lacks it"};
    if (!step->source || !text_equal(step->path, path))
        return (Verdict){true, NULL, "the job has a version of its own", OWN_HOME};
    const PathRule *rule = file_plan_rule(plan->files, step->source);
    return (Verdict){true, NULL, verdict_read_effect(rule),
                     arena_format(arena, "%s; " OWN_HOME ", with a copy", rule->origin)};
}

bool verdict_in_moved_home(Arena *arena, const Plan *plan, const char *relative, bool writes,
                           Verdict *verdict, Error *error)
{
    Layout layout;
    if (!preview_layout(arena, plan, &layout, error))
        return false;
    const char *path = path_normalize(arena, layout.home, *relative ? relative : ".");
    const Step *step = step_for(&layout, path);
    for (int links = 0; step && step->kind == STEP_LINK && *step->content.data != '/' &&
                        path_is_within(path, step->path) && links < MOST_LINKS;
         links++) {
        path = path_normalize(
            arena, path_parent(arena, step->path),
            arena_format(arena, "%s/%s", step->content.data, path_relative(path, step->path)));
        step = step_for(&layout, path);
    }
    const char *rest = step && step->kind == STEP_LINK ? path_relative(path, step->path) : NULL;
    if (rest)
        *verdict = (writes ? verdict_on_write : verdict_on_read)(
            arena, plan, arena_format(arena, "%s/%s", step->source, rest));
    else
        *verdict = verdict_on_own(arena, plan, step, path, writes);
    verdict->subject = arena_format(arena, "~/%s", relative);
    return true;
}
