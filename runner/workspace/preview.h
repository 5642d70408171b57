/* What a run's workspace would be. Nothing is made. */
#pragma once

#include "runner/workspace/layout.h"

/* Stands for the run's folder in what follows. */
const char *preview_run_folder(Arena *arena, const Plan *plan);

MUST_CHECK bool preview_layout(Arena *arena, const Plan *plan, Layout *layout, Error *error);
MUST_CHECK bool preview_views(Arena *arena, const Plan *plan, JailViewList *views, Error *error);
