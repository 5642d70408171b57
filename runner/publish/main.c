/* sbx-publish: `sbx-run publish` and `sbx-run request-status`. */
#include <signal.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/program.h"
#include "runner/publish/forge.h"
#include "runner/publish/publish.h"
#include "runner/publish/scratch.h"

enum {
    EXIT_REFUSED = 123
};

/* A server's complaint may quote the token. */
static const char *without_secrets(Arena *arena, const PublishTarget *target, const char *text)
{
    return known_secrets_redact_text(arena, &target->secrets, text);
}

static int fail(Arena *arena, const PublishTarget *target, const Error *error)
{
    Error clean = {0};
    error_set(&clean, "%s", without_secrets(arena, target, error->message));
    error_fix(&clean, "%s", error->fix);
    log_error(&clean);
    return EXIT_OWN_FAULT;
}

static int print(Arena *arena, const PublishTarget *target, const Buffer *output)
{
    Error error = {0};
    return fd_write_all(STDOUT_FILENO, buffer_text(output), output->size, &error)
               ? 0
               : fail(arena, target, &error);
}

/* An open request's URL is printed whatever else happens. */
static int publish_in(Arena *arena, const PublishTarget *target, const char *scratch)
{
    Publication publication = {0};
    Error error = {0};
    bool done = publish(arena, target, scratch, &publication, &error);
    AUTO_BUFFER Buffer output = {0};
    if (publication.url && !target->options->dry_run)
        buffer_format(&output, "%s\n", publication.url);
    int status = print(arena, target, &output);
    if (!done)
        return fail(arena, target, &error);
    list_each (refusal, &publication.refusals)
        log_cause("refusing to publish: %s", without_secrets(arena, target, *refusal));
    return publication.refusals.count > 0 ? EXIT_REFUSED : status;
}

static int print_status(Arena *arena, const PublishTarget *target)
{
    static const char *const words[] = {[REQUEST_NONE] = "none",
                                        [REQUEST_OPEN] = "open",
                                        [REQUEST_MERGED] = "merged",
                                        [REQUEST_DECLINED] = "declined"};
    ForgeRequestList requests = {0};
    Error error = {0};
    if (!forge_list(arena, target, &requests, &error))
        return fail(arena, target, &error);
    ForgeRequest request = forge_current(target, &requests);
    if (request.url)
        log_info("the request is %s", request.url);
    AUTO_BUFFER Buffer output = {0};
    buffer_format(&output, "%s\n", words[request.state]);
    return print(arena, target, &output);
}

static int run(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    AUTO_ARENA Arena arena = {0};
    StringList environment = environment_of_process(&arena);
    PublishOptions options = {0};
    PublishTarget target = {0};
    Error error = {0};
    if (!fd_fill_standard(&error) ||
        !publish_options_parse(&arena, (const char *const *)argv + (argc > 0), &options, &error))
        return fail(&arena, &target, &error);
    log_set_level(options.quiet ? LOG_QUIET : LOG_NORMAL);
    if (options.help) {
        AUTO_BUFFER Buffer help = {0};
        publish_options_help(&options, &help);
        return print(&arena, &target, &help);
    }
    if (!target_resolve(&arena, &options, &environment, &target, &error))
        return fail(&arena, &target, &error);
    if (options.status_only)
        return print_status(&arena, &target);
    Scratch scratch;
    if (!scratch_fork(&arena, &environment, &scratch, &error))
        return fail(&arena, &target, &error);
    return scratch.folder ? publish_in(&arena, &target, scratch.folder) : scratch.exit_code;
}

int main(int argc, char **argv)
{
    return program_tells_version(argc, argv) ? 0 : log_conclude(run(argc, argv));
}
