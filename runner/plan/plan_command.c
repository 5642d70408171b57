/* The command, and what outranks a preset's way of turning an agent's own sandbox off. That cannot
 * start inside ours, and the agent would fail every command and still exit 0. The preset's
 * `conflicts` say where to look. */
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "runner/plan/plan_parts.h"
#include "runner/settings/document.h"
#include "runner/settings/trust.h"

static bool runs(const Plan *plan, const char *program)
{
    const StringList *command = &plan->policy->command;
    return command->count > 0 && text_equal(path_name(command->items[0]), program);
}

/* What the caller gives the program's option, as in "--name x", "--name=x", "-n x" and "-nx". */
static void add_values(Arena *arena, const Plan *plan, const char *option, StringList *values)
{
    list_each (word, &plan->policy->command) {
        const char *rest = text_after(*word, option);
        if (text_equal(*word, "--"))
            return;
        if (rest && !*rest)
            strings_add(arena, values, word[1]);
        else if (rest && (*rest == '=' || option[1] != '-'))
            strings_add(arena, values, rest + (*rest == '='));
    }
}

static bool any_conflicts(const Conflict *conflict, const StringList *texts)
{
    list_each (text, texts) {
        const char *rest =
            conflict->key ? text_after(*text + strspn(*text, " \t"), conflict->key) : *text;
        if (rest && (!conflict->key || rest[strspn(rest, " \t")] == '=') &&
            !(conflict->unless && strstr(rest, conflict->unless)))
            return true;
    }
    return false;
}

/* Each of these three names what it finds, or returns NULL. */

static const char *find_in_command(Arena *arena, const Plan *plan, const ReplacedFile *file,
                                   const Conflict *conflict)
{
    list_each (name, &conflict->names) {
        StringList values = {0};
        add_values(arena, plan, *name, &values);
        bool found = conflict->place == CONFLICT_IN_FLAG
                         ? strings_contain(&plan->policy->command, *name)
                         : any_conflicts(conflict, &values);
        if (found && runs(plan, file->program))
            return arena_format(arena, "%s's %s", file->program, *name);
    }
    return NULL;
}

static const char *find_in_file(Arena *arena, const ReplacedFile *file, const Conflict *conflict)
{
    AUTO_BUFFER Buffer text = {0};
    Error unread = {0};
    if (!file_read(AT_FDCWD, file->path, DOCUMENT_MOST_BYTES, &text, &unread))
        return NULL;
    StringList lines = strings_split(arena, buffer_text(&text), "\n");
    if (!any_conflicts(conflict, &lines))
        return NULL;
    return arena_format(arena, "%s in %s", conflict->key ? conflict->key : "a line", file->path);
}

static const char *find_in_managed(Arena *arena, const Plan *plan, const ReplacedFile *file,
                                   const Conflict *conflict)
{
    list_each (name, &conflict->names) {
        const Setting *managed =
            trust_strongest(plan->policy->settings, key_named(*name), SCOPE_MANAGED, SCOPE_MANAGED);
        if (managed && managed->number &&
            (conflict->place == CONFLICT_IN_MANAGED ||
             strcmp(path_name(managed->source.name), path_name(file->path)) > 0))
            return arena_format(arena, "%s in %s", *name, managed->source.name);
    }
    return NULL;
}

static const char *find_conflict(Arena *arena, const Plan *plan, const ReplacedFile *file,
                                 const Conflict *conflict)
{
    if (plan->jail.backend == JAIL_NONE ||
        (conflict->only_without_mounts && plan->jail.backend == JAIL_BWRAP))
        return NULL;
    if (conflict->place == CONFLICT_IN_OPTION || conflict->place == CONFLICT_IN_FLAG)
        return find_in_command(arena, plan, file, conflict);
    return conflict->place == CONFLICT_IN_FILE ? find_in_file(arena, file, conflict)
                                               : find_in_managed(arena, plan, file, conflict);
}

static bool check_conflicts(Arena *arena, Plan *plan, const ReplacedFile *file, Error *error)
{
    list_each (conflict, &file->conflicts) {
        const char *found = find_conflict(arena, plan, file, conflict);
        if (found && conflict->fix) {
            error_set(error, "%s %s", found, conflict->message);
            return error_fix(error, "%s", conflict->fix);
        }
        if (found)
            plan_warn(arena, plan, "%s %s", found, conflict->message);
    }
    return true;
}

/* Where a file cannot be supplied, the program that would read it is told the same by arguments. */
static void add_arguments(Arena *arena, Plan *plan, const ReplacedFile *file)
{
    StringList *command = &plan->command;
    if (runs(plan, file->program)) {
        StringList words = {0};
        strings_add(arena, &words, command->items[0]);
        strings_extend(arena, &words, &file->arguments);
        strings_add_array(arena, &words, command->items + 1);
        *command = words;
        return;
    }
    StringList quoted = {0};
    list_each (word, &file->arguments)
        strings_add(arena, &quoted, text_shell_quote(arena, *word));
    const char *advice = file->program ? arena_format(arena, "; call %s with %s", file->program,
                                                      strings_join(arena, &quoted, " "))
                                       : "";
    plan_warn(arena, plan, "%s (%s) is not supplied, as only bwrap can replace a file%s",
              file->path, file->origin, advice);
}

bool plan_add_command(Arena *arena, Plan *plan, bool is_job, Error *error)
{
    plan->command = plan->policy->command;
    list_each (file, &plan->policy->replaced_files) {
        if (!check_conflicts(arena, plan, file, error))
            return false;
        if (is_job && !file->holds_secret && plan->jail.backend != JAIL_BWRAP)
            add_arguments(arena, plan, file);
    }
    return true;
}
