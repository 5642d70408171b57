#include "runner/session/refusal.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "base/environment.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "runner/session/command_form.h"
#include "runner/session/variable_hint.h"

#define CAPTURED_ADDRESSES "127.78." /* see network/server/capture.h */
#define KEPT_OUTPUT ((size_t)16 << 10)

typedef struct {
    const Plan *plan;
    const Enclosure *enclosure;
    const char *workspace, *home, *folder; /* as the job sees them */
} Scene;

typedef enum {
    READ_ONLY,
    FORBIDDEN,
    MISSING,
} Symptom;

/* Without the first letter, which Go and Node write in lower case. */
static const struct {
    const char *text;
    Symptom symptom;
} complaints[] = {
    {"ead-only file system", READ_ONLY},
    {"ermission denied", FORBIDDEN},
    {"peration not permitted", FORBIDDEN},
    {"o such file or directory", MISSING},
};

/* Other words in which programs say that they miss a file. */
static const char *const misses[] = {
    "ot found", "ot find",     "ot open",          "n't open",     "ot exist",
    "ENOENT",   "o such file", "ermission denied", "ot permitted", "rror setting certificate"};

#define OTHER_USER                                                                                 \
    "a change of user (the job is one user, with no capabilities even as root, so su and sudo "    \
    "cannot work; install what it needs in an earlier step)"
#define OTHER_OWNER                                                                                \
    "a change of owner (the job is one user, with no capabilities even as root; fakeroot can "     \
    "pretend one)"
#define OTHER_ARCHITECTURE                                                                         \
    "a system call of another architecture (32-bit programs do not run in it)"
#define OTHER_DESCRIPTOR                                                                           \
    "a descriptor of the caller's, as from <(COMMAND) (only stdin, stdout and stderr reach the "   \
    "job; use one of them or a file)"
#define OTHER_MOUNT                                                                                \
    "a rename or a hard link across mounts (the workspace, $HOME and $TMPDIR are each a file "     \
    "system of their own, and only root's overlay can rename a folder that it started with; "      \
    "copy, as mv does)"
#define OTHER_ACL                                                                                  \
    "an ACL that names another user or group (only the caller's are mapped; copy without the ACL)"

/* What no rule could allow, by the words of one line. A leading ^ stands for its start. */
static const struct {
    const char *words[2];
    const char *cause;
} fixed_refusals[] = {
    {{"^su: ", "uthentication"}, OTHER_USER},
    {{"^su: ", "cannot set "}, OTHER_USER},
    {{"^su: ", "must be "}, OTHER_USER},
    {{"su: Authentication failure", ""}, OTHER_USER}, /* after its prompt */
    {{"^runuser: ", "cannot set "}, OTHER_USER},
    {{"^runuser: ", "non-root"}, OTHER_USER},
    {{"^sudo: ", "no new privileges"}, OTHER_USER},
    {{"^sudo: ", "owned by uid"}, OTHER_USER},
    {{"^sudo: ", "effective uid"}, OTHER_USER},
    {{"^sudo: ", "not permitted"}, OTHER_USER},
    {{"^doas: ", "setuid"}, OTHER_USER},
    {{"setuid", "not permitted"}, OTHER_USER},
    {{"seteuid", "not permitted"}, OTHER_USER},
    {{"setresuid", "not permitted"}, OTHER_USER},
    {{"setgroups", "not permitted"}, OTHER_USER},
    {{"chown", "not permitted"}, OTHER_OWNER},
    {{"chgrp", "not permitted"}, OTHER_OWNER},
    {{"ownership", "not permitted"}, OTHER_OWNER},
    {{"Bad system call", ""}, OTHER_ARCHITECTURE},
    {{"bad system call", ""}, OTHER_ARCHITECTURE},
    {{"SIGSYS", ""}, OTHER_ARCHITECTURE},
    {{"/dev/fd/", "o such file"}, OTHER_DESCRIPTOR},
    {{"/proc/self/fd/", "o such file"}, OTHER_DESCRIPTOR},
    {{"ross-device link", ""}, OTHER_MOUNT},
    {{"preserving permissions", "nvalid argument"}, OTHER_ACL},
    {{"^setfacl: ", "nvalid argument"}, OTHER_ACL},
};

static const char *const quotes[][2] = {{"'", "'"}, {"‘", "’"}, {"\"", "\""}};

void refusal_note_output(RefusalTrail *trail, const char *bytes, size_t size)
{
    Buffer *recent = &trail->recent_output;
    size_t skipped = size > KEPT_OUTPUT ? size - KEPT_OUTPUT : 0;
    size_t start = recent->size;
    buffer_add(recent, bytes + skipped, size - skipped);
    for (size_t i = start; i < recent->size; i++) { /* so that it can be read as a string */
        if (recent->data[i] == '\0')
            recent->data[i] = '\n';
    }
    if (recent->size > 2 * KEPT_OUTPUT)
        buffer_drop_front(recent, recent->size - KEPT_OUTPUT);
}

/* The last, as in "cannot move 'a' to 'b'". */
static const char *quoted_path(Arena *arena, const char *line)
{
    const char *found = NULL;
    for (size_t i = 0; i < ARRAY_COUNT(quotes) && !found; i++) {
        for (const char *start = strstr(line, quotes[i][0]); start;) {
            start += strlen(quotes[i][0]);
            const char *end = strstr(start, quotes[i][1]);
            if (!end)
                break;
            found = arena_copy_bytes(arena, start, (size_t)(end - start));
            start = strstr(end + strlen(quotes[i][1]), quotes[i][0]);
        }
    }
    return found;
}

/* As in "bash: line 1: PATH: complaint" and "open PATH: complaint". */
static const char *bare_path(Arena *arena, const char *line, const char *complaint)
{
    char *before = arena_copy_bytes(arena, line, (size_t)(complaint - line));
    char *colon = strrchr(before, ':');
    if (!colon)
        return NULL;
    *colon = '\0';
    const char *space = strrchr(before, ' ');
    return space ? space + 1 : before;
}

/* NULL for the job's own folders, which lie in the state folder where it has no mounts. */
static const PathRule *rule_over(Arena *arena, const Scene *scene, const char *name)
{
    const Policy *policy = scene->plan->policy;
    const char *path = path_normalize(arena, scene->folder, name);
    const char *relative = path_relative(path, scene->workspace);
    if (relative)
        return file_plan_rule(scene->plan->files,
                              path_normalize(arena, policy->checkout, relative));
    path = workspace_host_path(scene->enclosure->spec.workspace, arena, path);
    return path ? file_plan_rule(scene->plan->files, path) : NULL;
}

static const char *explain(Arena *arena, const Scene *scene, const char *name, Symptom symptom)
{
    const PathRule *rule = name ? rule_over(arena, scene, name) : NULL;
    if (rule && rule->concealment > CONCEALED_UNLISTED && rule->exists)
        return arena_format(arena, "access to %s (it is hidden: %s)", name, rule->origin);
    Symptom of_write = scene->plan->jail.backend == JAIL_BWRAP ? READ_ONLY : FORBIDDEN;
    if (rule && symptom == of_write && file_plan_access(scene->plan->files, rule) == PATH_READ_ONLY)
        return arena_format(arena, "a write to %s (it is read-only: %s)", name, rule->origin);
    return symptom == READ_ONLY ? "a write to a read-only place" : NULL;
}

/* A path of the host that the job lacks only because nothing said that it needs it. A credential is
 * never suggested: the job chooses these words. */
static const char *unlisted_path(Arena *arena, const Scene *scene, const char *word)
{
    const Policy *policy = scene->plan->policy;
    const char *in_home = text_after(word, "~/");
    in_home = in_home ? in_home : *word == '/' ? path_relative(word, scene->home) : NULL;
    if (!in_home && *word != '/' && !text_starts_with(word, "../"))
        return NULL;
    const char *path = in_home ? path_normalize(arena, policy->home, in_home)
                               : path_normalize(arena, scene->folder, word);
    path = workspace_host_path(scene->enclosure->spec.workspace, arena, path);
    if (!path || (scene->enclosure->tmp.taken && path_is_within(path, HOST_TMP)))
        return NULL;
    const char *resolved = path_resolve(arena, "/", path);
    const PathRule *rule = file_plan_rule(scene->plan->files, resolved);
    bool lacks = rule->concealment == CONCEALED_UNLISTED ||
                 (rule->access == PATH_PRIVATE && !rule->concealment);
    return lacks && !path_is_within(policy->home, resolved) && !text_equal(resolved, rule->path) &&
                   !path_is_within(resolved, policy->state_folder) &&
                   file_exists(AT_FDCWD, resolved)
               ? path
               : NULL;
}

/* For a file that the host lacks too, and that the job may have tried to make. */
static const char *explain_folder(Arena *arena, const Scene *scene, const char *name)
{
    const PathRule *rule = name && *name == '/' ? rule_over(arena, scene, name) : NULL;
    if (!rule || rule->access != PATH_HIDDEN || rule->concealment != CONCEALED_UNLISTED)
        return NULL;
    const char *folder =
        unlisted_path(arena, scene, path_parent(arena, path_normalize(arena, "/", name)));
    return folder ? arena_format(arena,
                                 "access to %s (its folder is hidden; --allow-write %s would let "
                                 "the job make it)",
                                 name, text_shell_quote(arena, folder))
                  : NULL;
}

static const char *explain_miss(Arena *arena, const Scene *scene, const char *line)
{
    bool misses_something = false;
    for (size_t i = 0; i < ARRAY_COUNT(misses); i++)
        misses_something = misses_something || strstr(line, misses[i]);
    if (!misses_something)
        return NULL;
    StringList words = strings_split(arena, line, " \t\r:,;'\"`()[]<>=");
    const char *quoted = quoted_path(arena, line);
    if (quoted)
        strings_add(arena, &words, quoted);
    const char *path = NULL;
    for (size_t i = words.count; i-- > 0 && !path;)
        path = unlisted_path(arena, scene, words.items[i]);
    return path ? arena_format(arena, "access to %s (it is hidden; --allow-read %s would show it)",
                               path, text_shell_quote(arena, path))
                : NULL;
}

static const char *explain_tmp(Arena *arena, const Scene *scene, const char *line)
{
    if (scene->plan->files->mounts || scene->enclosure->tmp.taken ||
        !(strstr(line, "ermission denied") || strstr(line, "ot permitted") ||
          strstr(line, "EACCES") || strstr(line, "AccessDenied")))
        return NULL;
    StringList words = strings_split(arena, line, " \t\r:,;'\"`()[]<>=");
    strings_add(arena, &words, quoted_path(arena, line));
    list_each (word, &words) {
        if (!path_is_within(*word, HOST_TMP))
            continue;
        const PathRule *rule = rule_over(arena, scene, path_resolve(arena, "/", *word));
        if (rule && rule->access == PATH_PRIVATE && !rule->concealment)
            return arena_format(
                arena,
                "access to %s (others may use /tmp here, so the job has only $TMPDIR; "
                "--allow-write /tmp would share it)",
                *word);
    }
    return NULL;
}

static bool says(const char *line, const char *words)
{
    return *words == '^' ? text_starts_with(line, words + 1) : strstr(line, words) != NULL;
}

/* As in "sh: 1: 3: Bad file descriptor", where a script uses a number that its caller opened. */
static bool misses_descriptor(const char *line)
{
    const char *complaint = strstr(line, ": Bad file descriptor");
    return complaint && complaint > line && complaint[-1] >= '3' && complaint[-1] <= '9';
}

static const char *fixed_refusal(const char *line)
{
    for (size_t i = 0; i < ARRAY_COUNT(fixed_refusals); i++) {
        if (says(line, fixed_refusals[i].words[0]) && says(line, fixed_refusals[i].words[1]))
            return fixed_refusals[i].cause;
    }
    return misses_descriptor(line) ? OTHER_DESCRIPTOR : NULL;
}

/* The proxy cannot see a connection to a captured name on a port where it does not listen. */
static const char *explain_port(Arena *arena, const char *line)
{
    const char *address = strcasestr(line, "refused") ? strstr(line, CAPTURED_ADDRESSES) : NULL;
    const char *port = address ? address + strspn(address, "0123456789.") : "";
    int digits = *port == ':' ? (int)strspn(++port, "0123456789") : 0;
    if (digits == 0 || digits > 5)
        return NULL;
    return arena_format(arena,
                        "a connection to port %.*s of an allowed host (this tool ignores the proxy "
                        "variables, so name the port: --allow-domain HOST:%.*s)",
                        digits, port, digits, port);
}

static const char *explain_line(Arena *arena, const Scene *scene, const char *line)
{
    const char *fixed = fixed_refusal(line);
    fixed = fixed ? fixed : explain_port(arena, line);
    if (fixed)
        return fixed;
    const char *missed = strstr(line, complaints[0].text) ? NULL : explain_miss(arena, scene, line);
    missed = missed ? missed : explain_tmp(arena, scene, line);
    if (missed)
        return missed;
    for (size_t i = 0; i < ARRAY_COUNT(complaints); i++) {
        const char *complaint = strstr(line, complaints[i].text);
        if (!complaint)
            continue;
        const char *name = quoted_path(arena, line);
        name = name ? name : bare_path(arena, line, complaint);
        const char *refused = explain(arena, scene, name, complaints[i].symptom);
        return refused ? refused : explain_folder(arena, scene, name);
    }
    return NULL;
}

static const char *refused_file(Arena *arena, const Scene *scene, const Buffer *recent)
{
    if (scene->plan->mode == MODE_UNCONFINED)
        return NULL;
    StringList lines = strings_split(arena, buffer_text(recent), "\n");
    const char *refused = NULL;
    for (size_t i = lines.count; i-- > 0 && !refused;)
        refused = explain_line(arena, scene, lines.items[i]);
    return refused;
}

static const char *refused_memory(Arena *arena, CommandContext *context)
{
    uint64_t limit = context->plan->quota.limits.memory_bytes;
    int64_t explained = context->explained_oom_kills;
    context->explained_oom_kills = quota_usage(context->enclosure->quota).oom_kills;
    if (context->explained_oom_kills <= 0 || context->explained_oom_kills <= explained)
        return NULL;
    if (!limit)
        return "more memory than the host or its container has";
    return arena_format(arena, "more memory than --memory %s", size_text(limit).text);
}

static const char *refused_access(Arena *arena, CommandContext *context, const RefusalTrail *trail)
{
    proxy_flush(context->enclosure->proxy);
    if (context->refusals > trail->earlier_refusals)
        return buffer_text(&context->last_refusal);
    StringList variables = {0};
    workspace_set_environment(context->enclosure->spec.workspace, arena, &variables);
    Scene scene = {context->plan, context->enclosure, command_workspace(arena, context),
                   environment_get(&variables, "HOME"), trail->folder};
    return refused_file(arena, &scene, &trail->recent_output);
}

const char *refusal_explain(Arena *arena, CommandContext *context, const RefusalTrail *trail,
                            int exit_code)
{
    const char *refused = exit_code == EXIT_KILLED ? refused_memory(arena, context) : NULL;
    bool filtered =
        context->plan->jail.backend == JAIL_BWRAP || context->plan->jail.backend == JAIL_LANDLOCK;
    if (exit_code == EXIT_SIGNAL_BASE + SIGSYS && filtered && !trail->outside)
        refused = OTHER_ARCHITECTURE;
    if (!refused && !trail->outside)
        refused = refused_access(arena, context, trail);
    if (!refused && !trail->outside)
        refused = variable_hint(arena, context->plan, trail->environment, &trail->recent_output);
    return refused
               ? arena_format(arena, "the sandbox refused %s; trying again will not help", refused)
               : NULL;
}
