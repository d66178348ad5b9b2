#include "scene/motion.h"

mt_motion mt_motion_of(const mt_scene_array *past, int64_t slot)
{
    const float *now = mt_scene_point(past, slot, past->points - 1);
    const float *before = now - past->cols;
    mt_motion motion = {{now[0], now[1], now[2], now[3]}};
    if (mt_any_nonzero(before, MT_POSE)) {
        motion.step[0] = now[0] - before[0];
        motion.step[1] = now[1] - before[1];
    }
    return motion;
}

mt_baseline mt_baseline_declare(mt_layout *layout)
{
    int ade = mt_layout_counter(layout);
    int fde = mt_layout_counter(layout);
    return (mt_baseline){ade, fde, mt_layout_counter(layout)};
}

void mt_baseline_measure(mt_scope s, mt_baseline baseline)
{
    mt_measure_counter(s, "constant_velocity_ade", baseline.ade, baseline.egos);
    mt_measure_counter(s, "constant_velocity_fde", baseline.fde, baseline.egos);
}

void mt_baseline_fill(mt_baseline baseline, const mt_motion *ego, const mt_scene *scene, mt_sample *sample)
{
    const mt_scene_array *future = &scene->arrays[MT_EGO_FUTURE];
    sample->counters[baseline.egos] = 1;
    for (int64_t t = 0; t < future->points; t++) {
        float miss[MT_POSE];
        mt_motion_offset(ego, mt_scene_point(future, 0, t), t + 1, miss);
        sample->counters[baseline.fde] = hypotf(miss[0], miss[1]);
        sample->counters[baseline.ade] += sample->counters[baseline.fde] / (double)future->points;
    }
}
