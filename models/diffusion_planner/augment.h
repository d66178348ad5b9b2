/* augment.h - Diffusion Planner's default augmentation, on a scene in metres.
 *
 * The ego's state is perturbed, unless it would then touch a neighbour or a lane's edge. Its future rejoins
 * the true one along a quintic, and the scene moves into the new state's frame. Details marked "sic" look
 * like slips, and are kept so that the same settings train the same model. */
#ifndef MT_DIFFUSION_PLANNER_AUGMENT_H
#define MT_DIFFUSION_PLANNER_AUGMENT_H

#include "base/random.h"
#include "graph/geometry.h"
#include "scene/scene.h"

/* A scene's ego_shape is (wheelbase, length, width), and the ego's pose is that of its rear axle. So it
 * serves as a box for mt_box_intrusion, with the wheelbase as the span. */
enum { MT_WHEELBASE = MT_BOX_SPAN };

/* Each field is a key, which its help in config.c explains. */
typedef struct mt_augment_config {
    double augment_prob, ego_past_noise_std;
    int64_t num_refine;
    bool use_smoothing_future_trajectory, use_augment_fixes;
} mt_augment_config;

/* The parts of the ego's state that are perturbed: y, the heading, vx, vy, ax and ay. */
enum { MT_PERTURBED_PARTS = 6 };

/* The random numbers of one scene's augmentation. */
typedef struct mt_augment_draws {
    /* All are uniform in [0, 1). `chance` decides whether to perturb the state, and `places` how far each
     * part moves. Without use_augment_fixes the first place serves for all parts. */
    double chance, places[MT_PERTURBED_PARTS];
    double stretch; /* standard normal; it sets the factor on the ego's past */
} mt_augment_draws;

mt_augment_draws mt_augment_draw(mt_random *random);
size_t mt_augment_room(int64_t future_len);
/* Augments the scene, and returns whether the ego's state was perturbed. `room` has mt_augment_room bytes,
 * aligned for doubles. Does not allocate. */
bool mt_augment(mt_scene *scene, const mt_augment_config *config, mt_augment_draws draws, void *room);

#endif
