/* `sbx-run exec` and `stop`. The supervisor does the work, and the relaying too. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/environment.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "runner/session/caller.h"
#include "runner/session/control.h"
#include "runner/session/ending.h"
#include "runner/session/record.h"
#include "runner/session/run_folder.h"
#include "runner/session/session.h"

static const int forwarded[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};

/* The write end of the pipe through which a handler passes on its signal's number. */
static int signal_pipe = -1;

static int report_error(const Error *error)
{
    log_error(error);
    return EXIT_OWN_FAULT;
}

static bool find_session(Arena *arena, const char *state_folder, const char *id,
                         SessionRecord *record, Error *error)
{
    if (id && *id)
        return record_read(arena, state_folder, id, record, error);
    error_set(error, "no session was named, so nothing was run");
    return error_fix(error, "give --session ID, or: export SBX_SESSION=$(sbx-run start)");
}

/* Waits for the supervisor to go, and reads what it left. */
static bool await_end(Arena *arena, SessionRecord *record, Error *error)
{
    run_folder_await_end(record->run_folder);
    if (!record_read(arena, record->state_folder, record->id, record, error))
        return false;
    if (record->ended)
        return true;
    error_set(error, "the supervisor of session %s was killed", record->id);
    return error_fix(error, "recover the job's work with: sbx-run gc --state-dir %s",
                     text_shell_quote(arena, record->state_folder));
}

static bool send_request(int socket, const ControlRequest *request, Error *error)
{
    static const int streams[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
    AUTO_BUFFER Buffer bytes = {0};
    control_encode_request(request, &bytes);
    size_t stream_count = request->kind == CONTROL_EXEC ? ARRAY_COUNT(streams) : 0;
    return channel_send(socket, &bytes, streams, stream_count, -1, error);
}

static bool receive_reply(Arena *arena, int socket, ControlReply *reply)
{
    AUTO_MESSAGE Message message = {0};
    return channel_receive(socket, &message, -1) == CHANNEL_MESSAGE &&
           control_decode_reply(arena, &message.body, reply);
}

static void note_signal(int signal)
{
    int saved = errno;
    (void)!write(signal_pipe, &(unsigned char){(unsigned char)signal}, 1);
    errno = saved;
}

/* Under nohup, SIGHUP stays ignored. Suspended, we would leave the supervisor reading the keys. */
static bool catch_signals(int *numbers, Error *error)
{
    if (!fd_pipe(numbers, &signal_pipe, error) || !fd_set_nonblocking(signal_pipe, error))
        return false;
    (void)signal(SIGTSTP, SIG_IGN);
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < ARRAY_COUNT(forwarded); i++) {
        struct sigaction before;
        if (sigaction(forwarded[i], &action, &before) < 0)
            return error_errno(error, "cannot handle signals");
        if (before.sa_handler == SIG_IGN && forwarded[i] == SIGHUP)
            sigaction(forwarded[i], &before, NULL);
    }
    return true;
}

static bool await_reply(Arena *arena, int socket, int signals, const char *key, ControlReply *reply)
{
    struct pollfd watched[] = {{.fd = socket, .events = POLLIN}, {.fd = signals, .events = POLLIN}};
    while (!watched[0].revents) {
        if (poll(watched, ARRAY_COUNT(watched), -1) < 0) {
            if (errno != EINTR)
                return false;
            continue;
        }
        Error error;
        unsigned char number = 0;
        if (watched[1].revents && fd_read(signals, &number, 1) == 1 &&
            !send_request(socket,
                          &(ControlRequest){.kind = CONTROL_SIGNAL, .key = key, .signal = number},
                          &error))
            break;
    }
    return receive_reply(arena, socket, reply);
}

static bool execute(Arena *arena, const ExecRequest *exec, const SessionRecord *record, bool *sent,
                    ControlReply *reply, Error *error)
{
    Caller caller = caller_of_process();
    ControlRequest request = {
        .kind = CONTROL_EXEC,
        .argv = exec->argv,
        .environment = environment_of_process(arena),
        .folder = path_current(arena),
        .timeout_ms = exec->timeout_ms,
        .file_mask = caller.file_mask,
        .unsandboxed = exec->unsandboxed,
        .foreground = caller.foreground,
        .defuse = caller.defuse,
    };
    AUTO_FD int signals = -1;
    AUTO_FD int socket = control_connect(arena, record->run_folder, &request.key, error);
    if (socket < 0 || !catch_signals(&signals, error) || !send_request(socket, &request, error))
        return false;
    *sent = true;
    bool replied = await_reply(arena, socket, signals, request.key, reply);
    process_reset_signals();
    errno = ECONNRESET;
    return replied || error_errno(error, "the session's supervisor did not answer");
}

/* Whether a request failed because the session is on its way out, and not for a fault here. */
static bool is_going(const SessionRecord *record, const Error *error)
{
    return error->code == ECONNREFUSED || error->code == ENOENT || error->code == EPIPE ||
           error->code == ECONNRESET || !run_folder_is_live(record->run_folder);
}

#define MAY_HAVE_RUN "the command may have run, wholly or in part"

/* A supervisor that ends in good order answers for each command that it started. */
static int tell_how_it_ended(const SessionRecord *record, bool sent)
{
    const Closing *closing = &record->closing;
    log_cause("session %s has ended (%s), %s", record->id, outcome_name(closing->outcome),
              sent && closing->outcome == OUTCOME_ERROR ? "and " MAY_HAVE_RUN
                                                        : "so the command was not run");
    list_each (line, &closing->notices)
        log_cause("%s", *line);
    return closing->outcome == OUTCOME_TIMED_OUT ? closing->exit_code : EXIT_OWN_FAULT;
}

int session_exec(Arena *arena, const ExecRequest *request)
{
    Error error;
    SessionRecord record;
    if (!find_session(arena, request->state_folder, request->session, &record, &error))
        return report_error(&error);
    if (record.ended)
        return tell_how_it_ended(&record, false);
    ControlReply reply;
    bool sent = false;
    if (!execute(arena, request, &record, &sent, &reply, &error)) {
        if (is_going(&record, &error) && await_end(arena, &record, &error))
            return tell_how_it_ended(&record, sent);
        if (sent)
            log_cause(MAY_HAVE_RUN);
        return report_error(&error);
    }
    log_set_patience(LAST_OUTPUT_WAIT_MS);
    log_set_mid_line(reply.errors_mid_line);
    list_each (line, &reply.notices)
        log_notice("%s", *line);
    return reply.exit_code;
}

static bool request_stop(Arena *arena, const SessionRecord *record, Error *error)
{
    ControlRequest request = {.kind = CONTROL_STOP};
    AUTO_FD int socket = control_connect(arena, record->run_folder, &request.key, error);
    if (socket < 0 || !send_request(socket, &request, error))
        return is_going(record, error);
    ControlReply refusal;
    return !receive_reply(arena, socket, &refusal) ||
           error_set(error, "%s", strings_join(arena, &refusal.notices, "; "));
}

int session_stop(Arena *arena, const char *state_folder, const char *session)
{
    Error error;
    SessionRecord record;
    if (!find_session(arena, state_folder, session, &record, &error) ||
        !request_stop(arena, &record, &error) || !await_end(arena, &record, &error))
        return report_error(&error);
    closing_print(&record.closing);
    return record.closing.exit_code;
}
