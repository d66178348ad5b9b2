#include "patch_mixer/config.h"

#include <math.h>

#define KEY(field) MT_FIELD(mt_patch_config, field)

/* clang-format off */
const mt_key mt_patch_keys[] = {
    {KEY(patch_size), MT_KEY_INT, "4", "The side of a patch, in pixels. Each patch of each frame is a token.", 1, 1024},
    {KEY(hidden_dim), MT_KEY_INT, "64", "Channels of a token.", 1, 8192},
    {KEY(mixer_depth), MT_KEY_INT, "4", "MLP-Mixer blocks. They need every sample to have the same patches.", 0, 128},
    {KEY(token_mlp_dim), MT_KEY_INT, "0", "Width of a Mixer block's MLP over tokens. 0: half of hidden_dim.", 0, 65536},
    {KEY(channel_mlp_dim), MT_KEY_INT, "0", "Width of every block's MLP over channels. 0: four times hidden_dim.", 0, 65536},
    {KEY(attention_depth), MT_KEY_INT, "0", "Attention blocks, after the Mixer blocks.", 0, 128},
    {KEY(num_heads), MT_KEY_INT, "2", "Attention heads. With use_rope, a head's width is a multiple of 32.", 1, 8192},
    {KEY(proj_drop_rate), MT_KEY_RATE, "0", "Dropout within the MLPs."},
    {KEY(drop_path_rate), MT_KEY_RATE, "0", "The chance that a sample skips a branch of a block."},

    {KEY(use_rope), MT_KEY_BOOL, "true", "Turn queries and keys by time, row and column; else attention knows no places."},
    {KEY(rope_form), MT_KEY_CHOICE, "paired", "paired is a true rotation; onevision is OneVision Encoder's form.", .choices = "paired, onevision"},
    {KEY(rope_theta), MT_KEY_REAL, "10000", "The base of the angles.", 1, 1e12},
    {KEY(rope_max_frames), MT_KEY_INT, "0", "Times in the table of angles. 0: as many as the data needs.", 0, 1 << 24},
    {KEY(rope_max_rows), MT_KEY_INT, "0", "Likewise rows of patches.", 0, 1 << 24},
    {KEY(rope_max_cols), MT_KEY_INT, "0", "Likewise columns of patches.", 0, 1 << 24},

    {KEY(num_classes), MT_KEY_INT, "0", "Labels run from 0 to below this. 0: as the data has it, here and in the next four.", 0, MT_MOST_CLASSES},
    {KEY(in_channels), MT_KEY_INT, "0", "Values per pixel.", 0, MT_MOST_NUMBERS},
    {KEY(num_frames), MT_KEY_INT, "0", "Frames of every sample, for Mixer blocks and for synthetic clips.", 0, 4096},
    {KEY(image_height), MT_KEY_INT, "0", "Likewise the height, in pixels.", 0, 16384},
    {KEY(image_width), MT_KEY_INT, "0", "Likewise the width.", 0, 16384},
    {KEY(image_axes), MT_KEY_CHOICE, "auto", "The order of the pixels' axes: sample, time, height, width, channel.", .choices = "auto, nhw, nhwc, nchw, nthw, nthwc, ntchw, ncthw", MT_INCIDENTAL},
    {KEY(pixel_mean), MT_KEY_LIST, "0", "Subtracted from each pixel, once integers are scaled to [0, 1]: one value, or one per channel.", -1e9, 1e9},
    {KEY(pixel_std), MT_KEY_LIST, "1", "Then divides it; likewise.", 1e-9, 1e9},

    {KEY(visible_share), MT_KEY_REAL, "1", "Show only this share of a sample's patches, drawn at random, in validation too.", 1e-6, 1},
    {KEY(sampled_frames), MT_KEY_INT, "0", "Frames to draw from each clip, one from each of so many equal parts. 0: take all.", 0, 4096},
    {KEY(indexed_share), MT_KEY_REAL, "0.4", "With sampled_frames, the share of a batch that keeps its file's visible_indices.", 0, 1},
    {KEY(sampled_share), MT_KEY_REAL, "0.4", "The share whose frames are drawn and keep their times. The rest become one tall image.", 0, 1},
    {KEY(bucket_lengths), MT_KEY_LIST, NULL, "The buckets, as mean tokens per sample. Unset: a ladder with bucket_growth.", 1, 1 << 24},
    {NULL},
};
/* clang-format on */

static mt_status check_heads(const mt_patch_config *c, const mt_settings *settings, mt_error *err)
{
    int64_t unit = c->num_heads * (c->use_rope ? MT_ROPE_HEAD_UNIT : 1);
    if (c->attention_depth == 0 || c->hidden_dim % unit == 0)
        return MT_OK;
    return mt_fail(err, MT_BAD_INPUT,
                   "hidden_dim is %lld (%s); expected a multiple of %snum_heads, which is %lld (%s)%s",
                   (long long)c->hidden_dim, mt_settings_origin(settings, "hidden_dim"),
                   c->use_rope ? "32 times " : "", (long long)c->num_heads,
                   mt_settings_origin(settings, "num_heads"),
                   c->use_rope ? ", since use_rope splits a head's pairs of channels 4:6:6" : "");
}

mt_status mt_patch_config_check(const void *config, const mt_settings *settings, mt_error *err)
{
    const mt_patch_config *c = config;
    MT_TRY(check_heads(c, settings, err));
    const char *varying = c->visible_share < 1 ? "visible_share" : NULL;
    varying = c->sampled_frames > 0 ? "sampled_frames" : varying;
    varying = c->bucket_lengths.count > 0 ? "bucket_lengths" : varying;
    if (varying && c->mixer_depth > 0)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s: %s is set, but Mixer blocks need the same patches in every sample: leave it out, or "
            "set mixer_depth to 0 and use attention_depth",
            mt_settings_origin(settings, varying), varying);
    if (c->indexed_share + c->sampled_share > 1 + 1e-9)
        return mt_fail(err, MT_BAD_INPUT,
                       "indexed_share is %g (%s) and sampled_share %g (%s); expected at most 1 together",
                       c->indexed_share, mt_settings_origin(settings, "indexed_share"), c->sampled_share,
                       mt_settings_origin(settings, "sampled_share"));
    return MT_OK;
}

int64_t mt_visible_count(const mt_patch_config *c, int64_t patches)
{
    return mt_max(1, (int64_t)round(c->visible_share * (double)patches));
}
