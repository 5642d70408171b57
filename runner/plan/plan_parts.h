/* The steps of plan_make(), in order. */
#pragma once

#include "runner/plan/plan.h"

/* The back end, the kind of workspace, the quotas' means, each status and the mode. */
MUST_CHECK bool plan_add_protections(Arena *arena, Plan *plan, Error *error);

/* Fails if an agent's own sandbox would stay on. Only the job's command is taken for an agent. */
MUST_CHECK bool plan_add_command(Arena *arena, Plan *plan, bool is_job, Error *error);

void plan_add_environment(Arena *arena, Plan *plan);

/* Warns of each widening that undoes another protection. */
void plan_add_widenings(Arena *arena, Plan *plan);

/* Adds a warning, unless it repeats one. */
void plan_warn(Arena *arena, Plan *plan, const char *format, ...) PRINTF_LIKE(3, 4);
