#include "runner/patch/git/tree.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "runner/patch/git/objects.h"

enum {
    MOST_LINK_BYTES = 64 << 20,
    MOST_LOOK_UPS = 2000, /* each takes as long as to list ten entries */
};

bool tree_entry_equal(TreeEntry left, TreeEntry right)
{
    return left.mode == right.mode && text_equal(left.id, right.id);
}

/* The text up to the next NUL, or NULL. */
static const char *take_field(Slice *text)
{
    const char *field = text->bytes, *end = memchr(field, '\0', text->size);
    if (!end)
        return NULL;
    *text = (Slice){end + 1, text->size - (size_t)(end + 1 - field)};
    return field;
}

/* The word of that number in words with one space between them. */
static const char *word_at(const char *words, int number)
{
    for (; words && number > 0; number--) {
        words = strchr(words, ' ');
        words = words ? words + 1 : NULL;
    }
    return words;
}

static TreeEntry entry_of(Arena *arena, const char *mode_word, const char *id_word)
{
    unsigned mode = (unsigned)strtoul(mode_word, NULL, 8);
    return (TreeEntry){mode,
                       mode ? arena_copy_bytes(arena, id_word, strcspn(id_word, " \t")) : NULL};
}

/* Each is ":OLD-MODE NEW-MODE OLD-ID NEW-ID STATUS", a NUL, the path and a NUL. */
bool tree_changes_parse(Arena *arena, Slice *text, TreeChangeList *changes, Error *error)
{
    while (text->size > 0 && text->bytes[0] == ':') {
        const char *words = take_field(text), *path = take_field(text);
        if (!words || !path || !word_at(words, 4))
            return error_set(error, "cannot read what git diff-tree printed");
        list_add(arena, changes,
                 (TreeChange){arena_copy(arena, path),
                              entry_of(arena, words + 1, word_at(words, 2)),
                              entry_of(arena, word_at(words, 1), word_at(words, 3))});
    }
    return true;
}

bool tree_changes(const PrivateGit *git, const char *from, const char *to, TreeChangeList *changes,
                  Error *error)
{
    AUTO_BUFFER Buffer raw = {0};
    if (!git_run_listing(
            git, GIT_WORDS("diff-tree", "-r", "-z", "--ignore-submodules=none", from, to, "--"),
            NULL, &raw, error))
        return false;
    Slice text = {buffer_text(&raw), raw.size};
    return tree_changes_parse(git->arena, &text, changes, error) &&
           (text.size == 0 || error_set(error, "cannot read all that git diff-tree printed"));
}

/* Each is "MODE TYPE ID", a tab, the path and a NUL. A `mode` of 0 selects all. */
static bool list_entries(const PrivateGit *git, const char *tree, unsigned mode,
                         TreeChangeList *entries, Error *error)
{
    AUTO_BUFFER Buffer raw = {0};
    if (!git_run_listing(git, GIT_WORDS("ls-tree", "-r", "-z", "--full-tree", tree), NULL, &raw,
                         error))
        return false;
    Slice text = {buffer_text(&raw), raw.size};
    for (const char *line; (line = take_field(&text));) {
        const char *id = word_at(line, 2), *tab = strchr(line, '\t');
        if (!id || !tab)
            return error_set(error, "cannot read what git ls-tree printed");
        if (mode == 0 || strtoul(line, NULL, 8) == mode)
            list_add(git->arena, entries,
                     (TreeChange){arena_copy(git->arena, tab + 1),
                                  .new = entry_of(git->arena, line, id)});
    }
    return true;
}

bool tree_list(const PrivateGit *git, const char *tree, TreeChangeList *entries, Error *error)
{
    return list_entries(git, tree, 0, entries, error);
}

static int compare_with_change(const void *path, const void *change)
{
    return strcmp(path, ((const TreeChange *)change)->path);
}

const TreeChange *tree_change_find(const TreeChangeList *changes, const char *path)
{
    return changes->count == 0 ? NULL
                               : bsearch(path, changes->items, changes->count,
                                         sizeof *changes->items, compare_with_change);
}

static void add_quoted(Buffer *stream, const char *folder, const char *path, char end)
{
    buffer_format(stream, "\"%s%s", folder, *folder ? "/" : "");
    for (; *path; path++) {
        if (*path == '"' || *path == '\\' || *path == '\n')
            buffer_add_char(stream, '\\');
        buffer_add(stream, *path == '\n' ? "n" : path, 1);
    }
    buffer_format(stream, "\"%c", end);
}

/* Deletions go first: a later one would take away a folder that has replaced its file.
 *
 * Fast-import wants the blob of an entry that it is given, but not of one that it copies. So the
 * source is put in for a moment, under its commit's id, which no older tree can have as a name. */
void tree_import_changes(Buffer *stream, const TreeChangeList *changes, const TreeCommit *source)
{
    list_each (change, changes) {
        if (change->new.mode == 0) {
            buffer_add_text(stream, "D ");
            add_quoted(stream, "", change->path, '\n');
        }
    }
    if (source)
        buffer_format(stream, "M 040000 %s %s\n", source->tree, source->commit);
    list_each (change, changes) {
        if (change->new.mode == 0)
            continue;
        if (source) {
            buffer_add_text(stream, "C ");
            add_quoted(stream, source->commit, change->path, ' ');
        } else {
            buffer_format(stream, "M %o %s ", change->new.mode, change->new.id);
        }
        add_quoted(stream, "", change->path, '\n');
    }
    if (source)
        buffer_format(stream, "D %s\n", source->commit);
}

bool tree_import(const PrivateGit *git, Buffer *stream, StringList *answers, Error *error)
{
    buffer_add_text(stream, "reset " TREE_IMPORT_BRANCH "\n\ndone\n");
    AUTO_BUFFER Buffer output = {0};
    if (!git_run(git, GIT_WORDS("fast-import", "--quiet", "--done"), stream, &output, error))
        return false;
    *answers = strings_split(git->arena, buffer_text(&output), "\n");
    return true;
}

static void begin_commit(Buffer *stream, const char *parent)
{
    buffer_add_text(stream, "reset " TREE_IMPORT_BRANCH "\n\n"
                            "commit " TREE_IMPORT_BRANCH "\nmark :1\n"
                            "committer sbx-run <sbx-run@localhost> 1000000000 +0000\n"
                            "data 12\nSealed tree\n");
    if (parent)
        buffer_format(stream, "from %s\n", parent);
}

void tree_import_commit(Buffer *stream, const char *parent, const TreeChangeList *changes)
{
    begin_commit(stream, parent);
    tree_import_changes(stream, changes, NULL);
    buffer_add_text(stream, "\nget-mark :1\n");
}

static bool make_commit(const PrivateGit *git, const char *base, const TreeChangeList *changes,
                        const TreeCommit *source, TreeCommit *made, Error *error)
{
    AUTO_BUFFER Buffer stream = {0};
    begin_commit(&stream, base);
    tree_import_changes(&stream, changes, source);
    buffer_add_text(&stream, "\nget-mark :1\nls :1 \"\"\n");
    StringList answers = {0};
    if (!tree_import(git, &stream, &answers, error))
        return false;
    const char *tree = answers.count == 2 ? text_after(answers.items[1], "040000 tree ") : NULL;
    if (!tree)
        return error_set(error, "cannot read what git fast-import printed");
    *made = (TreeCommit){answers.items[0], arena_copy_bytes(git->arena, tree, strcspn(tree, "\t"))};
    return true;
}

bool tree_commit(const PrivateGit *git, const char *base, const TreeChangeList *changes,
                 TreeCommit *made, Error *error)
{
    return make_commit(git, base, changes, NULL, made, error);
}

bool tree_commit_from(const PrivateGit *git, const char *base, const char *later,
                      const TreeChangeList *changes, TreeCommit *made, Error *error)
{
    const char *name = arena_format(git->arena, "%s^{tree}", later);
    TreeCommit source = {later, git_answer(git, GIT_WORDS("rev-parse", "--verify", name), error)};
    return source.tree && make_commit(git, base, changes, &source, made, error);
}

/* Unlike ls-tree, fast-import does not compare each path with each entry. It answers "MODE TYPE
 * ID" or "missing", and the path. */
bool tree_look_up(const PrivateGit *git, const char *commit, const StringList *paths,
                  TreeChangeList *entries, Error *error)
{
    if (paths->count == 0)
        return true;
    TreeChangeList all = {0};
    Error too_large;
    if (paths->count > MOST_LOOK_UPS && tree_list(git, commit, &all, &too_large)) {
        list_each (path, paths) {
            const TreeChange *entry = tree_change_find(&all, *path);
            if (entry)
                list_add(git->arena, entries, *entry);
        }
        return true;
    }
    AUTO_BUFFER Buffer stream = {0};
    begin_commit(&stream, commit);
    list_each (path, paths) {
        buffer_add_text(&stream, "ls ");
        add_quoted(&stream, "", *path, '\n');
    }
    buffer_add_char(&stream, '\n');
    StringList answers = {0};
    if (!tree_import(git, &stream, &answers, error))
        return false;
    if (answers.count != paths->count)
        return error_set(error, "cannot read what git fast-import printed");
    for (size_t i = 0; i < answers.count; i++) {
        const char *line = answers.items[i], *id = word_at(line, 2);
        if (id && !text_starts_with(line, "missing ") && !text_starts_with(line, "040000 "))
            list_add(git->arena, entries,
                     (TreeChange){paths->items[i], .new = entry_of(git->arena, line, id)});
    }
    return true;
}

bool tree_links(const PrivateGit *git, const char *tree, LinkList *links, Error *error)
{
    TreeChangeList entries = {0};
    if (!list_entries(git, tree, GIT_MODE_LINK, &entries, error))
        return false;
    StringList ids = {0};
    list_each (entry, &entries)
        strings_add(git->arena, &ids, entry->new.id);
    Slice *targets = NULL;
    if (!objects_load(git, &ids, MOST_LINK_BYTES, &targets, error))
        return error_wrap(error, "cannot read the symbolic links");
    for (size_t i = 0; i < entries.count; i++)
        if (targets[i].bytes)
            list_add(git->arena, links, (Link){entries.items[i].path, targets[i].bytes});
    return true;
}
