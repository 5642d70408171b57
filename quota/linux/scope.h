/* Cgroups under systemd. The best place for a run is a transient scope, delegated to this process,
 * which systemd removes after it. Below the caller's own unit, a kill at the job's memory limit
 * counts as the unit's, and by default systemd then stops the unit: a CI runner, say. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "quota/linux/hierarchy.h"

typedef struct {
    const char *busctl;
    const char *folder; /* the cgroup below which the scope will lie */
    const char *slice;  /* of the system's manager; NULL for the user's manager */
    int64_t most_tasks; /* the limit on processes to carry over, or negative */
} Scope;

/* NULL without a systemd to ask, or if the move would leave a limit or a firewall behind. */
const Scope *scope_probe(Arena *arena, const Hierarchy *unified);

/* Moves this process into a new scope, and returns its folder. NULL on failure. */
const char *scope_enter(Arena *arena, const Scope *scope, const char *name, Error *error);

/* For root: keeps the user's own manager running from now on, unless no run from here could use it.
 * Returns the cgroup below which it makes scopes, or NULL if it will make none. */
const char *scope_provide(Arena *arena, const Hierarchy *unified, uid_t user);

/* Fails if an out-of-memory kill below `folder` would make systemd stop the unit around it. */
MUST_CHECK bool unit_check_oom_policy(Arena *arena, const Hierarchy *unified, const char *folder,
                                      Error *error);

/* For root: makes one of the system's units fit to have runs below it, until the next boot. */
MUST_CHECK bool unit_prepare(Arena *arena, const Hierarchy *unified, const char *folder,
                             Error *error);
