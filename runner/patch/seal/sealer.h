/* The second half of sealing: from a proposal to the files of the result.
 *
 * Nothing of the job's or the checkout's runs in this jail, and its git reads nobody's settings.
 * Both the patch and the tree come from one reading of each proposed file. So the two
 * agree, or the path is listed as one that cannot be published. The steps share the types below;
 * seal.c runs them. */
#pragma once

#include "base/digest.h"
#include "runner/patch/collect/proposal.h"
#include "runner/patch/git/history.h"
#include "runner/patch/protocol.h"

/* A path that the job changed and that the result carries. */
typedef struct {
    const char *path;
    const ProposedPath *proposed;
    const ProposedPath *other_end; /* of a rename that git need not see, else NULL */
    mode_t on_disk[SIDES];
    TreeEntry raw[SIDES]; /* the bytes as they lie in a checkout, for the patch */
    TreeEntry sealed;     /* for the tree */
    bool without_set_up;  /* `sealed` lacks the lines that --setup wrote in the file */
} SealedPath;

typedef LIST(SealedPath) SealedPaths;

typedef struct {
    Arena *arena;
    const PatchRequest *request;
    const Sides *sides;
    Proposal proposal;
    int trees[SIDES], restored;
    PrivateGit git;
    DigestKind id_kind;
    KnownSecretList secrets; /* less those that the repository has held all along */
    Changes *changes;

    const char *base;        /* the commit that the job started from, or an empty one */
    const char *newest_base; /* the same, or the later one that the job took in */
    TreeChangeList taken_in; /* from the one to the other */
    const char *head;        /* the job's last commit, or NULL */
    bool head_continues;     /* from `newest_base`, so that its commits can be published */

    SealedPaths paths;
    TreeCommit sealed;
    TreeChangeList own; /* from `newest_base` to the sealed tree */
} Sealer;

/* Writes the result's files into the request's folder. */
MUST_CHECK bool seal_proposal(Arena *arena, const PatchRequest *request, Changes *changes,
                              Error *error);
