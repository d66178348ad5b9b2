/* Predict for 1,000 scenes in memory. In each, the ego drives down an empty lane, a little faster.
 *
 *   cc predict_from_memory.c $(pkg-config --cflags --libs mixtrain) && ./a.out runs/first */
#include <mixtrain.h>
#include <stdio.h>

enum { SCENES = 1000, STEPS = 31, POINTS = 20 };
static float past[STEPS][3], state[10] = {0, 0, 1}, lane[POINTS][33], zeros[STEPS], ends[SCENES][2];
static const float goal[] = {100, 0, 0}, car[] = {2.8F, 4.5F, 1.9F};

/* clang-format off */
static const struct { const char *name; int32_t rank; int64_t shape[3]; const void *data; } arrays[] = {
    {"ego_agent_past", 2, {STEPS, 3}, past}, {"ego_current_state", 1, {10}, state},
    {"goal_pose", 1, {3}, goal}, {"ego_shape", 1, {3}, car}, {"turn_indicators", 1, {STEPS}, zeros},
    {"lanes", 3, {1, POINTS, 33}, lane}, {"route_lanes", 3, {1, POINTS, 33}, lane},
    {"lanes_speed_limit", 1, {1}, zeros}, {"route_lanes_speed_limit", 1, {1}, zeros},
    {"lanes_has_speed_limit", 1, {1}, zeros}, {"route_lanes_has_speed_limit", 1, {1}, zeros},
    {"neighbor_agents_past", 3, {0, STEPS, 11}, NULL}, {"static_objects", 2, {0, 10}, NULL},
    {"polygons", 3, {0, 40, 3}, NULL}, {"line_strings", 3, {0, POINTS, 4}, NULL}};
/* clang-format on */

int main(int argc, char **argv)
{
    mt_predictor *predictor = NULL;
    mt_arrays *scene = NULL;
    mt_error err;
    bool ok = mt_arrays_create(&scene, &err) == MT_OK &&
              mt_predictor_open(&predictor, argc > 1 ? argv[1] : "run", 1, NULL, NULL, NULL, &err) == MT_OK;
    for (size_t i = 0; ok && i < sizeof arrays / sizeof *arrays; i++)
        ok = mt_arrays_set(scene, arrays[i].name, MT_TYPE_FLOAT32, arrays[i].rank, arrays[i].shape,
                           arrays[i].data, &err) == MT_OK;
    for (int i = 0; i < POINTS; i++) {
        lane[i][0] = (float)(2 * i); /* x */
        lane[i][2] = 2;              /* the step to the next point */
    }
    for (int n = 0; ok && n < SCENES; n++) {
        state[4] = (float)n / 64; /* m/s */
        for (int t = 0; t < STEPS; t++)
            past[t][0] = state[4] * (float)(t + 1 - STEPS) / 10;
        const mt_arrays *outputs = NULL;
        ok = mt_predictor_run(predictor, scene, &outputs, &err) == MT_OK;
        const mt_named_array *poses = ok ? mt_arrays_find(outputs, "poses") : NULL; /* [agents, steps, 4] */
        for (int i = 0; poses && i < 2; i++)
            ends[n][i] = ((const float *)poses->data)[(poses->shape[1] - 1) * 4 + i]; /* the ego is first */
    }
    mt_predictor_close(predictor);
    mt_arrays_destroy(scene);
    for (int n = 0; ok && n < SCENES; n++)
        printf("scene %d ends at %.9g %.9g\n", n, ends[n][0], ends[n][1]);
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    return !ok;
}
