/* synthetic.c - seeded clips for the example and the tests. They are not recorded data.
 *
 * The square covers whole patches, and all its patches look alike. So the set of a clip's patches says
 * nothing of the direction: only their places do. */
#include "patch_mixer/clips.h"

enum { USUAL_FRAMES = 4, USUAL_PATCHES = 6, SQUARE_PATCHES = 2, MOST_NOISE = 64 };

static int64_t or_else(int64_t setting, int64_t usual)
{
    return setting > 0 ? setting : usual;
}

mt_clip mt_synthetic_form(const mt_patch_config *c)
{
    mt_clip form = {.size = {or_else(c->num_frames, USUAL_FRAMES),
                             mt_max(or_else(c->image_height, USUAL_PATCHES * c->patch_size), c->patch_size),
                             mt_max(or_else(c->image_width, USUAL_PATCHES * c->patch_size), c->patch_size),
                             or_else(c->in_channels, 1)},
                    .full_scale = UINT8_MAX};
    int64_t stride = 1;
    for (int axis = MT_CLIP_AXES - 1; axis >= 0; stride *= form.size[axis--])
        form.stride[axis] = stride;
    return form;
}

/* Draws where the square starts on one axis. It stays within the grid if there is room, and otherwise wraps
 * round. */
static int64_t first_place(mt_random *random, int64_t patches, int64_t travel)
{
    int64_t choices = patches - SQUARE_PATCHES - mt_max(travel, -travel) + 1;
    return mt_random_below(random, choices > 0 ? choices : patches) + mt_max(-travel, 0);
}

static bool covers(int64_t corner, int64_t patch, int64_t patches)
{
    return ((patch - corner) % patches + patches) % patches < SQUARE_PATCHES;
}

mt_clip mt_synthetic_clip(const mt_patch_config *c, mt_source source, mt_array *pixels, uint8_t *room)
{
    static const int64_t steps[MT_DIRECTIONS][2] = {
        {0, 1}, {0, -1}, {1, 0}, {-1, 0}}; /* right, left, down, up */
    mt_random random = mt_random_start(source.seed, "synthetic clip", (uint64_t)source.index);
    mt_clip clip = mt_synthetic_form(c);
    *pixels = (mt_array){.kind = MT_KIND_UINT, .item_bytes = 1, .data = room};
    clip.pixels = pixels;
    clip.label = (int32_t)mt_random_below(&random, MT_DIRECTIONS);
    if (c->mixer_depth == 0)
        clip.size[MT_TIME] -= mt_random_below(&random, clip.size[MT_TIME] / 4 + 1);
    int64_t grid[MT_GRID_AXES];
    mt_clip_grid(&clip, c->patch_size, grid);
    const int64_t *step = steps[clip.label];
    int64_t top = first_place(&random, grid[MT_HEIGHT], step[0] * (grid[MT_TIME] - 1));
    int64_t left = first_place(&random, grid[MT_WIDTH], step[1] * (grid[MT_TIME] - 1));
    for (int64_t t = 0; t < grid[MT_TIME]; t++, top += step[0], left += step[1]) {
        for (int64_t y = 0; y < clip.size[MT_HEIGHT]; y++) {
            bool is_in_rows = covers(top, y / c->patch_size, grid[MT_HEIGHT]);
            for (int64_t x = 0; x < clip.size[MT_WIDTH]; x++) {
                bool is_bright = is_in_rows && covers(left, x / c->patch_size, grid[MT_WIDTH]);
                for (int64_t channel = 0; channel < clip.size[MT_CHANNEL]; channel++) {
                    uint8_t noise = (uint8_t)(mt_random_next(&random) % MOST_NOISE);
                    *room++ = is_bright ? (uint8_t)(UINT8_MAX - noise) : noise;
                }
            }
        }
    }
    return clip;
}
