#include "runner/publish/description.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "runner/patch/git/review.h"
#include "runner/publish/body.h"
#include "runner/results/report.h"
#include "runner/results/views.h"

enum {
    LONGEST_TITLE = 72 /* in characters */
};

/* The first line with words in it, cut between two of them. NULL if there is none. */
static const char *headline(Arena *arena, const char *text)
{
    text += strspn(text, " \t\r\n");
    size_t marks = strspn(text, "#");
    text += text[marks] == ' ' ? marks : 0; /* of a heading */
    const char *line = text_trim(arena, arena_copy_bytes(arena, text, strcspn(text, "\r\n")));
    size_t end = 0, last_space = 0;
    for (size_t count = 0; line[end] && count < LONGEST_TITLE; count++) {
        uint32_t point = 0;
        size_t length = text_utf8_length(line + end, &point);
        end += length ? length : 1;
        last_space = line[end] == ' ' ? end : last_space;
    }
    if (line[end])
        line = arena_format(arena, "%.*s...", (int)(last_space > end / 2 ? last_space : end), line);
    return *line ? line : NULL;
}

static const char *task_headline(Arena *arena, const Offer *offer)
{
    return headline(arena, field_text(offer->result->report, "task"));
}

const char *description_subject(Arena *arena, const PublishTarget *target, const Offer *offer)
{
    const char *task = task_headline(arena, offer);
    return target->options->title ? target->options->title
           : task                 ? body_defuse_message(arena, task)
                                  : NULL;
}

static bool is_added(const Branch *branch, const HistoryCommit *commit)
{
    return branch->has_added_commit && text_equal(commit->id, branch->commit);
}

static const char *commits_headline(Arena *arena, const Branch *branch)
{
    const char *first = NULL;
    size_t more = 0;
    list_each (commit, &branch->history) {
        if (commit->parents.count > 1 || is_added(branch, commit))
            continue;
        more += first != NULL;
        first = first ? first : headline(arena, commit->subject);
    }
    return more ? arena_format(arena, "%s (and %zu more commit%s)", first, more,
                               more == 1 ? "" : "s")
                : first;
}

const char *description_title(Arena *arena, const PublishTarget *target, const Offer *offer,
                              const Branch *branch)
{
    if (target->options->title)
        return target->options->title;
    const char *words = task_headline(arena, offer);
    words = words ? words : commits_headline(arena, branch);
    words = words ? words : headline(arena, branch_plain_subject(arena, target));
    AUTO_BUFFER Buffer title = {0};
    body_defuse_page(words, SIZE_MAX, &title);
    return arena_copy(arena, buffer_text(&title));
}

/* Empty at the end. */
static const char *take_field(const Buffer *fields, size_t *at)
{
    const char *field = *at < fields->size ? fields->data + *at : "";
    *at += strlen(field) + 1;
    return field;
}

/* First ":MODES IDS STATUS" and the path for each file, then "INSERTIONS\tDELETIONS\tPATH" for
 * each. A rename has two paths, which are fields of their own in both parts. */
static void parse_files(Arena *arena, const Buffer *fields, Changes *changes)
{
    size_t at = 0;
    while (at < fields->size && fields->data[at] == ':') {
        const char *status = strrchr(take_field(fields, &at), ' ');
        ChangedFile file = {.status = 'M'};
        if (status)
            file.status = status[1];
        if (file.status == 'R')
            file.old_path = arena_copy(arena, take_field(fields, &at));
        file.path = arena_copy(arena, take_field(fields, &at));
        list_add(arena, &changes->files, file);
    }
    list_each (file, &changes->files) {
        const char *counts = take_field(fields, &at);
        char *rest = NULL;
        file->binary = counts[0] == '-';
        changes->insertions += file->insertions = strtoull(counts, &rest, 10);
        changes->deletions += file->deletions = strtoull(rest, NULL, 10);
        if (file->old_path) {
            (void)take_field(fields, &at);
            (void)take_field(fields, &at);
        }
    }
}

/* The report's lists go by the base that the run knew, and by the ids of the sealed commits. */
static bool set_changes(const PrivateGit *git, const PublishTarget *target, const Offer *offer,
                        const Branch *branch, json_t *report, Error *error)
{
    AUTO_BUFFER Buffer fields = {0};
    Branch whole;
    if (!branch_whole(git, branch, &whole, error) ||
        !git_run_listing(git,
                         GIT_WORDS("diff-tree", "-r", "-z", "--raw", "--numstat", "--find-renames",
                                   "--ignore-submodules=none", whole.base, branch->tree),
                         NULL, &fields, error))
        return false;
    const Changes *reported = offer->changes;
    Changes changes = {
        .base = reported->base,
        .newer_base = text_equal(branch->base, reported->base) ? NULL : branch->base,
        .tree = branch->tree,
        .withheld = reported->withheld,
        .side_work = reported->side_work,
        .patch_bytes = reported->patch_bytes,
    };
    parse_files(git->arena, &fields, &changes);
    list_each (file, &changes.files)
        list_each (moved, &reported->submodules)
            if (text_equal(moved->path, file->path))
                list_add(git->arena, &changes.submodules, *moved);
    list_each (commit, &whole.history)
        if (branch->continues || !is_added(branch, commit))
            list_add(git->arena, &changes.commits,
                     (JobCommit){commit->id,
                                 body_without_spaces(git->arena,
                                                     review_subject(&target->secrets, commit))});
    report_set_changes(report, &target->secrets, &changes);
    return true;
}

/* Also those that an option has let through, and those that only `apply` refuses. */
static bool find_guarded(const PrivateGit *git, const Result *result, const Branch *branch,
                         StringList *sentences, Error *error)
{
    Arena *arena = git->arena;
    ChangeRules rules = {0};
    for (GuardGroup group = GUARD_CI; group <= GUARD_SELF_RUNNING; group++)
        list_add(arena, &rules.guards, guard_of(arena, group, NULL));
    list_add(arena, &rules.guards,
             (PathGuard){.paths = result->settings_files, .what = "the run's own settings"});
    Review review;
    return review_open(git, &rules, branch->base, branch->tree, &review, error) &&
           review_tree(&review, NULL, "it", sentences, error) &&
           (sentences->count > 0 || review_history(&review, &branch->history, sentences, error));
}

bool description_write(const PrivateGit *git, const PublishTarget *target, const Offer *offer,
                       const Branch *branch, Buffer *text, Error *error)
{
    json_auto_t *report = json_deep_copy(offer->result->report);
    RequestFacts facts = {.run_url = target->run_url};
    if (!set_changes(git, target, offer, branch, report, error) ||
        !find_guarded(git, offer->result, branch, &facts.guarded, error))
        return false;
    if (offer->unverified)
        buffer_format(text, "> **This change is not verified:** %s.\n\n", offer->unverified);
    if (branch->continues)
        buffer_format(text,
                      "*This run added to the branch, from the commit %.12s on. Files and commits "
                      "are listed for the whole branch.*\n\n",
                      branch->start);
    view_request(report, &facts, text);
    return true;
}
