/* The secrets that people keep in a checkout without committing them: .env files and keys. What git
 * tracks is left alone, since everybody who can clone has it. */
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/sorted.h"
#include "base/text.h"
#include "runner/files/git/index.h"
#include "runner/files/planner.h"
#include "runner/files/scrub.h"
#include "runner/files/tree_survey.h"

/* The start must not grow with the checkout, and these files lie near its top. */
#define ENTRIES_OF_CHECKOUT 10000
#define LARGEST_READ (1 << 20)
#define MOST_FOUND_SECRETS 200 /* each slows the search of all output */

#define BASE64 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
#define LINE_OF_KEY 60

typedef enum {
    FILE_PLAIN,
    FILE_VARIABLES,
    FILE_SETTINGS,
    FILE_JSON_SETTINGS,
    FILE_KEY,
    FILE_MAYBE_KEY, /* or a certificate, or something else */
} FileKind;

/* clang-format off */
/* The first match decides. */
static const struct {
    const char *glob;
    FileKind kind;
} kinds[] = {
    {".env", FILE_VARIABLES}, {".env[.-]*", FILE_VARIABLES}, {"*.env", FILE_VARIABLES},
    {".envrc", FILE_VARIABLES}, {".dev.vars", FILE_VARIABLES}, {".secrets", FILE_VARIABLES},
    {".npmrc", FILE_SETTINGS}, {".yarnrc.yml", FILE_SETTINGS}, {"*.tfvars", FILE_SETTINGS},
    {"local.properties", FILE_SETTINGS}, {"gradle.properties", FILE_SETTINGS},
    {"keystore.properties", FILE_SETTINGS}, {"key.properties", FILE_SETTINGS},
    {"settings.local.json", FILE_JSON_SETTINGS}, {"local.settings.json", FILE_JSON_SETTINGS},
    {".mcp.json", FILE_JSON_SETTINGS}, {"mcp.json", FILE_JSON_SETTINGS},
    {"auth.json", FILE_JSON_SETTINGS}, {"*.tfvars.json", FILE_JSON_SETTINGS},
    {"id_rsa", FILE_KEY}, {"id_dsa", FILE_KEY}, {"id_ecdsa", FILE_KEY}, {"id_ed25519", FILE_KEY},
    {"production.key", FILE_KEY}, {"staging.key", FILE_KEY}, {"id_rsa[_-]*", FILE_MAYBE_KEY}, {"id_ed25519[_-]*", FILE_MAYBE_KEY},
    {"*.p12", FILE_KEY}, {"*.pfx", FILE_KEY}, {"*.jks", FILE_KEY}, {"*.keystore", FILE_KEY},
    {"master.key", FILE_KEY}, {".netrc", FILE_KEY}, {".pypirc", FILE_KEY}, {".pgpass", FILE_KEY},
    {".git-credentials", FILE_KEY}, {".vault[_-]pass*", FILE_KEY}, {"kubeconfig", FILE_KEY},
    {"credentials.json", FILE_KEY}, {"gha-creds-*.json", FILE_KEY}, {"*.tfstate", FILE_KEY},
    {"*.tfstate.backup", FILE_KEY},
    {"*.pem", FILE_MAYBE_KEY}, {"*.key", FILE_MAYBE_KEY}, {"*.p8", FILE_MAYBE_KEY},
    {"*_key", FILE_MAYBE_KEY}, {"*[._-]key.json", FILE_MAYBE_KEY}, {"key.json", FILE_MAYBE_KEY},
    {"service[_-]account*.json", FILE_MAYBE_KEY}, {"serviceAccount*.json", FILE_MAYBE_KEY},
};

/* These hold other people's files, with the keys of their tests. */
static const char *const passed_folders[] = {
    ".git", "node_modules", "site-packages", "vendor", "target", "__pycache__",
};

static const char *const examples[] = {".env.example", ".env.sample", ".env.template", ".env.dist"};
/* clang-format on */

typedef struct {
    const char *path;
    FileKind kind;
} Find;

/* A bit for each of `kinds`. */
typedef uint64_t KindSet;
_Static_assert(ARRAY_COUNT(kinds) <= 64, "a KindSet is too small");

/* The walk has a thread, and uses nothing of the planner's but its policy. */
struct SecretSearch {
    Planner *planner;
    Task walk;
    Arena arena;
    KindSet by_first_byte[UCHAR_MAX + 1], by_last_byte[UCHAR_MAX + 1];
    bool came_to_end;
    LIST(Find) finds;
    StringList paths;     /* of the finds, sorted */
    StringList worktrees; /* whose index was read */
    StringList tracked;
};

static void note_end(KindSet *by_byte, char end, size_t kind)
{
    for (int byte = 0; byte <= UCHAR_MAX; byte++)
        by_byte[byte] |= (KindSet)(end == '*' || (unsigned char)end == byte) << kind;
}

/* Most names are told from every glob by their first and last bytes, which is much quicker. */
static FileKind kind_of(const SecretSearch *search, const char *name)
{
    KindSet possible = search->by_first_byte[(unsigned char)name[0]] &
                       search->by_last_byte[(unsigned char)name[strlen(name) - 1]];
    for (size_t i = 0; possible; i++, possible >>= 1) {
        if ((possible & 1) && fnmatch(kinds[i].glob, name, 0) == 0)
            return kinds[i].kind;
    }
    return FILE_PLAIN;
}

static bool is_example(const char *name)
{
    return strstr(name, "example") || strstr(name, "sample") || strstr(name, "template");
}

static SurveyChoice visit(void *context, const SurveyEntry *entry)
{
    SecretSearch *search = context;
    Arena *arena = &search->arena;
    for (size_t i = 0; entry->type != DT_REG && i < ARRAY_COUNT(passed_folders); i++) {
        if (text_equal(entry->name, passed_folders[i]))
            return SURVEY_PASS;
    }
    FileKind kind = entry->type == DT_DIR ? FILE_PLAIN : kind_of(search, entry->name);
    if (kind != FILE_PLAIN && !is_example(entry->name)) {
        Find find = {path_resolve(arena, "/", entry->path), kind};
        if (path_is_within(find.path, search->planner->policy->checkout)) {
            list_add(arena, &search->finds, find);
            strings_add(arena, &search->paths, find.path);
        }
    }
    return text_equal(entry->path, search->planner->policy->state_folder) ? SURVEY_PASS
                                                                          : SURVEY_ENTER;
}

static void note_tracked(void *context, const char *path)
{
    SecretSearch *search = context;
    if (sorted_contains(&search->paths, path))
        strings_add(search->planner->arena, &search->tracked,
                    arena_copy(search->planner->arena, path));
}

/* A file is taken for untracked if the index cannot be read. */
static bool is_tracked(SecretSearch *search, const char *path)
{
    Arena *arena = search->planner->arena;
    Repository repository = {.worktree = path};
    while (!repository.git_dir &&
           !text_equal(repository.worktree, search->planner->policy->checkout))
        repository = repository_at(arena, path_parent(arena, repository.worktree));
    if (repository.git_dir && !strings_contain(&search->worktrees, repository.worktree)) {
        strings_add(arena, &search->worktrees, repository.worktree);
        repository_each_tracked(&repository, note_tracked, search);
    }
    return strings_contain(&search->tracked, path);
}

static bool is_in_an_example(const Planner *planner, const char *path, const char *value)
{
    const char *folder = path_parent(planner->arena, path);
    for (size_t i = 0; i < ARRAY_COUNT(examples); i++) {
        Bytes text = planner_read(planner, path_join(planner->arena, folder, examples[i]));
        if (text.data && strstr(text.data, value))
            return true;
    }
    return false;
}

static void learn_variables(Planner *planner, const char *path, Bytes text)
{
    const char *file = path_relative(path, planner->policy->checkout);
    KnownSecretList found = {0};
    scrub_variables(planner->arena, text, &found, &(StringList){0});
    for (size_t i = 0; i < found.count && planner->plan->secrets.count < MOST_FOUND_SECRETS; i++) {
        if (!is_in_an_example(planner, path, found.items[i].value))
            known_secrets_add(planner->arena, &planner->plan->secrets,
                              arena_format(planner->arena, "%s in %s", found.items[i].name, file),
                              found.items[i].value);
    }
}

/* A key is known by its last full line: the first ones are alike in all keys of a kind. */
static void learn_key(Planner *planner, const char *path, const char *pem)
{
    const char *line = NULL;
    const char *end = strstr(pem, "-----END");
    for (const char *at = pem; end && at < end; at++) {
        size_t length = strspn(at, BASE64);
        line = length >= LINE_OF_KEY ? at + length - LINE_OF_KEY : line;
        at += length;
    }
    if (line && planner->plan->secrets.count < MOST_FOUND_SECRETS)
        known_secrets_add(planner->arena, &planner->plan->secrets,
                          path_relative(path, planner->policy->checkout),
                          arena_copy_bytes(planner->arena, line, LINE_OF_KEY));
}

static void claim_find(Planner *planner, const Find *find)
{
    static const ScrubFormat formats[FILE_MAYBE_KEY + 1] = {
        [FILE_VARIABLES] = SCRUB_VARIABLES,
        [FILE_SETTINGS] = SCRUB_LINES,
        [FILE_JSON_SETTINGS] = SCRUB_JSON,
    };
    struct stat status;
    if (lstat(find->path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return;
    Bytes text = status.st_size <= LARGEST_READ ? planner_read(planner, find->path) : (Bytes){0};
    const char *pem = text.data ? strstr(text.data, "PRIVATE KEY-----") : NULL;
    Claim claim = {.path = arena_copy(planner->arena, find->path),
                   .kind = CLAIM_SCRUBBED,
                   .rank = RANK_CHECKOUT};
    if (formats[find->kind]) {
        claim.format = formats[find->kind];
        claim.origin = "an untracked file that may hold secrets";
    } else if (find->kind == FILE_KEY || pem) {
        claim.kind = CLAIM_CREDENTIAL;
        claim.origin = "an untracked file of keys";
    } else {
        return;
    }
    list_add(planner->arena, &planner->claims, claim);
    if (find->kind == FILE_VARIABLES && text.data)
        learn_variables(planner, find->path, text);
    else if (pem)
        learn_key(planner, find->path, pem);
}

static void walk(void *context)
{
    SecretSearch *search = context;
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++) {
        const char *glob = kinds[i].glob;
        note_end(search->by_first_byte, glob[0], i);
        note_end(search->by_last_byte, glob[strlen(glob) - 1], i);
    }
    search->came_to_end =
        survey_tree(search->planner->policy->checkout, ENTRIES_OF_CHECKOUT, visit, search);
    strings_sort_unique(&search->paths);
}

SecretSearch *secret_search_start(Planner *planner)
{
    SecretSearch *search = arena_alloc(planner->arena, sizeof *search);
    search->planner = planner;
    task_start(&search->walk, walk, search);
    return search;
}

void secret_search_end(SecretSearch **search)
{
    if (!*search)
        return;
    task_finish(&(*search)->walk);
    arena_free(&(*search)->arena);
}

void survey_secrets(Planner *planner, SecretSearch *search)
{
    task_finish(&search->walk);
    if (!search->came_to_end)
        planner->plan->gap = arena_format(planner->arena,
                                          "untracked .env files and keys were looked for in the "
                                          "checkout's first %d readable entries only",
                                          ENTRIES_OF_CHECKOUT);
    list_each (find, &search->finds) {
        if (!is_tracked(search, find->path))
            claim_find(planner, find);
    }
}
