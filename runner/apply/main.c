/* sbx-apply: `sbx-run apply`, which becomes this program so that a signal reaches the process that
 * writes. Its arguments are RESULT CHECKOUT [--allow-failed] [--force] [--quiet]. */
#include <fcntl.h>
#include <signal.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "runner/apply/advice.h"
#include "runner/apply/consent.h"
#include "runner/patch/apply/apply.h"

enum {
    EXIT_REFUSED = 123
};

typedef struct {
    StringList reasons;
    const char *fix; /* or NULL */
} Refusal;

static const char *command_to_move(Arena *arena, const char *checkout, const MovedSubmodule *moved)
{
    const char *top = text_shell_quote(arena, checkout),
               *path = text_shell_quote(arena, moved->path);
    const char *folder = path_join(arena, checkout, moved->path);
    if (!moved->commit)
        return arena_format(arena, "git -C %s rm --cached -- %s", top, path);
    if (!file_exists(AT_FDCWD, path_join(arena, folder, ".git")))
        return arena_format(arena, "git -C %s update-index --add --cacheinfo 160000,%s,%s", top,
                            moved->commit, path);
    /* Its files are patched already, so only its HEAD and index are left. */
    folder = text_shell_quote(arena, folder);
    return arena_format(arena,
                        "git -C %s fetch && git -C %s checkout --detach && git -C %s reset %s",
                        folder, folder, folder, moved->commit);
}

static void tell(Arena *arena, const char *checkout, const Result *result, const Diff *diff,
                 const ApplyOutcome *outcome)
{
    list_each (path, &outcome->merged)
        log_notice("merged the patch with what has changed in %s since the run began", *path);
    if (diff->files.count == 0)
        log_info("the patch is empty: nothing to apply");
    else if (outcome->changed == 0)
        log_info("the patch is applied already");
    else
        log_info("changed %zu file%s in %s", outcome->changed, outcome->changed == 1 ? "" : "s",
                 checkout);
    if (!result->changes)
        return;
    const char *commits = advice_on_commits(arena, checkout, result);
    if (commits && (outcome->changed > 0 || diff->files.count == 0))
        log_info("%s", commits);
    list_each (moved, &result->changes->submodules)
        log_warning("the job %s the submodule %s, which a patch cannot do; to follow, run: %s",
                    moved->commit ? "moved" : "removed", moved->path,
                    command_to_move(arena, checkout, moved));
    list_each (path, &result->changes->tree_only)
        log_warning("not applied: the change to %s, which is in the job's tree but in no file here",
                    *path);
    if (result->changes->tree_only.count > 0 && result->changes->tree)
        log_notice("fix: %s", advice_on_tree_only(arena, checkout, result));
}

static bool apply_patch(Arena *arena, const Consent *consent, const Result *result,
                        const Buffer *patch, Refusal *refusal, Error *error)
{
    StringList *refusals = &refusal->reasons;
    Diff diff;
    if (!diff_parse(arena, (Slice){buffer_text(patch), patch->size}, &diff, error))
        return error_wrap(error, "%s", path_join(arena, result->path, RESULT_PATCH));
    if (!apply_check_names(&diff, error) ||
        !consent_judge_paths(arena, consent, result, &diff, refusals, error))
        return false;
    if (refusals->count > 0)
        return true;
    AUTO_BUFFER Buffer originals = {0};
    if (!result_read(result, RESULT_ORIGINALS, APPLY_LARGEST_PATCH, &originals, error))
        return false;
    ApplyRequest request = {&diff,
                            consent->checkout,
                            {buffer_text(&originals), originals.size},
                            consent->git,
                            .claimed = true};
    ApplyOutcome outcome = {.arena = arena};
    if (!apply_with(&request, &outcome, error))
        return false;
    strings_extend(arena, refusals, &outcome.conflicts);
    if (refusals->count > 0) {
        refusal->fix = advice_on_conflict(arena, consent->checkout, result);
        return true;
    }
    tell(arena, consent->checkout, result, &diff, &outcome);
    result_folder_mark_taken(result->folder, result_is_all_in_patch(result));
    return true;
}

static bool apply_result(Arena *arena, const Consent *consent, const char *path, Refusal *refusal,
                         Error *error)
{
    /* First, so that even an `apply` that is refused leaves the checkout whole. */
    AUTO_FD int claim = apply_claim(consent->checkout, error);
    AUTO_RESULT Result *result = claim < 0 ? NULL : result_open(arena, path, error);
    AUTO_BUFFER Buffer patch = {0};
    if (!result || !result_check(result, error) ||
        !result_read(result, RESULT_PATCH, APPLY_LARGEST_PATCH, &patch, error))
        return false;
    consent_judge_run(arena, consent, result, &refusal->reasons);
    if (!consent->force)
        refusal->fix = advice_on_lost_work(arena, consent->checkout, result);
    return (result->changes && result->changes->redacted) ||
           apply_patch(arena, consent, result, &patch, refusal, error);
}

static bool run(Arena *arena, const StringList *words, Refusal *refusal, Error *error)
{
    if (words->count < 2)
        return error_set(error, "this program is a part of `sbx-run apply`");
    StringList flags = {0}, distrusted = {0};
    strings_add_array(arena, &flags, words->items + 2);
    log_set_level(strings_contain(&flags, "--quiet") ? LOG_QUIET : LOG_NORMAL);
    const char *here = path_current(arena), *checkout = path_resolve(arena, "/", words->items[1]);
    strings_add(arena, &distrusted, checkout,
                path_resolve(arena, here ? here : "/", words->items[0]));
    Consent consent = {checkout, program_find(arena, "git", &distrusted),
                       strings_contain(&flags, "--allow-failed"),
                       strings_contain(&flags, "--force")};
    return fd_fill_standard(error) &&
           apply_result(arena, &consent, words->items[0], refusal, error);
}

int main(int argc, char **argv)
{
    if (program_tells_version(argc, argv))
        return 0;
    signal(SIGPIPE, SIG_IGN);
    AUTO_ARENA Arena arena = {0};
    StringList words = {0};
    Refusal refusal = {0};
    strings_add_array(&arena, &words, (const char *const *)argv + (argc > 0));
    Error error = {0};
    if (!run(&arena, &words, &refusal, &error)) {
        log_error(&error);
        return log_conclude(EXIT_OWN_FAULT);
    }
    list_each (reason, &refusal.reasons)
        log_cause("refusing to apply: %s", *reason);
    if (refusal.fix)
        log_cause("fix: %s", refusal.fix);
    return log_conclude(refusal.reasons.count > 0 ? EXIT_REFUSED : 0);
}
