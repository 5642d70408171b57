#include "runner/patch/git/review.h"

#include <string.h>

#include "base/text.h"
#include "runner/patch/git/objects.h"

enum {
    MOST_VIOLATIONS = 20,
    LONGEST_ID = 64,
};

bool review_open(const PrivateGit *git, const ChangeRules *rules, const char *base,
                 const char *tree, Review *review, Error *error)
{
    *review = (Review){git, rules, base, .tree = tree};
    if (!tree_changes(git, base, tree, &review->changes, error))
        return false;
    if (!rules_cover_paths(rules))
        return true;
    if (!tree_links(git, base, &review->links_before, error))
        return false;
    list_each (change, &review->changes)
        if (change->old.mode == GIT_MODE_LINK || change->new.mode == GIT_MODE_LINK)
            return tree_links(git, tree, &review->links_after, error);
    review->links_after = review->links_before;
    return true;
}

static void add_paths(Arena *arena, PathChanges *paths, const TreeChangeList *changes)
{
    list_each (change, changes)
        list_add(arena, &paths->paths, (ChangedPath){change->path, change->new.mode});
}

static LinkList joined_links(Arena *arena, const LinkList *first, const LinkList *second)
{
    LinkList links = {0};
    list_each (link, first)
        list_add(arena, &links, *link);
    list_each (link, second)
        list_add(arena, &links, *link);
    return links;
}

static void judge_paths(const Review *review, const TreeChangeList *changes,
                        const PathChanges *extra, const char *subject, StringList *violations)
{
    AUTO_ARENA Arena scratch = {0};
    PathChanges paths = {.links_before = review->links_before, .links_after = review->links_after};
    add_paths(&scratch, &paths, changes);
    if (extra) {
        list_each (path, &extra->paths)
            if (!tree_change_find(changes, path->path))
                list_add(&scratch, &paths.paths, *path);
        paths.links_before = joined_links(&scratch, &paths.links_before, &extra->links_before);
        paths.links_after = joined_links(&scratch, &paths.links_after, &extra->links_after);
    }
    rules_judge_paths(review->git->arena, review->rules, &paths, subject, violations);
}

typedef struct {
    const char *subject;
    const char *id; /* the line that starts its output, or NULL */
    uint64_t files, bytes;
} Measure;

typedef LIST(Measure) MeasureList;

/* Reads what `diff-tree --raw --patch` prints: a line with a colon for each file, an empty line and
 * the patch. No line of a patch is a bare id, or starts with a colon. */
typedef struct {
    MeasureList *measures;
    size_t started;
    char line[LONGEST_ID + 2]; /* the start of the current one */
    uint64_t length;
} Meter;

static void end_line(Meter *meter)
{
    MeasureList *measures = meter->measures;
    const char *next = meter->started < measures->count ? measures->items[meter->started].id : NULL;
    if (next && meter->length == strlen(next) + 1 && memcmp(meter->line, next, strlen(next)) == 0) {
        meter->started++;
    } else if (meter->started > 0) {
        Measure *measure = &measures->items[meter->started - 1];
        if (meter->line[0] == ':')
            measure->files++;
        else if (measure->bytes > 0 || meter->length > 1)
            measure->bytes += meter->length;
    }
    meter->length = 0;
}

static bool meter_output(void *context, const char *bytes, size_t size, Error *error)
{
    (void)error;
    Meter *meter = context;
    for (size_t i = 0; i < size; i++) {
        if (meter->length < sizeof meter->line)
            meter->line[meter->length] = bytes[i];
        meter->length++;
        if (bytes[i] == '\n')
            end_line(meter);
    }
    return true;
}

/* Renames can only lower the count. */
static bool needs_measuring(const ChangeRules *rules, const TreeChangeList *changes)
{
    return (rules->max_bytes > 0 && changes->count > 0) ||
           (rules->max_files > 0 && changes->count > rules->max_files);
}

static bool judge_sizes(const Review *review, const char *const *command, const Buffer *input,
                        MeasureList *measures, StringList *violations, Error *error)
{
    Arena *arena = review->git->arena;
    StringList words = {0};
    strings_add(arena, &words, command[0], "--raw", "--find-renames");
    if (review->rules->max_bytes > 0)
        strings_add(arena, &words, GIT_PATCH_OPTIONS);
    strings_add_array(arena, &words, command + 1);
    Meter meter = {measures, .started = measures->items[0].id ? 0 : 1};
    if (!git_run_drained(review->git, words.items, input, meter_output, &meter, error))
        return false;
    if (meter.started != measures->count)
        return error_set(error, "git diff-tree did not print every commit");
    list_each (measure, measures)
        if (violations->count < MOST_VIOLATIONS || measures->count == 1)
            rules_judge_size(arena, review->rules, measure->files, measure->bytes, measure->subject,
                             violations);
    return true;
}

bool review_tree(const Review *review, const PathChanges *extra, const char *subject,
                 StringList *violations, Error *error)
{
    judge_paths(review, &review->changes, extra, subject, violations);
    if (!needs_measuring(review->rules, &review->changes))
        return true;
    MeasureList measures = {0};
    list_add(review->git->arena, &measures, (Measure){.subject = subject});
    return judge_sizes(
        review,
        GIT_WORDS("diff-tree", "-r", "--ignore-submodules=none", review->base, review->tree, "--"),
        NULL, &measures, violations, error);
}

static const char *commit_phrase(Arena *arena, const char *id)
{
    return arena_format(arena, "the commit %.12s", id);
}

/* Each judgement follows all links anew, so the commits are first judged as one. A link that only
 * some commit has needs no following: if it leads to a protected name it is protected itself. */
static void judge_commit_paths(const Review *review, const History *history, StringList *violations)
{
    AUTO_ARENA Arena scratch = {0};
    PathChanges all = {.links_before = review->links_before, .links_after = review->links_after};
    list_each (commit, history)
        add_paths(&scratch, &all, &commit->own);
    StringList any = {0};
    rules_judge_paths(&scratch, review->rules, &all, "", &any);
    size_t earlier = violations->count;
    list_each (commit, history)
        if (any.count > 0 && violations->count - earlier < MOST_VIOLATIONS)
            judge_paths(review, &commit->own, NULL, commit_phrase(review->git->arena, commit->id),
                        violations);
}

/* The commit whose patch against its first parent is measured, for each commit that needs it. For
 * a merge that is a stand-in which has only the merge's own changes. */
static bool choose_measured(const Review *review, const History *history, const char **ids,
                            Error *error)
{
    AUTO_BUFFER Buffer stream = {0};
    LIST(size_t) merges = {0};
    for (size_t i = 0; i < history->count; i++) {
        const HistoryCommit *commit = &history->items[i];
        if (!needs_measuring(review->rules, &commit->own))
            continue;
        ids[i] = commit->id;
        if (commit->own.count < commit->changes.count) {
            tree_import_commit(&stream, commit->parents.items[0], &commit->own);
            list_add(review->git->arena, &merges, i);
        }
    }
    StringList stand_ins = {0};
    if (merges.count > 0 && !tree_import(review->git, &stream, &stand_ins, error))
        return false;
    if (stand_ins.count != merges.count)
        return error_set(error, "git fast-import did not make every commit");
    for (size_t i = 0; i < merges.count; i++)
        ids[merges.items[i]] = stand_ins.items[i];
    return true;
}

bool review_history(const Review *review, const History *history, StringList *violations,
                    Error *error)
{
    Arena *arena = review->git->arena;
    judge_commit_paths(review, history, violations);
    const char **ids = arena_alloc(arena, (history->count + 1) * sizeof *ids);
    if (!choose_measured(review, history, ids, error))
        return false;
    AUTO_BUFFER Buffer pairs = {0};
    MeasureList measures = {0};
    list_each (commit, history) {
        const char *id = ids[commit - history->items];
        if (!id)
            continue;
        list_add(arena, &measures, (Measure){commit_phrase(arena, commit->id), .id = id});
        if (commit->parents.count > 0)
            buffer_format(&pairs, "%s %s\n", id, commit->parents.items[0]);
        else
            buffer_format(&pairs, "%s\n", id);
    }
    return measures.count == 0 ||
           judge_sizes(review, GIT_WORDS(HISTORY_DIFF_WORDS), &pairs, &measures, violations, error);
}

typedef struct {
    Arena *arena;
    const KnownSecretList *secrets;
    StringList ids, paths; /* of the objects; a path may be empty */
    const char **places;   /* where each secret first turned up, or NULL */
    size_t overlap;        /* how much of one piece a secret that ends in the next can take */
    Buffer window;
} Search;

static void search_free(Search *search)
{
    buffer_free(&search->window);
}

static Search search_for(Arena *arena, const KnownSecretList *secrets)
{
    Search search = {arena, secrets,
                     .places = arena_alloc(arena, (secrets->count + 1) * sizeof(char *))};
    list_each (secret, secrets)
        if (secret->size > search.overlap)
            search.overlap = secret->size;
    return search;
}

static const char *place_of(const Search *search, const char *type, size_t index)
{
    const char *path = search->paths.items[index];
    if (text_equal(type, "tree"))
        return "a file's name";
    if (!text_equal(type, "blob"))
        return arena_format(search->arena, "the message or the headers of the %s %.12s", type,
                            search->ids.items[index]);
    return *path && !known_secrets_in_text(search->secrets, path)
               ? text_printable(search->arena, path)
               : "a file";
}

static void search_bytes(Search *search, Slice bytes, const char *type, size_t index)
{
    for (size_t i = 0; i < search->secrets->count; i++)
        if (!search->places[i] &&
            known_secret_find(&search->secrets->items[i], bytes.bytes, bytes.size))
            search->places[i] = place_of(search, type, index);
}

/* An entry is a mode, a space, a name, a NUL and an id. A value with a slash spans several names,
 * so each is searched as a whole path. */
static void search_names(Search *search, size_t index)
{
    size_t id_size = strlen(search->ids.items[index]) / 2;
    AUTO_BUFFER Buffer paths = {0};
    for (size_t at = 0; at < search->window.size;) {
        const char *entry = search->window.data + at, *name = strchr(entry, ' ');
        buffer_truncate(&paths, 0);
        buffer_format(&paths, "%s/%s", search->paths.items[index], name ? name + 1 : entry);
        search_bytes(search, (Slice){paths.data, paths.size}, "tree", index);
        at += strlen(entry) + 1 + id_size;
    }
}

static bool search_piece(void *context, const ObjectPiece *piece, Error *error)
{
    (void)error;
    Search *search = context;
    Buffer *window = &search->window;
    buffer_add(window, piece->piece.bytes, piece->piece.size);
    if (!text_equal(piece->type, "tree")) {
        search_bytes(search, (Slice){buffer_text(window), window->size}, piece->type, piece->index);
        if (window->size > search->overlap)
            buffer_drop_front(window, window->size - search->overlap);
    } else if (piece->ends) {
        search_names(search, piece->index);
    }
    if (piece->ends)
        buffer_truncate(window, 0);
    return true;
}

bool review_drop_held_secrets(const PrivateGit *git, const char *tree, KnownSecretList *secrets,
                              Error *error)
{
    if (secrets->count == 0)
        return true;
    TreeChangeList entries = {0};
    if (!tree_list(git, tree, &entries, error))
        return false;
    CLEANUP(search_free) Search search = search_for(git->arena, secrets);
    list_each (entry, &entries) {
        strings_add(git->arena, &search.ids, entry->new.id);
        strings_add(git->arena, &search.paths, entry->path);
        search_bytes(&search, (Slice){entry->path, strlen(entry->path)}, "tree",
                     search.ids.count - 1);
    }
    if (!objects_stream(git, &search.ids, search_piece, &search, error))
        return false;
    KnownSecretList rest = {0};
    for (size_t i = 0; i < secrets->count; i++)
        if (!search.places[i])
            list_add(git->arena, &rest, secrets->items[i]);
    *secrets = rest;
    return true;
}

/* Each line is an id, perhaps with a space and a path. A missing object cannot leave either. */
static bool list_added_objects(const PrivateGit *git, const Buffer *revisions, Search *search,
                               Error *error)
{
    AUTO_BUFFER Buffer output = {0};
    if (!git_run_listing(git, GIT_WORDS("rev-list", "--objects", "--missing=allow-any", "--stdin"),
                         revisions, &output, error))
        return false;
    StringList lines = strings_split(git->arena, buffer_text(&output), "\n");
    list_each (line, &lines) {
        size_t length = strcspn(*line, " ");
        strings_add(git->arena, &search->ids, arena_copy_bytes(git->arena, *line, length));
        strings_add(git->arena, &search->paths, (*line)[length] ? *line + length + 1 : "");
    }
    return true;
}

static bool is_among(const KnownSecretList *copies, const KnownSecret *secret)
{
    list_each (copy, copies)
        if (copy->value == secret->value && copy->digest == secret->digest)
            return true;
    return false;
}

bool review_secrets(const PrivateGit *git, const KnownSecretList *secrets, const Buffer *revisions,
                    const StringList *bases, const char *subject, KnownSecretList *found,
                    StringList *violations, Error *error)
{
    if (secrets->count == 0)
        return true;
    Arena *arena = git->arena;
    CLEANUP(search_free) Search search = search_for(arena, secrets);
    if (!list_added_objects(git, revisions, &search, error) ||
        !objects_stream(git, &search.ids, search_piece, &search, error))
        return error_wrap(error, "cannot search for secrets");
    KnownSecretList added = {0};
    for (size_t i = 0; i < secrets->count; i++)
        if (search.places[i])
            list_add(arena, &added, secrets->items[i]);
    list_each (base, bases)
        if (!review_drop_held_secrets(git, *base, &added, error))
            return error_wrap(error, "cannot search for secrets");
    list_each (secret, secrets) {
        if (!is_among(&added, secret))
            continue;
        strings_add(arena, violations,
                    arena_format(arena, "%s holds the value of the secret %s, in %s", subject,
                                 secret->name, search.places[secret - secrets->items]));
        if (found)
            list_add(arena, found, *secret);
    }
    return true;
}

const char *review_subject(const KnownSecretList *secrets, const HistoryCommit *commit)
{
    return known_secrets_find(secrets, commit->text.bytes, commit->text.size).secret
               ? "(not shown: the commit holds a secret)"
               : commit->subject;
}
