/* Goes through the folders of a tree, on several threads once it has proved large. Each folder is
 * opened by its path from the top, following no link, so a thread holds one descriptor at any depth
 * and a folder that is moved meanwhile leads nowhere else. The threads take no signal and have
 * ended when tree_walk() returns, so the caller may fork afterwards. */
#pragma once

#include "base/error.h"
#include "base/list.h"

/* All of it lasts until the visitor returns. */
typedef struct {
    Arena arena;
    const char *path; /* relative to the top, whose own is empty */
    int depth;        /* 0 for the top */
    bool marked;      /* as it was entered */
    int fd;           /* these two are set by visit_open() */
    StringList names;
    struct TreeWalk *walk;
    const struct WalkNode *node;
} FolderVisit;

/* Runs beside other visits, but only after that of the folder's parent has entered it. The first
 * failure ends the walk and is its error. */
typedef bool FolderVisitor(void *context, FolderVisit *visit, Error *error);

MUST_CHECK bool tree_walk(int top, FolderVisitor *visitor, void *context, Error *error);

MUST_CHECK bool visit_open(FolderVisit *visit, Error *error);

/* Has a folder within this one visited. `marked` means whatever the visitor likes. */
void visit_enter(FolderVisit *visit, const char *name, bool marked);

/* Keeps other visits out until the end of the block, as around a change to the context. */
#define VISIT_ALONE(visit) CLEANUP(visit_unlock) FolderVisit *alone_ = visit_lock(visit)
FolderVisit *visit_lock(FolderVisit *visit);
void visit_unlock(FolderVisit **visit);
