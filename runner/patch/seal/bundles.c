#include "runner/patch/seal/bundles.h"

#include "base/random.h"
#include "base/sorted.h"
#include "base/text.h"
#include "runner/patch/collect/barriers.h"
#include "runner/patch/format/safe_name.h"
#include "runner/patch/git/review.h"
#include "runner/patch/git/sift.h"
#include "runner/patch/seal/contents.h"
#include "runner/patch/seal/notes.h"

typedef struct {
    const Sealer *sealer;
    StringList own_commits; /* sorted, as are the rest */
    StringList withheld, without_set_up;
    StringList denied; /* paths that the job's own commits change all the same */
} Sieve;

static bool is_baselines(const ProposedPath *path, const TreeChange *change)
{
    return path && contents_is_uncommitted(path) &&
           (tree_entry_equal(change->new, path->entry[BEFORE]) ||
            (path->content[BEFORE] != CONTENT_NONE && !path->entry[BEFORE].mode));
}

static bool drops(void *context, const HistoryCommit *commit, const TreeChange *change)
{
    Sieve *sieve = context;
    const Sealer *sealer = sieve->sealer;
    const TreeChange *newer = tree_change_find(&sealer->taken_in, change->path);
    if (newer && tree_entry_equal(newer->new, change->new))
        return false;
    const ProposedPath *path = proposal_find(&sealer->proposal, change->path);
    bool is_own = sorted_contains(&sieve->own_commits, commit->id);
    if (barriers_deny(sealer->sides, change->path)) {
        if (!is_baselines(path, change) && !sorted_contains(&sieve->withheld, change->path))
            list_add(sealer->arena, &sieve->denied, change->path);
        return true;
    }
    if (sorted_contains(&sieve->withheld, change->path) ||
        safe_name_objection(change->path, change->new.mode == GIT_MODE_LINK))
        return true;
    /* Work beside the tree has no other home, so of that only the baseline's own files go. */
    if (!is_own)
        return is_baselines(path, change);
    if (sorted_contains(&sieve->without_set_up, change->path))
        return true;
    return path && (contents_is_uncommitted(path) || path->ignored) &&
           !tree_change_find(&sealer->own, change->path);
}

static void exclude_known(const Sealer *sealer, Buffer *revisions)
{
    list_each (id, &sealer->proposal.known)
        buffer_format(revisions, "^%s\n", *id);
}

/* The commits of HEAD come first. */
static bool read_commits(const Sealer *sealer, History *all, size_t *own_count, Error *error)
{
    PrivateGit git = sealer->git;
    git.deadline = patch_request_deadline(sealer->request);
    AUTO_BUFFER Buffer own = {0}, beside = {0};
    if (sealer->head) {
        buffer_format(&own, "%s\n^%s\n", sealer->head, sealer->newest_base);
        buffer_format(&beside, "^%s\n", sealer->head);
        if (!sealer->head_continues)
            exclude_known(sealer, &own);
        if (!history_read(&git, &own, all, error))
            return false;
    }
    *own_count = all->count;
    size_t tips = 0;
    list_each (ref, &sealer->proposal.refs)
        if (!text_equal(ref->id, sealer->head) && ++tips)
            buffer_format(&beside, "%s\n", ref->id);
    exclude_known(sealer, &beside);
    History others = {0};
    if (tips > 0 && !history_read(&git, &beside, &others, error))
        return false;
    list_each (commit, &others)
        list_add(sealer->arena, all, *commit);
    return true;
}

static Sieve sieve_for(const Sealer *sealer, const History *all, size_t own_count)
{
    Arena *arena = sealer->arena;
    Sieve sieve = {.sealer = sealer};
    for (size_t i = 0; i < own_count; i++)
        list_add(arena, &sieve.own_commits, all->items[i].id);
    list_each (file, &sealer->changes->withheld)
        list_add(arena, &sieve.withheld, file->path);
    list_each (file, &sealer->paths)
        if (file->without_set_up)
            list_add(arena, &sieve.without_set_up, file->path);
    strings_sort_unique(&sieve.own_commits);
    strings_sort_unique(&sieve.withheld);
    return sieve;
}

/* A stash of nothing but the caller's edits is no work, nor is a branch of empty commits. */
static void list_side_work(const Sealer *sealer, const History *sifted, size_t own_count,
                           const JobHistory *history)
{
    StringList with_work = {0};
    for (size_t i = own_count; i < sifted->count; i++) {
        const HistoryCommit *commit = &sifted->items[i];
        bool has_work = commit->changes.count > 0;
        list_each (parent, &commit->parents)
            has_work = has_work || strings_contain(&with_work, *parent);
        if (has_work)
            list_add(sealer->arena, &with_work, commit->id);
    }
    strings_sort_unique(&with_work);
    list_each (ref, &history->refs)
        if (sorted_contains(&with_work, ref->id))
            list_add(sealer->arena, &sealer->changes->side_work, (SideWork){ref->name, ref->place});
}

bool bundles_sift(const Sealer *sealer, JobHistory *history, Error *error)
{
    Arena *arena = sealer->arena;
    History all = {0}, sifted = {0};
    size_t own_count = 0;
    if (!read_commits(sealer, &all, &own_count, error))
        return false;
    Sieve sieve = sieve_for(sealer, &all, own_count);
    if (all.count > 0 && !sift_history(&sealer->git, &all, drops, &sieve, &sifted, error))
        return false;
    strings_sort_unique(&sieve.denied);
    list_each (path, &sieve.denied)
        sealer_withhold_denied(sealer, *path);
    for (size_t i = 0; i < own_count && i < sifted.count; i++) {
        const HistoryCommit *commit = &sifted.items[i];
        list_add(arena, &history->own, *commit);
        list_add(arena, &sealer->changes->commits,
                 (JobCommit){commit->id, review_subject(&sealer->secrets, commit)});
    }
    history->head = own_count > 0 ? sift_copy_of(&all, &sifted, sealer->head) : NULL;
    list_each (ref, &sealer->proposal.refs)
        list_add(arena, &history->refs,
                 (ProposedRef){ref->name, sift_copy_of(&all, &sifted, ref->id), ref->place});
    list_side_work(sealer, &sifted, own_count, history);
    return true;
}

void bundles_revisions(const Sealer *sealer, const JobHistory *history, Buffer *revisions)
{
    if (history->head)
        buffer_format(revisions, "%s\n", history->head);
    list_each (ref, &history->refs)
        buffer_format(revisions, "%s\n", ref->id);
    if (revisions->size > 0)
        exclude_known(sealer, revisions);
}

/* A bundle names its tips as the repository does. Before 2.31 `git bundle` misreads --stdin, and
 * a command line is too short, so the known commits become refs too, where the job can have none.
 */
bool bundles_write_commits(const Sealer *sealer, const JobHistory *history, const char *file,
                           Error *error)
{
    Arena *arena = sealer->arena;
    /* Git refuses to bundle nothing, as after a switch to a commit that the checkout has. */
    AUTO_BUFFER Buffer ids = {0}, first = {0};
    bundles_revisions(sealer, history, &ids);
    if (ids.size > 0 &&
        !git_run(&sealer->git, GIT_WORDS("rev-list", "-1", "--stdin"), &ids, &first, error))
        return false;
    if (first.size == 0)
        return true;

    const char *space = random_hex(arena, 16, error);
    if (!space)
        return false;
    AUTO_BUFFER Buffer head = {0}, packed = {0};
    list_each (ref, &history->refs)
        buffer_format(&packed, "%s %s\n", ref->id, ref->name);
    for (size_t i = 0; i < sealer->proposal.known.count; i++)
        buffer_format(&packed, "%s refs/%s/%zu\n", sealer->proposal.known.items[i], space, i);
    StringList words = {0};
    strings_add(arena, &words, "bundle", "create", "-q", file);
    if (history->head) {
        buffer_format(&head, "%s\n", history->head);
        strings_add(arena, &words, "HEAD");
    }
    strings_add(arena, &words, arena_format(arena, "--exclude=refs/%s/*", space), "--glob=refs/*",
                "--not", arena_format(arena, "--glob=refs/%s/*", space));
    return (head.size == 0 || git_write_file(&sealer->git, "HEAD", &head, error)) &&
           git_write_file(&sealer->git, "packed-refs", &packed, error) &&
           git_run(&sealer->git, words.items, NULL, NULL, error);
}

bool bundles_write_tree(const Sealer *sealer, const JobHistory *history, const char *file,
                        Error *error)
{
    const char *parent =
        sealer->head_continues && history->head ? history->head : sealer->newest_base;
    const char *carrier = sealer->sealed.commit;
    if (!text_equal(parent, sealer->base))
        carrier = git_answer(&sealer->git,
                             GIT_WORDS("-c", "user.name=sbx-run", "-c",
                                       "user.email=sbx-run@localhost", "commit-tree", "-p", parent,
                                       "-m", "Sealed tree", sealer->sealed.tree),
                             error);
    if (!carrier)
        return false;
    AUTO_BUFFER Buffer packed = {0};
    buffer_format(&packed, "%s " SEALED_REF "\n", carrier);
    const char *known = arena_format(sealer->arena, "^%s", sealer->newest_base);
    return git_write_file(&sealer->git, "packed-refs", &packed, error) &&
           git_run(&sealer->git, GIT_WORDS("bundle", "create", "-q", file, SEALED_REF, known), NULL,
                   NULL, error);
}
