#include "runner/patch/collect/budget.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/units.h"

/* For all of sealing, on a busy machine. A file that only moved is read, but not compared or
 * packed. */
enum {
    BYTES_PER_MS = 4 << 10,
    MOVES_FASTER = 16,
};

typedef struct {
    Difference *difference;
    uint64_t size, cost;
} Burden;

typedef LIST(Burden) Burdens;

static int by_cost(const void *left, const void *right)
{
    uint64_t one = ((const Burden *)left)->cost, other = ((const Burden *)right)->cost;
    return (one > other) - (one < other);
}

static void sort_by_cost(Burdens *burdens)
{
    if (burdens->count > 0)
        qsort(burdens->items, burdens->count, sizeof(Burden), by_cost);
}

/* Each costs its size, and the cheapest comes first. */
static Burdens list_burdens(Arena *arena, DifferenceList *differences)
{
    Burdens burdens = {0};
    list_each (each, differences) {
        uint64_t size = each->on[BEFORE].size + each->on[AFTER].size;
        if (each->touched && difference_counts(each) && !each->withheld)
            list_add(arena, &burdens, (Burden){each, size, size});
    }
    sort_by_cost(&burdens);
    return burdens;
}

/* Before any is read, files are taken for moved if as many of one size came as went. */
static void discount_moves(Burdens *burdens)
{
    Burden *end = burdens->items + burdens->count;
    for (Burden *first = burdens->items, *next = first; first < end; first = next) {
        size_t came = 0, went = 0;
        for (; next < end && next->size == first->size; next++) {
            came += !next->difference->on[BEFORE].mode;
            went += !next->difference->on[AFTER].mode;
        }
        for (Burden *each = first;
             came == went && came + went == (size_t)(next - first) && each < next; each++)
            each->cost /= MOVES_FASTER;
    }
    sort_by_cost(burdens);
}

/* Returns whether it withheld any. Files under `least` bytes stay whatever they add up to. */
static bool keep_within(const Burdens *burdens, uint64_t budget, uint64_t least, const char *reason)
{
    uint64_t total = 0;
    list_each (first, burdens) {
        total += first->cost;
        if (total <= budget || first->size < least)
            continue;
        list_each (each, burdens)
            if (each->cost >= first->cost && each->size >= least)
                each->difference->withheld = reason;
        return true;
    }
    return false;
}

void budget_withhold_largest(const Collector *collector, DifferenceList *differences)
{
    Arena *arena = collector->arena;
    Burdens burdens = list_burdens(arena, differences);
    if (keep_within(&burdens, PATCH_MOST_CONTENT, 1,
                    arena_format(arena, "a patch carries at most %s in all",
                                 size_text(PATCH_MOST_CONTENT).text)))
        burdens = list_burdens(arena, differences);
    uint64_t room = collector->request->room;
    if (room && keep_within(&burdens, room, 1, "the state folder's disk has no room for it")) {
        collector->proposal->cut_short = true;
        burdens = list_burdens(arena, differences);
    }
    int64_t hurry = collector->request->hurry;
    if (!hurry || burdens.count == 0)
        return;
    discount_moves(&burdens);
    /* A hurry is no reason to lose source files. */
    if (keep_within(&burdens, (uint64_t)clock_left(hurry) * BYTES_PER_MS, PATCH_SMALL_FILE,
                    PATCH_NO_TIME))
        collector->proposal->cut_short = true;
}
