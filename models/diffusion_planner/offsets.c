#include "diffusion_planner/offsets.h"

#include "diffusion_planner/smoothing.h"
#include "layers/layers.h"

/* What a value of 1 in the state stands for, by column. These are near the coefficients' spread in traffic,
 * so that the state has the size of the noise. */
static const mt_quad units = {0.5F, 0.2F, 0.2F, 0.2F};
/* The penalty on a squared coefficient, in squared metres. It settles those that a short future leaves open.
 */
static const double ridge = 0.1;

static double *curves_at(const mt_offsets *o, int pair, int64_t step)
{
    return o->curves + (pair * mt_path_steps(o->config) + step) * mt_state_rows(o->config);
}

static void write_curves(const mt_offsets *o, int64_t step)
{
    double t = (double)step * MT_STEP_SECONDS;
    double *position = curves_at(o, MT_POSITION_PAIR, step);
    double *heading = curves_at(o, MT_HEADING_PAIR, step);
    position[0] = heading[0] = 1;
    for (int64_t row = 1; step > 0 && row < mt_state_rows(o->config); row++) {
        double w = M_PI * (double)(row - 2) / ((double)o->config->scene.future_len * MT_STEP_SECONDS);
        position[row] = row == 1 ? t : row == 2 ? t * t / 2 : (1 - cos(w * t)) / (w * w);
        heading[row] = (row == 1 ? 1 : row == 2 ? t : sin(w * t) / w) / MT_USUAL_SPEED;
    }
}

mt_status mt_offsets_declare(mt_offsets *o, mt_model_spec *model_spec, mt_error *err)
{
    const mt_planner_config *c = o->config;
    MT_NEW(&model_spec->heap, o->curves, MT_POSE_PAIRS * mt_path_steps(c) * mt_state_rows(c), err);
    for (int64_t step = 0; step < mt_path_steps(c); step++)
        write_curves(o, step);
    mt_layout *layout = &model_spec->layout;
    mt_shape of_state = {o->agents->all, 1, MT_POSE * mt_state_rows(c)};
    o->state = mt_layout_data(layout, MT_F32, of_state);
    o->cosines = mt_layout_data(layout, MT_F32, of_state);
    o->sines = mt_layout_data(layout, MT_F32, of_state);
    o->anchor = mt_layout_data(layout, MT_F32, of_state);
    o->velocities = mt_layout_data(layout, model_spec->activation,
                                   (mt_shape){o->agents->all, 1, mt_padded(mt_velocity_features(c))});
    return MT_OK;
}

/* A least-squares problem, as its normal equations: gram x = b. */
typedef struct fit {
    int64_t count;
    double gram[MT_MOST_PATH_COEFFICIENTS]
               [MT_MOST_PATH_COEFFICIENTS];      /* symmetric: only [i][j >= i] is kept */
    double complex x[MT_MOST_PATH_COEFFICIENTS]; /* b, until it is solved */
} fit;

static void add_step(fit *f, const double *curves, double complex offset)
{
    for (int64_t i = 0; i < f->count; i++) {
        f->x[i] += curves[i] * offset;
        for (int64_t j = i; j < f->count; j++)
            f->gram[i][j] += curves[i] * curves[j];
    }
}

/* Gaussian elimination, which needs no pivoting since the matrix is positive definite. */
static void solve(fit *f)
{
    for (int64_t i = 0; i < f->count; i++) {
        for (int64_t row = i + 1; row < f->count; row++) {
            double factor = f->gram[i][row] / f->gram[i][i];
            f->x[row] -= factor * f->x[i];
            for (int64_t j = row; j < f->count; j++)
                f->gram[row][j] -= factor * f->gram[i][j];
        }
    }
    for (int64_t i = f->count - 1; i >= 0; i--) {
        for (int64_t j = i + 1; j < f->count; j++)
            f->x[i] -= f->gram[i][j] * f->x[j];
        f->x[i] /= f->gram[i][i];
    }
}

/* Fits the state's coefficients for one pair of columns to the known steps of the future. */
static void write_coefficients(const mt_offsets *o, const mt_scene_array *future, const mt_kinematics *t,
                               int pair, float *state)
{
    fit f = {o->config->path_coefficients};
    for (int64_t i = 0; i < f.count; i++)
        f.gram[i][i] = pair == MT_POSITION_PAIR ? ridge : ridge / (MT_USUAL_SPEED * MT_USUAL_SPEED);
    for (int64_t step = 1; step <= future->points; step++) {
        const float *pose = mt_scene_point(future, t->slot, step - 1);
        double complex travel =
            pair == MT_POSITION_PAIR ? (double)step * MT_STEP_SECONDS * t->now[MT_VELOCITY_PAIR] : 0;
        double complex offset = mt_complex_at(pose + 2 * (int64_t)pair) - t->now[pair] - travel;
        if (mt_any_nonzero(pose, MT_POSE))
            add_step(&f, curves_at(o, pair, step) + 1, offset * conj(t->ahead));
    }
    solve(&f);
    for (int64_t i = 0; i < f.count; i++)
        mt_store_pair(state + (1 + i) * MT_POSE, pair,
                      creal(f.x[i]) / units[2 * pair] + cimag(f.x[i]) / units[2 * pair + 1] * I);
}

static void write_affine_map(const mt_offsets *o, const mt_kinematics *t, const mt_sample *sample,
                             int64_t agent)
{
    const mt_quad mean = *(const mt_quad *)o->normalizer->mean[t->future];
    const mt_quad deviation = *(const mt_quad *)o->normalizer->deviation[t->future];
    mt_quad *cosines = (mt_quad *)mt_sample_floats(sample, o->cosines, agent);
    mt_quad *sines = (mt_quad *)mt_sample_floats(sample, o->sines, agent);
    mt_quad *anchor = (mt_quad *)mt_sample_floats(sample, o->anchor, agent);
    for (int64_t row = 1; row < mt_state_rows(o->config); row++) {
        cosines[row] = (float)creal(t->ahead) * units / deviation;
        sines[row] = (float)cimag(t->ahead) * (mt_quad){-units[1], units[0], -units[3], units[2]} / deviation;
    }
    mt_store_pair((float *)&anchor[0], MT_POSITION_PAIR, t->now[MT_POSITION_PAIR]);
    mt_store_pair((float *)&anchor[0], MT_HEADING_PAIR, t->now[MT_HEADING_PAIR]);
    mt_store_pair((float *)&anchor[1], MT_POSITION_PAIR, t->now[MT_VELOCITY_PAIR]);
    anchor[0] = (anchor[0] - mean) / deviation;
    anchor[1] /= deviation;
}

mt_kinematics mt_kinematics_of_agent(const mt_offsets *o, const mt_scene *scene, const mt_sample *sample,
                                     int64_t agent)
{
    const int slots = sample->layout->axes[o->agents->all].identity;
    return mt_kinematics_of(o->normalizer, scene, *mt_sample_integer(sample, slots, agent));
}

void mt_offsets_fill(const mt_offsets *o, const mt_scene *scene, const mt_sample *sample)
{
    for (int64_t agent = 0; agent < sample->counts.of[o->agents->all]; agent++) {
        mt_kinematics t = mt_kinematics_of_agent(o, scene, sample, agent);
        const mt_scene_array *future = &scene->arrays[t.future];
        float *state = mt_sample_floats(sample, o->state, agent);
        mt_copy_row(state, mt_sample_floats(sample, o->agents->path, agent), MT_POSE);
        for (int pair = 0; pair < MT_POSE_PAIRS && mt_scene_uses(future, t.slot); pair++)
            write_coefficients(o, future, &t, pair, state);
        mt_write_velocities(o->normalizer, scene, &t, mt_sample_floats(sample, o->velocities, agent));
        write_affine_map(o, &t, sample, agent);
    }
}

/* The basis as a matrix from the columns of a state to those of a path. */
static mt_value basis_table(mt_scope s, const mt_offsets *o)
{
    const int64_t rows = MT_POSE * mt_state_rows(o->config);
    const int64_t cols = MT_POSE * mt_path_steps(o->config);
    float *fill = NULL;
    mt_value table = mt_table_value(s, "basis of the offsets", rows, cols, &fill);
    for (int64_t i = 0; fill && i < rows; i++)
        for (int64_t j = 0; j < cols; j++)
            *fill++ = i % MT_POSE == j % MT_POSE
                          ? (float)curves_at(o, (int)(i % MT_POSE / 2), j / MT_POSE)[i / MT_POSE]
                          : 0;
    return table;
}

/* paths = (states cosines + swapped sines + anchor) basis, where `swapped` has each pair's columns swapped */
mt_value mt_offsets_to_paths(mt_scope s, const mt_offsets *o, mt_value states)
{
    const int64_t cols = mt_shape_of(s, states).cols;
    mt_value seconds = mt_pick(s, states, (mt_picking){1, cols / 2, 1, 2, 0, 2}, cols, MT_F32);
    mt_value firsts = mt_pick(s, states, (mt_picking){1, cols / 2, 0, 2, 1, 2}, cols, MT_F32);
    mt_value x = mt_multiply(s, states, mt_batch_input(s, o->cosines), 0, mt_batch_input(s, o->anchor));
    x = mt_multiply(s, mt_add(s, seconds, firsts), mt_batch_input(s, o->sines), 0, x);
    return mt_times_table(s, x, basis_table(s, o));
}
