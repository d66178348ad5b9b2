#include "scene_encoder/tally.h"

#include "scene_encoder/table.h"

#include <stdio.h>

enum { WHY_BYTES = 256 };

void mt_tally_file(mt_tally *tally, const mt_track_file *file)
{
    tally->rows += file->count + file->without_position + file->repeats;
    tally->agents += file->track_count + file->unseen_agents;
    tally->losses[MT_LOST_POSITION].rows += file->without_position;
    tally->losses[MT_LOST_POSITION].agents += file->unseen_agents;
    tally->losses[MT_LOST_REPEAT].rows += file->repeats;
}

/* Counts the windows that gaps have cost a track, if each of its rows is meant to be a step. */
static void count_cuts(mt_tally *tally, const mt_track *track, const mt_scene_config *c)
{
    int64_t cut = track->count - (c->time_len + c->future_len - 1);
    for (const mt_track_point *p = track->points; p < track->points + track->count; p++)
        cut -= p->steps_behind >= c->time_len - 1 && p->steps_ahead >= c->future_len;
    if (cut <= 0 || track->row_steps < 1 || track->own_step > 0)
        return;
    tally->cut_windows += cut;
    for (const mt_track_point *p = track->points; p + 1 < track->points + track->count; p++) {
        double gap = p[1].frame - p->frame;
        if (!p->after && !p->precedes_unknown && (tally->shortest_gap == 0 || gap < tally->shortest_gap))
            tally->shortest_gap = gap;
    }
}

void mt_tally_track(mt_tally *tally, const mt_track *track, const mt_scene_config *c, bool wants_all)
{
    int64_t lost = 0;
    for (int64_t i = 0; i < track->count; i++)
        lost += !track->points[i].is_in_window;
    const int64_t needed = c->time_len + (wants_all ? c->future_len : 0);
    mt_loss_cause cause =
        (double)track->count * track->row_steps < (double)needed ? MT_LOST_SHORT : MT_LOST_GAP;
    cause = track->own_step > 0 ? MT_LOST_RATE : cause;
    cause = lost < track->count && (!wants_all || cause == MT_LOST_SHORT) ? MT_LOST_EARLIER : cause;
    mt_loss *loss = &tally->losses[cause];
    loss->rows += lost;
    loss->agents += lost == track->count;
    loss->example = loss->example || lost == 0 ? loss->example : track;
    if (wants_all)
        count_cuts(tally, track, c);
}

static void explain(char why[WHY_BYTES], mt_loss_cause cause, const mt_track *example,
                    const mt_scene_config *c)
{
    static const char *const fixed[MT_LOSS_CAUSES] = {
        [MT_LOST_POSITION] = "x or y is missing",
        [MT_LOST_REPEAT] = "they repeat other rows",
        [MT_LOST_GAP] = "gaps cut their tracks into pieces that are too short",
        [MT_LOST_EARLIER] = "they lie before the past that a forecast sees",
    };
    if (cause == MT_LOST_SHORT)
        snprintf(why, WHY_BYTES, "their tracks are too short for time_len %lld and future_len %lld",
                 (long long)c->time_len, (long long)c->future_len);
    else if (cause == MT_LOST_RATE)
        snprintf(why, WHY_BYTES,
                 "they come at a slower rate, every %.6g frames where a step is %.6g, and serve only as "
                 "neighbours; track_frame_step chooses the step",
                 example->own_step, example->step);
    else
        snprintf(why, WHY_BYTES, "%s", fixed[cause]);
}

void mt_tally_log(const mt_tally *tally, const mt_set_spec *spec)
{
    long long rows = 0, agents = 0;
    for (int cause = 0; cause < MT_LOSS_CAUSES; cause++) {
        rows += tally->losses[cause].rows;
        agents += tally->losses[cause].agents;
    }
    mt_log(spec->logger, "%s: %lld of %lld rows and %lld of %lld agents gave no window", spec->key, rows,
           (long long)tally->rows, agents, (long long)tally->agents);
    for (int cause = 0; cause < MT_LOSS_CAUSES; cause++) {
        const mt_loss *loss = &tally->losses[cause];
        char why[WHY_BYTES], name[MT_TRACK_NAME_BYTES], example[MT_SAMPLE_NAME_BYTES] = "";
        if (loss->rows == 0)
            continue;
        explain(why, (mt_loss_cause)cause, loss->example, spec->model);
        if (loss->example)
            snprintf(example, sizeof example, " (first: %.255s, %s)", mt_path_name(loss->example->file->path),
                     mt_track_name(loss->example, name));
        mt_log(spec->logger, "%s:   %lld rows, %lld agents: %s%s", spec->key, (long long)loss->rows,
               (long long)loss->agents, why, example);
    }
    if (tally->cut_windows > 0 && tally->shortest_gap > 0)
        mt_log(
            spec->logger,
            "%s: gaps in tracks cost %lld windows. The shortest gap is %.6g frames; track_max_gap takes gaps "
            "up to its value as steps",
            spec->key, (long long)tally->cut_windows, tally->shortest_gap);
    else if (tally->cut_windows > 0)
        mt_log(spec->logger, "%s: gaps in tracks cost %lld windows", spec->key,
               (long long)tally->cut_windows);
}
