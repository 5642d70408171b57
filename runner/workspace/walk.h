/* Walks a tree that a job has shaped, once the job is dead. No link is followed. What its owner
 * cannot read is first made readable, since the patch builder has no capabilities. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

typedef struct {
    const char *path; /* relative to the top; valid during the call */
    int folder;       /* the one that holds it */
    const char *name;
    struct stat status;
    bool too_deep; /* a folder whose content will not be visited */
} WalkEntry;

/* Returns whether it wants to see the folder's content. One call runs at a time, on any thread. */
typedef bool WalkVisitor(void *context, const WalkEntry *entry);

/* The top is not visited. `visit` may be NULL. */
MUST_CHECK bool walk_tree(const char *top, WalkVisitor *visit, void *context, Error *error);
