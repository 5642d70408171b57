/* The jail without namespaces: init confines itself, under a warden. */
#include <fcntl.h>

#include "base/file.h"
#include "jail/linux/backends.h"
#include "jail/views.h"

static const JailView *writable_above(const JailViewList *views, const JailView *view)
{
    do
        view = views_above(views, view->path);
    while (view && !view_is_writable(view));
    return view;
}

static bool check_expressible(const JailViewList *views, const JailView *view, Error *error)
{
    if (view->kind == VIEW_HIDDEN || view->kind == VIEW_FROZEN || view->kind == VIEW_READ) {
        const JailView *writable = writable_above(views, view);
        if (writable && file_exists(AT_FDCWD, view->path)) {
            error_set(error, "Landlock cannot %s %s, which lies in the writable folder %s",
                      view->kind == VIEW_HIDDEN ? "hide" : "protect", view->path, writable->path);
            return error_fix(error, "allow writes only to folders beside it, or run where bwrap "
                                    "works (see `sbx-run doctor`)");
        }
    }
    return view->kind == VIEW_HIDDEN || view->kind == VIEW_FROZEN || view_shows_host(view) ||
           error_set(error, "Landlock cannot show other files at %s", view->path);
}

static bool check_views(const JailViewList *views, Error *error)
{
    list_each (view, views) {
        if (!check_expressible(views, view, error))
            return false;
    }
    return true;
}

static bool become_landlock(const Launch *launch, Error *error)
{
    const JailSpec *spec = launch->spec;
    if (spec->host.landlock_abi < 1 || !spec->host.seccomp_listener)
        return error_set(error, "this kernel lacks Landlock or seccomp notifications");
    return launch_listen(launch, error) && launch_warden(launch, NULL, error);
}

const Backend landlock_backend = {
    .claims = landlock_claims, .check_views = check_views, .become = become_landlock};
