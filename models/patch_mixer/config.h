/* config.h - the patch mixer's settings, and the sizes that follow from them and from the data. */
#ifndef MT_PATCH_MIXER_CONFIG_H
#define MT_PATCH_MIXER_CONFIG_H

#include "graph/rotary.h"
#include "settings/settings.h"

enum { MT_MOST_CLASSES = 1 << 20 };

/* Each field is a key, which its help in config.c explains. fit.c fills in the sizes that are left to the
 * data. */
typedef struct mt_patch_config {
    int64_t patch_size, hidden_dim;
    int64_t mixer_depth, token_mlp_dim, channel_mlp_dim;
    int64_t attention_depth, num_heads;
    double proj_drop_rate, drop_path_rate;
    bool use_rope;
    const char *rope_form;
    double rope_theta;
    int64_t rope_max_frames, rope_max_rows, rope_max_cols;
    int64_t num_classes, in_channels, num_frames, image_height, image_width;
    const char *image_axes;
    mt_numbers train_pixel_range, valid_pixel_range, pixel_mean, pixel_std;
    bool check_pixel_scale, scan_whole_arrays;
    double visible_share;
    int64_t sampled_frames;
    double indexed_share, sampled_share;
    mt_numbers bucket_lengths;
    double flip_prob, mixup_alpha, label_smoothing;
    int64_t crop_padding;
} mt_patch_config;

extern const mt_key mt_patch_keys[];

/* The model's settings.check: refuses values that do not go together. */
mt_status mt_patch_config_check(const void *config, const mt_settings *settings, mt_error *err);
/* How many of a sample's patches the model gets under visible_share. */
int64_t mt_visible_count(const mt_patch_config *config, int64_t patches);

#endif
