#include "runner/patch/collect/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/sorted.h"
#include "base/text.h"
#include "runner/patch/collect/barriers.h"
#include "runner/patch/collect/entry.h"
#include "runner/patch/collect/nested.h"
#include "runner/patch/collect/old_ignores.h"
#include "runner/patch/format/safe_name.h"

enum {
    LARGEST_RULE_FILE = 16 << 20
};

typedef struct {
    Collector *collector;
    Findings *findings;
    size_t depth; /* of the path that is being visited */
} Walk;

/* The candidates at or below a path, each a list of names. With none, everything is visited. */
typedef struct {
    const StringList *first;
    size_t count;
} Leads;

/* A path as the two trees have it. The last fields pass from a folder to all that is in it. */
typedef struct {
    const char *path;
    struct stat status[SIDES];
    Folder folder[SIDES];
    Repository *repository[SIDES]; /* that it lies in */
    bool ignored[SIDES];           /* known to be, with no need to ask */
    bool thorough;                 /* no folder is skipped */
} Place;

static void place_close(Place *place)
{
    fd_close(&place->folder[BEFORE].fd);
    fd_close(&place->folder[AFTER].fd);
}

static bool is_folder(const Place *place, Side side)
{
    return S_ISDIR(place->status[side].st_mode);
}

static bool is_file(const Place *place, Side side)
{
    return place->status[side].st_mode && !is_folder(place, side);
}

static bool lies_behind_link(const Tree *tree, const char *path)
{
    AUTO_ARENA Arena arena = {0};
    StringList parts = strings_split(&arena, path, "/");
    AUTO_FD int folder = -1;
    for (size_t i = 0; i + 1 < parts.count; i++) {
        AUTO_FD int parent = fd_take(&folder);
        int at = i ? parent : tree->fd;
        folder = file_open_beneath(at, parts.items[i], O_RDONLY | O_DIRECTORY, 0);
        struct stat status;
        if (folder < 0)
            return fstatat(at, parts.items[i], &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                   S_ISLNK(status.st_mode);
    }
    return false;
}

/* Git gives up on a path behind a link, which one that was `found` in this tree is not. */
static bool ask_git(Collector *collector, Side side, Repository *repository, const char *path,
                    bool found)
{
    /* The checkout's rules stand in for the job's where git cannot read those. */
    if (side == AFTER && collector->has_trap)
        repository = &collector->trees[BEFORE].top;
    const Tree *tree = &collector->trees[collector->has_trap ? BEFORE : side];
    if ((!found || collector->has_trap) && lies_behind_link(tree, path))
        return false;
    if (repository == &tree->top)
        old_ignores_prepare(tree, path);
    return ignorer_matches(&repository->ignorer, nested_relative(repository, path));
}

bool walk_is_ignored(Collector *collector, Side side, const char *path)
{
    return ask_git(collector, side, &collector->trees[side].top, path, false);
}

/* Whether git would take the path, or anything below it. */
static bool counts(const Walk *walk, const Place *place, Side side)
{
    Repository *repository = place->repository[side];
    const char *path = nested_relative(repository, place->path);
    if (!place->status[side].st_mode)
        return false;
    if (index_find(&repository->index, path).path ||
        (is_folder(place, side) && index_has_below(&repository->index, path)))
        return true;
    return !place->ignored[side] && !ask_git(walk->collector, side, repository, place->path, true);
}

static void withhold(const Walk *walk, const Place *place, const char *reason)
{
    Difference difference = {place->path, .touched = true, .withheld = reason};
    difference.on[AFTER].counts = !place->ignored[AFTER];
    list_add(walk->collector->arena, &walk->findings->differences, difference);
}

static const char *unreadable(const Walk *walk, int code)
{
    return arena_format(walk->collector->arena, "it cannot be read: %s", strerror(code));
}

static bool is_special(const Place *place, Side side)
{
    mode_t mode = place->status[side].st_mode;
    return is_file(place, side) && !S_ISREG(mode) && !S_ISLNK(mode);
}

static bool is_unreadable(const Walk *walk, const Place *place, Side side)
{
    mode_t mode = place->status[side].st_mode, for_all = S_IRUSR | S_IRGRP | S_IROTH;
    return S_ISREG(mode) && (mode & for_all) != for_all &&
           faccessat(walk->collector->trees[side].fd, place->path, R_OK, 0) != 0;
}

static void find_obstacle(const Walk *walk, const Place *place, Difference *difference)
{
    for (Side side = BEFORE; side < SIDES && !difference->withheld; side++) {
        if (!is_file(place, side))
            continue;
        difference->withheld = barriers_object_to_file(place->path, &place->status[side]);
        if (!difference->withheld && is_unreadable(walk, place, side))
            difference->withheld = unreadable(walk, errno);
    }
    if ((is_special(place, BEFORE) || !place->status[BEFORE].st_mode) &&
        (is_special(place, AFTER) || !place->status[AFTER].st_mode))
        difference->withheld_kind = WITHHELD_NO_WORK;
}

static Difference difference_at(const Walk *walk, const Place *place)
{
    const Repository *old = place->repository[BEFORE];
    const Index *committed = *old->path ? &old->index : &walk->collector->committed;
    Difference difference = {
        .path = place->path,
        .committed = index_find(committed, nested_relative(old, place->path)).entry,
    };
    for (Side side = BEFORE; side < SIDES; side++) {
        FileState *state = &difference.on[side];
        state->nested = *place->repository[side]->path;
        state->is_folder = is_folder(place, side);
        if (!is_file(place, side))
            continue;
        state->mode = place->status[side].st_mode;
        state->size = (uint64_t)place->status[side].st_size;
        state->counts = counts(walk, place, side);
    }
    find_obstacle(walk, place, &difference);
    return difference;
}

static void visit_file(const Walk *walk, const Place *parent, const Place *place)
{
    Difference difference = difference_at(walk, place);
    difference.touched = true;
    if (difference_counts(&difference) && is_file(place, BEFORE) && is_file(place, AFTER) &&
        entry_is_same(parent->folder[BEFORE].fd, &place->status[BEFORE], parent->folder[AFTER].fd,
                      &place->status[AFTER], path_name(place->path)))
        return;
    list_add(walk->collector->arena, &walk->findings->differences, difference);
}

static void visit(Walk *walk, Place *parent, const char *name, Leads leads);

static void follow_leads(Walk *walk, Place *place, Leads leads)
{
    size_t depth = walk->depth;
    for (size_t start = 0, end = 0; start < leads.count; start = end) {
        const char *name = leads.first[start].items[depth];
        while (end < leads.count && text_equal(leads.first[end].items[depth], name))
            end++;
        bool whole = leads.first[start].count == depth + 1;
        visit(walk, place, name, (Leads){&leads.first[start], whole ? 0 : end - start});
    }
}

static void visit_everything(Walk *walk, Place *place)
{
    Arena *arena = walk->collector->arena;
    StringList names = {0};
    for (Side side = BEFORE; side < SIDES; side++) {
        Error error = {0};
        if (!entry_list(arena, &place->folder[side], &error)) {
            withhold(walk, place, unreadable(walk, error.code));
            return;
        }
        strings_extend(arena, &names, &place->folder[side].names);
    }
    strings_sort_unique(&names);
    if (names.count == 0 && !is_folder(place, BEFORE) && !place->ignored[AFTER] &&
        !barriers_deny(walk->collector->sides, place->path))
        strings_add(arena, &walk->findings->empty_folders, place->path);
    list_each (name, &names)
        visit(walk, place, *name, (Leads){0});
}

/* Git would wait for ever on a FIFO, and read on and on in a sparse terabyte. */
static bool holds_trap(int folder)
{
    static const char *const names[] = {".gitignore", ".gitattributes", ".gitmodules"};
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        struct stat status;
        if (fstatat(folder, names[i], &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            (S_ISFIFO(status.st_mode) || status.st_size > LARGEST_RULE_FILE))
            return true;
    }
    return false;
}

/* `path` leads to the place from the folders `from`. */
static void enter_folder(Walk *walk, Place *place, const int from[SIDES], const char *path,
                         Leads leads)
{
    for (Side side = BEFORE; side < SIDES; side++) {
        if (!is_folder(place, side))
            continue;
        place->folder[side].fd = file_open_beneath(from[side], path, O_RDONLY | O_DIRECTORY, 0);
        if (place->folder[side].fd < 0) {
            withhold(walk, place, unreadable(walk, errno));
            return;
        }
    }
    walk->collector->has_trap |= holds_trap(place->folder[AFTER].fd);
    if (leads.count > 0)
        follow_leads(walk, place, leads);
    else
        visit_everything(walk, place);
}

/* Returns false for a worktree that the job added, whose files are not for the patch. */
static bool enter_repository(const Walk *walk, int parent, Place *place, Side side,
                             Repository *nested)
{
    AUTO_ARENA Arena arena = {0};
    const char *dot_git = path_join(&arena, path_name(place->path), ".git");
    Collector *collector = walk->collector;
    const Repository *outer = place->repository[side];
    NestedKind kind =
        is_folder(place, side) && !place->ignored[side] && file_exists(parent, dot_git)
            ? nested_kind(collector, side, outer, place->path)
            : NESTED_NONE;
    if (kind == NESTED_NONE)
        return true;
    place->ignored[side] = !counts(walk, place, side);
    if (place->ignored[side])
        return true;
    if (!*outer->path)
        strings_add(collector->arena, &walk->findings->pointers, place->path);
    if (kind == NESTED_NEW_WORKTREE)
        return false;
    if (side == AFTER)
        strings_add(collector->arena, &walk->findings->repositories, place->path);
    *nested = nested_open(collector, side, place->path);
    place->repository[side] = nested;
    return true;
}

static void visit_folder(Walk *walk, const Place *parent, Place *place, Leads leads)
{
    if (strlen(place->path) >= SAFE_NAME_LONGEST_PATH) {
        withhold(walk, place, unreadable(walk, ENAMETOOLONG));
        return;
    }
    bool is_wanted = leads.count > 0 || place->thorough;
    for (Side side = BEFORE; side < SIDES && leads.count == 0; side++) {
        place->ignored[side] |= is_folder(place, side) && !counts(walk, place, side);
        is_wanted |= is_folder(place, side) && !place->ignored[side];
    }
    if (!is_wanted) {
        if (is_folder(place, AFTER))
            strings_add(walk->collector->arena, &walk->findings->skipped_folders, place->path);
        return;
    }
    Repository nested[SIDES] = {0};
    const int from[SIDES] = {parent->folder[BEFORE].fd, parent->folder[AFTER].fd};
    if (enter_repository(walk, from[BEFORE], place, BEFORE, &nested[BEFORE]) &&
        enter_repository(walk, from[AFTER], place, AFTER, &nested[AFTER]))
        enter_folder(walk, place, from, path_name(place->path), leads);
    for (Side side = BEFORE; side < SIDES; side++) {
        ignorer_stop(&nested[side].ignorer);
        place->repository[side] = parent->repository[side];
    }
}

static Place place_in(const Place *parent, const char *path)
{
    return (Place){
        .path = path,
        .folder = {{.fd = -1}, {.fd = -1}},
        .repository = {parent->repository[BEFORE], parent->repository[AFTER]},
        .ignored = {parent->ignored[BEFORE], parent->ignored[AFTER]},
        .thorough = parent->thorough,
    };
}

/* The checkout itself may serve as the baseline, with the files that the job never got. */
static bool is_hidden(const Walk *walk, Side side, const char *path)
{
    return side == BEFORE && sorted_covers(&walk->collector->sides->hidden_paths, path);
}

static bool look_up(const Walk *walk, Place *parent, const char *name, Place *place)
{
    Arena *arena = walk->collector->arena;
    *place = place_in(parent, *parent->path ? path_join(arena, parent->path, name) : name);
    for (Side side = BEFORE; side < SIDES; side++)
        if (!is_hidden(walk, side, place->path) &&
            !entry_look_up(arena, &parent->folder[side], name, &place->status[side]))
            return false;
    return true;
}

static void compare(Walk *walk, const Place *parent, Place *place, Leads leads)
{
    bool file = is_file(place, BEFORE) || is_file(place, AFTER);
    bool folder = is_folder(place, BEFORE) || is_folder(place, AFTER);
    Swap swap = {.first = walk->findings->differences.count};
    place->thorough |= file && folder;
    if (file)
        visit_file(walk, parent, place);
    /* Below a folder that only one tree has, everything differs. */
    if (folder)
        visit_folder(walk, parent, place,
                     is_folder(place, BEFORE) && is_folder(place, AFTER) ? leads : (Leads){0});
    swap.count = walk->findings->differences.count - swap.first;
    if (file && folder)
        list_add(walk->collector->arena, &walk->findings->swaps, swap);
}

static void visit_dot_git(const Walk *walk, const Place *parent, const Place *place)
{
    if (!*parent->path || place->status[BEFORE].st_mode || !place->status[AFTER].st_mode ||
        text_equal(parent->repository[AFTER]->path, parent->path) || !counts(walk, parent, AFTER))
        return;
    withhold(walk, place, "it is a repository that the job made and did not add as a submodule");
}

static void visit(Walk *walk, Place *parent, const char *name, Leads leads)
{
    walk->depth++;
    CLEANUP(place_close) Place place;
    if (!look_up(walk, parent, name, &place))
        withhold(walk, &place, unreadable(walk, errno));
    else if (text_equal(name, ".git"))
        visit_dot_git(walk, parent, &place);
    else
        compare(walk, parent, &place, leads);
    walk->depth--;
}

/* A folder comes before what is in it. */
static int compare_leads(const void *left, const void *right)
{
    const StringList *one = left, *other = right;
    for (size_t i = 0; i < one->count && i < other->count; i++) {
        int order = strcmp(one->items[i], other->items[i]);
        if (order != 0)
            return order;
    }
    return (one->count > other->count) - (one->count < other->count);
}

static Place folder_in_both(Collector *collector, const char *path)
{
    return (Place){
        .path = path,
        .status = {{.st_mode = S_IFDIR}, {.st_mode = S_IFDIR}},
        .folder = {{.fd = -1}, {.fd = -1}},
        .repository = {&collector->trees[BEFORE].top, &collector->trees[AFTER].top},
    };
}

void walk_candidates(Collector *collector, Findings *findings)
{
    Arena *arena = collector->arena;
    LIST(StringList) leads = {0};
    list_each (path, &collector->sides->candidates)
        list_add(arena, &leads, strings_split(arena, *path, "/"));
    if (leads.count == 0)
        return;
    qsort(leads.items, leads.count, sizeof(StringList), compare_leads);

    CLEANUP(place_close) Place top = folder_in_both(collector, "");
    Walk walk = {.collector = collector, .findings = findings};
    const int trees[SIDES] = {collector->trees[BEFORE].fd, collector->trees[AFTER].fd};
    enter_folder(&walk, &top, trees, "", (Leads){leads.items, leads.count});
}

void walk_skipped_folders(Collector *collector, Findings *findings)
{
    Walk walk = {.collector = collector, .findings = findings};
    const int trees[SIDES] = {collector->trees[BEFORE].fd, collector->trees[AFTER].fd};
    list_each (path, &findings->skipped_folders) {
        CLEANUP(place_close) Place place = folder_in_both(collector, *path);
        AUTO_FD int old = file_open_beneath(trees[BEFORE], *path, O_RDONLY | O_DIRECTORY, 0);
        if (old < 0)
            place.status[BEFORE].st_mode = 0;
        place.ignored[BEFORE] = place.ignored[AFTER] = place.thorough = true;
        enter_folder(&walk, &place, trees, *path, (Leads){0});
    }
}

static bool lies_in_repository(const Collector *collector, Side side, const char *path)
{
    AUTO_ARENA Arena arena = {0};
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
        if (nested_kind(collector, side, &collector->trees[side].top,
                        arena_copy_bytes(&arena, path, (size_t)(slash - path))) != NESTED_NONE)
            return true;
    return false;
}

static Difference untouched_at(const Walk *walk, const char *path)
{
    Collector *collector = walk->collector;
    if (safe_name_objection(path, false))
        return (Difference){path, .withheld = safe_name_objection(path, false)};
    Place place = folder_in_both(collector, path);
    bool nested[SIDES];
    for (Side side = BEFORE; side < SIDES; side++) {
        place.status[side] = is_hidden(walk, side, path)
                                 ? (struct stat){0}
                                 : entry_status(collector->trees[side].fd, path);
        nested[side] = place.ignored[side] = lies_in_repository(collector, side, path);
    }
    Difference difference = difference_at(walk, &place);
    for (Side side = BEFORE; side < SIDES; side++)
        difference.on[side].nested = nested[side];
    return difference;
}

void walk_paths(Collector *collector, const StringList *paths, Findings *findings)
{
    Walk walk = {.collector = collector, .findings = findings};
    StringList seen = {0};
    list_each (each, &findings->differences)
        list_add(collector->arena, &seen, each->path);
    strings_sort_unique(&seen);
    list_each (path, paths)
        if (!sorted_contains(&seen, *path))
            list_add(collector->arena, &findings->differences, untouched_at(&walk, *path));
}
