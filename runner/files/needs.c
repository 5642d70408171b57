/* What the job needs of the host. Under `strict` all else is hidden; otherwise these claims matter
 * only in the private folders.
 *
 * A folder on $PATH is seldom enough. Its links lead elsewhere, and a toolchain reads what lies
 * beside its `bin`. But that `bin` may as well be in a project, a folder of dotfiles or the home,
 * so its neighbours are taken by name, and all of them only where a file marks an installation. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "runner/files/known_places.h"
#include "runner/files/planner.h"
#include "runner/settings/platform.h"

#define MOST_PROGRAM_FOLDERS 256
#define LONGEST_FIRST_LINE 256
#define LARGEST_CERTIFICATES (4 << 20)

typedef struct {
    Planner *planner;
    Arena *arena;
    StringList system;  /* resolved, and as spelled where that is a link */
    StringList folders; /* of programs, resolved; the links in each are followed */
} Needs;

static void claim(Planner *planner, ClaimKind kind, const char *path, const char *origin)
{
    list_add(planner->arena, &planner->claims,
             (Claim){.path = path, .kind = kind, .origin = origin});
}

void claim_way(Planner *planner, const StringList *trail, const char *origin)
{
    /* Without mounts a link can be followed wherever it lies. */
    for (size_t i = 0; planner->plan->mounts && i + 1 < trail->count; i++)
        claim(planner, CLAIM_NEEDED, trail->items[i], origin);
}

static bool holds_home(const Planner *planner, const char *path)
{
    return place_is_too_wide(planner->policy->home, path);
}

const char *claim_needed(Planner *planner, const char *spelled, const char *origin)
{
    StringList trail = path_trail(planner->arena, "/", spelled);
    const char *path = trail.items[trail.count - 1];
    if (trail_leaves_checkout(&trail, planner->policy->checkout) || holds_home(planner, path) ||
        !file_exists(AT_FDCWD, path))
        return NULL;
    claim_way(planner, &trail, origin);
    claim(planner, CLAIM_NEEDED, path, origin);
    return path;
}

static bool is_system(const Needs *needs, const char *path)
{
    list_each (folder, &needs->system) {
        if (path_is_within(path, *folder))
            return !path_is_within(path, needs->planner->policy->home) ||
                   !path_is_within(needs->planner->policy->home, *folder);
    }
    return false;
}

/* Programs */

static bool is_installation(const Needs *needs, const char *folder)
{
    list_each (ecosystem, ecosystems_all()) {
        list_each (mark, &ecosystem->marks) {
            if (file_exists(AT_FDCWD, path_join(needs->arena, folder, *mark)))
                return true;
        }
    }
    return false;
}

static bool belongs_beside_bin(const char *name)
{
    list_each (ecosystem, ecosystems_all()) {
        if (strings_match(&ecosystem->beside_bin, name))
            return true;
    }
    return false;
}

static void claim_toolchain(Needs *needs, const char *prefix)
{
    Planner *planner = needs->planner;
    const char *origin = arena_format(needs->arena, "a part of the programs in %s", prefix);
    bool is_shared = holds_home(planner, prefix);
    if (!is_shared && is_installation(needs, prefix)) {
        claim_needed(planner, prefix, origin);
        return;
    }
    StringList names = {0};
    Error unlistable;
    if (!folder_list(needs->arena, AT_FDCWD, prefix, &names, &unlistable))
        return;
    list_each (name, &names) {
        /* ~/.local/share has the data of every application, logins too. */
        if (belongs_beside_bin(*name) && !(is_shared && text_equal(*name, "share")))
            claim_needed(planner, path_join(needs->arena, prefix, *name), origin);
    }
}

static bool is_named_bin(const char *folder)
{
    return text_equal(path_name(folder), "bin") || text_equal(path_name(folder), "sbin");
}

static void claim_program_folder(Needs *needs, const char *spelled, const char *origin)
{
    const char *folder = claim_needed(needs->planner, spelled, origin);
    if (!folder || path_is_within(folder, needs->planner->policy->checkout) ||
        needs->folders.count == MOST_PROGRAM_FOLDERS || strings_contain(&needs->folders, folder))
        return;
    strings_add(needs->arena, &needs->folders, folder);
    if (needs->planner->strict && is_named_bin(folder) && !is_system(needs, folder))
        claim_toolchain(needs, path_parent(needs->arena, folder));
}

/* Below these, each folder is one program's. */
static bool is_a_programs_own(const Needs *needs, const char *folder)
{
    static const char *const shelves[] = {"/opt", "~/.local/share", "~/.local/lib", "~/.local/opt"};
    for (size_t i = 0; i < ARRAY_COUNT(shelves); i++) {
        const char *in_home = text_after(shelves[i], "~/");
        const char *shelf =
            in_home ? path_join(needs->arena, needs->planner->policy->home, in_home) : shelves[i];
        if (path_is_within(folder, shelf) && !text_equal(folder, shelf))
            return true;
    }
    return false;
}

/* Returns the program's resolved path, or NULL if it is none that the job may be shown. */
static const char *claim_program(Needs *needs, const char *spelled, const char *origin)
{
    struct stat status;
    if (stat(spelled, &status) < 0 || !S_ISREG(status.st_mode) || !(status.st_mode & 0111))
        return NULL;
    const char *path = claim_needed(needs->planner, spelled, origin);
    if (!path || path_is_within(path, needs->planner->policy->checkout))
        return NULL;
    if (is_system(needs, path))
        return path;
    const char *folder = path_parent(needs->arena, path);
    const char *modules = strstr(path, "/node_modules/");
    if (modules)
        claim_needed(needs->planner,
                     arena_format(needs->arena, "%.*s/node_modules", (int)(modules - path), path),
                     origin);
    else if (is_named_bin(folder))
        claim_program_folder(needs, folder, origin);
    else if (is_a_programs_own(needs, folder))
        claim_needed(needs->planner, folder, origin);
    return path;
}

/* Nearly all of the hundreds of links in /usr/bin stay in it or in the system, and one call each
 * says so. Those of /etc/alternatives take a second. */
static bool leads_elsewhere(const Needs *needs, const char *folder, int at, const char *name)
{
    AUTO_ARENA Arena arena = {0};
    const char *target = file_read_link(&arena, at, name);
    if (!target || !strchr(target, '/'))
        return false;
    target = path_normalize(&arena, folder, target);
    const char *chosen = path_is_within(target, "/etc") ? file_read_link(&arena, at, target) : NULL;
    return !is_system(needs, folder) || !is_system(needs, target) ||
           (chosen &&
            !is_system(needs, path_normalize(&arena, path_parent(&arena, target), chosen)));
}

static void follow_links(Needs *needs, const char *folder)
{
    AUTO_DIR DIR *entries = opendir(folder);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        if ((entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN) ||
            !leads_elsewhere(needs, folder, dirfd(entries), entry->d_name))
            continue;
        const char *link = path_join(needs->arena, folder, entry->d_name);
        claim_program(needs, link, arena_format(needs->arena, "the program %s", link));
    }
}

static const char *first_word(Arena *arena, const char *text)
{
    text += strspn(text, " \t\n");
    return arena_copy_bytes(arena, text, strcspn(text, " \t\r\n;&|<>"));
}

static void claim_interpreter(Needs *needs, const char *program)
{
    char line[LONGEST_FIRST_LINE + 1] = {0};
    AUTO_FD int fd = open(program, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fd_read(fd, line, LONGEST_FIRST_LINE) < 0 || !text_starts_with(line, "#!"))
        return;
    const char *interpreter = first_word(needs->arena, line + strlen("#!"));
    if (*interpreter == '/')
        claim_program(needs, interpreter, arena_format(needs->arena, "it runs %s", program));
}

static void claim_command(Needs *needs, const StringList *search_path, const char *name)
{
    static const char *const origin = "the command's own program";
    const char *program = NULL;
    if (strchr(name, '/'))
        program = claim_program(
            needs, path_normalize(needs->arena, needs->planner->policy->start_folder, name),
            origin);
    for (size_t i = 0; !strchr(name, '/') && !program && i < search_path->count; i++) {
        if (*search_path->items[i] == '/')
            program =
                claim_program(needs, path_join(needs->arena, search_path->items[i], name), origin);
    }
    if (program)
        claim_interpreter(needs, program);
}

static bool is_interpreter(const char *name)
{
    list_each (ecosystem, ecosystems_all()) {
        if (strings_match(&ecosystem->interpreters, name))
            return true;
    }
    return false;
}

/* In `bash ../job.sh` the script is the command's own program as much as bash is. */
static void claim_words(Needs *needs, const StringList *search_path, const StringList *words)
{
    if (words->count == 0)
        return;
    claim_command(needs, search_path, words->items[0]);
    size_t at = 1;
    while (at < words->count && *words->items[at] == '-' && words->items[at][1])
        at++;
    if (at == words->count || !is_interpreter(path_name(words->items[0])))
        return;
    const char *script =
        path_normalize(needs->arena, needs->planner->policy->start_folder, words->items[at]);
    struct stat status;
    if (stat(script, &status) == 0 && S_ISREG(status.st_mode))
        claim_needed(needs->planner, script, "the command's own script");
}

/* Of shell text, only the first command counts, and only its plain words. */
static StringList first_command(Arena *arena, const char *text)
{
    text += strspn(text, " \t\n");
    return strings_split(arena, arena_copy_bytes(arena, text, strcspn(text, "\r\n;&|<>")), " \t");
}

static void claim_commands(Needs *needs, const StringList *search_path)
{
    const Policy *policy = needs->planner->policy;
    const char *const scripts[] = {policy->script, policy->setup, policy->verify};
    claim_words(needs, search_path, &policy->command);
    for (size_t i = 0; i < ARRAY_COUNT(scripts); i++) {
        StringList words = first_command(needs->arena, scripts[i] ? scripts[i] : "");
        claim_words(needs, search_path, &words);
    }
    if (needs->planner->plan->request.git)
        claim_program(needs, needs->planner->plan->request.git, "git");
}

/* The system */

static void claim_system(Needs *needs)
{
    Planner *planner = needs->planner;
    const Setting *choice = settings_get(planner->settings, KEY_CREDENTIAL_PRESET);
    Claim rest = {.path = "/",
                  .kind = CLAIM_UNLISTED,
                  .rank = choice ? claim_rank(choice->source.scope) : RANK_USUAL,
                  .origin = "nothing says that the job needs it"};
    list_add(needs->arena, &planner->claims, rest);
    struct stat status; /* a daemon's home may be /usr/sbin, which is not its own */
    rest.path = planner->policy->home;
    if (stat(rest.path, &status) == 0 && status.st_uid == geteuid())
        list_add(needs->arena, &planner->claims, rest);

    for (const char *const *name = platform_get().system_folders; *name; name++) {
        StringList trail = path_trail(needs->arena, "/", *name);
        const char *folder = trail.items[trail.count - 1];
        if (!file_exists(AT_FDCWD, folder))
            continue;
        claim_way(planner, &trail, "a folder of the system");
        claim(planner, CLAIM_NEEDED, folder, "a folder of the system");
        strings_add_unique(needs->arena, &needs->system, folder);
        strings_add_unique(needs->arena, &needs->system, *name);
    }
}

static void claim_named_places(Planner *planner)
{
    static const char *const folders[] = {"HOME", "PWD", "TMPDIR", "GITHUB_WORKSPACE",
                                          "CI_PROJECT_DIR"};
    const StringList *environment = &planner->policy->caller_environment;
    for (size_t i = 0; i < ARRAY_COUNT(folders); i++) {
        const char *spelled = environment_get(environment, folders[i]);
        StringList trail =
            path_trail(planner->arena, "/", spelled && *spelled == '/' ? spelled : "/");
        claim_way(planner, &trail, arena_format(planner->arena, "the way to $%s", folders[i]));
    }
    const char *event = environment_get(environment, "GITHUB_EVENT_PATH");
    if (event && *event == '/' && claim_needed(planner, event, "the CI job's event"))
        claim_scrubbed(planner, event, SCRUB_JSON);
}

/* A job may name the file to its own tools. A certificate is public, but its key may be with it. */
static void claim_certificates(Planner *planner)
{
    list_each (setting, &planner->settings->values[KEY_TLS_EXTRA_CAS]) {
        const char *path = settings_path(planner->settings, setting);
        Bytes text = bytes_of_file(planner->arena, path_resolve(planner->arena, "/", path),
                                   LARGEST_CERTIFICATES);
        if (text.data && !memmem(text.data, text.size, "PRIVATE KEY", strlen("PRIVATE KEY")))
            claim_needed(planner, path, "a CA that the run trusts");
    }
}

void claim_needs(Planner *planner)
{
    Needs needs = {.planner = planner, .arena = planner->arena};
    const char *value = environment_get(&planner->plan->request.environment, "PATH");
    StringList search_path = strings_split(planner->arena, value ? value : "", ":");
    if (planner->strict)
        claim_system(&needs);
    list_each (entry, &search_path) {
        if (**entry == '/' && (planner->strict || !text_starts_with(*entry, "/usr/")))
            claim_program_folder(&needs, *entry, "a folder on $PATH");
    }
    claim_tools(planner);
    claim_certificates(planner);
    if (!planner->strict)
        return;
    claim_commands(&needs, &search_path);
    for (size_t i = 0; i < needs.folders.count; i++) /* which grows meanwhile */
        follow_links(&needs, needs.folders.items[i]);
    claim_named_places(planner);
}
