#include "runner/patch/seal/write_patch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "runner/patch/git/objects.h"
#include "runner/patch/seal/renames.h"

enum {
    LARGEST_ORIGINAL = 16 << 20,
    MOST_ORIGINAL_BYTES = 256 << 20,
};

/* Gives `git` an index of one side's files. Git only warns of a path that it will not take, so
 * anything that it says is a failure. */
static bool fill_index(const Sealer *sealer, const SealedPaths *paths, Side side, PrivateGit *git,
                       Error *error)
{
    const char *index = arena_format(sealer->arena, "%s/index%d", sealer->git.folder, side);
    *git = git_with(&sealer->git, "GIT_INDEX_FILE", index);
    AUTO_BUFFER Buffer entries = {0};
    list_each (file, paths)
        if (file->raw[side].mode && !file->other_end)
            buffer_format(&entries, "%o %s\t%s%c", file->raw[side].mode, file->raw[side].id,
                          file->path, 0);
    return tree_remove(AT_FDCWD, index, error) &&
           git_run_silently(git, GIT_WORDS("update-index", "-z", "--index-info"), &entries, error);
}

static bool ask_git(const Sealer *sealer, const SealedPaths *paths, Buffer *patch, Error *error)
{
    PrivateGit before, after;
    if (!fill_index(sealer, paths, BEFORE, &before, error) ||
        !fill_index(sealer, paths, AFTER, &after, error))
        return false;
    const char *tree = git_answer(&before, GIT_WORDS("write-tree", "--missing-ok"), error);
    return tree &&
           git_run(&after, GIT_WORDS("diff-index", "--cached", GIT_PATCH_OPTIONS, tree, "--"), NULL,
                   patch, error);
}

/* Git puts a rename where its new path belongs. */
static bool add_renames(const SealedPaths *paths, const Buffer *others, Buffer *patch, Error *error)
{
    AUTO_ARENA Arena arena = {0};
    Diff diff;
    if (!diff_parse(&arena, (Slice){buffer_text(others), others->size}, &diff, error))
        return false;
    size_t next = 0;
    list_each (file, paths) {
        if (!file->other_end || !file->raw[AFTER].mode)
            continue;
        for (; next < diff.files.count; next++) {
            const FileDiff *other = &diff.files.items[next];
            if (strcmp(other->new_path ? other->new_path : other->old_path, file->path) > 0)
                break;
            buffer_add(patch, other->text.bytes, other->text.size);
        }
        renames_write(patch, file->other_end->path, file->path);
    }
    for (; next < diff.files.count; next++)
        buffer_add(patch, diff.files.items[next].text.bytes, diff.files.items[next].text.size);
    return true;
}

bool write_patch(const Sealer *sealer, const SealedPaths *paths, Buffer *patch, Error *error)
{
    size_t renamed = 0;
    list_each (file, paths)
        renamed += file->other_end != NULL;
    AUTO_BUFFER Buffer others = {0};
    return (renamed == paths->count || ask_git(sealer, paths, renamed ? &others : patch, error)) &&
           add_renames(paths, &others, patch, error);
}

typedef struct {
    StringList ids;
    Buffer batch;
    bool in_object, is_kept;
} OriginalsBatch;

static bool add_piece(void *context, const ObjectPiece *piece, Error *error)
{
    (void)error;
    OriginalsBatch *originals = context;
    Buffer *batch = &originals->batch;
    if (!originals->in_object) {
        originals->is_kept =
            piece->size <= LARGEST_ORIGINAL && batch->size + piece->size <= MOST_ORIGINAL_BYTES;
        if (originals->is_kept)
            buffer_format(batch, "%s blob %" PRIu64 "\n", originals->ids.items[piece->index],
                          piece->size);
    }
    originals->in_object = !piece->ends;
    if (originals->is_kept)
        buffer_add(batch, piece->piece.bytes, piece->piece.size);
    if (originals->is_kept && piece->ends)
        buffer_add_char(batch, '\n');
    return true;
}

bool write_originals(const Sealer *sealer, const Diff *diff, Error *error)
{
    OriginalsBatch originals = {0};
    list_each (file, &diff->files)
        if (file->old_path && file->new_path && file->hunks.count > 0)
            strings_add(sealer->arena, &originals.ids, file->old_id);
    strings_sort_unique(&originals.ids);
    bool written =
        originals.ids.count == 0 ||
        (objects_stream(&sealer->git, &originals.ids, add_piece, &originals, error) &&
         file_write(AT_FDCWD, path_join(sealer->arena, sealer->request->folder, ORIGINALS_FILE),
                    buffer_text(&originals.batch), originals.batch.size, 0644, error));
    buffer_free(&originals.batch);
    return written;
}
