#include "runner/workspace/preview.h"

#include "base/path.h"
#include "runner/workspace/areas.h"

const char *preview_run_folder(Arena *arena, const Plan *plan)
{
    return path_resolve(arena, plan->policy->state_folder, "runs/ID");
}

static const char *workspace_folder(Arena *arena, const Plan *plan)
{
    return path_join(arena, preview_run_folder(arena, plan), "workspace");
}

bool preview_layout(Arena *arena, const Plan *plan, Layout *layout, Error *error)
{
    return layout_make(arena, plan, workspace_folder(arena, plan), layout, error);
}

bool preview_views(Arena *arena, const Plan *plan, JailViewList *views, Error *error)
{
    const char *folder = workspace_folder(arena, plan);
    Workspace workspace = {.arena = arena, .folder = folder, .origin = folder};
    if (!preview_layout(arena, plan, &workspace.layout, error))
        return false;
    list_each (step, &workspace.layout.steps)
        area_add_view(&workspace, step, views);
    return true;
}
