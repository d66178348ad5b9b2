#include "diffusion_planner/augment.h"

#include "base/avx2.h"
#include "diffusion_planner/smoothing.h"

/* Columns of the ego's state, of a neighbour, and of a lane. */
enum { HEADING = 2, VELOCITY = 4, ACCELERATION = 6, STEERING = 8, YAW_RATE, STATE_COLS };
enum { NEIGHBOR_WIDTH = 6, NEIGHBOR_LENGTH };
enum { LEFT_EDGE = 4, RIGHT_EDGE = 6 };

static const float least_speed = 2, least_steering_speed = 0.2F, most_yaw_rate = 0.85F,
                   least_edge_offset = 0.01F;

mt_augment_draws mt_augment_draw(mt_random *random)
{
    mt_augment_draws draws;
    draws.chance = mt_random_uniform(random, 0, 1);
    draws.places[0] = mt_random_uniform(random, 0, 1);
    draws.stretch = mt_random_normal(random);
    /* These come last, so that a run without use_augment_fixes has the draws that it always had. */
    for (int part = 1; part < MT_PERTURBED_PARTS; part++)
        draws.places[part] = mt_random_uniform(random, 0, 1);
    return draws;
}

size_t mt_augment_room(int64_t future_len)
{
    return (size_t)future_len * sizeof(mt_waypoint) + mt_smoothing_room(future_len);
}

/* Perturbs the ego's state. `sides`, in [-1, 1), are the shares of their reach by which the parts move. */
static void perturb(float *state, const float sides[MT_PERTURBED_PARTS], float wheelbase)
{
    static const float reach[MT_PERTURBED_PARTS] = {0.75F, 0.2F, 1, 0.5F, 0.2F, 0.1F};
    state[0] = 0;
    state[1] = sides[0] * reach[0];
    state[HEADING] = cosf(sides[1] * reach[1]);
    state[HEADING + 1] = sinf(sides[1] * reach[1]);
    for (int col = VELOCITY, part = 2; col < STEERING; col++, part++)
        state[col] += sides[part] * reach[part];
    state[VELOCITY] = fmaxf(state[VELOCITY], 0);
    bool steers = state[VELOCITY] >= least_steering_speed;
    state[YAW_RATE] = steers ? fminf(fmaxf(state[YAW_RATE], -most_yaw_rate), most_yaw_rate) : 0;
    state[STEERING] = steers ? atanf(state[YAW_RATE] * wheelbase / state[VELOCITY]) : 0;
}

static bool meets_neighbor(const mt_box *ego, const mt_scene_array *past)
{
    for (int64_t slot = 0; slot < past->slots; slot++) {
        if (!mt_is_present(past, slot))
            continue;
        const float *now = mt_scene_point(past, slot, past->points - 1);
        mt_box other = mt_box_around(mt_complex_at(now), mt_complex_at(now + HEADING), now[NEIGHBOR_LENGTH],
                                     now[NEIGHBOR_WIDTH]);
        if (mt_boxes_overlap(ego, &other) > 0)
            return true;
    }
    return false;
}

static bool has_edge(const float *point, int edge)
{
    return point[edge] * point[edge] + point[edge + 1] * point[edge + 1] >
           least_edge_offset * least_edge_offset;
}

/* Whether a segment of a lane's edge meets the ego's box. For a quick rejection, `reach` bounds the box's
 * distance from the origin along either axis. */
static bool meets_edge(const mt_box *ego, float reach, const float *from, const float *to, int edge)
{
    float start[] = {from[0] + from[edge], from[1] + from[edge + 1]};
    float end[] = {to[0] + to[edge], to[1] + to[edge + 1]};
    for (int axis = 0; axis < 2; axis++)
        if ((start[axis] > reach && end[axis] > reach) || (start[axis] < -reach && end[axis] < -reach))
            return false;
    return has_edge(from, edge) && has_edge(to, edge) &&
           mt_segment_meets_box(mt_complex_at(start), mt_complex_at(end), ego);
}

/* Whether each edge of a lane lies wholly beyond `reach` on one side of the origin, as most do. */
static bool is_out_of_reach(const float *point, int64_t points, float reach)
{
    /* These hold the x and y of the left edge, and then of the right. */
    mt_quad_bits above = ~(mt_quad_bits){0};
    mt_quad_bits below = above;
    for (; points > 0; points--, point += MT_LANE_GEOMETRY) {
        mt_quad edges =
            (mt_quad){point[0], point[1], point[0], point[1]} + *(const mt_quad *)(point + LEFT_EDGE);
        above &= (mt_quad_bits)(edges > reach);
        below &= (mt_quad_bits)(edges < -reach);
    }
    mt_quad_bits beyond = above | below;
    return (beyond[0] || beyond[1]) && (beyond[2] || beyond[3]);
}

static bool meets_lane(const mt_box *ego, float reach, const float *first, int64_t points)
{
    if (is_out_of_reach(first, points, reach))
        return false;
    for (const float *to = first + MT_LANE_GEOMETRY; to < first + points * MT_LANE_GEOMETRY;
         to += MT_LANE_GEOMETRY)
        if (meets_edge(ego, reach, to - MT_LANE_GEOMETRY, to, LEFT_EDGE) ||
            meets_edge(ego, reach, to - MT_LANE_GEOMETRY, to, RIGHT_EDGE))
            return true;
    return false;
}

/* Whether the ego in this state touches a neighbour or a lane's edge. Sic: its box is centred on the rear
 * axle. */
static bool collides(const mt_scene *scene, const float *state)
{
    const float *shape = scene->arrays[MT_EGO_SHAPE].values;
    const mt_scene_array *lanes = &scene->arrays[MT_LANES];
    mt_box ego = mt_box_around(mt_complex_at(state), mt_complex_at(state + HEADING), shape[MT_BOX_LENGTH],
                               shape[MT_BOX_WIDTH]);
    float reach = fabsf(state[1]) + fabsf(shape[MT_BOX_LENGTH]) + fabsf(shape[MT_BOX_WIDTH]);
    for (int64_t slot = 0; slot < lanes->slots; slot++)
        if (lanes->used[slot] && meets_lane(&ego, reach, mt_scene_point(lanes, slot, 0), lanes->points))
            return true;
    return meets_neighbor(&ego, &scene->arrays[MT_NEIGHBORS_PAST]);
}

typedef struct boundary {
    double complex place, velocity, acceleration;
} boundary;

static boundary boundary_of(double complex place, double heading, double speed, double acceleration,
                            double yaw_rate)
{
    double complex ahead = cexp(heading * I);
    return (boundary){place, speed * ahead, (acceleration + speed * yaw_rate * I) * ahead};
}

/* Replaces the first `steps` of the future by the quintic from `state` to the step after them. */
static void rejoin(mt_waypoint *future, int64_t steps, const float *state)
{
    const double dt = MT_STEP_SECONDS;
    const mt_waypoint *last = future + steps;
    double complex here = mt_complex_at(state);
    boundary from =
        boundary_of(here, carg(future[steps / 2].place - here), cabs(mt_complex_at(state + VELOCITY)),
                    cabs(mt_complex_at(state + ACCELERATION)), state[YAW_RATE]);
    boundary to = boundary_of(last->place, last->heading, cabs(last->place - last[-1].place) / dt,
                              cabs(last->place - 2 * last[-1].place + last[-2].place) / (dt * dt),
                              remainder(last->heading - last[-1].heading, 2 * M_PI) / dt);
    double span = (double)(steps + 1) * dt;
    /* What a parabola from the start leaves to be made up, each in metres. */
    double complex p = to.place - from.place - span * (from.velocity + span / 2 * from.acceleration);
    double complex v = span * (to.velocity - from.velocity - span * from.acceleration);
    double complex a = span * span * (to.acceleration - from.acceleration);
    for (int64_t i = 0; i < steps; i++) {
        double t = (double)(i + 1) * dt;
        double u = t / span;
        double complex rest = 10 * p - 4 * v + a / 2 + u * (7 * v - 15 * p - a + u * (6 * p - 3 * v + a / 2));
        double complex place =
            from.place + t * (from.velocity + t / 2 * from.acceleration) + u * u * u * rest;
        future[i] = (mt_waypoint){place, carg(place - here)};
        here = place;
    }
}

static void stretch(mt_scene *scene, float factor)
{
    const mt_scene_array *past = &scene->arrays[MT_EGO_PAST];
    for (int64_t point = 0; point < past->points; point++)
        for (int axis = 0; axis < 2; axis++)
            mt_scene_point(past, 0, point)[axis] *= factor;
    for (int col = VELOCITY; col < STEERING; col++)
        scene->arrays[MT_EGO_STATE].values[col] *= factor;
}

/* What moves a row into a frame: row becomes (row - origin) * cosines + (that, with each x and y swapped) *
 * sines. A row starts with a position, followed by up to three vectors. */
typedef struct frame_change {
    mt_octet origin, cosines, sines;
} frame_change;

static inline void move_octet(float *row, const frame_change *change)
{
    mt_octet v = *(mt_octet *)row - change->origin;
    mt_octet swapped = (mt_octet)((mt_octet_pairs)v << 32 | (mt_octet_pairs)v >> 32);
    *(mt_octet *)row = v * change->cosines + swapped * change->sines;
}

/* As move_octet, for a row's 2 or 4 `cols` from column `first` on. */
static inline void move_cols(float *row, int first, int cols, const frame_change *change)
{
    float *at = row + first;
    mt_quad v = cols == MT_QUAD ? *(mt_quad *)at : (mt_quad){at[0], at[1]};
    if (first == 0)
        v -= *(const mt_quad *)&change->origin;
    v = v * *(const mt_quad *)&change->cosines +
        (mt_quad){v[1], v[0], v[3], v[2]} * *(const mt_quad *)&change->sines;
    memcpy(at, &v, (size_t)cols * sizeof *at);
}

/* Moves an array whose rows have `vectors` vectors after their position. A row whose first `telling` columns
 * are zero is unused. Inlining makes a loop for each number of vectors. */
static inline __attribute__((always_inline)) void
move_rows(const mt_scene_array *a, const float frame[MT_POSE], int vectors, int64_t telling)
{
    const float c = frame[2];
    const float s = frame[3];
    const frame_change change = {
        {frame[0], frame[1]}, {c, c, c, c, c, c, c, c}, {s, -s, s, -s, s, -s, s, -s}};
    const int64_t cols = mt_point_cols(a);
    for (int64_t slot = 0; slot < a->slots; slot++) {
        if (!a->used[slot])
            continue;
        float *row = mt_scene_point(a, slot, 0);
        for (int64_t point = 0, points = a->points; point < points; point++, row += cols) {
            if (__builtin_expect(!mt_any_nonzero(row, telling), false)) {
                mt_slot_clear_point(a, slot, point);
            } else if (vectors == 3) {
                move_octet(row, &change);
            } else {
                move_cols(row, 0, vectors > 0 ? MT_QUAD : 2, &change);
                if (vectors == 2)
                    move_cols(row, MT_QUAD, 2, &change);
            }
        }
    }
}

/* Scales each heading to length 1. A file may give any cosine and sine, and Diffusion Planner uses only their
 * angle. */
static void keep_only_angles(const mt_scene_array *future)
{
    for (int64_t slot = 0; slot < future->slots; slot++) {
        const int64_t points = future->used[slot] ? future->points : 0;
        mt_quad *pose = (mt_quad *)mt_scene_point(future, slot, 0);
        for (int64_t point = 0; point < points; point++) {
            mt_quad p = pose[point];
            float length = sqrtf(p[HEADING] * p[HEADING] + p[HEADING + 1] * p[HEADING + 1]);
            if (length > 0)
                pose[point] = p / (mt_quad){1, 1, length, length};
            else
                pose[point] = (mt_quad){p[0], p[1], 1, 0};
        }
    }
}

/* Moves all but the goal and the ego's future. The ego's past stays, so that it leads up to the new pose. */
static void move_scene(const mt_scene *scene, const float frame[MT_POSE])
{
    const mt_scene_array *a = scene->arrays;
    keep_only_angles(&a[MT_NEIGHBORS_FUTURE]);
    move_rows(&a[MT_EGO_STATE], frame, 3, STATE_COLS);
    move_rows(&a[MT_NEIGHBORS_PAST], frame, 2, NEIGHBOR_WIDTH);
    move_rows(&a[MT_NEIGHBORS_FUTURE], frame, 1, 2);
    move_rows(&a[MT_LANES], frame, 3, MT_LANE_GEOMETRY);
    move_rows(&a[MT_ROUTE], frame, 3, MT_LANE_GEOMETRY);
    move_rows(&a[MT_POLYGONS], frame, 0, a[MT_POLYGONS].cols);
    move_rows(&a[MT_LINE_STRINGS], frame, 0, a[MT_LINE_STRINGS].cols);
    move_rows(&a[MT_STATIC_OBJECTS], frame, 1, a[MT_STATIC_OBJECTS].cols);
}

MT_FOR_AVX2 static void move_scene_avx2(const mt_scene *scene, const float frame[MT_POSE])
{
    move_scene(scene, frame);
}

static bool try_to_perturb(mt_scene *scene, const mt_augment_config *c, mt_augment_draws draws,
                           mt_waypoint *future)
{
    float *state = scene->arrays[MT_EGO_STATE].values;
    float perturbed[STATE_COLS];
    if (draws.chance >= c->augment_prob || fabsf(state[VELOCITY]) < least_speed)
        return false;
    float sides[MT_PERTURBED_PARTS];
    for (int part = 0; part < MT_PERTURBED_PARTS; part++)
        sides[part] = (float)(2 * draws.places[c->use_augment_fixes ? part : 0] - 1);
    memcpy(perturbed, state, sizeof perturbed);
    perturb(perturbed, sides, scene->arrays[MT_EGO_SHAPE].values[MT_WHEELBASE]);
    if (collides(scene, perturbed))
        return false;
    memcpy(state, perturbed, sizeof perturbed);
    rejoin(future, c->num_refine, state);
    stretch(scene, (float)(1 + c->ego_past_noise_std * fmin(fmax(draws.stretch, -2), 2)));
    return true;
}

bool mt_augment(mt_scene *scene, const mt_augment_config *c, mt_augment_draws draws, void *room)
{
    const mt_scene_array *past = &scene->arrays[MT_EGO_PAST];
    const mt_scene_array *poses = &scene->arrays[MT_EGO_FUTURE];
    const float *state = scene->arrays[MT_EGO_STATE].values;
    mt_waypoint *future = room;
    for (int64_t i = 0; i < poses->points; i++) {
        const float *pose = mt_scene_point(poses, 0, i);
        future[i] = (mt_waypoint){mt_complex_at(pose), carg(mt_complex_at(pose + HEADING))};
    }
    bool is_perturbed = try_to_perturb(scene, c, draws, future);

    const float frame[MT_POSE] = {state[0], state[1], state[2], state[3]};
    double complex turn = conj(mt_complex_at(frame + HEADING));
    double angle = carg(turn);
    (mt_has_avx2() ? move_scene_avx2 : move_scene)(scene, frame);
    if (c->use_augment_fixes) /* a goal at the origin is no goal, whatever its heading */
        move_rows(&scene->arrays[MT_GOAL], frame, 1, 2);
    for (int64_t i = 0; i < poses->points; i++)
        future[i] = (mt_waypoint){(future[i].place - mt_complex_at(frame)) * turn, future[i].heading + angle};
    /* Sic: every future is smoothed, perturbed or not. */
    if (c->use_smoothing_future_trajectory)
        mt_smooth(future, poses->points, mt_complex_at(mt_scene_point(past, 0, past->points - 1)),
                  state[VELOCITY], future + poses->points);
    for (int64_t i = 0; i < poses->points; i++)
        *(mt_quad *)mt_scene_point(poses, 0, i) =
            (mt_quad){(float)creal(future[i].place), (float)cimag(future[i].place),
                      (float)cos(future[i].heading), (float)sin(future[i].heading)};
    return is_perturbed;
}
