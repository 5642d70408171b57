/* From a spec to an init that is ready. */
#include <netinet/in.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/program.h"
#include "base/text.h"
#include "jail/handle.h"
#include "jail/views.h"

/* Long, since a small CPU quota slows the start too. */
#define START_PATIENCE_MS 60000
#define LOOK_AT_CHILD_MS 100

static bool explain_silence(Arena *arena, int complaints, Error *error)
{
    char said[1024] = {0};
    if (!fd_set_nonblocking(complaints, error))
        return false;
    if (fd_read(complaints, said, sizeof said - 1) > 0)
        return error_set(error, "%s", text_trim(arena, said));
    error_set(error, "its first process was killed");
    return error_fix(error, "if a memory or process quota is set, raise it");
}

/* With its group: if bwrap ends just after it has forked, its child waits for it for ever. */
static void kill_child(const Jail *jail)
{
    kill(jail->child, SIGKILL);
    kill(-jail->child, SIGKILL);
}

static ChannelStatus receive(const Jail *jail, Message *message)
{
    int64_t deadline = clock_deadline(START_PATIENCE_MS);
    for (;;) {
        ChannelStatus status = channel_receive(jail->channel, message, LOOK_AT_CHILD_MS);
        if (status != CHANNEL_PENDING || clock_left(deadline) == 0)
            return status;
        if (process_ends_within(jail->child, 0))
            kill_child(jail);
    }
}

/* Receives the next notice, which must be of that kind, and adds its descriptors to `fds`. */
static bool expect(Arena *arena, const Jail *jail, int complaints, NoticeKind kind, IntList *fds,
                   Error *error)
{
    AUTO_MESSAGE Message message = {0};
    ChannelStatus status = receive(jail, &message);
    if (status == CHANNEL_PENDING)
        return error_set(error, "it was not ready within %d s", START_PATIENCE_MS / 1000);
    if (status == CHANNEL_CLOSED)
        return explain_silence(arena, complaints, error);
    Notice notice;
    if (!notice_decode(arena, &message.body, &notice) ||
        (notice.kind != kind && notice.kind != NOTICE_FAILED))
        return error_set(error, "sbx-init does not belong to this version of sbx-run");
    if (notice.kind == NOTICE_FAILED) {
        error_set(error, "%s", notice.message);
        error->code = notice.error_number;
        return error_fix(error, "%s", notice.fix);
    }
    for (size_t i = 0; i < message.fd_count; i++)
        list_add(arena, fds, fd_take(&message.fds[i]));
    return true;
}

static bool collect_listeners(Arena *arena, Jail *jail, int complaints, InitConfig *config,
                              Error *error)
{
    list_each (wanted, &jail->spec.listeners) {
        if (!expect(arena, jail, complaints, NOTICE_LISTENER, &jail->listeners, error))
            return false;
        /* The port is at the same place in both families. */
        struct sockaddr_in6 bound = {0};
        socklen_t size = sizeof bound;
        size_t index = config->listeners.count;
        if (jail->listeners.count != index + 1 ||
            getsockname(jail->listeners.items[index], (struct sockaddr *)&bound, &size) < 0)
            return error_errno(error, "cannot take over the listener on %s", wanted->address);
        list_add(arena, &config->listeners,
                 (JailListener){wanted->address, ntohs(bound.sin6_port), wanted->datagram});
    }
    return true;
}

static InitConfig configuration(Arena *arena, const JailSpec *spec)
{
    InitConfig config = {.backend = spec->backend,
                         .landlock_abi = spec->host.landlock_abi,
                         .private_proc = spec->host.private_proc,
                         .allow_nested_user_namespaces = spec->allow_nested_user_namespaces,
                         .allow_all_unix_sockets = spec->allow_all_unix_sockets,
                         .capture_token = spec->capture_token,
                         .host_ports = spec->host_ports};
    list_each (view, &spec->views) {
        JailViewKind overlay = view->upper ? VIEW_WRITE : VIEW_READ;
        JailViewKind kind = view->kind == VIEW_OVERLAY ? overlay : view->kind;
        list_add(arena, &config.views, (JailView){.kind = kind, .path = view->path});
    }
    return config;
}

static bool await_init(Arena *arena, Jail *jail, int complaints, Error *error)
{
    InitConfig config = configuration(arena, &jail->spec);
    if (!collect_listeners(arena, jail, complaints, &config, error))
        return false;
    if (backend_sends_entrance(jail->backend, &jail->spec) &&
        !expect(arena, jail, complaints, NOTICE_ENTRANCE, &jail->entrance, error))
        return false;

    /* If nobody takes it, the answer below says why. */
    AUTO_BUFFER Buffer body = {0};
    config_encode(&body, &config);
    if (!channel_send(jail->channel, &body, NULL, 0, START_PATIENCE_MS, error))
        shutdown(jail->channel, SHUT_WR);

    return expect(arena, jail, complaints, NOTICE_READY, &jail->handles, error) &&
           (jail->handles.count == (jail->backend->kill ? HANDLE_COUNT : 0) ||
            error_set(error, "init sent the wrong handles"));
}

static bool complete(Arena *arena, const Jail *jail, Error *error)
{
    if (!jail->backend->complete || !jail->backend->needs_completion(&jail->spec))
        return true;
    const Launch launch = {
        .arena = arena, .spec = &jail->spec, .entrance = jail->entrance, .handles = jail->handles};
    AUTO_FD int failure = -1;
    AUTO_FD int report = -1;
    if (!fd_pipe(&failure, &report, error))
        return false;
    pid_t child = process_fork();
    if (child < 0)
        return error_errno(error, "cannot fork");
    if (child == 0) {
        if (jail->backend->complete(&launch, error))
            _exit(0);
        (void)!write(report, error, sizeof *error);
        _exit(EXIT_OWN_FAULT);
    }
    fd_close(&report);
    if (fd_read(failure, error, sizeof *error) != sizeof *error)
        error_set(error, "the process that completes it was killed");
    return process_wait(child) == 0;
}

/* Leaves the child's ends with the child alone, so that its death is noticed. */
static bool fork_child(Jail *jail, Launch launch, bool (*become)(const Launch *, Error *),
                       int *complaints, Error *error)
{
    AUTO_FD int channel = -1;
    AUTO_FD int lifeline = -1;
    AUTO_FD int complain = -1;
    launch.spec = &jail->spec;
    launch.init = program_helper(launch.arena, "sbx-init", error);
    if (!launch.init || !fd_socket_pair(&jail->channel, &channel, error) ||
        !fd_socket_pair(&jail->lifeline, &lifeline, error) ||
        !fd_pipe(complaints, &complain, error))
        return false;
    pid_t child = placement_fork(&jail->spec.placement);
    if (child < 0)
        return error_errno(error, "cannot fork");
    if (child == 0) {
        fd_close(&jail->channel);
        fd_close(&jail->lifeline);
        launch.channel = channel;
        launch.lifeline = lifeline;
        launch.complaints = complain;
        launch_run(&launch, become);
    }
    jail->child = child;
    return true;
}

static bool can_give(const Backend *backend, const JailViewList *settled, Error *error)
{
    return !backend || !backend->check_views || backend->check_views(settled, error);
}

static Jail *start(const JailSpec *spec, const Launch *launch,
                   bool (*become)(const Launch *, Error *), Error *error)
{
    Jail *jail = arena_alloc(launch->arena, sizeof *jail);
    *jail = (Jail){
        .spec = *spec, .backend = backend_find(spec->backend), .channel = -1, .lifeline = -1};
    jail->spec.views = views_settle(launch->arena, &spec->views);

    AUTO_FD int complaints = -1;
    if (can_give(jail->backend, &jail->spec.views, error) &&
        fork_child(jail, *launch, become, &complaints, error) &&
        await_init(launch->arena, jail, complaints, error) && complete(launch->arena, jail, error))
        return jail;

    /* No command has run, and an init that is left ends with its channel. */
    if (jail->child)
        kill_child(jail);
    Error ignored;
    (void)!jail_stop(jail, &ignored);
    error_wrap(error, "cannot start the jail");
    return NULL;
}

bool jail_check_views(Arena *arena, const JailSpec *spec, Error *error)
{
    JailViewList views = views_settle(arena, &spec->views);
    return can_give(backend_find(spec->backend), &views, error) ||
           error_wrap(error, "cannot start the jail");
}

Jail *jail_start(Arena *arena, const JailSpec *spec, Error *error)
{
    const Backend *backend = backend_find(spec->backend);
    if (spec->host.runs_no_job) {
        *error = spec->host.obstacle;
        return NULL;
    }
    if (backend)
        return start(spec, &(Launch){.arena = arena}, backend->become, error);
    error_set(error, "this system has no %s back end", jail_backend_name(spec->backend));
    return NULL;
}

Jail *jail_open_outside(Arena *arena, Jail *jail, const char *workspace, Error *error)
{
    if (!jail->spec.with_outside) {
        error_set(error, "the jail was started with no way to run commands outside it");
        return NULL;
    }
    const JailSpec spec = {.backend = JAIL_NONE,
                           .host = jail->spec.host,
                           .scratch = jail->spec.scratch,
                           .views = jail->spec.views,
                           .placement = jail->spec.placement};
    const Launch launch = {.arena = arena, .workspace = workspace, .entrance = jail->entrance};
    const Backend *backend = jail->backend;
    return start(&spec, &launch,
                 backend->become_outside ? backend->become_outside : unconfined_backend.become,
                 error);
}
