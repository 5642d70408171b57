/* The job's commits, less what is not the job's to give, and the two bundles that carry them. */
#pragma once

#include "runner/patch/seal/sealer.h"

typedef struct {
    History own;      /* what the job's HEAD adds to the base */
    const char *head; /* the last of those, or NULL */
    LIST(ProposedRef) refs;
} JobHistory;

/* Sifts the commits, lists them and the work beside the tree, and notes the denied paths that they
 * change. The tree must be sealed. */
MUST_CHECK bool bundles_sift(const Sealer *sealer, JobHistory *history, Error *error);

/* Appends the lines that select all of those commits for git. */
void bundles_revisions(const Sealer *sealer, const JobHistory *history, Buffer *revisions);

MUST_CHECK bool bundles_write_commits(const Sealer *sealer, const JobHistory *history,
                                      const char *file, Error *error);
MUST_CHECK bool bundles_write_tree(const Sealer *sealer, const JobHistory *history,
                                   const char *file, Error *error);
