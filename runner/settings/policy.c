#include "runner/settings/policy.h"

#include <stdarg.h>
#include <string.h>

#include "base/buffer.h"
#include "base/environment.h"
#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "runner/settings/credentials.h"
#include "runner/settings/glob.h"
#include "runner/settings/places.h"
#include "runner/settings/policy_parts.h"
#include "runner/settings/scopes.h"

#define MOST_ATTEMPTS 100 /* each has an entry in the report */

const char *workspace_kind_name(WorkspaceKind kind)
{
    static const char *const names[] = {
        [WORKSPACE_AUTO] = "auto",
        [WORKSPACE_OVERLAY] = "overlay",
        [WORKSPACE_COPY] = "copy",
        [WORKSPACE_DIRECT] = "direct",
    };
    return names[kind];
}

const char *policy_default_state_folder(Arena *arena)
{
    StringList environment = environment_of_process(arena);
    return places_default_state_folder(arena, &environment);
}

void policy_warn(Policy *policy, const char *format, ...)
{
    AUTO_BUFFER Buffer text = {0};
    va_list values;
    va_start(values, format);
    buffer_format_list(&text, format, values);
    va_end(values);
    Arena *arena = policy->settings->arena;
    strings_add(arena, &policy->warnings, arena_copy(arena, buffer_text(&text)));
}

const char *policy_resumed_folder(const Settings *settings)
{
    const char *folder = settings_path(settings, settings_get(settings, KEY_RESUME));
    return folder ? path_resolve(settings->arena, "/", folder) : NULL;
}

static void add_folders(Policy *policy)
{
    const Settings *settings = policy->settings;
    Arena *arena = settings->arena;
    policy->checkout = settings->places.checkout;
    policy->start_folder = settings->places.start;
    policy->home = settings->places.home;
    policy->state_folder = places_state_folder(settings);
    policy->out = settings_path(settings, settings_get(settings, KEY_OUT));
    policy->resume = policy_resumed_folder(settings);
    policy->workspace = (WorkspaceKind)settings_number(settings, KEY_WORKSPACE);
    policy->credentials = (CredentialsMode)settings_number(settings, KEY_CREDENTIAL_PRESET);

    strings_add(arena, &policy->distrusted_folders, policy->checkout, policy->state_folder);
    list_each (writable, &settings->values[KEY_ALLOW_WRITE])
        strings_add(arena, &policy->distrusted_folders,
                    path_resolve(arena, "/", settings_path(settings, writable)));
}

/* A change to any of these paths changes what the next run reads. */
static void add_settings_files(Policy *policy)
{
    Arena *arena = policy->settings->arena;
    list_each (file, &policy->settings->files) {
        if (file->name[0] != '/' || !policy->checkout)
            continue;
        StringList paths = path_trail(arena, "/", file->name);
        strings_add(arena, &paths, file->name);
        list_each (path, &paths) {
            const char *relative = path_relative(*path, policy->checkout);
            if (relative && *relative)
                strings_add_unique(arena, &policy->settings_files, relative);
        }
    }
}

static void add_limits(Policy *policy)
{
    const Settings *settings = policy->settings;
    policy->timeout_ms = settings_number(settings, KEY_TIMEOUT);
    policy->grace_ms = settings_number(settings, KEY_GRACE);
    policy->idle_timeout_ms = settings_number(settings, KEY_IDLE_TIMEOUT);
    policy->limits = (QuotaLimits){
        .memory_bytes = settings_number(settings, KEY_MEMORY),
        .milli_cpus = settings_number(settings, KEY_CPUS),
        .pids = settings_number(settings, KEY_PIDS),
        .disk_bytes = settings_number(settings, KEY_DISK),
    };
    policy->cgroup_parent = settings_text(settings, KEY_CGROUP_PARENT);
}

static void add_backend(Policy *policy)
{
    const Settings *settings = policy->settings;
    policy->weaker_nested = settings_on(settings, KEY_WEAKER_NESTED);
    policy->fail_if_unavailable = settings_on(settings, KEY_FAIL_IF_UNAVAILABLE);
    policy->bwrap = settings_path(settings, settings_get(settings, KEY_BWRAP_PATH));

    bool enabled = settings_on(settings, KEY_ENABLED);
    const char *name = enabled ? settings_text(settings, KEY_BACKEND) : "none";
    for (JailBackend backend = JAIL_BWRAP; backend <= JAIL_NONE; backend++) {
        if (text_equal(name, jail_backend_name(backend))) {
            policy->backend_forced = true;
            policy->backend = backend;
        }
    }
}

const Policy *policy_of_backend(const Settings *settings)
{
    Policy *policy = arena_alloc(settings->arena, sizeof *policy);
    policy->settings = settings;
    add_folders(policy);
    add_backend(policy);
    return policy;
}

static SourcedList sourced_texts(const Settings *settings, Key key)
{
    SourcedList texts = {0};
    list_each (setting, &settings->values[key])
        list_add(settings->arena, &texts,
                 (Sourced){setting->text, source_text(settings->arena, &setting->source)});
    return texts;
}

static void add_command_rules(Policy *policy)
{
    const Settings *settings = policy->settings;
    policy->ask_command = settings_text(settings, KEY_ASK_COMMAND);
    policy->commands = (CommandRules){
        .allow = sourced_texts(settings, KEY_COMMANDS_ALLOWED),
        .ask = sourced_texts(settings, KEY_COMMANDS_ASKED),
        .deny = sourced_texts(settings, KEY_COMMANDS_DENIED),
        .excluded = sourced_texts(settings, KEY_EXCLUDED_COMMANDS),
        .auto_allow = settings_on(settings, KEY_AUTO_ALLOW),
        .allow_unsandboxed = settings_on(settings, KEY_ALLOW_UNSANDBOXED),
    };
}

static const char *scripts_text(const Settings *settings, Key key)
{
    StringList scripts = settings_texts(settings, key);
    return scripts.count ? strings_join(settings->arena, &scripts, "\n") : NULL;
}

/* A pattern that was written for single commands on a laptop must not free a whole job. */
static void keep_job_confined(Policy *policy)
{
    const Settings *settings = policy->settings;
    CommandRules *rules = &policy->commands;
    rules->for_whole_job = true;
    rules->excluded = (SourcedList){0};
    list_each (pattern, &settings->values[KEY_EXCLUDED_COMMANDS]) {
        SourcedList *list =
            pattern->source.scope == SCOPE_USER ? &rules->excluded_in_vain : &rules->excluded;
        list_add(settings->arena, list,
                 (Sourced){pattern->text, source_text(settings->arena, &pattern->source)});
    }
}

static void add_checks(Policy *policy)
{
    const Settings *settings = policy->settings;
    const Setting *verify_timeout = settings_get(settings, KEY_VERIFY_TIMEOUT);
    policy->setup = scripts_text(settings, KEY_SETUP);
    policy->verify = scripts_text(settings, KEY_VERIFY);
    policy->verify_timeout_ms = verify_timeout ? verify_timeout->number : policy->timeout_ms;
    policy->patch_rules = (PatchRules){
        .max_files = settings_number(settings, KEY_MAX_FILES),
        .max_bytes = settings_number(settings, KEY_MAX_PATCH_SIZE),
    };
    policy->attempts = settings_number(settings, KEY_ATTEMPTS);
    policy->fail_on_denied = settings_contain(settings, KEY_FAIL_ON, "denied");
    policy->fail_on_no_change = settings_contain(settings, KEY_FAIL_ON, "no-change");
}

static bool scrubs_subprocesses(const Settings *settings)
{
    const char *value = environment_get(&settings->environment, "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB");
    return value && *value && !text_equal(value, "0") && !text_equal(value, "false");
}

/* Of two values for a variable, the stronger scope's counts, and a preset's comes last. */
static bool is_overridden(const Settings *settings, const Setting *variable)
{
    size_t length = strcspn(variable->text, "=");
    list_each (other, &settings->values[KEY_ENV]) {
        bool same = strcspn(other->text, "=") == length &&
                    strncmp(other->text, variable->text, length) == 0;
        bool stronger = other->source.is_preset == variable->source.is_preset
                            ? other->source.scope < variable->source.scope
                            : variable->source.is_preset;
        if (same && stronger)
            return true;
    }
    return false;
}

bool policy_denies_variable(const Policy *policy, const char *name)
{
    return strings_match(&policy->denied_variables, name);
}

bool policy_wants_variable(const Policy *policy, const char *name)
{
    return strings_match(&policy->wanted_variables, name);
}

static void add_variables(Policy *policy, bool with_secrets)
{
    const Settings *settings = policy->settings;
    Arena *arena = settings->arena;
    policy->denied_variables = settings_texts(settings, KEY_DENIED_VARIABLES);
    list_each (api, &settings->values[KEY_APIS])
        strings_add(arena, &policy->wanted_variables, api->url_variable);
    list_each (variable, &settings->values[KEY_ENV]) {
        size_t length = strcspn(variable->text, "=");
        const char *name = arena_copy_bytes(arena, variable->text, length);
        const char *given = variable->text[length] ? variable->text + length + 1 : NULL;
        const char *value = given ? given : environment_get(&settings->environment, name);
        if (!given) /* a glob, or a name that a later `exec` may bring */
            strings_add(arena, &policy->wanted_variables, name);
        bool scrubbed = scrubs_subprocesses(settings) && variable->source.scope != SCOPE_FLAG;
        bool withheld = scrubbed || (!with_secrets && !given);
        if (!value || is_overridden(settings, variable) ||
            (variable_is_credential(name, value) && withheld))
            continue;
        if (policy_denies_variable(policy, name))
            policy_warn(policy, "the job does not get %s (%s): sandbox.credentials denies it", name,
                        source_text(arena, &variable->source));
        if (given)
            environment_set(arena, &policy->set_variables, name, given);
        else
            strings_add(arena, &policy->passed_variables, name);
    }
    policy->given_environment = strings_copy(arena, &settings->environment);
    environment_merge(arena, &policy->given_environment, &policy->set_variables);
}

static bool build(const Settings *settings, bool with_secrets, Policy *policy, Error *error)
{
    *policy = (Policy){
        .settings = settings,
        .caller_environment = settings->environment,
        .timeline = !settings_on(settings, KEY_NO_TIMELINE),
        .warnings = strings_copy(settings->arena, &settings->warnings),
        .log_level = settings_on(settings, KEY_VERBOSE) ? LOG_VERBOSE
                     : settings_on(settings, KEY_QUIET) ? LOG_QUIET
                                                        : LOG_NORMAL,
    };
    add_folders(policy);
    add_settings_files(policy);
    add_limits(policy);
    add_backend(policy);
    add_command_rules(policy);
    add_checks(policy);
    add_variables(policy, with_secrets);
    policy_add_files(policy);
    return policy_add_artifacts(policy, error) && policy_add_protected(policy, error) &&
           policy_add_only(policy, error) && policy_add_setup_inputs(policy, error) &&
           policy_add_network(policy, error) && policy_add_models(policy, error) &&
           policy_add_secrets(policy, with_secrets, error) && policy_check_models(policy, error);
}

/* What only the set-up may know stays from the job, and what it grants stays from the results. */
static void keep_setup_secrets(Policy *policy, const Policy *setup)
{
    Arena *arena = policy->settings->arena;
    known_secrets_extend(arena, &policy->secrets, &setup->secrets);
    list_each (secret, &setup->network.secrets) {
        if (!environment_get(&policy->set_variables, secret->name) &&
            !strings_contain(&policy->passed_variables, secret->name))
            strings_add(arena, &policy->denied_variables, secret->name);
    }
}

/* Several scripts share a jail, as the steps of a CI job share a machine, but no shell. */
static void set_scripts(Policy *step, const Settings *settings, Key key)
{
    Arena *arena = settings->arena;
    StringList scripts = settings_texts(settings, key);
    if (scripts.count == 1)
        strings_add(arena, &step->command, program_shell(), "-eo", "pipefail", "-c");
    else
        strings_add(arena, &step->command, program_shell(), "-c",
                    "for script; do \"$0\" -eo pipefail -c \"$script\" || exit; done",
                    program_shell());
    strings_extend(arena, &step->command, &scripts);
    step->script = scripts_text(settings, key);
}

/* The stages of a run share one workspace, one view of the host's files and one deadline. */
static bool can_differ_for_setup(Key key)
{
    static const Key OWN[] = {
        KEY_ALLOWED_DOMAINS,  KEY_DENIED_DOMAINS,
        KEY_STRICT_ALLOWLIST, KEY_LOCAL_PORTS,
        KEY_HTTP_PROXY_PORT,  KEY_SOCKS_PROXY_PORT,
        KEY_TLS_TERMINATE,    KEY_TLS_CA_CERT,
        KEY_TLS_CA_KEY,       KEY_TLS_EXCLUDED,
        KEY_TLS_EXTRA_CAS,    KEY_ALLOW_URL,
        KEY_ALLOW_PRIVATE,    KEY_ADD_HOST,
        KEY_HOST_PORT,        KEY_ALL_UNIX_SOCKETS,
        KEY_LOCAL_BINDING,    KEY_MACH_LOOKUP,
        KEY_MASKED_VARIABLES, KEY_DENIED_VARIABLES,
        KEY_PLAINTEXT_INJECT, KEY_ENV,
        KEY_SECRET,           KEY_APIS,
        KEY_PROVIDER_TOOL,    KEY_PRESET,
        KEY_IGNORE_KEYS,      KEY_GRACE,
        KEY_IDLE_TIMEOUT,
    };
    for (size_t i = 0; i < ARRAY_COUNT(OWN); i++)
        if (OWN[i] == key)
            return true;
    return false;
}

static bool holds_anyway(const Settings *run, const Setting *setting)
{
    const KeyInfo *info = key_info(setting->key);
    if (info->type == TYPE_SWITCH)
        return settings_number(run, setting->key) == setting->number;
    SettingList in_force = settings_in_force(run, setting->key);
    list_each (own, &in_force) {
        if (info->type == TYPE_PATH
                ? text_equal(settings_path(run, own), settings_path(run, setting))
                : text_equal(own->text, setting->text))
            return true;
    }
    return false;
}

static bool check_setup_keys(const Settings *run, const Settings *setup, Error *error)
{
    for (Key key = KEY_NONE; key < KEY_COUNT; key++) {
        const SettingList *values = &setup->values[key];
        for (size_t i = run->values[key].count; i < values->count; i++) {
            const Setting *added = &values->items[i];
            const Setting *deciding = key_info(key)->list ? added : settings_get(setup, key);
            bool outranked = deciding->source.scope != added->source.scope;
            if ((can_differ_for_setup(key) && !outranked) || holds_anyway(run, added))
                continue;
            const char *name = key_info(key)->name;
            if (can_differ_for_setup(key)) {
                error_set(error, "%s (%s) is overruled by %s", name, added->source.name,
                          source_text(run->arena, &deciding->source));
                return error_fix(error, "leave one out, or give the job's value in --settings");
            }
            error_set(error, "%s (%s) cannot hold for the set-up alone", name, added->source.name);
            return error_fix(error, "move it to --settings, where it holds for the job too; "
                                    "--setup-settings is for hosts, secrets and variables");
        }
    }
    return true;
}

static bool add_setup(Policy *policy, Error *error)
{
    Arena *arena = policy->settings->arena;
    Settings *settings = settings_copy(policy->settings);
    Policy *setup = arena_alloc(arena, sizeof *setup);
    if (!scopes_add_setup(settings, error) ||
        !check_setup_keys(policy->settings, settings, error) ||
        !build(settings, true, setup, error))
        return error_wrap(error, "--setup-settings");
    set_scripts(setup, policy->settings, KEY_SETUP);
    keep_setup_secrets(policy, setup);
    for (size_t i = policy->settings->warnings.count; i < setup->warnings.count; i++)
        strings_add_unique(arena, &policy->warnings, setup->warnings.items[i]);
    policy->settings_files = setup->settings_files;
    policy->setup_policy = setup;
    return true;
}

static bool add_verify(Policy *policy, Error *error)
{
    Policy *verify = arena_alloc(policy->settings->arena, sizeof *verify);
    if (!build(policy->settings, false, verify, error))
        return false;
    set_scripts(verify, policy->settings, KEY_VERIFY);
    verify->timeout_ms = policy->verify_timeout_ms;
    if (policy->setup_policy)
        keep_setup_secrets(verify, policy->setup_policy);
    policy->verify_policy = verify;
    return true;
}

static bool check_folders(const Policy *policy, Error *error)
{
    Arena *arena = policy->settings->arena;
    if (policy->out && text_equal(path_resolve(arena, "/", policy->out), policy->checkout)) {
        error_set(error, "--out cannot be the checkout itself");
        return error_fix(error, "name a folder for the results alone, such as --out result");
    }
    if (text_equal(policy->state_folder, policy->checkout) ||
        path_is_within(policy->home, policy->state_folder)) {
        error_set(error,
                  "the state folder %s is hidden from the job, so it cannot be the checkout "
                  "or hold the home folder",
                  policy->state_folder);
        return error_fix(error, "give --state-dir a folder of its own");
    }
    return true;
}

/* No rule on a folder above the checkout reaches the workspace, which is harmless but in place. */
static bool check_direct_writes(const Policy *policy, Error *error)
{
    const Settings *settings = policy->settings;
    Arena *arena = settings->arena;
    const char *above = path_parent(arena, policy->checkout);
    list_each (denial, &settings->values[KEY_DENY_WRITE]) {
        const char *path = path_resolve(arena, "/", settings_path(settings, denial));
        if (policy->workspace != WORKSPACE_DIRECT || !scope_is_managed(denial->source.scope) ||
            !(path_is_within(above, path) || glob_covers(path, above)))
            continue;
        error_set(error, "--workspace direct would write below %s, which %s deny", denial->text,
                  source_text(arena, &denial->source));
        return error_fix(error, "drop --workspace direct, and take the changes as a patch");
    }
    return true;
}

static bool check_combinations(const Policy *policy, Error *error)
{
    static const Key need_a_patch[] = {KEY_SOURCE,         KEY_VERIFY, KEY_PROTECT, KEY_MAX_FILES,
                                       KEY_MAX_PATCH_SIZE, KEY_ONLY,   KEY_RESUME};
    const Settings *settings = policy->settings;
    if (settings->values[KEY_SETUP_SETTINGS].count > 0 && !policy->setup)
        return error_set(error, "--setup-settings needs --setup");
    if (policy->setup_inputs.count > 0 && !policy->setup)
        return error_set(error, "--setup-input needs --setup");
    if (policy->attempts > MOST_ATTEMPTS)
        return error_set(error, "--attempts takes at most %d", MOST_ATTEMPTS);
    if (policy->workspace != WORKSPACE_DIRECT)
        return true;

    const Setting *conflict =
        policy->fail_on_no_change ? settings_get(settings, KEY_FAIL_ON) : NULL;
    for (size_t i = 0; i < ARRAY_COUNT(need_a_patch) && !conflict; i++)
        conflict = settings_get(settings, need_a_patch[i]);
    if (!conflict)
        return true;
    error_set(error, "%s (%s) needs a patch, and --workspace direct makes none",
              key_info(conflict->key)->name, source_text(settings->arena, &conflict->source));
    return error_fix(error, "leave out one of the two");
}

bool policy_resolve(Settings *settings, const StringList *command, const char *script,
                    Policy *policy, Error *error)
{
    if (!scopes_complete(settings, error) || !build(settings, true, policy, error))
        return false;
    policy->command = *command;
    policy->script = script;
    if (!policy_add_task(policy, error))
        return false;
    if (policy->command.count > 0)
        keep_job_confined(policy);
    return check_folders(policy, error) && check_direct_writes(policy, error) &&
           check_combinations(policy, error) && (!policy->setup || add_setup(policy, error)) &&
           (!(policy->verify || (policy->setup && policy->resume)) || add_verify(policy, error));
}

bool policy_gives_feedback(const Policy *policy)
{
    return policy->attempts > 1 || policy->resume;
}
