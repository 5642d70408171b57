#include "quota/linux/scope.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "quota/linux/unified.h"

#define PATIENCE_MS 10000
#define ROOTS_PATIENCE_MS 90000 /* systemd's own, for the start of a unit */
#define BUSCTL "/usr/bin/busctl"
#define LOGINCTL "/usr/bin/loginctl"
#define SYSTEMCTL "/usr/bin/systemctl"
#define UNIT_RULES                                                                                 \
    "IPAddressDeny,IPIngressFilterPath,IPEgressFilterPath,BPFProgram,RestrictNetworkInterfaces,"   \
    "SocketBindDeny,RuntimeMaxUSec"

static bool systemd_runs(void)
{
    return file_exists(AT_FDCWD, "/run/systemd/system") && access(BUSCTL, X_OK) == 0;
}

static const char *user_runtime_folder(Arena *arena, uid_t user)
{
    return arena_format(arena, "/run/user/%u", user);
}

/* Runs one of systemd's programs, and returns what it printed. NULL on failure. */
static const char *call(Arena *arena, const StringList *argv, int milliseconds, Error *error)
{
    AUTO_BUFFER Buffer output = {0};
    AUTO_BUFFER Buffer errors = {0};
    ProcessSpec spec = {.program = argv->items[0], .argv = *argv};
    ProcessCapture capture = {.output = &output, .errors = &errors, .milliseconds = milliseconds};
    int status;
    strings_add(arena, &spec.environment,
                arena_format(arena, "XDG_RUNTIME_DIR=%s", user_runtime_folder(arena, geteuid())));
    if (!process_run(&spec, &capture, &status, error))
        return NULL;
    if (status == 0)
        return text_trim(arena, buffer_text(&output));
    error_set(error, "%s", text_trim(arena, buffer_text(&errors)));
    return NULL;
}

static bool order(Arena *arena, const char *words, Error *error)
{
    StringList argv = strings_split(arena, words, " ");
    log_notice("running `%s`", words);
    return call(arena, &argv, ROOTS_PATIENCE_MS, error) || error_wrap(error, "`%s` failed", words);
}

/* systemd would take our pid for that of one of the host's processes, and move that one, unless we
 * share its namespaces. A listener outside our pid namespace has the number 0. */
static bool can_name_us_on(Arena *arena, const Hierarchy *unified, const char *bus)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct ucred listener = {0};
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    memcpy(address.sun_path, bus, strnlen(bus, sizeof address.sun_path - 1));
    return file_exists(AT_FDCWD, path_join(arena, unified->mount, "init.scope")) && fd >= 0 &&
           connect(fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
           getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &listener, &(socklen_t){sizeof listener}) == 0 &&
           listener.pid != 0;
}

/* Root's scope goes beside the unit that we are in. */
static bool find_system_slice(Arena *arena, const Hierarchy *unified, Scope *scope)
{
    scope->folder = unified->mount;
    scope->slice = "-.slice";
    StringList names = strings_split(arena, path_relative(unified->own, unified->mount), "/");
    list_each (name, &names) {
        if (!text_ends_with(*name, ".slice"))
            break;
        scope->folder = path_join(arena, scope->folder, *name);
        scope->slice = *name;
    }
    return can_name_us_on(arena, unified, "/run/dbus/system_bus_socket");
}

static bool find_user_manager(Arena *arena, const Hierarchy *unified, uid_t user, Scope *scope)
{
    scope->folder = arena_format(arena, "%s/user.slice/user-%u.slice/user@%u.service",
                                 unified->mount, user, user);
    return can_name_us_on(arena, unified,
                          path_join(arena, user_runtime_folder(arena, user), "bus"));
}

typedef struct {
    const char *name; /* NULL if there is none */
    bool of_user;     /* its manager is a user's, not the system's */
} Unit;

/* systemd escapes some names of cgroups. */
static const char *unit_name(const char *group)
{
    return group + (*group == '_');
}

static Unit unit_around(Arena *arena, const Hierarchy *unified, const char *folder)
{
    Unit unit = {0};
    StringList names = strings_split(arena, path_relative(folder, unified->mount), "/");
    list_each (name, &names) {
        if (text_ends_with(*name, ".slice"))
            continue;
        if (!unit.of_user && text_starts_with(*name, "user@")) {
            unit.of_user = true;
            continue;
        }
        if (text_ends_with(*name, ".service") || text_ends_with(*name, ".scope"))
            unit.name = unit_name(*name);
        break;
    }
    return unit;
}

/* The values, a line each. One that this systemd does not know is left out. NULL on failure. */
static const char *show(Arena *arena, const StringList *units, bool of_user, const char *properties)
{
    StringList argv = {0};
    Error ignored;
    strings_add(arena, &argv, SYSTEMCTL, of_user ? "--user" : "--system", "show", "--property",
                properties, "--value", "--");
    strings_extend(arena, &argv, units);
    return call(arena, &argv, PATIENCE_MS, &ignored);
}

/* A unit's firewall and its deadline show in no file of its cgroup. Only the system's manager can
 * set a firewall, on a unit or on a slice around it. */
static bool keeps_unit_rules(Arena *arena, const Hierarchy *unified, const Scope *scope)
{
    StringList left = {0};
    StringList names = strings_split(arena, path_relative(unified->own, unified->mount), "/");
    const char *folder = unified->mount;
    list_each (name, &names) {
        bool is_slice = text_ends_with(*name, ".slice");
        bool is_unit =
            is_slice || text_ends_with(*name, ".service") || text_ends_with(*name, ".scope");
        folder = path_join(arena, folder, *name);
        if (is_unit && !path_is_within(scope->folder, folder))
            list_add(arena, &left, unit_name(*name));
        if (!is_slice)
            break;
    }
    const char *values = left.count == 0 ? "" : show(arena, &left, false, UNIT_RULES);
    if (!values)
        return false;
    StringList lines = strings_split(arena, values, "\n");
    list_each (line, &lines)
        if (!text_equal(*line, "infinity") && !text_equal(*line, "~")) /* an empty deny list */
            return false;
    return true;
}

/* Nearly every unit has a limit on processes, so that one is copied to the scope. */
static bool keeps_outer_limits(Arena *arena, const Hierarchy *unified, Scope *scope)
{
    for (const char *left = unified->own; !path_is_within(scope->folder, left);
         left = path_parent(arena, left)) {
        AUTO_CGROUP Cgroup group = CGROUP_CLOSED;
        Error ignored;
        if (unified_limit_at(left, false) || !cgroup_open(left, &group, &ignored))
            return false;
        int64_t most = cgroup_number(&group, "pids.max", NULL);
        if (most >= 0 && (scope->most_tasks < 0 || most < scope->most_tasks))
            scope->most_tasks = most;
    }
    return keeps_unit_rules(arena, unified, scope);
}

const Scope *scope_probe(Arena *arena, const Hierarchy *unified)
{
    if (!systemd_runs())
        return NULL;
    Scope *scope = arena_alloc(arena, sizeof *scope);
    *scope = (Scope){.busctl = BUSCTL, .most_tasks = -1};
    bool found = geteuid() == 0 ? find_system_slice(arena, unified, scope)
                                : find_user_manager(arena, unified, geteuid(), scope);
    /* The scope's folder would be as read-only to us as the one above it. */
    bool writable = found && faccessat(AT_FDCWD, scope->folder, W_OK, AT_EACCESS) == 0;
    return writable && keeps_outer_limits(arena, unified, scope) ? scope : NULL;
}

/* Without an OOM policy, a newer systemd stops the whole scope when one process is killed. */
static StringList start_command(Arena *arena, const Scope *scope, const char *unit,
                                bool with_oom_policy)
{
    StringList properties = {0};
    int count = 3 + (scope->slice != NULL) + (scope->most_tasks >= 0) + with_oom_policy;
    strings_add(arena, &properties, "PIDs", "au", "1", arena_format(arena, "%d", getpid()));
    strings_add(arena, &properties, "Delegate", "b", "true");
    strings_add(arena, &properties, "CollectMode", "s", "inactive-or-failed");
    if (scope->slice)
        strings_add(arena, &properties, "Slice", "s", scope->slice);
    if (scope->most_tasks >= 0)
        strings_add(arena, &properties, "TasksMax", "t",
                    arena_format(arena, "%" PRId64, scope->most_tasks));
    if (with_oom_policy)
        strings_add(arena, &properties, "OOMPolicy", "s", "continue");

    StringList argv = {0};
    strings_add(arena, &argv, scope->busctl, scope->slice ? "--system" : "--user", "--quiet", "--",
                "call", "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
                "org.freedesktop.systemd1.Manager", "StartTransientUnit", "ssa(sv)a(sa(sv))", unit,
                "fail", arena_format(arena, "%d", count));
    strings_extend(arena, &argv, &properties);
    strings_add(arena, &argv, "0");
    return argv;
}

static bool ask_systemd(Arena *arena, const Scope *scope, const char *unit, bool with_oom_policy,
                        Error *error)
{
    StringList argv = start_command(arena, scope, unit, with_oom_policy);
    return call(arena, &argv, PATIENCE_MS, error) != NULL;
}

/* systemd answers before it has moved us. */
static const char *await_move(Arena *arena, const char *unit, Error *error)
{
    int64_t deadline = clock_deadline(PATIENCE_MS);
    do {
        AUTO_ARENA Arena scratch = {0};
        HierarchyList hierarchies = hierarchies_read(&scratch);
        const Hierarchy *unified = hierarchy_for(&hierarchies, "");
        if (unified && text_equal(path_name(unified->own), unit))
            return arena_copy(arena, unified->own);
    } while (cgroup_try_again(deadline));
    error_set(error, "it did not move this process into %s", unit);
    return NULL;
}

const char *scope_enter(Arena *arena, const Scope *scope, const char *name, Error *error)
{
    const char *unit = arena_format(arena, "sbx-run-%s.scope", name);
    const char *folder = NULL;
    if (ask_systemd(arena, scope, unit, true, error) ||
        ask_systemd(arena, scope, unit, false, error))
        folder = await_move(arena, unit, error);
    if (!folder) {
        error_wrap(error, "cannot get a scope from systemd");
        error_fix(error, "run `sbx-run doctor --fix`, or name a cgroup with --cgroup-parent");
    }
    return folder;
}

/* Lingering starts the manager at each boot, and keeps it when the user logs out. */
const char *scope_provide(Arena *arena, const Hierarchy *unified, uid_t user)
{
    Scope scope = {.most_tasks = -1};
    Error error = {0};
    (void)find_user_manager(arena, unified, user, &scope);
    if (!systemd_runs() || !keeps_outer_limits(arena, unified, &scope))
        return NULL;
    if (!order(arena, arena_format(arena, LOGINCTL " enable-linger %u", user), &error) ||
        !order(arena, arena_format(arena, SYSTEMCTL " start user@%u.service", user), &error)) {
        log_notice("%s", error.message);
        return NULL;
    }
    return find_user_manager(arena, unified, user, &scope) ? scope.folder : NULL;
}

static const char *show_one(Arena *arena, Unit unit, const char *property)
{
    StringList units = {0};
    if (!unit.name || !systemd_runs())
        return NULL;
    list_add(arena, &units, unit.name);
    return show(arena, &units, unit.of_user, property);
}

/* A systemd that is too old for the policy prints nothing, and stops nothing. */
static bool stops_on_oom(Arena *arena, Unit unit)
{
    const char *policy = show_one(arena, unit, "OOMPolicy");
    return text_equal(policy, "stop") || text_equal(policy, "kill");
}

bool unit_check_oom_policy(Arena *arena, const Hierarchy *unified, const char *folder, Error *error)
{
    Unit unit = unit_around(arena, unified, folder);
    if (!stops_on_oom(arena, unit))
        return true;
    error_set(error, "one kill at the memory limit would make systemd stop all of %s", unit.name);
    return error_fix(error, "set OOMPolicy=continue in that unit%s",
                     unit.of_user ? "" : ", or run `sbx-run doctor --fix` from it");
}

/* A service's cgroup that hands controllers down can hold no process. Only with Delegate= does
 * systemd then start ExecReload= and ExecStop= in a child of it, where they do not fail. */
static bool lacks_delegation(Arena *arena, Unit unit)
{
    return text_equal(show_one(arena, unit, "Delegate"), "no") &&
           text_ends_with(unit.name, ".service");
}

/* `systemctl set-property` can change neither setting. */
bool unit_prepare(Arena *arena, const Hierarchy *unified, const char *folder, Error *error)
{
    Unit unit = unit_around(arena, unified, folder);
    if (unit.of_user || (!stops_on_oom(arena, unit) && !lacks_delegation(arena, unit)))
        return true;
    const char *drop_ins = arena_format(arena, "/run/systemd/system/%s.d", unit.name);
    const char *path = path_join(arena, drop_ins, "sbx-run.conf");
    bool is_scope = text_ends_with(unit.name, ".scope");
    const char *text = is_scope ? "[Scope]\nOOMPolicy=continue\n"
                                : "[Service]\nOOMPolicy=continue\nDelegate=yes\n";
    if (mkdir(drop_ins, 0755) != 0 && errno != EEXIST)
        return error_errno(error, "cannot make %s", drop_ins);
    if (!file_write(AT_FDCWD, path, text, strlen(text), 0644, error))
        return false;
    log_notice("set OOMPolicy=continue%s in %s, until the next boot",
               is_scope ? "" : " and Delegate=yes", path);
    return order(arena, SYSTEMCTL " daemon-reload", error) &&
           unit_check_oom_policy(arena, unified, folder, error);
}
