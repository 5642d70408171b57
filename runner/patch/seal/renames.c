#include "runner/patch/seal/renames.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/sorted.h"
#include "base/task.h"
#include "base/text.h"
#include "runner/patch/collect/barriers.h"
#include "runner/patch/collect/entry.h"
#include "runner/patch/git/objects.h"
#include "runner/patch/history/request.h"

/* A file that the proposal has on one side only, with the blob that it claims for it. */
typedef struct {
    const char *id;
    Side side;
    const ProposedPath *path;
} End;

typedef struct {
    const ProposedPath *ends[SIDES];
    bool confirmed;
} Rename;

typedef LIST(Rename) Renames;

static int by_id(const void *left, const void *right)
{
    return strcmp(((const End *)left)->id, ((const End *)right)->id);
}

/* Git would quote any other. */
static bool is_plain_name(const char *path)
{
    for (; *path; path++)
        if (*path < ' ' || *path > '~' || *path == '"' || *path == '\\')
            return false;
    return true;
}

static bool may_be_end(const Sealer *sealer, const ProposedPath *path, Side side, TreeEntry entry)
{
    return path->content[side] == CONTENT_IN_TREE && tree_entry_equal(path->entry[side], entry) &&
           !path->entry[side == BEFORE ? AFTER : BEFORE].mode && !path->nested[BEFORE] &&
           !path->nested[AFTER] && !path->withheld && is_plain_name(path->path) &&
           !barriers_deny(sealer->sides, path->path) &&
           !known_secrets_in_text(&sealer->secrets, path->path);
}

/* Where more than two files share a blob, git chooses the pairs. */
static Renames list_claimed(const Sealer *sealer)
{
    LIST(End) ends = {0};
    list_each (path, &sealer->proposal.paths) {
        Side side = path->content[BEFORE] == CONTENT_NONE ? AFTER : BEFORE;
        if (path->changed && path->entry[side].id &&
            (side == AFTER || path->content[AFTER] == CONTENT_NONE))
            list_add(sealer->arena, &ends, (End){path->entry[side].id, side, path});
    }
    if (ends.count > 0)
        qsort(ends.items, ends.count, sizeof(End), by_id);
    Renames renames = {0};
    for (size_t first = 0, next = 0; first < ends.count; first = next) {
        Rename rename = {0};
        for (; next < ends.count && by_id(&ends.items[first], &ends.items[next]) == 0; next++)
            rename.ends[ends.items[next].side] = ends.items[next].path;
        if (next - first == 2 && rename.ends[BEFORE] && rename.ends[AFTER])
            list_add(sealer->arena, &renames, rename);
    }
    return renames;
}

static bool read_end(const Sealer *sealer, const Rename *rename, Side side, Buffer *content)
{
    const ProposedPath *path = rename->ends[side];
    TreeEntry entry = rename->ends[BEFORE]->committed;
    if (!may_be_end(sealer, path, side, entry))
        return false;
    AUTO_FD int fd = file_open_beneath(sealer->trees[side], path->path, O_RDONLY | O_NONBLOCK, 0);
    struct stat status;
    Error unreadable;
    return fd >= 0 && fstat(fd, &status) == 0 && !barriers_object_to_file(path->path, &status) &&
           entry_git_mode(status.st_mode) == entry.mode &&
           fd_read_all(fd, DIFF_MAX_FILE_SIZE, content, &unreadable);
}

static bool is_true(const Sealer *sealer, const Rename *rename)
{
    AUTO_BUFFER Buffer old = {0}, new = {0};
    return read_end(sealer, rename, BEFORE, &old) && read_end(sealer, rename, AFTER, &new) &&
           old.size == new.size &&memcmp(old.data, new.data, new.size) == 0 &&
           text_equal(digest_of_blob(sealer->id_kind, new.data, new.size).hex,
                      rename->ends[BEFORE]->committed.id) &&
           !text_equal(new.data, HISTORY_STAND_IN) &&
           !known_secrets_find(&sealer->secrets, new.data, new.size).secret;
}

typedef struct {
    const Sealer *sealer;
    Rename *renames;
} Check;

static void confirm(void *context, size_t index)
{
    const Check *check = context;
    check->renames[index].confirmed = is_true(check->sealer, &check->renames[index]);
}

const ProposedPath **renames_find(const Sealer *sealer)
{
    const ProposedPath *paths = sealer->proposal.paths.items;
    const ProposedPath **others = (const ProposedPath **)arena_alloc(
        sealer->arena, (sealer->proposal.paths.count + 1) * sizeof *others);
    Renames renames = list_claimed(sealer);
    task_spread(renames.count, confirm, &(Check){sealer, renames.items});

    /* A partial clone may lack the blob, which the tree needs. */
    StringList held = {0};
    list_each (rename, &renames)
        if (rename->confirmed)
            list_add(sealer->arena, &held, rename->ends[BEFORE]->committed.id);
    Error unknown;
    if (!objects_keep_present(&sealer->git, &held, &unknown))
        return others;
    list_each (rename, &renames) {
        if (rename->confirmed && sorted_contains(&held, rename->ends[BEFORE]->committed.id)) {
            others[rename->ends[BEFORE] - paths] = rename->ends[AFTER];
            others[rename->ends[AFTER] - paths] = rename->ends[BEFORE];
        }
    }
    return others;
}

void renames_write(Buffer *patch, const char *old_path, const char *new_path)
{
    buffer_format(patch,
                  "diff --git a/%s b/%s\nsimilarity index 100%%\nrename from %s\nrename to %s\n",
                  old_path, new_path, old_path, new_path);
}
