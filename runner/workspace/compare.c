/* What the job changed, and the views in which sealing reads it. */
#include <fcntl.h>
#include <string.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/sorted.h"
#include "base/text.h"
#include "runner/workspace/areas.h"
#include "runner/workspace/copy.h"
#include "runner/workspace/manifest.h"
#include "runner/workspace/meanwhile.h"
#include "runner/workspace/platform.h"
#include "runner/workspace/room.h"
#include "runner/workspace/walk.h"

typedef struct {
    Arena *arena;
    StringList lowers;
    StringList *changed;
} UpperWalk;

static bool is_in_a_lower(const UpperWalk *walk, const char *path)
{
    AUTO_ARENA Arena arena = {0};
    list_each (lower, &walk->lowers) {
        if (file_exists(AT_FDCWD, path_join(&arena, *lower, path)))
            return true;
    }
    return false;
}

/* All in an upper layer is a change, but for the folders that only lead to one. */
static bool visit_upper(void *context, const WalkEntry *entry)
{
    UpperWalk *walk = context;
    AUTO_FD int folder = S_ISDIR(entry->status.st_mode) && !entry->too_deep
                             ? file_open_beneath(entry->folder, entry->name, O_DIRECTORY, 0)
                             : -1;
    if (folder >= 0 && overlay_folder_merges(folder) && is_in_a_lower(walk, entry->path))
        return true;
    list_add(walk->arena, walk->changed, arena_copy(walk->arena, entry->path));
    return false;
}

bool area_find_changes(Workspace *workspace, const Step *tree, StringList *changed, Error *error)
{
    const char *folder = area_folder(workspace, tree);
    if (!area_is_overlay(workspace, tree))
        return manifest_compare(workspace->arena, folder, area_file(workspace, tree, ".manifest"),
                                changed, error);
    UpperWalk walk = {workspace->arena, area_baseline(workspace, tree), changed};
    return walk_tree(folder, visit_upper, &walk, error);
}

static const char *git_common_folder(Arena *arena, const char *git_dir)
{
    bool is_linked = text_equal(path_name(path_parent(arena, git_dir)), "worktrees");
    return is_linked ? path_normalize(arena, git_dir, "../..") : git_dir;
}

/* With mounts each side repeats the host's paths below a folder of its own, so that relative
 * pointers stay in it. */
static const char *mirrored(Workspace *workspace, const char *side, const char *path)
{
    return arena_format(workspace->arena, "%s/%s%s", workspace->layout.own_folder, side, path);
}

static const char *shown_before(Workspace *workspace, const Step *tree)
{
    return workspace->layout.mounts ? mirrored(workspace, "before", tree->path)
                                    : area_baseline(workspace, tree).items[0];
}

static const char *shown_after(Workspace *workspace, const Step *tree)
{
    return workspace->layout.mounts ? mirrored(workspace, "after", tree->path)
                                    : area_folder(workspace, tree);
}

static bool is_git_file(const Workspace *workspace, const char *host_path)
{
    const Layout *layout = &workspace->layout;
    AUTO_ARENA Arena arena = {0};
    return path_is_within(host_path, path_join(&arena, layout->checkout, ".git")) ||
           (layout->git_dir &&
            path_is_within(host_path, git_common_folder(&arena, layout->git_dir)));
}

/* There can be very many of these, and no work is in them alone. */
static bool is_object_or_log(const Workspace *workspace, const char *host_path)
{
    AUTO_ARENA Arena arena = {0};
    const char *git_dir = workspace->layout.git_dir;
    const char *relative =
        git_dir ? path_relative(host_path, git_common_folder(&arena, git_dir)) : NULL;
    return relative && (path_is_within(relative, "objects") || path_is_within(relative, "logs"));
}

static void sort_change(Workspace *workspace, const Step *tree, const char *path, Sides *sides)
{
    Arena *arena = workspace->arena;
    AUTO_ARENA Arena scratch = {0};
    const char *host_path = path_join(&scratch, tree->source, path);
    const char *state = path_relative(workspace->layout.state_folder, tree->source);
    if (state && path_is_within(path, state)) /* only mount points of ours */
        return;
    if (!is_git_file(workspace, host_path))
        list_add(arena, &sides->candidates, path);
    else if (!is_object_or_log(workspace, host_path))
        list_add(arena, &sides->git_changes, path_join(arena, shown_after(workspace, tree), path));
}

static const char *lost_folder(const Workspace *workspace)
{
    if (!file_exists(AT_FDCWD, path_join(workspace->arena, workspace->origin, LAYOUT_FILE)))
        return workspace->origin;
    const char *folder = workspace_written_folder(workspace);
    return folder && !file_exists(AT_FDCWD, folder) ? folder : NULL;
}

static bool list_changes(Workspace *workspace, Sides *sides, Error *error)
{
    const char *lost = lost_folder(workspace);
    if (lost) {
        error_set(error, "%s was removed during the run, with the job's work", lost);
        return error_fix(error, "name a folder that nothing else clears with --state-dir");
    }
    list_each (step, &workspace->layout.steps) {
        StringList changed = {0};
        if (step->kind == STEP_TREE && !area_find_changes(workspace, step, &changed, error))
            return error_wrap(error, "cannot find what the job changed");
        list_each (path, &changed)
            sort_change(workspace, step, *path, sides);
    }
    strings_sort_unique(&sides->candidates);
    strings_sort_unique(&sides->git_changes);
    return true;
}

static bool is_part_of_home(const Workspace *workspace, const Step *step)
{
    return (step->kind == STEP_OVERLAY || step->kind == STEP_KEPT) &&
           path_is_within(step->path, workspace->layout.home);
}

static bool open_up_home(Workspace *workspace, Error *error)
{
    list_each (step, &workspace->layout.steps) {
        if (is_part_of_home(workspace, step) &&
            !walk_tree(area_folder(workspace, step), NULL, NULL, error))
            return false;
    }
    return true;
}

static void add_view(Workspace *workspace, Comparison *comparison, JailViewKind kind,
                     const char *path)
{
    list_add(workspace->arena, &comparison->views, (JailView){.kind = kind, .path = path});
}

static void add_layers(Workspace *workspace, Comparison *comparison, const char *path,
                       StringList layers)
{
    JailView view = {.kind = VIEW_OVERLAY, .path = path, .lowers = layers};
    if (layers.count == 1)
        view = (JailView){.kind = VIEW_READ, .path = path, .source = layers.items[0]};
    list_add(workspace->arena, &comparison->views, view);
}

/* The same areas as a new job would get them, with nothing that this one wrote. */
static bool make_reader(const Workspace *workspace, Workspace *reader, Error *error)
{
    *reader = (Workspace){.arena = workspace->arena, .layout = workspace->layout, .reader = true};
    reader->folder = reader->origin = path_join(workspace->arena, workspace->folder, "reader");
    return tree_remove(AT_FDCWD, reader->folder, error) &&
           folder_make(AT_FDCWD, reader->folder, 0700, error);
}

static bool add_untouched_host(Workspace *reader, Comparison *comparison, Error *error)
{
    list_each (step, &reader->layout.steps) {
        if (step->kind == STEP_TREE) {
            if (reader->layout.mounts)
                add_view(reader, comparison, VIEW_HIDDEN, step->path);
        } else if (step->kind == STEP_WRITE) {
            add_view(reader, comparison, VIEW_READ, step->path);
        } else if (step->kind != STEP_SOCKET && step->kind < STEP_FREEZE) {
            if (!area_make(reader, step, error))
                return false;
            if (!reader->layout.mounts && step_has_folder(step))
                add_view(reader, comparison, VIEW_READ, area_file(reader, step, ""));
            else
                area_add_view(reader, step, &comparison->views);
        }
    }
    return true;
}

/* Without mounts the reader's areas lie elsewhere than the job's. */
static StringList git_variables_of(const Workspace *workspace, const Workspace *reader)
{
    Arena *arena = workspace->arena;
    StringList variables = {0};
    list_each (entry, &workspace->layout.git_variables) {
        int length = (int)strcspn(*entry, "=");
        const char *own = (*entry)[length] && !workspace->layout.mounts
                              ? path_relative(*entry + length + 1, workspace->folder)
                              : NULL;
        strings_add(arena, &variables,
                    own ? arena_format(arena, "%.*s=%s/%s", length, *entry, reader->folder, own)
                        : *entry);
    }
    return variables;
}

/* Where the host has each file that a tree leaves out or replaces, relative to `folder`. */
static StringList concealed_paths(const Workspace *workspace, const char *folder, bool replaced_too)
{
    StringList paths = {0};
    list_each (step, &workspace->layout.steps) {
        bool conceals = step->kind == STEP_ERASE || step->kind == STEP_EMPTY ||
                        (replaced_too && step->kind == STEP_PUT);
        if (conceals && workspace->layout.steps.items[step->area].kind == STEP_TREE)
            strings_add(workspace->arena, &paths, path_relative(step->source, folder));
    }
    strings_sort_unique(&paths);
    return paths;
}

/* A copy's baseline is the checkout itself, unless the workspace had to keep one of its own. */
static bool baseline_is_original(const Workspace *workspace, const Step *tree)
{
    return !area_is_overlay(workspace, tree) &&
           text_equal(area_baseline(workspace, tree).items[0], tree->source);
}

/* Git needs its settings as the job got them, since the originals have tokens and stay closed. */
static bool copy_git_files(Workspace *workspace, const char *from, const char *to, Error *error)
{
    Arena *arena = workspace->arena;
    TreeCopy copy = {.arena = arena, .skipped = concealed_paths(workspace, from, true)};
    strings_add(arena, &copy.skipped, "objects", "lfs", "modules");
    strings_sort_unique(&copy.skipped);
    if (!copy_tree(from, to, &copy, error))
        return false;
    AUTO_FD int top = open(to, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    list_each (step, &workspace->layout.steps) {
        const char *path = step->kind == STEP_PUT ? path_relative(step->source, from) : NULL;
        /* The checkout may have put a link on the way. */
        AUTO_FD int file =
            path ? file_open_beneath(top, path, O_WRONLY | O_CREAT | O_EXCL, 0600) : -1;
        if (file >= 0 && !fd_write_all(file, step->content.data, step->content.size, error))
            return false;
    }
    return true;
}

static bool show_git_folder(Workspace *workspace, const Workspace *reader, const Step *tree,
                            Comparison *comparison, Error *error)
{
    Arena *arena = workspace->arena;
    Sides *sides = &comparison->sides;
    const char *git_dir = workspace->layout.git_dir, *common = git_common_folder(arena, git_dir);
    const char *relative = path_relative(git_dir, tree->source);
    sides->before_git = path_normalize(arena, shown_before(workspace, tree), relative);
    sides->after_git = path_normalize(arena, shown_after(workspace, tree), relative);
    sides->before_objects =
        path_join(arena, git_common_folder(arena, sides->before_git), "objects");
    if (!baseline_is_original(workspace, tree) || !file_exists(AT_FDCWD, common) ||
        concealed_paths(workspace, common, true).count == 0)
        return true;
    const char *copy = path_join(arena, reader->folder, "git-files");
    add_view(workspace, comparison, VIEW_READ, copy);
    sides->before_git = path_normalize(arena, copy, path_relative(git_dir, common));
    return copy_git_files(workspace, common, copy, error);
}

static void show_tree(Workspace *workspace, const Step *tree, Comparison *comparison)
{
    Arena *arena = workspace->arena;
    const char *before = shown_before(workspace, tree), *after = shown_after(workspace, tree);
    list_add(arena, &comparison->sides.folders, (ShownFolder){tree->path, after});
    if (text_equal(tree->source, workspace->layout.checkout)) {
        comparison->sides.before = before;
        comparison->sides.after = after;
    }
    if (!workspace->layout.mounts) {
        add_view(workspace, comparison, VIEW_READ, before);
        add_view(workspace, comparison, VIEW_READ, after);
        return;
    }
    add_layers(workspace, comparison, before, area_baseline(workspace, tree));
    add_layers(workspace, comparison, after, area_layers(workspace, tree));
    if (!baseline_is_original(workspace, tree))
        return;
    StringList concealed = concealed_paths(workspace, tree->source, true);
    list_each (path, &concealed)
        if (file_exists(AT_FDCWD, path_join(arena, tree->source, *path)))
            add_view(workspace, comparison, VIEW_HIDDEN, path_join(arena, before, *path));
}

static void mirror_alternates(Workspace *workspace, Comparison *comparison)
{
    list_each (objects, &workspace->layout.alternates) {
        StringList layers = {0};
        list_add(workspace->arena, &layers, *objects);
        add_layers(workspace, comparison, mirrored(workspace, "before", *objects), layers);
        add_layers(workspace, comparison, mirrored(workspace, "after", *objects), layers);
    }
}

static bool show_trees(Workspace *workspace, const Workspace *reader, Comparison *comparison,
                       Error *error)
{
    const Layout *layout = &workspace->layout;
    list_each (step, &layout->steps) {
        if (step->kind != STEP_TREE)
            continue;
        show_tree(workspace, step, comparison);
        if (layout->git_dir && path_is_within(layout->git_dir, step->source) &&
            !show_git_folder(workspace, reader, step, comparison, error))
            return false;
    }
    if (layout->mounts && layout->kind != WORKSPACE_DIRECT)
        mirror_alternates(workspace, comparison);
    return true;
}

static bool adds_worktree(Arena *arena, const Sides *sides)
{
    list_each (path, &sides->git_changes) {
        if (text_equal(path_name(*path), "worktrees") ||
            text_equal(path_name(path_parent(arena, *path)), "worktrees"))
            return true;
    }
    return false;
}

/* An area is made anew, since its upper layer also conceals what the job may not see. Sealing must
 * find out whether a worktree in one of them holds work. */
static bool drop_scratch(Workspace *workspace, const Sides *sides, bool keep_home, Error *error)
{
    if (!room_is_short(workspace->folder) || adds_worktree(workspace->arena, sides))
        return true;
    list_each (step, &workspace->layout.steps) {
        if (!step_has_folder(step) || step->kind == STEP_TREE ||
            (keep_home && step->kind != STEP_TEMPORARY))
            continue;
        const char *folder = area_file(workspace, step, "");
        if (file_exists(AT_FDCWD, folder) &&
            !(tree_remove(AT_FDCWD, folder, error) && area_make(workspace, step, error)))
            return error_wrap(error, "cannot make room for the patch");
    }
    return true;
}

bool workspace_drop_scratch(Workspace *workspace, bool keep_home, Error *error)
{
    Sides sides = {0};
    return list_changes(workspace, &sides, error) &&
           drop_scratch(workspace, &sides, keep_home, error);
}

/* A worktree may lie wherever the job could write. Of an overlay only the upper layer is shown: the
 * lower one has what the job's mounts concealed. */
static bool show_written_folders(Workspace *workspace, Comparison *comparison, Error *error)
{
    list_each (step, &workspace->layout.steps) {
        if (!step_has_folder(step) || step->kind == STEP_TREE || step->read_only)
            continue;
        const char *folder = area_folder(workspace, step);
        if (step->place && !file_exists(AT_FDCWD, folder)) /* it went with an earlier container */
            continue;
        if (!walk_tree(folder, NULL, NULL, error))
            return false;
        JailView view = {.kind = VIEW_READ, .path = folder};
        if (workspace->layout.mounts) {
            view.path = mirrored(workspace, "written-", step->name);
            view.source = folder;
        }
        list_add(workspace->arena, &comparison->views, view);
        list_add(workspace->arena, &comparison->sides.folders,
                 (ShownFolder){step->path, view.path});
    }
    return true;
}

static void show_home(Workspace *workspace, Comparison *comparison)
{
    const char *home = workspace->layout.home;
    const Step *area = layout_area_at(&workspace->layout, home);
    if (!workspace->layout.mounts) {
        comparison->sides.home = area_folder(workspace, area);
        add_view(workspace, comparison, VIEW_READ, comparison->sides.home);
        return;
    }
    comparison->sides.home = area->kind == STEP_TREE ? mirrored(workspace, "after", home) : home;
    if (!is_part_of_home(workspace, area))
        return;
    comparison->sides.home = mirrored(workspace, "home", home);
    list_each (step, &workspace->layout.steps) {
        if (is_part_of_home(workspace, step))
            add_layers(workspace, comparison, mirrored(workspace, "home", step->path),
                       area_layers(workspace, step));
    }
}

/* Those that the job left alone, whether they exist or not. */
static StringList ignore_files_above(Arena *arena, const StringList *candidates)
{
    StringList files = {0};
    const char *last = NULL;
    list_each (path, candidates) {
        for (size_t length = 0; (*path)[length]; length++) {
            if ((length > 0 && (*path)[length - 1] != '/') ||
                (last && strncmp(last, *path, length) == 0))
                continue;
            const char *file = arena_format(arena, "%.*s.gitignore", (int)length, *path);
            if (!sorted_covers(candidates, file))
                list_add(arena, &files, file);
        }
        last = *path;
    }
    return files;
}

/* What --setup wrote is in a layer of its own, which no later edit of the checkout reaches. */
static StringList changed_in_checkout(Workspace *workspace, const StringList *paths)
{
    const Layout *layout = &workspace->layout;
    StringList all = changed_since(workspace->arena, layout->checkout, paths, layout->begun);
    StringList changed = {0};
    list_each (path, &all)
        if (!sorted_covers(&workspace->set_up_paths, *path))
            list_add(workspace->arena, &changed, *path);
    return changed;
}

static void find_changed_meanwhile(Workspace *workspace, const Step *tree, Sides *sides)
{
    StringList layers = area_baseline(workspace, tree);
    sides->begun_unix_seconds = workspace->layout.begun.tv_sec;
    if (!strings_contain(&layers, tree->source))
        return;
    sides->changed_meanwhile = changed_in_checkout(workspace, &sides->candidates);
    if (!area_is_overlay(workspace, tree))
        return;
    StringList ignore_files = ignore_files_above(workspace->arena, &sides->candidates);
    sides->ignore_files_meanwhile = changed_in_checkout(workspace, &ignore_files);
}

static void list_paths(Workspace *workspace, Sides *sides)
{
    const Layout *layout = &workspace->layout;
    sides->set_up_paths = workspace->set_up_paths;
    sides->hidden_paths = concealed_paths(workspace, layout->checkout, false);
    sides->denials = layout->denials;
    list_each (step, &layout->steps)
        if (step->kind == STEP_TREE && text_equal(step->source, layout->checkout))
            find_changed_meanwhile(workspace, step, sides);
}

bool workspace_compare(Workspace *workspace, bool always, Comparison *comparison, Error *error)
{
    const Layout *layout = &workspace->layout;
    *comparison = (Comparison){.git_folder = layout->git_dir};
    Sides *sides = &comparison->sides;
    if (!list_changes(workspace, sides, error) || !drop_scratch(workspace, sides, always, error) ||
        (always && !open_up_home(workspace, error)))
        return false;
    comparison->changed = sides->candidates.count + sides->git_changes.count > 0;
    if (!comparison->changed && !always)
        return true;
    sides->before = sides->after = layout->checkout;
    list_paths(workspace, sides);
    Workspace reader;
    if (!make_reader(workspace, &reader, error) ||
        !add_untouched_host(&reader, comparison, error) ||
        !show_trees(workspace, &reader, comparison, error))
        return false;
    sides->git_variables = git_variables_of(workspace, &reader);
    if (always)
        show_home(workspace, comparison);
    return !adds_worktree(workspace->arena, sides) ||
           show_written_folders(workspace, comparison, error);
}
