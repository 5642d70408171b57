/* What the caller asked for, from flags and settings. Immutable once resolved. */
#pragma once

#include "base/log.h"
#include "jail/jail.h"
#include "meter/meter.h"
#include "network/proxy.h"
#include "quota/quota.h"
#include "runner/settings/glob.h"
#include "runner/settings/settings.h"

typedef enum {
    WORKSPACE_AUTO,
    WORKSPACE_OVERLAY,
    WORKSPACE_COPY,
    WORKSPACE_DIRECT,
} WorkspaceKind;

const char *workspace_kind_name(WorkspaceKind kind);

typedef enum {
    CREDENTIALS_STRICT,   /* the job sees only what it needs or was given */
    CREDENTIALS_STANDARD, /* it sees the host, less the credentials that we know of */
    CREDENTIALS_NONE,     /* no file is hidden by default; variables are as for the standard */
} CredentialsMode;

/* Text with the place that it came from. */
typedef struct {
    const char *text;
    const char *origin;
} Sourced;

typedef LIST(Sourced) SourcedList;

/* The patterns inside Bash(...) rules; a bare `Bash` is the empty text. */
typedef struct {
    SourcedList allow, ask, deny, excluded;
    SourcedList excluded_in_vain; /* the user's, where the one command is the whole job */
    bool for_whole_job;
    bool auto_allow;
    bool allow_unsandboxed;
} CommandRules;

/* What a patch must pass; 0 is no limit. */
typedef struct {
    StringList protected_globs;
    uint64_t max_files;
    uint64_t max_bytes;
    GlobSets only;
} PatchRules;

/* How each value starts that the job holds in the place of a secret. */
#define STAND_IN_PREFIX "sbx-masked-"

/* A file that the job sees with other content. */
typedef struct {
    const char *path;
    const char *content; /* NULL: it could not be masked, so it is hidden */
    const char *origin;
    bool holds_secret;
    const char *program;  /* that reads it, or NULL */
    StringList arguments; /* that tell the program the same */
    ConflictList conflicts;
} ReplacedFile;

/* What is added to a program's settings in the job's home. */
typedef struct {
    const char *path;
    const char *content;
    const char *origin;
    bool only_without_mounts; /* with them, a ReplacedFile says the same */
} AddedSettings;

typedef struct Policy {
    const Settings *settings; /* all that the rest was made from; the plan reads its path rules */

    StringList command;      /* empty for a session */
    const char *script;      /* the STRING of -c, which `command` runs; else NULL */
    const char *task;        /* or NULL */
    const char *prompt;      /* the task as `command` reads it on its standard input */
    const char *missing_key; /* why an agent cannot use its API, or NULL */
    uint64_t attempts;
    const char *resume; /* a result folder, absolute and free of links; or NULL */

    /* Absolute and free of links, but for `out`, whose links are judged when it is opened. */
    const char *checkout;
    const char *start_folder; /* within the checkout */
    const char *home;
    const char *state_folder;
    const char *out; /* or NULL */
    StringList artifacts;
    bool timeline;
    WorkspaceKind workspace;
    CredentialsMode credentials;
    StringList caller_environment;
    StringList distrusted_folders; /* no program of ours may come from these */

    uint64_t timeout_ms, grace_ms, idle_timeout_ms; /* a timeout of 0 is none */
    QuotaLimits limits;
    MeterSpec meter;           /* the run fills in what is spent */
    const char *cgroup_parent; /* or NULL */

    bool weaker_nested;
    bool fail_if_unavailable;
    bool backend_forced;
    JailBackend backend; /* if forced */
    const char *bwrap;   /* the program that managed settings name, or NULL */

    StringList given_environment; /* the caller's, with the values of --env */
    StringList passed_variables;  /* by name; they reach the job even if they look secret */
    StringList wanted_variables;  /* globs of names; they reach it unless they look secret */
    StringList set_variables;     /* "NAME=value", the secrets' stand-ins too */
    StringList denied_variables;  /* globs of names; this beats those above */
    KnownSecretList secrets;      /* of --secret and masks, those of --setup too */
    LIST(ReplacedFile) replaced_files;
    LIST(AddedSettings) added_settings;

    ProxySpec network; /* rules, secrets and trust; the run fills in the rest */
    bool strict_allowlist;
    const char *ask_command; /* or NULL */
    CommandRules commands;

    /* Shell text, or NULL. What runs is the `command` of the step's own policy. */
    const char *setup, *verify;
    StringList setup_inputs; /* globs, spelled as those of --protect */
    uint64_t verify_timeout_ms;
    const struct Policy *setup_policy;  /* this one with the grants of --setup-settings */
    const struct Policy *verify_policy; /* this one without secrets */
    PatchRules patch_rules;
    StringList settings_files; /* those read from the checkout, and links to them; relative to it */
    bool fail_on_denied, fail_on_no_change;

    LogLevel log_level;
    StringList warnings;
} Policy;

/* The state folder when no flag or setting names one. */
const char *policy_default_state_folder(Arena *arena);

bool policy_denies_variable(const Policy *policy, const char *name);
bool policy_wants_variable(const Policy *policy, const char *name);

/* Whether the job gets $SBX_FEEDBACK. */
bool policy_gives_feedback(const Policy *policy);

/* What becomes `resume`. */
const char *policy_resumed_folder(const Settings *settings);

/* Only the folders and what chooses the back end, which no settings of a checkout can loosen. */
const Policy *policy_of_backend(const Settings *settings);

/* The setting that gives a task, or NULL. */
const Setting *policy_task_setting(const Settings *settings);

/* Adds the checkout's settings and the presets to what scopes_gather() found, and resolves it. */
MUST_CHECK bool policy_resolve(Settings *settings, const StringList *command, const char *script,
                               Policy *policy, Error *error);
