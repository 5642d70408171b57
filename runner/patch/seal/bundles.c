#include "runner/patch/seal/bundles.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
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

static bool append(void *file, const char *bytes, size_t size, Error *error)
{
    return fd_write_all(*(const int *)file, bytes, size, error);
}

static bool write_bundle(const Sealer *sealer, const Buffer *header, const Buffer *revisions,
                         const char *path, Error *error)
{
    AUTO_FD int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (file < 0)
        return error_errno(error, "cannot create %s", path);
    if (append(&file, header->data, header->size, error) &&
        git_run_drained(
            &sealer->git,
            GIT_WORDS("pack-objects", "-q", "--stdout", "--thin", "--delta-base-offset"), revisions,
            append, &file, error) &&
        (close(fd_take(&file)) == 0 || error_errno(error, "cannot write %s", path)))
        return true;
    unlink(path);
    return false;
}

/* `git bundle` would silently leave out a ref whose name is ambiguous, as HEAD is beside a tag of
 * that name, so the header is written here. A ref to a commit that the checkout has is left out. */
bool bundles_write_commits(const Sealer *sealer, const JobHistory *history, const char *file,
                           Error *error)
{
    AUTO_BUFFER Buffer revisions = {0}, listing = {0}, header = {0};
    bundles_revisions(sealer, history, &revisions);
    if (revisions.size > 0 &&
        !git_run_listing(&sealer->git, GIT_WORDS("rev-list", "--boundary", "--stdin"), &revisions,
                         &listing, error))
        return false;
    if (listing.size == 0)
        return true;

    StringList commits = strings_split(sealer->arena, buffer_text(&listing), "\n");
    strings_sort_unique(&commits);
    buffer_add_text(&header, sealer->proposal.sha256 ? "# v3 git bundle\n@object-format=sha256\n"
                                                     : "# v2 git bundle\n");
    list_each (commit, &commits)
        if (**commit == '-') /* a prerequisite, and spelled as one */
            buffer_format(&header, "%s \n", *commit);
    if (history->head && sorted_contains(&commits, history->head))
        buffer_format(&header, "%s HEAD\n", history->head);
    list_each (ref, &history->refs)
        if (sorted_contains(&commits, ref->id))
            buffer_format(&header, "%s %s\n", ref->id, ref->name);
    buffer_add_char(&header, '\n');
    return write_bundle(sealer, &header, &revisions, file, error);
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
