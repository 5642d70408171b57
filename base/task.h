/* Work on another core, for a caller that has other work meanwhile. The caller must not fork before
 * task_finish(), and the two must not share an arena. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    void (*work)(void *context);
    void *context;
    pthread_t thread;
    bool has_thread;
} Task;

/* The thread takes no signal. If none can be had, as under a limit on processes, the work waits for
 * task_finish(). */
void task_start(Task *task, void (*work)(void *context), void *context);

/* Returns once the work is done. Does nothing for a task that is zeroed or finished. */
void task_finish(Task *task);

/* Takes each of `count` small steps, on every core if they are many. A step may write only what
 * belongs to its index. */
void task_spread(size_t count, void (*step)(void *context, size_t index), void *context);
