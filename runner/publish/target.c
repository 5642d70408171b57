#include "runner/publish/target.h"

#include <openssl/evp.h>
#include <string.h>

#include "base/environment.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "runner/patch/refs.h"
#include "runner/settings/glob.h"

typedef struct {
    const char *name;
    const char *public_server, *api_path;
    const char *git_user;
    const char *repository_variable, *server_variable, *api_variable;
    const char *token_variables[3];
    size_t longest_title; /* in characters, with room for the word that marks a draft */
} Platform;

static const Platform platforms[] = {
    [FORGE_GITHUB] = {"github",
                      "https://github.com",
                      "/api/v3",
                      "x-access-token",
                      "GITHUB_REPOSITORY",
                      "GITHUB_SERVER_URL",
                      "GITHUB_API_URL",
                      {"SBX_PUBLISH_TOKEN", "GITHUB_TOKEN", "GH_TOKEN"},
                      256},
    [FORGE_GITLAB] = {"gitlab",
                      "https://gitlab.com",
                      "/api/v4",
                      "oauth2",
                      "CI_PROJECT_PATH",
                      "CI_SERVER_URL",
                      "CI_API_V4_URL",
                      {"SBX_PUBLISH_TOKEN", "GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN"},
                      248},
    [FORGE_GITEA] = {"gitea",
                     NULL,
                     "/api/v1",
                     "oauth2",
                     "GITHUB_REPOSITORY",
                     "GITHUB_SERVER_URL",
                     "GITHUB_API_URL",
                     {"SBX_PUBLISH_TOKEN", "GITEA_TOKEN", "FORGEJO_TOKEN"},
                     250},
};

/* An empty variable counts as unset, as CI platforms make them. */
static const char *variable(const PublishTarget *target, const char *name)
{
    const char *value = environment_get(target->environment, name);
    return value && *value ? value : NULL;
}

static const char *either(const char *first, const char *second)
{
    return first ? first : second;
}

static bool runs_on_gitea(const PublishTarget *target)
{
    return variable(target, "GITEA_ACTIONS") || variable(target, "FORGEJO_ACTIONS");
}

/* A variable by which CI describes the target's forge. Gitea's runners set those of GitHub. */
static const char *forge_variable(const PublishTarget *target, const char *name)
{
    bool is_others = target->forge == (runs_on_gitea(target) ? FORGE_GITHUB : FORGE_GITEA);
    return is_others ? NULL : variable(target, name);
}

static bool choose_forge(PublishTarget *target, Error *error)
{
    const char *name = target->options->forge;
    for (ForgeKind kind = 0; kind < ARRAY_COUNT(platforms); kind++) {
        target->forge = kind;
        if (name ? text_equal(name, platforms[kind].name)
                 : forge_variable(target, platforms[kind].repository_variable) != NULL)
            return true;
    }
    error_set(error, "%s%s", name ? "there is no forge named " : "cannot tell the forge outside CI",
              either(name, ""));
    return error_fix(
        error,
        "give --forge github, gitlab or gitea (also for Forgejo), and --repository OWNER/NAME");
}

static bool is_repository_name(const char *name)
{
    static const char allowed[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-/";
    return name && name[strspn(name, allowed)] == '\0' && strchr(name, '/') &&
           !strstr(name, "..") && name[0] != '/' && !text_ends_with(name, "/") &&
           !text_ends_with(name, ".git");
}

static const char *branch_of_ci(const PublishTarget *target)
{
    if (target->forge == FORGE_GITLAB)
        return either(variable(target, "CI_COMMIT_BRANCH"), variable(target, "CI_DEFAULT_BRANCH"));
    return text_after(either(variable(target, "GITHUB_REF"), ""), "refs/heads/");
}

static bool choose_repository(PublishTarget *target, Error *error)
{
    const char *of_ci = forge_variable(target, platforms[target->forge].repository_variable);
    target->repository = either(target->options->repository, of_ci);
    if (!is_repository_name(target->repository)) {
        error_set(error, "\"%s\" is not a repository's name", either(target->repository, ""));
        return error_fix(error, "give --repository OWNER/NAME, without a server or .git");
    }
    bool same = text_equal(target->repository, of_ci);
    /* A run on the request's own branch adds to it. */
    bool on_base = same && !text_equal(branch_of_ci(target), target->options->branch);
    target->base = either(target->options->base, on_base ? branch_of_ci(target) : NULL);
    target->project_id = same ? variable(target, "CI_PROJECT_ID") : NULL;
    return true;
}

static const char *without_final_slash(Arena *arena, const char *url)
{
    return arena_copy_bytes(arena, url, strlen(url) - (text_ends_with(url, "/") ? 1 : 0));
}

/* A URL is printed in messages, so it may hold no password. */
static bool check_url(const char *option, const char *url, Error *error)
{
    const char *rest = either(text_after(url, "https://"), text_after(url, "http://"));
    if (!rest)
        return error_set(error, "%s must start with https:// or http://", option);
    const char *port = either(text_after(rest, "127.0.0.1"), text_after(rest, "localhost"));
    bool loopback = port && strchr(":/", *port);
    if (text_starts_with(url, "http://") && !loopback)
        log_warning("%s is plain HTTP, so the token is sent in clear", option);
    if (!memchr(rest, '@', strcspn(rest, "/")))
        return true;
    error_set(error, "%s holds a user name or a password", option);
    return error_fix(error, "leave it out, and put the token in $SBX_PUBLISH_TOKEN");
}

static bool choose_urls(Arena *arena, PublishTarget *target, Error *error)
{
    const Platform *platform = &platforms[target->forge];
    const PublishOptions *options = target->options;
    const char *of_ci =
        either(forge_variable(target, platform->server_variable), platform->public_server);
    bool needs_server = !options->api_url || (!options->remote && !options->status_only);
    if (!options->server_url && !of_ci && needs_server) {
        error_set(error, "--forge %s has no default server", platform->name);
        return error_fix(error, "give --server-url, such as https://git.example.com");
    }
    const char *server = without_final_slash(arena, either(options->server_url, either(of_ci, "")));
    const char *api = text_equal(server, "https://github.com")
                          ? "https://api.github.com"
                          : arena_format(arena, "%s%s", server, platform->api_path);
    if (!options->server_url)
        api = either(forge_variable(target, platform->api_variable), api);
    target->api_url = without_final_slash(arena, either(options->api_url, api));
    target->remote =
        either(options->remote, arena_format(arena, "%s/%s.git", server, target->repository));
    const char *ca_file = either(options->ca_file, variable(target, "CI_SERVER_TLS_CA_FILE"));
    ca_file = either(ca_file, variable(target, "SSL_CERT_FILE"));
    const char *here = either(path_current(arena), "/");
    target->ca_file = ca_file ? path_normalize(arena, here, ca_file) : NULL;
    bool local = options->status_only || target->remote[0] == '/' ||
                 text_starts_with(target->remote, "file://");
    const char *origin = options->server_url ? "--server-url" : "the CI platform's URL";
    bool same_server = options->server_url && !options->api_url && !options->remote;
    return check_url(options->api_url ? "--api-url" : origin, target->api_url, error) &&
           (local || same_server ||
            check_url(options->remote ? "--remote" : origin, target->remote, error));
}

static const char *base64(Arena *arena, const char *text)
{
    unsigned char *encoded = arena_alloc(arena, 2 * strlen(text) + 8);
    EVP_EncodeBlock(encoded, (const unsigned char *)text, (int)strlen(text));
    return (const char *)encoded;
}

static bool find_token(Arena *arena, PublishTarget *target, Error *error)
{
    const Platform *platform = &platforms[target->forge];
    const char *named = target->options->token_variable;
    const char *token = named ? variable(target, named) : NULL;
    for (size_t i = 0; !named && !token && i < ARRAY_COUNT(platform->token_variables); i++)
        token = variable(target, platform->token_variables[i]);
    if (!token && (target->options->dry_run || (target->options->status_only && !named)))
        return true;
    if (!token) {
        error_set(error, "there is no token to publish with");
        return error_fix(error, "set $%s to one that may push and open requests",
                         named ? "NAME, as given to --token-env," : platform->token_variables[0]);
    }
    target->token = text_trim(arena, token);
    if (strpbrk(target->token, " \t\r\n"))
        return error_set(error, "the token has a space or a line break in it");
    target->git_auth =
        base64(arena, arena_format(arena, "%s:%s", platform->git_user, target->token));
    known_secrets_add(arena, &target->secrets, "the forge's token", target->token);
    known_secrets_add(arena, &target->secrets, "the forge's token", target->git_auth);
    return true;
}

static bool check_branch(Arena *arena, const char *option, const char *name, Error *error)
{
    return !name ||
           (name[0] != '-' && !text_equal(name, "HEAD") &&
            refs_is_name(arena_format(arena, "refs/heads/%s", name))) ||
           error_set(error, "%s %s is not a branch's name", option, name);
}

/* SIZE_MAX unless it is one line of UTF-8. */
static size_t count_characters(const char *text)
{
    size_t count = 0;
    for (size_t length; *text; text += length, count++) {
        uint32_t point = 0;
        length = text_utf8_length(text, &point);
        if (length == 0 || point == '\n' || point == '\r')
            return SIZE_MAX;
    }
    return count;
}

/* The forge would object only once the branch is pushed. */
static bool check_title_and_labels(Arena *arena, const PublishTarget *target, Error *error)
{
    list_each (label, &target->options->labels)
        if (count_characters(*label) == SIZE_MAX)
            return error_set(error, "--label %s is not UTF-8, or not one line", *label);
    const char *title = target->options->title;
    if (!title)
        return true;
    size_t length = count_characters(title), most = platforms[target->forge].longest_title;
    if (length == SIZE_MAX || !*text_trim(arena, title))
        return error_set(error, "--title is blank, not UTF-8, or not one line");
    if (length <= most)
        return true;
    error_set(error, "--title has %zu characters, and the forge takes %zu", length, most);
    return error_fix(error, "shorten it, or leave it out to have one made from the task");
}

const char *target_run_url(Arena *arena, const PublishTarget *target, bool by_number)
{
    const char *server = variable(target, "GITHUB_SERVER_URL");
    const char *repository = variable(target, "GITHUB_REPOSITORY");
    const char *run = variable(target, by_number ? "GITHUB_RUN_NUMBER" : "GITHUB_RUN_ID");
    const char *url =
        server && repository && run
            ? arena_format(arena, "%s/%s/actions/runs/%s", without_final_slash(arena, server),
                           repository, run)
            : either(variable(target, "CI_PIPELINE_URL"), variable(target, "BUILD_URL"));
    return url && text_starts_with(url, "http") && !strpbrk(url, " \t\r\n<>@") ? url : NULL;
}

static bool choose_words(Arena *arena, PublishTarget *target, Error *error)
{
    const PublishOptions *options = target->options;
    target->run_url = target_run_url(arena, target, runs_on_gitea(target));
    target->replaces = text_equal(options->if_open, "replace");
    if (options->if_open && !target->replaces && !text_equal(options->if_open, "refuse"))
        return error_set(error, "--if-open takes refuse or replace, not %s", options->if_open);
    const char *author = either(options->author, "sbx-run <sbx-run@localhost>");
    StringList parts = strings_split(arena, author, "<>");
    if (parts.count != 2 || strchr(author, '\n') || !text_ends_with(author, ">"))
        return error_set(error, "--author %s is not of the form 'Name <email>'", author);
    target->author_name = text_trim(arena, parts.items[0]);
    target->author_email = parts.items[1];
    return check_title_and_labels(arena, target, error) &&
           check_branch(arena, "--branch", options->branch, error) &&
           check_branch(arena, "--base", target->base, error);
}

static bool choose_rules(Arena *arena, PublishTarget *target, Error *error)
{
    const PublishOptions *options = target->options;
    ChangeRules *rules = &target->rules;
    list_each (text, &options->protected_globs) {
        StringList listed = glob_list(arena, *text);
        strings_extend(arena, &rules->protected_globs, &listed);
    }
    list_each (glob, &rules->protected_globs) {
        if (!glob_can_protect(arena, *glob) || text_starts_with(*glob, "~/")) {
            error_set(error, "--protect \"%s\" would protect nothing", *glob);
            return error_fix(error,
                             "name files of the repository, such as 'tests/**', without .. or !");
        }
    }
    PathGuard ci = guard_of(arena, GUARD_CI, "--allow-ci-changes");
    PathGuard agent = guard_of(arena, GUARD_AGENT_SETTINGS, "--allow-agent-settings");
    strings_add(arena, &ci.globs, variable(target, "CI_CONFIG_PATH"));
    if (!options->allow_ci_changes)
        list_add(arena, &rules->guards, ci);
    if (!options->allow_agent_settings)
        list_add(arena, &rules->guards, agent);

    list_each (name, &options->secret_variables) {
        if (!variable(target, *name))
            return error_set(error, "--secret %s names a variable that is not set", *name);
        known_secrets_add(arena, &target->secrets, *name, variable(target, *name));
    }
    if (options->max_files &&
        (!text_to_u64(options->max_files, &rules->max_files) || !rules->max_files))
        return error_set(error, "--max-files %s is not a number such as 50", options->max_files);
    return !options->max_patch_size ||
           size_parse(options->max_patch_size, &rules->max_bytes, error) ||
           error_wrap(error, "--max-patch-size");
}

bool target_resolve(Arena *arena, const PublishOptions *options, const StringList *environment,
                    PublishTarget *target, Error *error)
{
    *target = (PublishTarget){.options = options, .environment = environment};
    return choose_forge(target, error) && choose_repository(target, error) &&
           choose_urls(arena, target, error) && find_token(arena, target, error) &&
           choose_words(arena, target, error) && choose_rules(arena, target, error);
}
