/* A file plan in the making. A claim is one say about a path, before the conflicts are settled. */
#pragma once

#include "base/task.h"
#include "runner/files/file_plan.h"

/* Claims on one path are applied in this order, so the later kind wins. */
typedef enum {
    CLAIM_ROOT,
    CLAIM_HOME,
    CLAIM_TMPDIR,
    CLAIM_PRIVATE,
    CLAIM_TOOL_FOLDER,   /* takes writes that vanish */
    CLAIM_SHARED_FOLDER, /* likewise, and where it is unlisted it starts empty, as the home does */
    CLAIM_UNLISTED,      /* hidden, but for what is needed or allowed */
    CLAIM_NEEDED,        /* shown although it is unlisted, or lies in a private folder */
    CLAIM_CHECKOUT,      /* or its git folder */
    CLAIM_AGENT_POLICY,  /* what binds the agent inside: the checkout cannot hide it */
    CLAIM_SCRUBBED,
    CLAIM_CREDENTIAL,      /* hidden by default */
    CLAIM_HARMLESS,        /* shown although it lies in a folder of credentials */
    CLAIM_DENY_READ_ABOVE, /* stands for a denial of the folder that holds it */
    CLAIM_ALLOW_READ,
    CLAIM_ALLOW_WRITE,
    CLAIM_DENY_READ,
    CLAIM_DENY_WRITE,
    CLAIM_RESULTS, /* read-only wherever a write would be kept */
    CLAIM_GUARD,   /* read-only wherever a write would reach the host */
    CLAIM_SOCKET,
    CLAIM_REPLACED,
    CLAIM_HISTORY, /* git's objects, for which the job gets others */
    CLAIM_SEALED,  /* hidden whatever any rule says */
} ClaimKind;

/* Whose say a claim is. */
typedef enum {
    RANK_CHECKOUT = -1,
    RANK_USUAL,
    RANK_MANAGED_EXTRA,
    RANK_MANAGED,
} ClaimRank;

ClaimRank claim_rank(Scope scope);

typedef struct {
    const char *path; /* absolute and free of links, but for its last name */
    ClaimKind kind;
    ClaimRank rank;
    const char *origin;
    const char *content; /* of a replaced file */
    ScrubFormat format;  /* of a scrubbed one */
    bool vital;          /* of a guard: the run does not start without it */
} Claim;

typedef LIST(Claim) ClaimList;

/* A file of git's settings. Git finds a relative include from the name that it was given. */
typedef struct {
    const char *path, *spelled;
} GitConfig;

/* A denial that matches no path. */
typedef struct {
    const Setting *setting;
    const char *origin;
} MissedDenial;

typedef struct {
    Arena *arena;
    FilePlan *plan; /* its rules are those of the last settling */
    const Policy *policy;
    const Settings *settings;
    bool strict; /* only what is needed or allowed shows */
    ClaimList claims;
    size_t glob_visits;
    size_t reftable_bytes, inflated_logs; /* so far */
    StringList denied_globs;              /* absolute */
    StringList guarded_links;             /* on the way to a denied or guarded path */
    StringList unguarded;                 /* for want of a back end that can */
    StringList caller_configs;            /* the usual places of git's settings, with their links */
    StringList git_dirs;                  /* the checkout's own */
    LIST(GitConfig) git_configs;
    LIST(MissedDenial) missed_denials;
} Planner;

/* claims.c: the defaults and the settings' rules. */
MUST_CHECK bool claim_for_caller(Planner *planner, Error *error);

/* claims.c: on what the path leads to, if that is a file. */
void claim_scrubbed(Planner *planner, const char *spelled, ScrubFormat format);

/* needs.c: the system, the programs and the tools' places. */
void claim_needs(Planner *planner);

/* needs.c: shows what the path leads to, and the links on the way. Returns it resolved, or NULL if
 * it is missing, holds the home, or lies behind a link of the checkout's. */
const char *claim_needed(Planner *planner, const char *spelled, const char *origin);

/* needs.c: shows the links of a path_trail(). */
void claim_way(Planner *planner, const StringList *trail, const char *origin);

/* private_files.c: the search reads all of /etc, so it runs beside the other claims. */
typedef struct {
    Task task;
    Arena arena;
    StringList paths;
    bool failed;
    Error error;
} PrivateFiles;

void private_files_search(PrivateFiles *files);
MUST_CHECK bool claim_private_files(Planner *planner, PrivateFiles *files, Error *error);

/* tools.c: the ecosystems' places and folders. Fills in the plan's `tools`. */
void claim_tools(Planner *planner);

/* claims_rules.c: with globs expanded. */
MUST_CHECK bool claim_rules(Planner *planner, bool with_denials, Error *error);

/* missed_denials.c: fails on a mistyped one, and warns of one that was likely meant otherwise. */
MUST_CHECK bool check_missed_denials(Planner *planner, Error *error);

/* Whether a path_trail() leaves the checkout by one of its links, which are a stranger's to aim. */
bool trail_leaves_checkout(const StringList *trail, const char *checkout);

/* settle.c: makes the plan's rules anew from all claims so far. */
void settle_claims(Planner *planner);

/* survey_git.c: the repositories in and around the checkout, and git's settings. */
MUST_CHECK bool survey_git(Planner *planner, Error *error);

/* survey_history.c: hides the repository's objects if a rule hides a file that it tracks. */
MUST_CHECK bool survey_history(Planner *planner, const Repository *repository, Error *error);

/* survey_secrets.c: untracked .env files and keys in the checkout. The search for their names runs
 * beside the other claims, and ends with the block. */
typedef struct SecretSearch SecretSearch;
SecretSearch *secret_search_start(Planner *planner);
void secret_search_end(SecretSearch **search);
void survey_secrets(Planner *planner, SecretSearch *search);

/* added_settings.c: the agents' settings in the home, with what their presets add. */
void survey_added_settings(Planner *planner);

/* guards.c: what would run outside the sandbox later, wherever writes reach the host. */
void survey_guards(Planner *planner);
void claim_guard(Planner *planner, const char *spelled, const char *origin);

/* contents.c: the file's bytes, if the rules so far would let the job read them; else none. */
Bytes planner_read(const Planner *planner, const char *path);

/* contents.c: what the job sees in place of each scrubbed file. */
void fill_contents(Planner *planner);

/* throwaway.c: what becomes of the throw-away folders that cannot be overlaid whole. */
void fit_throwaway_folders(Planner *planner);

void planner_warn(Planner *planner, const char *format, ...) PRINTF_LIKE(2, 3);
