#include "runner/plan/plan.h"

#include <fcntl.h>
#include <stdarg.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "runner/plan/plan_parts.h"

/* A checkout can cause any number of warnings, and comparing them all would take quadratic time. */
#define MOST_COMPARED_WARNINGS 1000

const char *protection_name(ProtectionKind kind)
{
    static const char *const names[PROTECT_COUNT] = {
        [PROTECT_FILESYSTEM] = "filesystem",
        [PROTECT_NETWORK] = "network",
        [PROTECT_PROCESSES] = "processes",
        [PROTECT_TIMEOUT] = "timeout",
        [PROTECT_MEMORY] = "memory",
        [PROTECT_CPU] = "cpu",
        [PROTECT_PIDS] = "pids",
        [PROTECT_DISK] = "disk",
        [PROTECT_TOKENS] = "tokens",
        [PROTECT_COST] = "cost",
    };
    return names[kind];
}

const char *protection_status_name(ProtectionStatus status)
{
    static const char *const names[] = {
        [STATUS_UNSET] = "unset",
        [STATUS_ENFORCED] = "enforced",
        [STATUS_WEAKER] = "weaker",
        [STATUS_OFF] = "off",
    };
    return names[status];
}

const char *mode_name(Mode mode)
{
    static const char *const names[] = {
        [MODE_FULL] = "full",
        [MODE_DEGRADED] = "degraded",
        [MODE_UNCONFINED] = "unconfined",
    };
    return names[mode];
}

void plan_warn(Arena *arena, Plan *plan, const char *format, ...)
{
    AUTO_BUFFER Buffer text = {0};
    va_list values;
    va_start(values, format);
    buffer_format_list(&text, format, values);
    va_end(values);
    if (plan->warnings.count > MOST_COMPARED_WARNINGS ||
        !strings_contain(&plan->warnings, buffer_text(&text)))
        strings_add(arena, &plan->warnings, arena_copy(arena, buffer_text(&text)));
}

static JailSpec jail_switches(const Settings *settings, const JailHost *host)
{
    return (JailSpec){
        .host = *host,
        .allow_nested_user_namespaces = settings_on(settings, KEY_NESTED_USER_NAMESPACES),
        .allow_all_unix_sockets = settings_on(settings, KEY_ALL_UNIX_SOCKETS),
        .allow_local_binding = settings_on(settings, KEY_LOCAL_BINDING),
        .allow_apple_events = settings_on(settings, KEY_APPLE_EVENTS),
        .weaker_network_isolation = settings_on(settings, KEY_WEAKER_NETWORK_ISOLATION),
        .mach_services = settings_texts(settings, KEY_MACH_LOOKUP),
        .preference_domains = settings_texts(settings, KEY_PREFERENCES),
    };
}

static void add_exceptions(Arena *arena, Plan *plan)
{
    const Policy *policy = plan->policy;
    StringList *exceptions = &plan->exceptions;
    if (plan->workspace == WORKSPACE_DIRECT)
        strings_add(arena, exceptions, "--workspace direct: the job writes the checkout in place");
    list_each (tool, &policy->meter.allowed_tools)
        strings_add(arena, exceptions,
                    arena_format(arena, "--allow-provider-tool %s: the provider can reach any host",
                                 *tool));
    list_each (rule, &plan->files->rules) {
        if (rule->access == PATH_WRITABLE)
            strings_add(arena, exceptions,
                        arena_format(arena, "--allow-write %s: writes reach the host", rule->path));
    }
    if (plan->files->git.open_history)
        strings_add(arena, exceptions,
                    "--allow-read .git: the job can read hidden files in git's history");
    if (policy->out && path_is_within(path_resolve(arena, "/", policy->out), policy->checkout))
        strings_add(arena, exceptions,
                    arena_format(arena, "--out %s: results go into the checkout", policy->out));
    list_each (rule, &plan->network.never_inspected)
        strings_add(arena, exceptions,
                    arena_format(arena, "--no-inspect %s: the job can name another site inside TLS",
                                 host_rule_text(arena, rule)));
    list_each (excluded, &policy->commands.excluded)
        strings_add(arena, exceptions,
                    arena_format(arena, "excludedCommands \"%s\": runs outside the sandbox",
                                 excluded->text));
}

/* The rule that hides the folder with all that it holds, or NULL. */
static const PathRule *whole_hider(const Plan *plan, const char *folder)
{
    const PathRule *hider = file_plan_rule(plan->files, folder);
    list_each (rule, &plan->files->rules) {
        if (rule->access == PATH_READ_ONLY && path_is_within(rule->path, folder))
            return NULL;
    }
    return hider->access == PATH_HIDDEN ? hider : NULL;
}

static bool check_programs_can_start(const Plan *plan, Error *error)
{
    static const struct {
        const char *folder;
        const char *fix;
    } needed[] = {
        {"/usr/lib", "show what programs need: --allow-read /usr --allow-read /etc"},
        {"/dev", "drop that rule: the job gets only harmless devices"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(needed); i++) {
        const PathRule *hider = whole_hider(plan, needed[i].folder);
        if (!hider || !file_exists(AT_FDCWD, needed[i].folder))
            continue;
        error_set(error, "no program can start without %s, which is hidden: %s", needed[i].folder,
                  hider->origin);
        return error_fix(error, "%s", needed[i].fix);
    }
    return true;
}

static bool add_files(Arena *arena, Plan *plan, Error *error)
{
    const QuotaLimits *limits = &plan->quota.limits;
    const FileRequest request = {
        .policy = plan->policy,
        .backend = plan->jail.backend,
        .workspace = plan->workspace,
        .overlays = plan->host.jail.overlays,
        .limited = limits->memory_bytes || limits->milli_cpus || limits->pids,
        .git = plan->host.git,
        .environment = plan->environment,
    };
    FilePlan *files = arena_alloc(arena, sizeof *files);
    plan->files = files;
    if (!file_plan_make(arena, &request, files, error))
        return false;
    list_each (warning, &files->warnings)
        plan_warn(arena, plan, "%s", *warning);
    Protection *protection = &plan->protections[PROTECT_FILESYSTEM];
    if (files->gap && plan->mode != MODE_UNCONFINED)
        protection->note = protection->note
                               ? arena_format(arena, "%s; %s", protection->note, files->gap)
                               : files->gap;
    return check_programs_can_start(plan, error);
}

/* `files` is NULL if they are yet to be planned. */
static bool make(Arena *arena, const Policy *policy, const HostFacts *host, const FilePlan *files,
                 Plan *plan, Error *error)
{
    *plan = (Plan){
        .policy = policy,
        .host = *host,
        .files = files,
        .jail = jail_switches(policy->settings, &host->jail),
        .quota = {.host = host->quota},
        .network = policy->network,
        .warnings = strings_copy(arena, &policy->warnings),
    };
    if (!plan_add_protections(arena, plan, error))
        return false;
    plan_add_environment(arena, plan);
    bool is_job = !files;
    if ((is_job && !add_files(arena, plan, error)) || !plan_add_command(arena, plan, is_job, error))
        return false;
    known_secrets_extend(arena, &plan->secrets, &plan->files->secrets);
    plan->network.own_namespace = plan->jail.backend == JAIL_BWRAP;
    plan->network.needs_credential = !plan->network.own_namespace;
    add_exceptions(arena, plan);
    plan_add_widenings(arena, plan);
    return true;
}

bool plan_make(Arena *arena, const Policy *policy, const HostFacts *host, Plan *plan, Error *error)
{
    return make(arena, policy, host, NULL, plan, error);
}

bool plan_make_for_stage(Arena *arena, const Policy *policy, const Plan *job, Plan *plan,
                         Error *error)
{
    return make(arena, policy, &job->host, job->files, plan, error);
}
