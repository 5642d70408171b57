#include "base/tree_walk.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/task.h"

/* However few the cores, since a thread often waits for the disk, as when it frees blocks. */
#define THREADS 8
/* Fewer entries take less time than threads need to start. */
#define ENTRIES_FOR_THREADS 256
/* A thread that copies holds four, and the process has its own. */
#define DESCRIPTORS_FOR_THREADS 128

/* It holds no path, since those of a deep tree could fill the memory. */
typedef struct WalkNode {
    const struct WalkNode *parent;
    struct WalkNode *next_waiting;
    const char *name;
    size_t path_length;
    int depth;
    bool marked;
} WalkNode;

typedef struct TreeWalk {
    int top;
    FolderVisitor *visitor;
    void *context;
    pthread_mutex_t visitors_lock;

    pthread_mutex_t lock; /* for all that follows */
    pthread_cond_t changed;
    Arena arena;
    WalkNode *waiting;
    size_t busy, entries;
    bool failed, spread;
    Error *error;
    Task helpers[THREADS - 1];
} TreeWalk;

static const char *path_of(Arena *arena, const WalkNode *node)
{
    char *path = arena_alloc(arena, node->path_length + 1);
    for (; node->parent; node = node->parent) {
        size_t length = strlen(node->name), start = node->path_length - length;
        memcpy(path + start, node->name, length);
        if (start > 0)
            path[start - 1] = '/';
    }
    return path;
}

bool visit_open(FolderVisit *visit, Error *error)
{
    visit->fd = file_open_beneath(visit->walk->top, visit->path, O_RDONLY | O_DIRECTORY, 0);
    if (visit->fd < 0)
        return error_errno(error, "cannot open %s", visit->node->name);
    return folder_list(&visit->arena, visit->fd, ".", &visit->names, error);
}

void visit_enter(FolderVisit *visit, const char *name, bool marked)
{
    TreeWalk *walk = visit->walk;
    pthread_mutex_lock(&walk->lock);
    WalkNode *node = arena_alloc(&walk->arena, sizeof *node);
    *node = (WalkNode){.parent = visit->node,
                       .next_waiting = walk->waiting,
                       .name = arena_copy(&walk->arena, name),
                       .path_length = visit->node->path_length + (visit->depth > 0) + strlen(name),
                       .depth = visit->depth + 1,
                       .marked = marked};
    walk->waiting = node;
    pthread_cond_signal(&walk->changed);
    pthread_mutex_unlock(&walk->lock);
}

FolderVisit *visit_lock(FolderVisit *visit)
{
    pthread_mutex_lock(&visit->walk->visitors_lock);
    return visit;
}

void visit_unlock(FolderVisit **visit)
{
    pthread_mutex_unlock(&(*visit)->walk->visitors_lock);
}

/* The lock is held before and after. */
static void visit_next(TreeWalk *walk)
{
    const WalkNode *node = walk->waiting;
    walk->waiting = node->next_waiting;
    walk->busy++;
    pthread_mutex_unlock(&walk->lock);

    FolderVisit visit = {
        .depth = node->depth, .marked = node->marked, .fd = -1, .walk = walk, .node = node};
    visit.path = path_of(&visit.arena, node);
    Error error;
    bool visited = walk->visitor(walk->context, &visit, &error);
    fd_close(&visit.fd);
    arena_free(&visit.arena);

    pthread_mutex_lock(&walk->lock);
    walk->busy--;
    walk->entries += visit.names.count;
    if (!visited && !walk->failed) {
        walk->failed = true;
        *walk->error = error;
    }
}

static bool has_descriptors_for_threads(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur >= DESCRIPTORS_FOR_THREADS;
}

static void work(void *argument)
{
    TreeWalk *walk = argument;
    pthread_mutex_lock(&walk->lock);
    while (!walk->failed && (walk->waiting || walk->busy > 0)) {
        if (!walk->waiting) {
            pthread_cond_wait(&walk->changed, &walk->lock);
            continue;
        }
        if (!walk->spread && walk->entries >= ENTRIES_FOR_THREADS) {
            walk->spread = true;
            size_t count = has_descriptors_for_threads() ? ARRAY_COUNT(walk->helpers) : 0;
            for (size_t i = 0; i < count; i++)
                task_start(&walk->helpers[i], work, walk);
        }
        visit_next(walk);
    }
    pthread_cond_broadcast(&walk->changed);
    pthread_mutex_unlock(&walk->lock);
}

bool tree_walk(int top, FolderVisitor *visitor, void *context, Error *error)
{
    TreeWalk walk = {.top = top,
                     .visitor = visitor,
                     .context = context,
                     .visitors_lock = PTHREAD_MUTEX_INITIALIZER,
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .changed = PTHREAD_COND_INITIALIZER,
                     .waiting = &(WalkNode){.name = "."},
                     .error = error};
    work(&walk);
    for (size_t i = 0; i < ARRAY_COUNT(walk.helpers); i++)
        task_finish(&walk.helpers[i]);
    pthread_cond_destroy(&walk.changed);
    pthread_mutex_destroy(&walk.lock);
    pthread_mutex_destroy(&walk.visitors_lock);
    arena_free(&walk.arena);
    return !walk.failed;
}
