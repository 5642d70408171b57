#include "runner/cli/explanation_seatbelt.h"

#include "base/path.h"
#include "base/text.h"
#include "jail/seatbelt/profile.h"
#include "runner/session/recovery.h"
#include "runner/workspace/preview.h"

#define EXAMPLE_PORT 49152

static json_t *printable_lines(Arena *arena, const StringList *lines)
{
    json_t *array = json_array();
    list_each (line, lines)
        json_array_append_new(array, json_string(text_printable(arena, *line)));
    return array;
}

static void show_part(Arena *arena, const Plan *plan, const char *part, JailViewList *views)
{
    const char *folder = path_join(arena, preview_run_folder(arena, plan), part);
    list_add(arena, views, (JailView){.kind = VIEW_READ, .path = folder});
}

bool explanation_add_seatbelt(Arena *arena, const Plan *plan, json_t *explanation, Error *error)
{
    if (plan->jail.backend != JAIL_SEATBELT)
        return true;
    const SeatbeltRun run = {
        .proxy_port = EXAMPLE_PORT,
        .mark = "sbx-run.PID.mark",
        .foil = "sbx-run.PID.foil",
    };
    JailSpec spec = plan->jail;
    spec.host_ports = plan->network.rules.host_ports;
    if (!preview_views(arena, plan, &spec.views, error))
        return false;
    show_part(arena, plan, PART_NETWORK, &spec.views);
    if (policy_gives_feedback(plan->policy))
        show_part(arena, plan, PART_FEEDBACK, &spec.views);

    SeatbeltProfile profile;
    if (!seatbelt_profile(arena, &spec, &run, &profile, error))
        return false;
    StringList lines = strings_split(arena, profile.text, "\n");
    json_object_set_new(explanation, "profile", printable_lines(arena, &lines));
    json_object_set_new(explanation, "profile_parameters",
                        printable_lines(arena, &profile.parameters));
    return true;
}
