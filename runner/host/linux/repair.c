#include "runner/host/repair.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "quota/linux/delegate.h"

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._+- "
#define LONGEST_COMMAND_LINE ((size_t)8 << 20)
#define LARGEST_PROFILE ((size_t)1 << 20)

typedef struct {
    Arena *arena;
    const Policy *policy;
    const HostFacts *facts;
    uid_t user; /* for whom */
    gid_t group;
} Repair;

static const char *find(const Repair *repair, const char *program)
{
    return program_find(repair->arena, program, &repair->policy->distrusted_folders);
}

/* Our stdout is the report's alone, so `output` is stderr or nothing. */
static bool run(const Repair *repair, const StringList *argv, int output, Error *error)
{
    const int fds[] = {STDIN_FILENO, output, STDERR_FILENO};
    ProcessSpec spec = {.program = find(repair, argv->items[0]),
                        .argv = *argv,
                        .environment = environment_of_process(repair->arena),
                        .folder = "/",
                        .fds = fds,
                        .fd_count = ARRAY_COUNT(fds)};
    const char *command = strings_join(repair->arena, argv, " ");
    pid_t pid;
    if (!spec.program)
        return error_set(error, "cannot run `%s`: %s is not installed", command, argv->items[0]);
    environment_set(repair->arena, &spec.environment, "DEBIAN_FRONTEND", "noninteractive");
    log_notice("running `%s`", command);
    if (!process_start(&spec, &pid, error))
        return false;
    int status = process_wait(pid);
    return status == 0 || error_set(error, "`%s` exited with status %d", command, status);
}

static bool run_words(const Repair *repair, const char *words, Error *error)
{
    StringList argv = strings_split(repair->arena, words, " ");
    return run(repair, &argv, STDERR_FILENO, error);
}

static bool install_programs(const Repair *repair, Error *error)
{
    static const struct {
        const char *program, *install, *refresh;
    } managers[] = {
        {"apt-get", "-o DPkg::Lock::Timeout=120 install -y -qq --no-install-recommends",
         "apt-get update -qq"},
        {"dnf", "install -y", NULL},
        {"zypper", "--non-interactive install", NULL},
        {"pacman", "-S --noconfirm --needed", NULL},
        {"apk", "add", "apk update"},
    };
    const char *missing =
        arena_format(repair->arena, "%s%s", repair->facts->jail.bwrap ? "" : " bubblewrap",
                     repair->facts->git ? "" : " git");
    if (!missing[0])
        return true;
    for (size_t index = 0; index < ARRAY_COUNT(managers); index++) {
        if (!find(repair, managers[index].program))
            continue;
        const char *refresh = managers[index].refresh;
        const char *install = arena_format(repair->arena, "%s %s%s", managers[index].program,
                                           managers[index].install, missing);
        return run_words(repair, install, error) ||
               (refresh && run_words(repair, refresh, error) && run_words(repair, install, error));
    }
    return error_set(error, "no known package manager is here to install%s", missing);
}

static bool setting_is(const char *path, const char *line)
{
    AUTO_BUFFER Buffer value = {0};
    Error ignored;
    return file_read(AT_FDCWD, path, 64, &value, &ignored) && text_equal(buffer_text(&value), line);
}

static bool allow_user_namespaces(const Repair *repair, Error *error)
{
    static const struct {
        const char *path, *value;
    } settings[] = {
        {"/proc/sys/kernel/unprivileged_userns_clone", "1"},
        {"/proc/sys/user/max_user_namespaces", "16384"},
    };
    (void)repair;
    for (size_t index = 0; index < ARRAY_COUNT(settings); index++) {
        const char *path = settings[index].path;
        const char *value = settings[index].value;
        if (!setting_is(path, "0\n"))
            continue;
        AUTO_FD int fd = open(path, O_WRONLY | O_CLOEXEC);
        if (fd < 0 || write(fd, value, strlen(value)) < 0)
            return error_errno(error, "cannot write %s", path);
        log_notice("set %s to %s, until the next boot", path, value);
    }
    return true;
}

/* AppArmor's custom: the program's path, with dots for slashes. */
static const char *profile_name(Arena *arena, const char *program)
{
    StringList parts = strings_split(arena, program, "/ ");
    return strings_join(arena, &parts, ".");
}

/* An administrator's own profile for this program has the same customary name. */
static bool leave_profile(const char *path, const char *text, Error *error)
{
    if (strstr(text, "userns"))
        return true;
    error_set(error, "%s holds another profile, which is left as it is", path);
    return error_fix(error, "add the rule `userns,` to it, or remove it");
}

/* The profile confines nothing. Having one is what lets the program, and the bwrap that it starts,
 * use a user namespace; the rule stays in force for every other program. */
static bool install_apparmor_profile(const Repair *repair, Error *error)
{
    Arena *arena = repair->arena;
    if (!setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n"))
        return true;
    const char *self = program_self(arena);
    if (!self || self[strspn(self, PLAIN_CHARACTERS)] != '\0') {
        error_set(error, "an AppArmor profile cannot name this program's path");
        return error_fix(error, "install sbx-run at a plain path, such as /usr/local/bin");
    }
    const char *name = profile_name(arena, self);
    const char *path = path_join(arena, "/etc/apparmor.d", name);
    const char *profile = arena_format(arena,
                                       "abi <abi/4.0>,\n"
                                       "include <tunables/global>\n\n"
                                       "profile %s \"%s\" flags=(unconfined) {\n"
                                       "  userns,\n"
                                       "}\n",
                                       name, self);
    AUTO_BUFFER Buffer present = {0};
    if (file_exists(AT_FDCWD, path) && !file_read(AT_FDCWD, path, LARGEST_PROFILE, &present, error))
        return false;
    if (present.size > 0 && !text_equal(buffer_text(&present), profile))
        return leave_profile(path, buffer_text(&present), error);
    StringList argv = {0};
    strings_add(arena, &argv, "apparmor_parser", "--replace", path);
    if (!file_write(AT_FDCWD, path, profile, strlen(profile), 0644, error))
        return false;
    if (run(repair, &argv, STDERR_FILENO, error))
        return true;
    (void)unlink(path); /* One that cannot be loaded would fail AppArmor's start at each boot. */
    return false;
}

static bool lacks_cgroups(const HostFacts *facts)
{
    for (QuotaResource resource = 0; resource < QUOTA_RESOURCE_COUNT; resource++)
        if (facts->quota.cgroup[resource] == QUOTA_BY_NOTHING)
            return true;
    return false;
}

/* Root's facts say nothing of what another user lacks. */
static bool delegate_cgroup(const Repair *repair, Error *error)
{
    if (repair->user == 0 && !lacks_cgroups(repair->facts))
        return true;
    return quota_delegate(repair->user, repair->group, error) ||
           error_wrap(error, "cannot delegate a cgroup");
}

static unsigned id_from(const char *variable)
{
    uint64_t id;
    const char *text = getenv(variable);
    return text && text_to_u64(text, &id) && id < UINT32_MAX ? (unsigned)id : 0;
}

static bool repair_as_root(Repair *repair, Error *error)
{
    static bool (*const steps[])(const Repair *, Error *) = {
        install_programs, allow_user_namespaces, install_apparmor_profile, delegate_cgroup};
    repair->user = id_from("SUDO_UID");
    repair->group = id_from("SUDO_GID");
    bool repaired = true;
    for (size_t index = 0; index < ARRAY_COUNT(steps); index++) {
        Error failure = {0};
        if (steps[index](repair, &failure))
            continue;
        if (!repaired)
            log_error(error);
        *error = failure;
        repaired = false;
    }
    return repaired;
}

/* A new AppArmor profile attaches only at exec, so this process would still find the gap. */
static bool become_plain_doctor(Arena *arena, const char *self, Error *error)
{
    AUTO_BUFFER Buffer line = {0};
    if (!file_read(AT_FDCWD, "/proc/self/cmdline", LONGEST_COMMAND_LINE, &line, error))
        return false;
    char *words = arena_copy_bytes(arena, buffer_text(&line), line.size);
    LIST(char *) argv = {0};
    for (char *word = words; word < words + line.size; word += strlen(word) + 1)
        if (!text_equal(word, "--fix"))
            list_add(arena, &argv, word);
    list_add(arena, &argv, NULL);
    (void)execv(self, argv.items);
    return error_errno(error, "cannot start %s anew", self);
}

static bool repair_through_sudo(const Repair *repair, Error *error)
{
    StringList argv = {0};
    Error failure = {0};
    const char *self = program_self(repair->arena);
    if (!self)
        return error_set(error, "cannot find this program, to run it with sudo");
    strings_add(repair->arena, &argv, "sudo");
    if (!isatty(STDIN_FILENO))
        strings_add(repair->arena, &argv, "--non-interactive");
    strings_add(repair->arena, &argv, "--", self, "doctor", "--fix");
    if (!run(repair, &argv, -1, &failure)) {
        error_fix(&failure, "have root apply the fixes that `sbx-run doctor` lists");
        log_error(&failure);
    }
    return become_plain_doctor(repair->arena, self, error);
}

bool host_repair(Arena *arena, const Policy *policy, const HostFacts *facts, Error *error)
{
    Repair repair = {.arena = arena, .policy = policy, .facts = facts};
    if (geteuid() == 0)
        return repair_as_root(&repair, error);
    bool needed = !facts->git || facts->jail.obstacle.message[0] || lacks_cgroups(facts);
    return !needed || repair_through_sudo(&repair, error);
}
