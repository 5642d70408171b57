/* The claims that the defaults make. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "runner/files/credential_files.h"
#include "runner/files/planner.h"
#include "runner/settings/places.h"
#include "runner/settings/platform.h"

static void claim(Planner *planner, ClaimKind kind, const char *path, const char *origin)
{
    const char *resolved = path_resolve(planner->arena, "/", path);
    list_add(planner->arena, &planner->claims,
             (Claim){.path = resolved, .kind = kind, .origin = origin});
}

static bool has_type(const char *path, mode_t type)
{
    struct stat status;
    return stat(path, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

/* Landlock hides nothing within a writable folder, and an empty one is not worth a refusal. */
static bool is_empty_and_shared(const Planner *planner, const char *folder)
{
    StringList names = {0};
    Error unlistable;
    bool writable = false;
    list_each (setting, &planner->settings->values[KEY_ALLOW_WRITE])
        writable |= path_is_within(
            folder, path_resolve(planner->arena, "/", settings_path(planner->settings, setting)));
    return writable && !planner->plan->mounts &&
           folder_list(planner->arena, AT_FDCWD, folder, &names, &unlistable) && names.count == 0;
}

/* Degraded runs keep their work there, whatever this one's state folder is. */
static void claim_other_runs(Planner *planner)
{
    const Policy *policy = planner->policy;
    const char *folder = places_folder_outside_home(planner->arena);
    struct stat status;
    if (lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
        !path_is_within(policy->state_folder, folder) &&
        !path_is_within(policy->checkout, folder) && !is_empty_and_shared(planner, folder))
        claim(planner, CLAIM_SEALED, folder, "the folder of other runs");
}

static void claim_grounds(Planner *planner)
{
    const Policy *policy = planner->policy;
    const char *tmpdir = environment_get(&policy->caller_environment, "TMPDIR");
    claim(planner, CLAIM_ROOT, "/", "the host is read-only by default");
    claim(planner, CLAIM_HOME, policy->home, "the home folder");
    claim(planner, CLAIM_CHECKOUT, policy->checkout, "the checkout");
    claim(planner, CLAIM_SEALED, policy->state_folder, "the state folder");
    claim_other_runs(planner);
    claim(planner, CLAIM_AGENT_POLICY, platform_get().managed_folder,
          "the managed settings, which the checkout cannot hide from an agent");
    for (const char *const *folder = platform_get().private_folders; *folder; folder++) {
        if (has_type(*folder, S_IFDIR))
            claim(planner, CLAIM_PRIVATE, *folder, "a temporary folder");
    }
    if (tmpdir && tmpdir[0] == '/' && has_type(tmpdir, S_IFDIR))
        claim(planner, CLAIM_TMPDIR, tmpdir, "$TMPDIR");
    if (policy->out)
        claim(planner, CLAIM_RESULTS, policy->out, "the results go there");
    if (policy->network.ca_key_path)
        claim(planner, CLAIM_SEALED, policy->network.ca_key_path, "the key of the proxy's CA");
}

void claim_scrubbed(Planner *planner, const char *spelled, ScrubFormat format)
{
    if (!has_type(spelled, S_IFREG))
        return;
    bool is_checkouts = path_is_within(spelled, planner->policy->checkout);
    list_add(planner->arena, &planner->claims,
             (Claim){.path = path_resolve(planner->arena, "/", spelled),
                     .kind = CLAIM_SCRUBBED,
                     .rank = is_checkouts ? RANK_CHECKOUT : RANK_USUAL,
                     .origin = "a file of settings that may hold tokens",
                     .format = format});
}

static ScrubFormat format_of(const char *path)
{
    if (text_ends_with(path, ".xml"))
        return SCRUB_VALUES;
    return text_ends_with(path, ".json") ? SCRUB_JSON : SCRUB_LINES;
}

static void claim_credentials(Planner *planner)
{
    if (planner->policy->credentials == CREDENTIALS_NONE)
        return;
    CredentialFileList files = credential_files(planner->settings);
    list_each (file, &files) {
        if (file->kind == CREDENTIAL_HIDDEN)
            claim(planner, CLAIM_CREDENTIAL, file->path, "a well-known place of credentials");
        else if (file->kind == CREDENTIAL_SCRUBBED)
            claim_scrubbed(planner, file->path, format_of(file->path));
        else if (file->kind == CREDENTIAL_IN_VALUES)
            claim_scrubbed(planner, file->path, SCRUB_VALUES);
        else if (file->kind == CREDENTIAL_GIT_CONFIG)
            strings_add(planner->arena, &planner->caller_configs, file->path);
        else if (file->kind == CREDENTIAL_SCRATCH)
            claim(planner, CLAIM_PRIVATE, file->path, "the CI runner's temporary folder");
        else
            claim(planner, CLAIM_HARMLESS, file->path, "holds no secret");
    }
}

/* Only bwrap can show other content at a path. */
static void claim_replaced_files(Planner *planner)
{
    bool can_replace = planner->plan->mounts;
    list_each (file, &planner->policy->replaced_files) {
        Claim replaced = {.path = file->path,
                          .kind = CLAIM_REPLACED,
                          .origin = file->origin,
                          .content = file->content};
        if (!file->content || !can_replace)
            replaced.kind = CLAIM_SEALED;
        if (replaced.kind == CLAIM_REPLACED || file->holds_secret)
            list_add(planner->arena, &planner->claims, replaced);
        if (!file->holds_secret)
            claim(planner, CLAIM_AGENT_POLICY, file->path, file->origin);
        else if (file->content && !can_replace)
            planner_warn(planner, "%s (%s) is hidden, not masked, as only bwrap can replace a file",
                         file->path, file->origin);
    }
}

static void claim_quota_folder(Planner *planner)
{
    const char *folder = platform_get().quota_folder;
    if (folder && planner->plan->request.limited)
        claim(planner, CLAIM_DENY_WRITE, folder, "the quotas, which the job may not lift");
}

static void claim_whole_host(Planner *planner)
{
    static const char *const opened[] = {"/", "/tmp", "/var/tmp"};
    for (size_t i = 0; i < ARRAY_COUNT(opened); i++)
        claim(planner, CLAIM_ALLOW_WRITE, opened[i], key_info(KEY_FILESYSTEM_DISABLED)->name);
}

bool claim_for_caller(Planner *planner, Error *error)
{
    bool isolated = !settings_on(planner->settings, KEY_FILESYSTEM_DISABLED);
    PrivateFiles private_files = {0};
    if (planner->strict)
        private_files_search(&private_files);
    claim_grounds(planner);
    claim_quota_folder(planner);
    claim_needs(planner);
    claim_replaced_files(planner);
    if (isolated)
        claim_credentials(planner);
    else
        claim_whole_host(planner);
    return claim_private_files(planner, &private_files, error) &&
           claim_rules(planner, isolated, error);
}
