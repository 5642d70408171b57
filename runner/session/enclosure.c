#include "runner/session/enclosure.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "quota/copied_up.h"
#include "runner/host/host.h"
#include "runner/session/recovery.h"
#include "runner/workspace/room.h"

/* One enclosure is open at a time, so one record serves. */
#define QUOTA_RECORD "cgroups"
#define TMP_NOTES "tmp-entries"
#define RESERVE "reserve"

static void prepare_disk(Arena *arena, Enclosure *enclosure)
{
    const EnclosureSpec *spec = &enclosure->spec;
    room_reserve(run_folder_path(spec->folder), RESERVE);
    if (spec->with_outside) /* those commands trust what they find in /tmp */
        return;
    enclosure->tmp = host_tmp_take(arena, spec->plan, run_folder_part(spec->folder, TMP_NOTES));
    if (!enclosure->tmp.taken || enclosure->tmp.watch < 0)
        return;
    watch_readable(&enclosure->tmp_watch, spec->loop, enclosure->tmp.watch, host_tmp_note,
                   &enclosure->tmp);
    watch_set(&enclosure->tmp_watch, true);
}

static bool free_reserve(RunFolder *folder, Error *error)
{
    return tree_remove(AT_FDCWD, run_folder_part(folder, RESERVE), error);
}

static bool create_quota(Arena *arena, Enclosure *enclosure, Error *error)
{
    const EnclosureSpec *spec = &enclosure->spec;
    QuotaSpec *quota = arena_alloc(arena, sizeof *quota);
    *quota = spec->plan->quota;
    quota->name = arena_format(arena, "%s-%s", run_folder_id(spec->folder), spec->name);
    quota->record = run_folder_part(spec->folder, QUOTA_RECORD);
    quota->disk_folders = workspace_growing_folders(spec->workspace);
    if (enclosure->tmp.taken)
        strings_add(arena, &quota->disk_folders, HOST_TMP);
    uint64_t *disk = &quota->limits.disk_bytes; /* where 0 would be no limit */
    if (*disk)
        *disk = *disk > spec->attempt.disk_spent ? *disk - spec->attempt.disk_spent : 1;
    enclosure->quota = quota_create(arena, quota, error);
    return enclosure->quota != NULL;
}

static bool create_meter(Arena *arena, Enclosure *enclosure, Error *error)
{
    const EnclosureSpec *spec = &enclosure->spec;
    MeterSpec meter = spec->plan->policy->meter;
    meter.spent[BUDGET_TOKENS] = spec->spent->charged_tokens;
    meter.spent[BUDGET_COST] = spec->spent->charged_nano_usd;
    enclosure->meter = meter_create(arena, &meter, spec->loop, &spec->meter_observer, error);
    return enclosure->meter != NULL;
}

static bool create_proxy(Arena *arena, Enclosure *enclosure, ProxySpec *proxy, Error *error)
{
    const EnclosureSpec *spec = &enclosure->spec;
    *proxy = spec->plan->network;
    proxy->rules.ask = spec->ask_about_hosts;
    proxy->meter_link = meter_link(enclosure->meter);
    proxy->folder = run_folder_part(spec->folder, PART_NETWORK);
    enclosure->proxy = proxy_create(arena, proxy, error);
    return enclosure->proxy != NULL;
}

static void add_read_view(Arena *arena, JailSpec *jail, const char *path, const char *source)
{
    list_add(arena, &jail->views, (JailView){.kind = VIEW_READ, .path = path, .source = source});
}

static bool describe_jail(Arena *arena, const Enclosure *enclosure, JailSpec *jail, Error *error)
{
    const EnclosureSpec *spec = &enclosure->spec;
    *jail = spec->plan->jail;
    jail->placement = quota_placement(enclosure->quota);
    jail->with_outside = spec->with_outside;
    jail->capture_token = proxy_credential(enclosure->proxy);
    jail->host_ports = spec->plan->network.rules.host_ports;
    jail->scratch =
        run_folder_make_part(spec->folder, arena_format(arena, "%s-jail", spec->name), error);
    if (!jail->scratch || !workspace_views(spec->workspace, &jail->views, error))
        return false;
    if (enclosure->tmp.taken)
        list_add(arena, &jail->views, (JailView){.kind = VIEW_WRITE, .path = HOST_TMP});

    ProxyListenerList listeners = proxy_listeners(enclosure->proxy);
    list_each (wanted, &listeners)
        list_add(arena, &jail->listeners,
                 (JailListener){wanted->address, wanted->port, wanted->datagram});
    if (proxy_folder(enclosure->proxy))
        add_read_view(arena, jail, proxy_folder(enclosure->proxy), NULL);
    if (spec->attempt.shown)
        add_read_view(arena, jail, spec->attempt.shown, NULL);
    if (jail->backend != JAIL_BWRAP)
        return true;

    ProxyFileList files = proxy_files(enclosure->proxy);
    QuotaWindowList windows = quota_windows(enclosure->quota);
    list_each (file, &files)
        add_read_view(arena, jail, file->path, file->source);
    list_each (window, &windows)
        add_read_view(arena, jail, window->path, window->source);
    return true;
}

/* The workspace's only: walking all of a home would take too long. */
static void tell_layers(Arena *arena, const Enclosure *enclosure, const JailViewList *views)
{
    list_each (view, views) {
        if (!view->upper || !text_equal(view->path, enclosure->spec.plan->policy->checkout))
            continue;
        StringList uppers = {0};
        strings_add(arena, &uppers, view->upper);
        quota_set_layers(enclosure->quota, uppers, view->lowers);
    }
}

static bool start_jails(Arena *arena, Enclosure *enclosure, const JailSpec *jail, Error *error)
{
    const EnclosureSpec *spec = &enclosure->spec;
    tell_layers(arena, enclosure, &jail->views);
    enclosure->jail = jail_start(arena, jail, error);
    if (!enclosure->jail) {
        host_explain_failure(arena, spec->plan, error);
        return false;
    }
    pid_t roots[2] = {jail_root_pid(enclosure->jail)};
    if (spec->with_outside) {
        const char *workspace =
            workspace_job_path(spec->workspace, arena, spec->plan->policy->checkout);
        enclosure->outside = jail_open_outside(arena, enclosure->jail, workspace, error);
        if (!enclosure->outside)
            return false;
        roots[1] = jail_root_pid(enclosure->outside);
    }
    AUTO_FD int shared_memory = jail_open_shared_memory(enclosure->jail);
    return quota_watch(enclosure->quota, roots, enclosure->outside ? 2 : 1, shared_memory, error);
}

bool enclosure_open(Arena *arena, const EnclosureSpec *spec, Enclosure *enclosure, Error *error)
{
    *enclosure = (Enclosure){.spec = *spec};
    ProxySpec *proxy = arena_alloc(arena, sizeof *proxy);
    JailSpec *jail = arena_alloc(arena, sizeof *jail);
    prepare_disk(arena, enclosure);
    return create_quota(arena, enclosure, error) && create_meter(arena, enclosure, error) &&
           create_proxy(arena, enclosure, proxy, error) &&
           describe_jail(arena, enclosure, jail, error) &&
           start_jails(arena, enclosure, jail, error) &&
           proxy_serve(enclosure->proxy, spec->loop, jail_take_listeners(enclosure->jail),
                       &enclosure->spec.observer, error);
}

void enclosure_set_environment(const Enclosure *enclosure, Arena *arena, StringList *environment)
{
    workspace_adapt_environment(enclosure->spec.workspace, arena, environment);
    workspace_set_environment(enclosure->spec.workspace, arena, environment);
    proxy_set_environment(enclosure->proxy, arena, environment);
}

bool enclosure_kill(Enclosure *enclosure, Error *error)
{
    bool dead = !enclosure->outside || jail_stop(enclosure->outside, error);
    dead &= !enclosure->jail || jail_stop(enclosure->jail, error);
    enclosure->outside = NULL;
    enclosure->jail = NULL;
    if (enclosure->proxy)
        proxy_begin_stop(enclosure->proxy);
    return dead;
}

/* The proxy comes last, since it has been ending by itself since the kill. */
bool enclosure_close(Enclosure *enclosure, QuotaUsage *usage, NetworkTraffic *traffic, Error *error)
{
    if (enclosure->quota)
        *usage = quota_usage(enclosure->quota);
    bool closed = !enclosure->quota || quota_destroy(enclosure->quota, error);
    watch_free(&enclosure->tmp_watch);
    RunFolder *folder = enclosure->spec.folder;
    if (folder) {
        closed &= host_tmp_give_back(&enclosure->tmp, run_folder_for_tmp_files(folder), error);
        closed &= free_reserve(folder, error);
    }
    if (enclosure->proxy)
        *traffic = proxy_stop(enclosure->proxy);
    if (enclosure->meter)
        enclosure->meter_failure = meter_stop(enclosure->meter);
    return closed;
}

bool enclosure_recover(RunFolder *folder, Error *error)
{
    return quota_recover(run_folder_part(folder, QUOTA_RECORD), error) &&
           host_tmp_recover(run_folder_part(folder, TMP_NOTES), run_folder_for_tmp_files(folder),
                            error) &&
           free_reserve(folder, error);
}
