/* The protections that init applies to itself, and so to every command. */
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "jail/init/linux/landlock.h"
#include "jail/init/linux/processes.h"
#include "jail/init/linux/sockets.h"
#include "jail/init/platform.h"

static bool forbid_new_privileges(Error *error)
{
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 ||
           error_errno(error, "cannot forbid new privileges");
}

/* Emptying the bounding set takes a capability; with no new privileges it is only tidiness. */
static bool empty_bounding_set(Error *error)
{
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0; capability++) {
    }
    return errno == EINVAL || errno == EPERM || error_errno(error, "cannot drop capabilities");
}

static bool drop_privileges(Error *error)
{
    if (!empty_bounding_set(error))
        return false;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    const struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return forbid_new_privileges(error) && (syscall(SYS_capset, &header, none) == 0 ||
                                            error_errno(error, "cannot drop capabilities"));
}

/* The broker's thread keeps the rights that init has now; the filter and the job's own Landlock
 * layer go on the main thread alone. */
static bool filter_with_broker(Arena *arena, const RuleList *rules, const BrokerState *state,
                               Error *error)
{
    Broker *broker = broker_start(arena, rules, state, error);
    int listener = -1;
    return broker && landlock_replace_mounts(state->config, LAYER_JOB, error) &&
           filter_load(rules, state->config, &listener, error) &&
           broker_listen(broker, listener, error);
}

static bool confine_in_bwrap(Arena *arena, const InitConfig *config, IntList *handles, Error *error)
{
    if (getpid() != 1)
        return error_set(error, "bwrap made no pid namespace");
    list_add(arena, handles, (int)syscall(SYS_pidfd_open, getpid(), 0));
    list_add(arena, handles, open("/", O_PATH | O_CLOEXEC));
    if (handles->items[HANDLE_PROCESS] < 0 || handles->items[HANDLE_ROOT] < 0)
        return error_errno(error, "cannot open a handle on init");
    RuleList rules = {0};
    rules_add_refusals(arena, &rules, config);
    rules_add_process_guards(arena, &rules, config);
    int no_listener = -1;
    return drop_privileges(error) && landlock_back_up_mounts(config, error) &&
           filter_load(&rules, config, &no_listener, error);
}

static bool confine_with_landlock(Arena *arena, const InitConfig *config, Error *error)
{
    if (process_own_number() != getpid())
        return error_set(error, "/proc is missing, or is that of another pid namespace");
    RuleList rules = {0};
    rules_add_refusals(arena, &rules, config);
    rules_add_process_guards(arena, &rules, config);
    rules_add_metadata(arena, &rules, config);
    rules_add_sockets(arena, &rules);
    int own_fds = open("/proc/self/fd", O_PATH | O_CLOEXEC);
    if (own_fds < 0)
        return error_errno(error, "cannot open /proc/self/fd");
    const BrokerState state = {config, landlock_views(arena, config), sockets_create(arena, error),
                               own_fds};
    return state.sockets && drop_privileges(error) &&
           landlock_replace_mounts(config, LAYER_BROKER, error) &&
           filter_with_broker(arena, &rules, &state, error);
}

bool platform_confine(Arena *arena, const InitConfig *config, IntList *handles, Error *error)
{
    if (config->backend == JAIL_BWRAP)
        return confine_in_bwrap(arena, config, handles, error);
    return config->backend != JAIL_LANDLOCK || confine_with_landlock(arena, config, error);
}
