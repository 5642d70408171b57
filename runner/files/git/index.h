/* Marks entries of git's index skip-worktree, so that git leaves a hidden file alone: it is not
 * shown as deleted, not committed as such, and not restored. Also renews what the index knows of
 * files that were copied. Pure. */
#pragma once

#include <stdint.h>

#include "runner/files/bytes.h"

typedef bool IndexChoice(void *context, const char *path);

typedef enum {
    INDEX_UNCHANGED,
    INDEX_MARKED,      /* `marked` holds the new index */
    INDEX_UNSUPPORTED, /* damaged, split, or of a version that we do not know */
} IndexResult;

IndexResult git_index_mark(Bytes index, size_t hash_size, IndexChoice *choose, void *context,
                           Buffer *marked);

/* What git noted of a file when it last found it unchanged, in the index's order. */
typedef struct {
    uint32_t changed[2], modified[2]; /* seconds and nanoseconds */
    uint32_t device, inode, mode, user, group, size;
} IndexStatus;

typedef void IndexRenewal(void *context, const char *path, IndexStatus *status);

/* Lets `renew` change each entry's status, in place, on several threads at once. If false, the
 * buffer holds no valid index. */
MUST_CHECK bool git_index_renew(Buffer *index, size_t hash_size, IndexRenewal *renew,
                                void *context);
