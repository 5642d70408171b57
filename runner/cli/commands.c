#include "runner/cli/commands.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/program.h"
#include "runner/cli/hints.h"
#include "runner/cli/request.h"
#include "runner/host/host.h"
#include "runner/results/last_result.h"
#include "runner/results/results.h"
#include "runner/results/show.h"
#include "runner/session/ending.h"
#include "runner/session/signals.h"
#include "runner/settings/places.h"
#include "runner/settings/scopes.h"

int command_print(const Buffer *text, int status, Error *error)
{
    if (fd_write_all(STDOUT_FILENO, buffer_text(text), text->size, error))
        return status;
    error_wrap(error, "standard output");
    return -1;
}

/* Leaves a report in --out, so that an earlier run's is not taken for this one's. */
static int report_failure(Arena *arena, Request *request, const Error *cause)
{
    Error error = {0};
    int signal = signals_cancellation();
    log_error(cause);
    if (!request->folder)
        request->folder = run_folder_create(arena, request->policy.state_folder, &error);
    const char *staging =
        request->folder ? run_folder_make_part(request->folder, "failure", &error) : NULL;
    if (!staging ||
        !results_of_failed_start(arena, &request->policy, staging, cause, signal, &error))
        log_error(&error);
    return signal ? 128 + signal : EXIT_OWN_FAULT;
}

/* Only afterwards, since a set-up may bring a program whose name is near to a subcommand's. */
static int run_once(Arena *arena, const Arguments *arguments, const Request *request)
{
    int status = session_run(arena, &request->policy, request->folder);
    const Policy *policy = &request->policy;
    if (status == EXIT_NOT_FOUND && policy->task &&
        !program_find(arena, policy->command.items[0], &(StringList){0}))
        log_cause("fix: --task needs %s installed, in a folder on $PATH", policy->command.items[0]);
    if (status != EXIT_NOT_FOUND || arguments->operands.count == 0 || arguments->has_separator)
        return status;
    const char *program = arguments->operands.items[0], *hint = hint_for_program(arena, program);
    if (hint && !file_exists(AT_FDCWD, program) && !program_find(arena, program, &(StringList){0}))
        log_cause("fix: %s", hint);
    return status;
}

int command_run(Arena *arena, const Arguments *arguments, Error *error)
{
    Request request = {0};
    if (request_resolve(arena, arguments, &request, error))
        return arguments->verb == VERB_START ? session_start(arena, &request.policy, request.folder)
                                             : run_once(arena, arguments, &request);
    bool reportable = request.source_failed || request_of_flags(arena, arguments, &request);
    int status = reportable ? report_failure(arena, &request, error) : -1;
    request_discard(&request);
    return status;
}

int command_doctor(Arena *arena, const Arguments *arguments, Error *error)
{
    Request request = {0};
    int status = -1;
    if (request_resolve(arena, arguments, &request, error))
        status = host_doctor(arena, &request.policy, arguments_field(arguments, FIELD_JSON) != NULL,
                             arguments_field(arguments, FIELD_FIX) != NULL);
    request_discard(&request);
    return status;
}

static const char *configured_state_folder(Arena *arena, const Arguments *arguments, Error *error)
{
    const Settings *settings = request_settings(arena, arguments, error);
    return settings ? places_state_folder(settings) : NULL;
}

/* Every session can be found from the default folder, so a command in one reads no settings. */
static const char *session_state_folder(Arena *arena, const Arguments *arguments, Error *error)
{
    if (arguments_flag(arguments, KEY_STATE_DIR) || arguments_field(arguments, FIELD_SETTINGS) ||
        arguments_field(arguments, FIELD_MANAGED_SETTINGS))
        return configured_state_folder(arena, arguments, error);
    return policy_default_state_folder(arena);
}

static const char *session_id(const Arguments *arguments, Error *error)
{
    const char *id = arguments_field(arguments, FIELD_SESSION);
    if (!id && arguments->verb == VERB_STOP && arguments->operands.count > 0)
        id = arguments->operands.items[0];
    id = id ? id : getenv("SBX_SESSION");
    if (id && *id)
        return id;
    error_set(error, "there is no session: $SBX_SESSION is not set");
    error_fix(error, "start one with `export SBX_SESSION=$(sbx-run start)`, or give --session ID");
    return NULL;
}

int command_exec(Arena *arena, const Arguments *arguments, Error *error)
{
    const Setting *timeout = arguments_flag(arguments, KEY_TIMEOUT);
    ExecRequest request = {
        .session = session_id(arguments, error),
        .argv = arguments_command(arena, arguments),
        .timeout_ms = timeout ? timeout->number : 0,
        .unsandboxed = arguments_field(arguments, FIELD_UNSANDBOXED) != NULL,
    };
    request.state_folder = request.session ? session_state_folder(arena, arguments, error) : NULL;
    return request.state_folder ? session_exec(arena, &request) : -1;
}

int command_stop(Arena *arena, const Arguments *arguments, Error *error)
{
    const char *id = session_id(arguments, error);
    const char *state_folder = id ? session_state_folder(arena, arguments, error) : NULL;
    return state_folder ? session_stop(arena, state_folder, id) : -1;
}

int command_list(Arena *arena, const Arguments *arguments, Error *error)
{
    const char *state_folder = configured_state_folder(arena, arguments, error);
    bool json = arguments_field(arguments, FIELD_JSON) != NULL;
    return state_folder ? session_list(arena, state_folder, json) : -1;
}

int command_gc(Arena *arena, const Arguments *arguments, Error *error)
{
    const Settings *settings = request_settings(arena, arguments, error);
    if (!settings)
        return -1;
    const char *spare = places_spare_state_folder(settings);
    if (!spare)
        return session_gc(arena, places_state_folder(settings));
    int first = session_gc(arena, spare);
    int second = session_gc(arena, policy_default_state_folder(arena));
    return first ? first : second;
}

/* Those that were named, or else the checkout's last. Only for that are settings read. One that
 * is older than the latest run may be looked at, but not used. */
static bool result_folders(Arena *arena, const Arguments *arguments, bool only_to_look,
                           StringList *folders, Error *error)
{
    *folders = arguments->operands;
    if (folders->count > 0)
        return true;
    const Settings *settings = request_settings(arena, arguments, error);
    if (!settings)
        return false;
    const char *state_folder = places_state_folder(settings);
    if (!state_folder || !settings->places.checkout) {
        error_set(error, "without a checkout and a state folder there is no last result");
        return error_fix(error, "name a result folder");
    }
    const char *checkout = settings->places.checkout;
    if (!session_check_last_result(arena, state_folder, checkout, error)) {
        if (!only_to_look || !*last_result_started_at(arena, state_folder, checkout))
            return false;
        log_warning("%s, so this is an earlier run's result", error->message);
        log_notice("fix: %s", error->fix);
        *error = (Error){0};
    }
    strings_add(arena, folders, last_result_find(arena, state_folder, checkout, error));
    return folders->count > 0;
}

static bool show_form(const Arguments *arguments, ShowForm *form, Error *error)
{
    static const Field fields[] = {[SHOW_MARKDOWN] = FIELD_MARKDOWN,
                                   [SHOW_JSON] = FIELD_JSON,
                                   [SHOW_DIFF] = FIELD_DIFF,
                                   [SHOW_TIMELINE] = FIELD_TIMELINE};
    *form = SHOW_TEXT;
    for (ShowForm each = SHOW_TEXT + 1; each < ARRAY_COUNT(fields); each++) {
        if (!arguments_field(arguments, fields[each]))
            continue;
        if (*form != SHOW_TEXT)
            return error_set(error, "give only one of --timeline, --diff, --json and --markdown");
        *form = each;
    }
    return *form != SHOW_TIMELINE || arguments->operands.count <= 1 ||
           error_set(error, "--timeline takes one result folder, not %zu",
                     arguments->operands.count);
}

int command_show(Arena *arena, const Arguments *arguments, Error *error)
{
    ShowForm form;
    StringList folders;
    if (!show_form(arguments, &form, error) ||
        !result_folders(arena, arguments, true, &folders, error))
        return -1;
    return results_show(arena, &folders, form);
}

/* With no process in between, a signal reaches the one that does the work. */
static int become_helper(Arena *arena, const char *name, const StringList *words, Error *error)
{
    const char *helper = program_helper(arena, name, error);
    if (!helper)
        return -1;
    StringList argv = {0};
    strings_add(arena, &argv, helper);
    strings_extend(arena, &argv, words);
    execv(helper, (char *const *)argv.items);
    error_errno(error, "cannot run %s", helper);
    return -1;
}

int command_apply(Arena *arena, const Arguments *arguments, Error *error)
{
    StringList environment = environment_of_process(arena);
    const Settings *settings = scopes_of_flags(arena, &arguments->flags, &environment, error);
    StringList folders, words = {0};
    if (!settings || !result_folders(arena, arguments, false, &folders, error))
        return -1;
    strings_add(arena, &words, folders.items[0], settings->places.checkout);
    if (arguments_field(arguments, FIELD_ALLOW_FAILED))
        strings_add(arena, &words, "--allow-failed");
    if (arguments_field(arguments, FIELD_FORCE))
        strings_add(arena, &words, "--force");
    if (settings_on(settings, KEY_QUIET) && !settings_on(settings, KEY_VERBOSE))
        strings_add(arena, &words, "--quiet");
    return become_helper(arena, "sbx-apply", &words, error);
}

int command_publish(Arena *arena, const Arguments *arguments, Error *error)
{
    StringList words = {0};
    strings_add(arena, &words, verb_info(arguments->verb)->name);
    strings_extend(arena, &words, &arguments->operands);
    return become_helper(arena, "sbx-publish", &words, error);
}
