#include "quota/linux/delegate.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "quota/linux/limits.h"
#include "quota/linux/places.h"
#include "quota/linux/unified.h"

#define MOST_MOVE_ROUNDS 100

typedef struct {
    Arena *arena;
    uid_t user;
    gid_t group;
    const char *name; /* of the user's cgroup */
} Grantee;

/* The group's own limits stay root's. */
static bool hand_over(const Grantee *grantee, const Cgroup *group, Error *error)
{
    static const char *const files[] = {".", "cgroup.procs", "cgroup.subtree_control",
                                        "cgroup.threads", "tasks"};
    for (size_t index = 0; index < ARRAY_COUNT(files); index++)
        if (fchownat(group->fd, files[index], grantee->user, grantee->group, 0) != 0 &&
            errno != ENOENT)
            return error_errno(error, "cannot hand over %s/%s", group->path, files[index]);
    if (!text_equal(path_name(group->path), CGROUP_CALLERS))
        log_notice("gave %s to user %u, for this login or service alone", group->path,
                   grantee->user);
    return true;
}

static bool is_owned(const Grantee *grantee, const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_uid == grantee->user;
}

/* Goes round again for the children that were forked meanwhile. */
static bool move_processes(const Grantee *grantee, const char *from, const Cgroup *to, Error *error)
{
    AUTO_CGROUP Cgroup source = CGROUP_CLOSED;
    if (text_equal(from, to->path))
        return true;
    if (!cgroup_open(from, &source, error))
        return error->code == ENOENT;
    bool moved = true;
    for (int round = 0; moved && round < MOST_MOVE_ROUNDS; round++) {
        StringList pids = cgroup_words(grantee->arena, &source, "cgroup.procs");
        moved = false;
        list_each (pid, &pids) {
            if (!is_owned(grantee, path_join(grantee->arena, "/proc", *pid)))
                continue;
            if (!unified_move(*pid, to, error))
                return false;
            moved = true;
        }
    }
    return true;
}

/* After an earlier delegation we may be in the user's group already. */
static const char *group_for(const Grantee *grantee, const char *own)
{
    return text_equal(path_name(own), grantee->name)
               ? own
               : path_join(grantee->arena, own, grantee->name);
}

static bool delegate_v1(const Grantee *grantee, const Hierarchy *hierarchy, Error *error)
{
    AUTO_CGROUP Cgroup group = CGROUP_CLOSED;
    return cgroup_make(group_for(grantee, hierarchy->own), &group, error) &&
           hand_over(grantee, &group, error) &&
           move_processes(grantee, hierarchy->own, &group, error);
}

static bool enable_at(const char *path, const StringList *controllers, Error *error)
{
    AUTO_CGROUP Cgroup group = CGROUP_CLOSED;
    return cgroup_open(path, &group, error) && unified_lock(&group, error) &&
           unified_enable(&group, controllers, CGROUP_CALLERS, error);
}

/* Hands the controllers down from the top to the children of `path`. */
static bool enable_down_to(Arena *arena, const Hierarchy *unified, const char *path,
                           const StringList *controllers, Error *error)
{
    const char *folder = unified->mount;
    StringList names = strings_split(arena, path_relative(path, unified->mount), "/");
    list_each (name, &names) {
        if (!enable_at(folder, controllers, error))
            return false;
        folder = path_join(arena, folder, *name);
    }
    return enable_at(folder, controllers, error);
}

static bool offers(const char *path, const StringList *controllers)
{
    AUTO_CGROUP Cgroup group = CGROUP_CLOSED;
    Error ignored;
    return path && cgroup_open(path, &group, &ignored) && unified_offers(&group, controllers);
}

static bool delegate_v2(const Grantee *grantee, const Hierarchy *unified,
                        const StringList *controllers, Error *error)
{
    Arena *arena = grantee->arena;
    AUTO_CGROUP Cgroup group = CGROUP_CLOSED;
    AUTO_CGROUP Cgroup callers = CGROUP_CLOSED;
    const char *own = place_of_caller(arena, unified);
    bool has_one = grantee->user != 0 && is_owned(grantee, own) && offers(own, controllers);
    if (grantee->user != 0 && !has_one &&
        offers(scope_provide(arena, unified, grantee->user), controllers)) {
        log_notice("each run of user %u now gets a scope from systemd", grantee->user);
        return true;
    }
    if (!unit_prepare(arena, unified, own, error))
        return false;
    if (has_one)
        return true;
    if (grantee->user == 0)
        return enable_down_to(arena, unified, own, controllers, error);
    const char *path = group_for(grantee, own);
    return cgroup_make(path, &group, error) &&
           cgroup_make(path_join(arena, path, CGROUP_CALLERS), &callers, error) &&
           hand_over(grantee, &group, error) && hand_over(grantee, &callers, error) &&
           move_processes(grantee, unified->own, &callers, error) &&
           enable_down_to(arena, unified, path, controllers, error);
}

static bool delegate_unified(const Grantee *grantee, const HierarchyList *hierarchies, Error *error)
{
    AUTO_CGROUP Cgroup top = CGROUP_CLOSED;
    StringList controllers = {0};
    const Hierarchy *unified = hierarchy_for(hierarchies, "");
    if (!unified)
        return true;
    if (!cgroup_open(unified->mount, &top, error))
        return false;
    StringList offered = cgroup_words(grantee->arena, &top, "cgroup.controllers");
    for (QuotaResource resource = 0; resource < QUOTA_RESOURCE_COUNT; resource++)
        if (strings_contain(&offered, cgroup_controller(resource)))
            list_add(grantee->arena, &controllers, cgroup_controller(resource));
    return controllers.count == 0 || delegate_v2(grantee, unified, &controllers, error);
}

static bool is_used_by_runs(const Hierarchy *hierarchy)
{
    for (QuotaResource resource = 0; resource < QUOTA_RESOURCE_COUNT; resource++)
        if (strings_contain(&hierarchy->controllers, cgroup_controller(resource)))
            return true;
    return strings_contain(&hierarchy->controllers, "cpuacct");
}

bool quota_delegate(uid_t user, gid_t group, Error *error)
{
    AUTO_ARENA Arena arena = {0};
    Grantee grantee = {&arena, user, group, arena_format(&arena, "sbx-run.user-%u", user)};
    HierarchyList hierarchies = hierarchies_read(&arena);
    if (hierarchies.count == 0)
        return error_set(error, "no cgroup file system is mounted");
    list_each (hierarchy, &hierarchies)
        if (user != 0 && is_used_by_runs(hierarchy) && !delegate_v1(&grantee, hierarchy, error))
            return false;
    return delegate_unified(&grantee, &hierarchies, error);
}
