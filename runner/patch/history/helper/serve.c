/* The objects are found without refs, so every branch, stash and log is covered, and
 * neither the format of the refs nor a shallow history matters. */
#include "runner/patch/history/helper/serve.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/sorted.h"
#include "base/text.h"
#include "runner/files/git/alternates.h"
#include "runner/patch/git/private_git.h"
#include "runner/patch/history/request.h"
#include "runner/patch/serve.h"

#define MOST_PATHSPECS 1000
#define MOST_RENAMES_IN_A_ROW 16

typedef struct {
    Arena *arena;
    HistoryRequest request;
    PrivateGit git;
    StringList commits, trees, tags, blobs; /* all that there are; trees and blobs sorted */
    StringList former_names;                /* of hidden files, sorted */
    StringList hidden;                      /* blobs */
    StringList staged;                      /* the blobs of the files that the job sees */
} Filter;

/* A line of `diff-tree --raw`. */
typedef struct {
    const char *pair; /* of trees, as it was asked for */
    const char *old_id, *new_id;
    char status;
    const char *path, *renamed_to;
} Difference;

typedef LIST(Difference) Differences;

static void add_lines(Buffer *text, const StringList *lines)
{
    list_each (line, lines)
        buffer_format(text, "%s\n", *line);
}

/* `input` may be NULL. */
static bool ask(const Filter *filter, const char *const *words, const StringList *input,
                StringList *lines, Error *error)
{
    AUTO_BUFFER Buffer question = {0}, answer = {0};
    add_lines(&question, input ? input : &(StringList){0});
    if (!git_run_listing(&filter->git, words, &question, &answer, error))
        return false;
    *lines = strings_split(filter->arena, buffer_text(&answer), "\n");
    return true;
}

static bool list_objects(Filter *filter, Error *error)
{
    StringList lines = {0};
    if (!ask(filter,
             GIT_WORDS("cat-file", "--batch-all-objects", "--unordered",
                       "--batch-check=%(objecttype) %(objectname)"),
             NULL, &lines, error))
        return false;
    list_each (line, &lines) {
        strings_add(filter->arena, &filter->commits, text_after(*line, "commit "));
        strings_add(filter->arena, &filter->trees, text_after(*line, "tree "));
        strings_add(filter->arena, &filter->tags, text_after(*line, "tag "));
        strings_add(filter->arena, &filter->blobs, text_after(*line, "blob "));
    }
    strings_sort_unique(&filter->trees);
    strings_sort_unique(&filter->blobs);
    return true;
}

static bool is_hidden(const Filter *filter, const char *path)
{
    return denials_judge(&filter->request.hidden, path) ||
           sorted_contains(&filter->former_names, path);
}

static int compare_with_line(const void *id, const void *line)
{
    return strncmp(id, *(const char *const *)line, strlen(id));
}

/* Each commit's tree after its first parent's, so that the differences have every version of every
 * file. The empty tree stands for a parent that the history lacks. */
static bool pair_trees(const Filter *filter, StringList *pairs, Error *error)
{
    Arena *arena = filter->arena;
    StringList lines = {0};
    const char *empty =
        git_answer(&filter->git, GIT_WORDS("hash-object", "-t", "tree", "/dev/null"), error);
    if (!empty || (filter->commits.count > 0 &&
                   !ask(filter, GIT_WORDS("rev-list", "--no-walk", "--format=%H %T %P", "--stdin"),
                        &filter->commits, &lines, error)))
        return false;
    strings_sort_unique(&lines);
    list_each (line, &lines) {
        StringList ids = strings_split(arena, *line, " ");
        if (text_starts_with(*line, "commit ") || ids.count < 2 ||
            !sorted_contains(&filter->trees, ids.items[1]))
            continue;
        const char *const *parent =
            ids.count > 2
                ? (const char *const *)bsearch(ids.items[2], (const void *)lines.items, lines.count,
                                               sizeof *line, compare_with_line)
                : NULL;
        const char *before = parent ? strings_split(arena, *parent, " ").items[1] : empty;
        strings_add(arena, pairs,
                    arena_format(arena, "%s %s",
                                 sorted_contains(&filter->trees, before) ? before : empty,
                                 ids.items[1]));
    }
    return true;
}

static const char *take(const char **at, const char *end, const char *stops, Arena *arena)
{
    size_t length = *at < end ? strcspn(*at, stops) : 0;
    const char *text = arena_copy_bytes(arena, *at, length);
    *at += *at + length < end ? length + 1 : length;
    return text;
}

static bool compare(const Filter *filter, const StringList *pairs, const StringList *options,
                    Differences *differences, Error *error)
{
    Arena *arena = filter->arena;
    StringList words = {0};
    strings_add(arena, &words, "diff-tree", "--stdin", "-r", "-z", "--raw", "--no-abbrev");
    strings_extend(arena, &words, options);
    AUTO_BUFFER Buffer question = {0}, answer = {0};
    add_lines(&question, pairs);
    if (!git_run_listing(&filter->git, words.items, &question, &answer, error))
        return false;
    const char *pair = "", *end = buffer_text(&answer) + answer.size;
    for (const char *at = buffer_text(&answer); at < end;) {
        if (*at != ':') {
            pair = take(&at, end, "\n", arena);
            continue;
        }
        StringList fields = strings_split(arena, take(&at, end, "", arena), " ");
        if (fields.count != 5)
            return error_set(error, "git diff-tree gave an answer of an unknown form");
        Difference next = {pair, fields.items[2], fields.items[3], *fields.items[4],
                           .path = take(&at, end, "", arena)};
        next.renamed_to = next.status == 'R' ? take(&at, end, "", arena) : NULL;
        list_add(arena, differences, next);
    }
    return true;
}

/* They only make the comparison quicker. */
static StringList pathspecs(const Filter *filter)
{
    StringList words = {0};
    strings_add(filter->arena, &words, "--");
    list_each (entry, &filter->request.hidden.paths)
        strings_add(filter->arena, &words, entry->path);
    strings_extend(filter->arena, &words, &filter->former_names);
    return words.count > MOST_PATHSPECS || strings_contain(&words, "") ? (StringList){0} : words;
}

/* A partial clone may lack the files to compare, and then shows only exact renames. */
static bool find_former_names(Filter *filter, const StringList *pairs, Error *error)
{
    StringList similar = {0}, exact = {0}, names = {0};
    strings_add(filter->arena, &similar, "--diff-filter=R", "--find-renames");
    strings_add(filter->arena, &exact, "--diff-filter=R", "--find-renames=100%");
    Differences renames = {0};
    if (!compare(filter, pairs, &similar, &renames, error) &&
        !compare(filter, pairs, &exact, &renames, error))
        return false;
    list_each (rename, &renames) {
        bool from_hidden = is_hidden(filter, rename->path);
        if (rename->renamed_to && from_hidden != is_hidden(filter, rename->renamed_to))
            strings_add(filter->arena, &names, from_hidden ? rename->renamed_to : rename->path);
    }
    strings_extend(filter->arena, &filter->former_names, &names);
    strings_sort_unique(&filter->former_names);
    return true;
}

static bool find_hidden_versions(Filter *filter, Error *error)
{
    StringList pairs = {0};
    if (!pair_trees(filter, &pairs, error))
        return false;
    for (int round = 0; round < MOST_RENAMES_IN_A_ROW; round++) {
        StringList paths = pathspecs(filter), comings_and_goings = {0};
        Differences differences = {0};
        if (!compare(filter, &pairs, &paths, &differences, error))
            return false;
        list_each (difference, &differences) {
            if (!is_hidden(filter, difference->path))
                continue;
            strings_add(filter->arena, &filter->hidden, difference->old_id, difference->new_id);
            if (difference->status == 'A' || difference->status == 'D')
                strings_add(filter->arena, &comings_and_goings, difference->pair);
        }
        size_t known = filter->former_names.count;
        strings_sort_unique(&comings_and_goings);
        if (!find_former_names(filter, &comings_and_goings, error))
            return false;
        if (filter->former_names.count == known)
            return true;
    }
    return error_set(error, "a hidden file has had more than %d names", MOST_RENAMES_IN_A_ROW);
}

/* Git looks for the shared part of a split index in its own folder. */
static bool link_shared_indexes(const Filter *filter, Error *error)
{
    Arena *arena = filter->arena;
    StringList names = {0};
    if (!folder_list(arena, AT_FDCWD, filter->request.git_dir, &names, error))
        return false;
    list_each (name, &names) {
        if (text_starts_with(*name, "sharedindex.") &&
            symlink(path_join(arena, filter->request.git_dir, *name),
                    path_join(arena, filter->git.folder, *name)) < 0)
            return error_errno(error, "cannot link %s", *name);
    }
    return true;
}

static bool read_index(Filter *filter, Error *error)
{
    Arena *arena = filter->arena;
    PrivateGit git = git_with(&filter->git, "GIT_INDEX_FILE",
                              path_join(arena, filter->request.git_dir, "index"));
    AUTO_BUFFER Buffer answer = {0};
    if (!link_shared_indexes(filter, error) ||
        !git_run_listing(&git, GIT_WORDS("ls-files", "--stage", "-z"), NULL, &answer, error))
        return false;
    const char *end = buffer_text(&answer) + answer.size;
    for (const char *at = buffer_text(&answer); at < end;) {
        StringList fields = strings_split(arena, take(&at, end, "\t", arena), " ");
        bool hidden = denials_judge(&filter->request.hidden, take(&at, end, "", arena));
        if (fields.count != 3)
            return error_set(error, "git ls-files gave an answer of an unknown form");
        strings_add(arena, hidden ? &filter->hidden : &filter->staged, fields.items[1]);
    }
    strings_sort_unique(&filter->hidden);
    strings_sort_unique(&filter->staged);
    return true;
}

/* What a visible file holds too is no secret. */
static bool is_left_out(const Filter *filter, const char *id)
{
    return sorted_contains(&filter->hidden, id) && sorted_contains(&filter->blobs, id) &&
           !sorted_contains(&filter->staged, id);
}

/* A blob that no commit has may be a hidden file as it was once staged. */
static bool list_kept(const Filter *filter, StringList *kept, Error *error)
{
    Arena *arena = filter->arena;
    StringList roots = strings_copy(arena, &filter->commits), blobs = {0};
    if (roots.count > 0 && !ask(filter,
                                GIT_WORDS("rev-list", "--objects", "--no-walk", "--no-object-names",
                                          "--missing=allow-any", "--stdin"),
                                &roots, &blobs, error))
        return false;
    strings_extend(arena, &blobs, &filter->staged);
    strings_extend(arena, kept, &filter->commits);
    strings_extend(arena, kept, &filter->tags);
    strings_extend(arena, kept, &filter->trees);
    list_each (id, &blobs) {
        if (sorted_contains(&filter->blobs, *id) && !is_left_out(filter, *id))
            strings_add(arena, kept, *id);
    }
    return true;
}

static bool is_partial_clone(const Filter *filter)
{
    StringList names = {0};
    Error no_packs;
    bool partial = false;
    if (folder_list(filter->arena, AT_FDCWD,
                    path_join(filter->arena, filter->request.objects, "pack"), &names, &no_packs))
        list_each (name, &names)
            partial = partial || text_ends_with(*name, ".promisor");
    return partial;
}

static bool write_packs(const Filter *filter, const char *folder, Error *error)
{
    Arena *arena = filter->arena;
    const char *base = path_join(arena, folder, "pack/pack");
    StringList kept = {0}, packs = {0};
    if (!list_kept(filter, &kept, error) ||
        !folder_make(AT_FDCWD, path_parent(arena, base), 0700, error) ||
        !ask(filter,
             GIT_WORDS("pack-objects", "-q", "--window=0", "--delta-base-offset",
                       "--max-pack-size=2g", base),
             &kept, &packs, error))
        return false;
    for (size_t i = 0; i < packs.count && is_partial_clone(filter); i++) {
        const char *mark = arena_format(arena, "%s-%s.promisor", base, packs.items[i]);
        if (!file_write(AT_FDCWD, mark, "", 0, 0600, error))
            return false;
    }
    return true;
}

static bool write_stand_ins(const Filter *filter, const char *folder, Error *error)
{
    AUTO_BUFFER Buffer object = {0};
    buffer_format(&object, "blob %zu", strlen(HISTORY_STAND_IN));
    buffer_add_char(&object, '\0');
    buffer_add_text(&object, HISTORY_STAND_IN);
    Bytef packed[128];
    uLongf size = sizeof packed;
    if (compress(packed, &size, (const Bytef *)object.data, object.size) != Z_OK)
        return error_set(error, "cannot compress an object");
    list_each (id, &filter->hidden) {
        const char *path = arena_format(filter->arena, "%s/%.2s/%s", folder, *id, *id + 2);
        if (is_left_out(filter, *id) &&
            !(folder_make(AT_FDCWD, path_parent(filter->arena, path), 0700, error) &&
              file_write(AT_FDCWD, path, packed, size, 0400, error)))
            return false;
    }
    return true;
}

static bool open_original(Filter *filter, const char *here, Error *error)
{
    AUTO_BUFFER Buffer bytes = {0}, alternates = {0};
    if (!file_read(AT_FDCWD, HISTORY_REQUEST_FILE, SIZE_MAX / 2, &bytes, error))
        return false;
    WireReader reader = wire_reader(filter->arena, bytes.data, bytes.size);
    filter->request = history_request_get(&reader);
    if (!wire_finished(&reader))
        return error_set(error, "the helper got no request");
    alternates_add(&alternates, filter->request.objects);
    return git_create(filter->arena, filter->request.git, path_join(filter->arena, here, "git"),
                      filter->request.sha256, &filter->git, error) &&
           git_write_file(&filter->git, "objects/info/alternates", &alternates, error);
}

static bool filter_history(Arena *arena, Error *error)
{
    Filter filter = {.arena = arena};
    const char *here = path_current(arena);
    if (!here)
        return error_errno(error, "cannot find the helper's folder");
    const char *folder = path_join(arena, here, HISTORY_OBJECTS);
    return patch_set_limits(error) && open_original(&filter, here, error) &&
           list_objects(&filter, error) && find_hidden_versions(&filter, error) &&
           read_index(&filter, error) && write_packs(&filter, folder, error) &&
           write_stand_ins(&filter, folder, error);
}

int history_serve(void)
{
    signal(SIGPIPE, SIG_IGN);
    AUTO_ARENA Arena arena = {0};
    Error error = {0};
    if (filter_history(&arena, &error))
        return 0;
    log_error(&error);
    return EXIT_OWN_FAULT;
}
