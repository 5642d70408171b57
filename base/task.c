#include "base/task.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

/* By default it is `ulimit -s`, and several such stacks can use up a limit on memory. */
#define STACK_SIZE ((size_t)8 << 20)

static void *run(void *argument)
{
    const Task *task = argument;
    task->work(task->context);
    return NULL;
}

void task_start(Task *task, void (*work)(void *context), void *context)
{
    *task = (Task){.work = work, .context = context};
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return;
    sigset_t all, before;
    sigfillset(&all);
    if (pthread_attr_setstacksize(&attributes, STACK_SIZE) == 0 &&
        pthread_sigmask(SIG_SETMASK, &all, &before) == 0) {
        task->has_thread = pthread_create(&task->thread, &attributes, run, task) == 0;
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    }
    pthread_attr_destroy(&attributes);
}

void task_finish(Task *task)
{
    if (task->has_thread)
        pthread_join(task->thread, NULL);
    else if (task->work)
        task->work(task->context);
    *task = (Task){0};
}

enum {
    STEPS_AT_ONCE = 32,
    MOST_HELPERS = 7,
};

typedef struct {
    void (*step)(void *context, size_t index);
    void *context;
    size_t count;
    atomic_size_t next;
} Steps;

static void take_steps(void *context)
{
    Steps *steps = context;
    for (size_t first; (first = atomic_fetch_add(&steps->next, STEPS_AT_ONCE)) < steps->count;)
        for (size_t i = first; i < first + STEPS_AT_ONCE && i < steps->count; i++)
            steps->step(steps->context, i);
}

void task_spread(size_t count, void (*step)(void *context, size_t index), void *context)
{
    Steps steps = {step, context, .count = count};
    Task helpers[MOST_HELPERS] = {0};
    long cores = count > STEPS_AT_ONCE ? sysconf(_SC_NPROCESSORS_ONLN) : 1;
    for (long i = 0; i + 1 < cores && i < MOST_HELPERS; i++)
        task_start(&helpers[i], take_steps, &steps);
    take_steps(&steps);
    for (size_t i = 0; i < MOST_HELPERS; i++)
        task_finish(&helpers[i]);
}
