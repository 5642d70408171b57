#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/linux/gvisor.h"
#include "base/path.h"
#include "base/text.h"
#include "quota/linux/limits.h"
#include "quota/linux/places.h"
#include "quota/linux/unified.h"

#define DELEGATION_FIX                                                                             \
    "run `sbx-run doctor --fix`, which delegates a cgroup to this user through sudo, or name one " \
    "with --cgroup-parent"

typedef struct {
    Arena *arena;
    HierarchyList hierarchies;
    const char *named;      /* the caller's parent, as a path within any hierarchy; or NULL */
    StringList controllers; /* those wanted of the unified hierarchy, the dearest first */
} Search;

static bool may_write(const char *path)
{
    return faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0;
}

static bool check_writable(const char *folder, Error *error)
{
    struct statvfs mount;
    if (may_write(folder))
        return true;
    if (statvfs(folder, &mount) == 0 && (mount.f_flag & ST_RDONLY)) {
        error_set(error, "the cgroup tree at %s is read-only, as in a container", folder);
        return error_fix(error, "give the container a writable cgroup tree (Docker 28: "
                                "--security-opt writable-cgroups=true)");
    }
    error_set(error, "this user may not create cgroups under %s: it is not delegated", folder);
    if (file_exists(AT_FDCWD, "/.dockerenv") || file_exists(AT_FDCWD, "/run/.containerenv"))
        return error_fix(error, "start the container as root (--user 0), or " DELEGATION_FIX);
    return error_fix(error, DELEGATION_FIX);
}

/* Version 2 lets a process move only if the mover may write to the group above both ends. */
static bool check_reachable(Arena *arena, const Hierarchy *unified, const char *folder,
                            Error *error)
{
    const char *shared = folder;
    while (!path_is_within(unified->own, shared))
        shared = path_parent(arena, shared);
    if (may_write(path_join(arena, shared, "cgroup.procs")))
        return true;
    error_set(error, "this user may not move a process from %s to below %s", unified->own, folder);
    return error_fix(error, "start sbx-run inside a delegated cgroup, as `sbx-run doctor --fix` "
                            "arranges");
}

/* To hand controllers down, a group must be emptied. A process that has no number here stays. */
static bool check_can_empty(const Search *search, const Cgroup *group, Error *error)
{
    if (unified_is_root(group) || unified_hands_down(group, &search->controllers))
        return true;
    StringList pids = cgroup_words(search->arena, group, "cgroup.procs");
    if (!strings_contain(&pids, "0"))
        return true;
    error_set(error, "the cgroup %s also holds processes of another pid namespace", group->path);
    return error_fix(error, "start this pid namespace in a cgroup of its own, or name an empty "
                            "one with --cgroup-parent");
}

static bool open_parent(const Search *search, const Hierarchy *hierarchy, const char *folder,
                        Cgroup *group, Error *error)
{
    return cgroup_open(folder, group, error) && check_writable(folder, error) &&
           (!hierarchy->unified || (check_reachable(search->arena, hierarchy, folder, error) &&
                                    check_can_empty(search, group, error)));
}

const char *place_of_caller(Arena *arena, const Hierarchy *hierarchy)
{
    const char *name = path_name(hierarchy->own);
    bool moved = text_equal(name, CGROUP_ASIDE) || text_equal(name, CGROUP_CALLERS);
    if (moved && !text_equal(hierarchy->own, hierarchy->mount) &&
        !unified_limit_at(hierarchy->own, true))
        return path_parent(arena, hierarchy->own);
    return hierarchy->own;
}

static bool can_supply(const Search *search, const Hierarchy *unified, const char *folder)
{
    AUTO_CGROUP Cgroup group = CGROUP_CLOSED;
    Error ignored;
    return open_parent(search, unified, folder, &group, &ignored) &&
           unified_offers(&group, &search->controllers);
}

/* Whether systemd, if it runs here, would not mind what a run does to the group. */
static bool is_ours_to_arrange(const Search *search, const char *folder)
{
    AUTO_CGROUP Cgroup group = CGROUP_CLOSED;
    Error ignored;
    return cgroup_open(folder, &group, &ignored) &&
           (unified_hands_down(&group, &search->controllers) ||
            fgetxattr(group.fd, "user.delegate", NULL, 0) > 0 ||
            fgetxattr(group.fd, "trusted.delegate", NULL, 0) > 0);
}

/* The nearest group above that was handed to this user, if no limit lies on the way to it. */
static const char *find_delegated(const Search *search, const Hierarchy *unified, const char *from)
{
    const char *folder = from;
    while (geteuid() != 0 && !text_equal(folder, unified->mount) &&
           !unified_limit_at(folder, true)) {
        struct stat status;
        folder = path_parent(search->arena, folder);
        if (stat(folder, &status) == 0 && status.st_uid == geteuid() &&
            can_supply(search, unified, folder))
            return folder;
    }
    return NULL;
}

/* Our own group is best. Failing that, a systemd scope, and then a delegated group above ours. */
static bool find_unified_parent(const Search *search, Place *place)
{
    bool usable = can_supply(search, place->hierarchy, place->parent);
    if (usable && is_ours_to_arrange(search, place->parent))
        return true;
    const Scope *scope = scope_probe(search->arena, place->hierarchy);
    AUTO_CGROUP Cgroup above = CGROUP_CLOSED;
    Error ignored;
    /* The system's manager switches on what a scope needs; a user's has only what it was given. */
    if (scope &&
        cgroup_open(scope->slice ? place->hierarchy->mount : scope->folder, &above, &ignored) &&
        unified_offers(&above, &search->controllers)) {
        place->scope = scope;
        place->parent = above.path;
        return true;
    }
    const char *delegated = usable ? NULL : find_delegated(search, place->hierarchy, place->parent);
    if (delegated)
        place->parent = delegated;
    return usable || delegated;
}

/* Some controllers are better than none: before systemd 252 a user is not given `cpu`. */
static void choose_unified_parent(const Search *search, Place *place)
{
    Search modest = *search;
    while (modest.controllers.count > 0 && !find_unified_parent(&modest, place))
        modest.controllers.count--;
}

static bool find_place(const Search *search, const Hierarchy *hierarchy, Place *place, Error *error)
{
    Arena *arena = search->arena;
    *place = (Place){.hierarchy = hierarchy, .parent = place_of_caller(arena, hierarchy)};
    if (search->named)
        place->parent = path_normalize(
            arena, "/", arena_format(arena, "%s%s", hierarchy->mount, search->named));
    else if (hierarchy->unified)
        choose_unified_parent(search, place);

    AUTO_CGROUP Cgroup parent = CGROUP_CLOSED;
    if (place->scope ? !cgroup_open(place->parent, &parent, error)
                     : !open_parent(search, hierarchy, place->parent, &parent, error))
        return false;
    StringList offered = hierarchy->unified ? cgroup_words(arena, &parent, "cgroup.controllers")
                                            : hierarchy->controllers;
    for (QuotaResource resource = 0; resource < QUOTA_RESOURCE_COUNT; resource++)
        place->has[resource] = strings_contain(&offered, cgroup_controller(resource));
    if (!hierarchy->unified && !cgroup_has(&parent, "cpu.cfs_quota_us"))
        place->has[QUOTA_CPU] = false;
    return true;
}

/* The root group has none of the memory controller's limits, so there a child is asked. */
static bool check_swap(Arena *arena, const char *folder, Error *error)
{
    AUTO_CGROUP Cgroup parent = CGROUP_CLOSED;
    if (!cgroup_open(folder, &parent, error))
        return false;
    if (cgroup_has(&parent, "memory.max"))
        return cgroup_check_swap(&parent, error);
    StringList children = cgroup_children(arena, &parent);
    list_each (path, &children) {
        AUTO_CGROUP Cgroup child = CGROUP_CLOSED;
        Error gone;
        if (cgroup_open(*path, &child, &gone) && cgroup_has(&child, "memory.max"))
            return cgroup_check_swap(&child, error);
    }
    return true;
}

/* A new scope has our own policy. Asking systemd starts a program, so only a limit is worth it. */
static bool check_memory(const Search *search, const Place *place, Error *error)
{
    return check_swap(search->arena, place->parent, error) &&
           (place->scope || !strings_contain(&search->controllers, "memory") ||
            unit_check_oom_policy(search->arena, place->hierarchy, place->parent, error));
}

static void judge_resource(const Search *search, QuotaResource resource, const Place *place,
                           QuotaHost *host)
{
    if (resource == QUOTA_MEMORY && place->has[resource] && place->hierarchy->unified &&
        !check_memory(search, place, &host->obstacle[resource]))
        return;
    if (place->has[resource]) {
        host->cgroup[resource] =
            place->hierarchy->unified ? QUOTA_BY_CGROUP_V2 : QUOTA_BY_CGROUP_V1;
        host->obstacle[resource] = (Error){0};
        return;
    }
    error_set(&host->obstacle[resource], "the cgroup %s was not given the %s controller",
              place->parent, cgroup_controller(resource));
    error_fix(&host->obstacle[resource], DELEGATION_FIX);
}

static void probe_hierarchy(const Search *search, const Hierarchy *hierarchy, QuotaHost *host)
{
    bool limits = false;
    bool counts = hierarchy == hierarchy_for(&search->hierarchies, "memory") ||
                  hierarchy == hierarchy_for(&search->hierarchies, "cpuacct");
    bool serves[QUOTA_RESOURCE_COUNT];
    for (QuotaResource resource = 0; resource < QUOTA_RESOURCE_COUNT; resource++) {
        serves[resource] =
            hierarchy == hierarchy_for(&search->hierarchies, cgroup_controller(resource));
        limits |= serves[resource];
    }
    /* The mount table lists a hierarchy even when another mount covers it. */
    if ((!limits && !counts) ||
        !file_exists(AT_FDCWD, path_join(search->arena, hierarchy->mount, "cgroup.procs")))
        return;

    Place place;
    Error error = {0};
    bool found = find_place(search, hierarchy, &place, &error);
    for (QuotaResource resource = 0; resource < QUOTA_RESOURCE_COUNT; resource++) {
        if (serves[resource] && found)
            judge_resource(search, resource, &place, host);
        else if (serves[resource])
            host->obstacle[resource] = error;
    }
    place.counts = counts;
    if (found)
        list_add(search->arena, &host->places->usable, place);
    else if (search->named)
        host->places->bad_parent = error;
}

/* The caller may give the group's folder, or its path as /proc/self/cgroup shows it. */
static const char *within_hierarchy(const Search *search, const char *parent)
{
    const char *path = path_normalize(search->arena, "/", parent);
    list_each (hierarchy, &search->hierarchies)
        if (path_is_within(path, hierarchy->mount))
            return arena_format(search->arena, "/%s", path_relative(path, hierarchy->mount));
    return path;
}

static void rule_out_all(QuotaHost *host, const char *why, const char *fix)
{
    for (QuotaResource resource = 0; resource < QUOTA_RESOURCE_COUNT; resource++) {
        error_set(&host->obstacle[resource], "%s", why);
        error_fix(&host->obstacle[resource], "%s", fix);
    }
}

static StringList wanted_of_unified(const Search *search, const QuotaLimits *wanted)
{
    static const QuotaResource dearest_first[] = {QUOTA_MEMORY, QUOTA_PIDS, QUOTA_CPU};
    StringList controllers = {0};
    for (size_t index = 0; index < ARRAY_COUNT(dearest_first); index++) {
        const char *controller = cgroup_controller(dearest_first[index]);
        const Hierarchy *home = hierarchy_for(&search->hierarchies, controller);
        if (quota_limit(wanted, dearest_first[index]) && home && home->unified)
            list_add(search->arena, &controllers, controller);
    }
    return controllers;
}

QuotaHost quota_probe(Arena *arena, const char *parent, const QuotaLimits *wanted)
{
    QuotaHost host = {.places = arena_alloc(arena, sizeof *host.places)};
    if (runs_on_gvisor()) {
        rule_out_all(&host, "this is gVisor, whose cgroups count but enforce no limit",
                     "run the container with runc or Kata Containers");
        return host;
    }
    rule_out_all(&host, "no cgroup file system with that controller is mounted",
                 "as root, run `mount -t cgroup2 cgroup2 /sys/fs/cgroup`");

    Search search = {.arena = arena, .hierarchies = hierarchies_read(arena)};
    search.named = parent ? within_hierarchy(&search, parent) : NULL;
    search.controllers = wanted_of_unified(&search, wanted);
    if (parent)
        error_set(&host.places->bad_parent, "no cgroup file system is mounted");
    list_each (hierarchy, &search.hierarchies)
        probe_hierarchy(&search, hierarchy, &host);
    if (host.places->usable.count > 0)
        host.places->bad_parent = (Error){0};
    return host;
}
