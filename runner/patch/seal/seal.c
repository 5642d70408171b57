#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "runner/patch/collect/entry.h"
#include "runner/patch/seal/base.h"
#include "runner/patch/seal/notes.h"
#include "runner/patch/seal/sealed_tree.h"
#include "runner/patch/seal/sealer.h"
#include "runner/patch/seal/secrets.h"
#include "runner/patch/seal/uncommitted.h"
#include "runner/patch/seal/verdict.h"
#include "runner/patch/seal/write_patch.h"

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

static void sealer_close(Sealer *sealer)
{
    fd_close(&sealer->trees[BEFORE]);
    fd_close(&sealer->trees[AFTER]);
    fd_close(&sealer->restored);
}

static bool read_proposal(Sealer *sealer, Error *error)
{
    Arena *arena = sealer->arena;
    Proposal *proposal = &sealer->proposal;
    AUTO_FD int folder = open(sealer->request->proposal, FOLDER_FLAGS);
    AUTO_BUFFER Buffer bytes = {0};
    if (!entry_read(folder, PROPOSAL_FILE, S_IFREG, &bytes, error))
        return false;
    if (!proposal_decode(arena, &bytes, proposal))
        return error_set(error, "the list of the job's changes is damaged");
    sealer->changes->cut_short = proposal->cut_short;
    sealer->restored = file_open_beneath(folder, PROPOSAL_RESTORED, FOLDER_FLAGS, 0);
    sealer->trees[BEFORE] = open(sealer->sides->before, FOLDER_FLAGS);
    sealer->trees[AFTER] = open(sealer->sides->after, FOLDER_FLAGS);
    return (sealer->trees[BEFORE] >= 0 && sealer->trees[AFTER] >= 0) ||
           error_errno(error, "cannot open the workspace");
}

static const char *result_file(const Sealer *sealer, const char *folder, const char *name)
{
    return arena_format(sealer->arena, "%s/%s/%s", sealer->request->folder, folder, name);
}

static bool save_patch(const Sealer *sealer, const char *folder, const Buffer *patch, Error *error)
{
    return file_write(AT_FDCWD, result_file(sealer, folder, PATCH_FILE), buffer_text(patch),
                      patch->size, 0644, error);
}

/* Commits that cannot be read or searched are not delivered. */
static bool seal_history(Sealer *sealer, JobHistory *history, bool *holds_secret, Error *error)
{
    if (bundles_sift(sealer, history, error) &&
        secrets_judge_commits(sealer, history, holds_secret, error) &&
        bundles_write_commits(sealer, history, result_file(sealer, ".", BUNDLE_FILE), error))
        return true;
    *history = (JobHistory){0};
    sealer->changes->commits.count = sealer->changes->side_work.count = 0;
    return base_lose_commits(sealer, error);
}

/* The result may be uploaded, and the state folder is not. */
static bool set_untouched_aside(const Sealer *sealer, Buffer *patch, bool in_commits, Error *error)
{
    const char *bundle = result_file(sealer, ".", BUNDLE_FILE);
    const char *kept = result_file(sealer, UNTOUCHED_FOLDER, BUNDLE_FILE);
    if (!folder_make(AT_FDCWD, result_file(sealer, UNTOUCHED_FOLDER, ""), 0700, error) ||
        !save_patch(sealer, UNTOUCHED_FOLDER, patch, error))
        return false;
    if (in_commits && file_exists(AT_FDCWD, bundle) && rename(bundle, kept) != 0)
        return error_errno(error, "cannot set " BUNDLE_FILE " aside");
    if (!sealer->changes->redacted)
        return true;
    SealedPaths redacted = {0};
    buffer_truncate(patch, 0);
    return contents_import_redacted(sealer, &redacted, error) &&
           write_patch(sealer, &redacted, patch, error);
}

/* A partial clone can lack objects that the bundle needs. That must not cost the patch. */
static bool write_tree(const Sealer *sealer, const JobHistory *history, Error *error)
{
    if (!sealer->changes->base || sealer->changes->secrets.count > 0)
        return true;
    sealer->changes->tree = sealer->sealed.tree;
    const char *file = result_file(sealer, ".", TREE_FILE);
    if (sealer->own.count == 0 || bundles_write_tree(sealer, history, file, error))
        return true;
    if (error->code == ENOSPC)
        return false;
    const char *cause = arena_copy(sealer->arena, error->message);
    if (history->head && bundles_write_tree(sealer, &(JobHistory){0}, file, error))
        sealer_warn(sealer, "a published branch gets one commit in place of the job's: %s", cause);
    else
        sealer_forbid_publishing(
            sealer, sealer->own.items[0].path,
            arena_format(sealer->arena, "git cannot bundle the tree with this change: %s", cause));
    return error->code != ENOSPC;
}

bool seal_proposal(Arena *arena, const PatchRequest *request, Changes *changes, Error *error)
{
    CLEANUP(sealer_close)
    Sealer sealer = {arena,
                     request,
                     &request->sides,
                     .trees = {-1, -1},
                     .restored = -1,
                     .secrets = request->secrets,
                     .changes = changes};
    Sightings sightings = {0};
    JobHistory history = {0};
    bool in_commits = false;
    AUTO_BUFFER Buffer patch = {0};
    Diff diff;
    if (!read_proposal(&sealer, error) || !base_open(&sealer, error) ||
        !contents_import(&sealer, &sightings, error) ||
        !secrets_judge_files(&sealer, &sightings, error) || !sealed_tree_make(&sealer, error) ||
        !seal_history(&sealer, &history, &in_commits, error) ||
        !write_patch(&sealer, &sealer.paths, &patch, error) ||
        (changes->secrets.count > 0 && !set_untouched_aside(&sealer, &patch, in_commits, error)))
        return false;
    strings_extend(arena, &changes->warnings, &sealer.proposal.warnings);
    return diff_parse(arena, (Slice){buffer_text(&patch), patch.size}, &diff, error) &&
           verdict_give(&sealer, &diff, &history, error) &&
           (changes->redacted ||
            (uncommitted_note(&sealer, &diff, error) && write_originals(&sealer, &diff, error))) &&
           write_tree(&sealer, &history, error) && save_patch(&sealer, ".", &patch, error);
}
