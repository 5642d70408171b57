#include "runner/patch/collect/blobs.h"

#include <errno.h>
#include <string.h>

#include "base/sorted.h"
#include "base/task.h"
#include "base/text.h"
#include "runner/patch/collect/commits.h"
#include "runner/patch/collect/entry.h"
#include "runner/patch/collect/nested.h"
#include "runner/patch/collect/repositories.h"
#include "runner/patch/collect/walk.h"
#include "runner/patch/git/objects.h"

typedef LIST(Difference *) Selection;

/* Asks `git update-index`, with an index of just these files, as they were tracked. */
static bool ask_git(const Collector *collector, Side side, const Selection *files, bool store,
                    Index *entries, Error *error)
{
    const Tree *tree = &collector->trees[side];
    Index tracked = {0};
    AUTO_BUFFER Buffer paths = {0};
    list_each (file, files) {
        IndexEntry entry = index_find(&tree->top.index, (*file)->path);
        if (entry.path)
            list_add(collector->arena, &tracked, entry);
        buffer_add(&paths, (*file)->path, strlen((*file)->path) + 1);
    }
    PrivateGit git = repositories_git_in(collector, &collector->git, tree->path), adder;
    return index_write(&git, collector_file(collector, "blobs.index"), &tracked, &adder, error) &&
           git_run(&adder,
                   GIT_WORDS("-c", "core.ignoreCase=false", "update-index", "--add", "--replace",
                             store ? "--add" : "--info-only", "-z", "--stdin"),
                   &paths, NULL, error) &&
           index_read(&adder, NULL, entries, error);
}

/* Each file comes with the entry of its bytes as they are, and keeps it if git fails. Those whose
 * blob is another are added to `converted`. Only a full disk is a failure. */
static bool convert(const Collector *collector, Side side, const Selection *files, bool store,
                    Selection *converted, Error *error)
{
    Index entries = {0};
    if (files->count == 0)
        return true;
    if (!ask_git(collector, side, files, store, &entries, error)) {
        collector_warn(collector,
                       "the files are taken as they are, with no filter and no change "
                       "of line endings: %s",
                       error->message);
        return error->code != ENOSPC;
    }
    list_each (file, files) {
        TreeEntry *own = &(*file)->on[side].entry, gits = index_find(&entries, (*file)->path).entry;
        if (gits.mode && !text_equal(gits.id, own->id))
            list_add(collector->arena, converted, *file);
        if (gits.mode && (store || side == BEFORE || text_equal(gits.id, own->id)))
            *own = gits;
    }
    return true;
}

/* A file to be read for the id of its bytes. */
typedef struct {
    const Collector *collector;
    Difference *file;
    Side side;
    Digest id;
    bool has_return; /* a carriage return */
    Buffer failure;
} Reading;

typedef LIST(Reading) Readings;

static void read_bytes(void *readings, size_t index)
{
    Reading *reading = (Reading *)readings + index;
    const Collector *collector = reading->collector;
    AUTO_BUFFER Buffer content = {0};
    Error error;
    if (!entry_read(collector->trees[reading->side].fd, reading->file->path,
                    reading->file->on[reading->side].mode, &content, &error)) {
        buffer_add_text(&reading->failure, error.message);
        return;
    }
    reading->id = digest_of_blob(collector->id_kind, content.data, content.size);
    reading->has_return = memchr(buffer_text(&content), '\r', content.size) != NULL;
}

static void take_bytes(Arena *arena, const Readings *readings)
{
    task_spread(readings->count, read_bytes, readings->items);
    list_each (each, readings) {
        AUTO_BUFFER Buffer failure = each->failure;
        FileState *state = &each->file->on[each->side];
        if (failure.data)
            each->file->withheld = arena_copy(arena, failure.data);
        else
            state->entry =
                (TreeEntry){entry_git_mode(state->mode), arena_copy(arena, each->id.hex)};
    }
}

static TreeEntry entry_without_file(Collector *collector, Side side, Difference *path)
{
    const Repository *top = &collector->trees[side].top;
    IndexEntry indexed = index_find(&top->index, path->path);
    if (path->on[side].nested)
        return (TreeEntry){0};
    bool is_sparse =
        indexed.sparse ||
        (!path->touched && index_find(&collector->trees[AFTER].top.index, path->path).sparse);
    if (!path->on[side].is_folder)
        return is_sparse ? indexed.entry : (TreeEntry){0};
    TreeEntry pointer = nested_pointer(collector, side, path->path);
    if (pointer.mode && !indexed.path && walk_is_ignored(collector, side, path->path))
        return (TreeEntry){0};
    path->is_worktree |=
        pointer.mode && nested_kind(collector, side, top, path->path) == NESTED_NEW_WORKTREE;
    return pointer;
}

/* Returns whether the entry is still to be found, by reading the file. */
static bool find_entry(Collector *collector, Side side, Difference *path)
{
    FileState *state = &path->on[side];
    if (path->restored && side == BEFORE)
        state->entry = state->nested ? (TreeEntry){0} : path->committed;
    else if (!state->mode)
        state->entry = entry_without_file(collector, side, path);
    else if (side == AFTER && !path->touched &&
             !sorted_contains(&collector->index_changes, path->path))
        state->entry = path->on[BEFORE].entry;
    else
        return state->counts && !path->withheld;
    return false;
}

/* Those of the files for which an attribute may change more than line endings, sorted. */
static bool list_filtered(const Collector *collector, Side side, const Readings *files,
                          StringList *filtered)
{
    AUTO_BUFFER Buffer paths = {0}, records = {0};
    list_each (each, files)
        buffer_add(&paths, each->file->path, strlen(each->file->path) + 1);
    PrivateGit git = repositories_git_in(collector, &collector->git, collector->trees[side].path);
    git = git_with(&git, "GIT_INDEX_FILE", collector_file(collector, "no.index"));
    git = git_with(&git, "GIT_FLUSH", "0");
    Error unknown;
    if (!git_run_listing(&git, GIT_WORDS("check-attr", "--all", "-z", "--stdin"), &paths, &records,
                         &unknown))
        return false;
    /* Each record has a path, a name and a value. */
    const char *path = NULL;
    for (size_t at = 0, field = 0; at < records.size;
         at += strlen(records.data + at) + 1, field++) {
        const char *text = records.data + at;
        if (field % 3 == 0)
            path = text;
        if (field % 3 == 1 && (text_equal(text, "filter") || text_equal(text, "ident") ||
                               text_equal(text, "working-tree-encoding")))
            list_add(collector->arena, filtered, arena_copy(collector->arena, path));
    }
    strings_sort_unique(filtered);
    return true;
}

/* The files of which git may make something else than their bytes and their mode. Where it
 * distrusts the disk's modes, a file keeps the one that it is tracked with. */
static Selection in_doubt(const Collector *collector, Side side, const Readings *readings)
{
    Readings candidates = {0};
    list_each (each, readings) {
        const FileState *state = &each->file->on[side];
        if (collector->proposal->base && !collector->has_trap && !state->nested &&
            !each->file->withheld &&
            (side == AFTER || !tree_entry_equal(state->entry, each->file->committed)))
            list_add(collector->arena, &candidates, *each);
    }
    StringList filtered = {0};
    bool knows_filters =
        candidates.count > 0 && list_filtered(collector, side, &candidates, &filtered);
    Selection files = {0};
    list_each (each, &candidates) {
        const char *path = each->file->path;
        unsigned tracked = index_find(&collector->trees[side].top.index, path).entry.mode;
        if (!knows_filters || sorted_contains(&filtered, path) || each->has_return ||
            each->file->on[side].entry.mode != (tracked ? tracked : GIT_MODE_FILE))
            list_add(collector->arena, &files, each->file);
    }
    return files;
}

static bool find_entries(Collector *collector, Side side, DifferenceList *differences,
                         Selection *converted, Error *error)
{
    Readings readings = {0};
    list_each (each, differences)
        if (find_entry(collector, side, each))
            list_add(collector->arena, &readings, (Reading){collector, each, .side = side});
    take_bytes(collector->arena, &readings);
    Selection files = in_doubt(collector, side, &readings);
    return convert(collector, side, &files, false, converted, error);
}

/* A partial clone may lack a blob that no file has. The second jail decides what that costs. */
static bool pack_blobs(const Collector *collector, const DifferenceList *differences,
                       const Selection *stored, Error *error)
{
    StringList ids = {0};
    list_each (file, stored)
        strings_add(collector->arena, &ids, (*file)->on[AFTER].entry.id);
    list_each (each, differences) {
        TreeEntry entry = each->on[AFTER].entry;
        if (!each->on[AFTER].mode && entry.mode && entry.mode != GIT_MODE_SUBMODULE &&
            !tree_entry_equal(entry, each->on[BEFORE].entry) && !each->withheld)
            strings_add(collector->arena, &ids, entry.id);
    }
    PrivateGit git =
        repositories_git_in(collector, &collector->plain, collector->trees[AFTER].path);
    if (!objects_keep_present(&git, &ids, error))
        return error->code != ENOSPC;
    AUTO_BUFFER Buffer lines = {0};
    list_each (id, &ids)
        buffer_format(&lines, "%s\n", *id);
    return ids.count == 0 || commits_pack(collector, &git, false, &lines, PROPOSAL_BLOBS, error) ||
           error->code != ENOSPC;
}

bool blobs_find_entries(Collector *collector, DifferenceList *differences, Error *error)
{
    Selection unused = {0}, converted = {0}, stored = {0};
    return find_entries(collector, BEFORE, differences, &unused, error) &&
           find_entries(collector, AFTER, differences, &converted, error) &&
           convert(collector, AFTER, &converted, true, &stored, error) &&
           pack_blobs(collector, differences, &stored, error);
}
