#include "base/task.h"

#include <signal.h>

static void *run(void *argument)
{
    const Task *task = argument;
    task->work(task->context);
    return NULL;
}

void task_start(Task *task, void (*work)(void *context), void *context)
{
    *task = (Task){.work = work, .context = context};
    sigset_t all, before;
    sigfillset(&all);
    if (pthread_sigmask(SIG_SETMASK, &all, &before) != 0)
        return;
    task->has_thread = pthread_create(&task->thread, NULL, run, task) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void task_finish(Task *task)
{
    if (task->has_thread)
        pthread_join(task->thread, NULL);
    else if (task->work)
        task->work(task->context);
    *task = (Task){0};
}
