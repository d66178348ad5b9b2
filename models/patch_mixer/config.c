#include "patch_mixer/config.h"

#include <math.h>

#define KEY(field) MT_FIELD(mt_patch_config, field)

/* clang-format off */
const mt_key mt_patch_keys[] = {
    {KEY(patch_size), MT_KEY_INT, "4", "The side of a square patch, in pixels. Each patch of each frame becomes a token.", 1, 1024},
    {KEY(hidden_dim), MT_KEY_INT, "64", "The number of channels in a token.", 1, 8192},
    {KEY(mixer_depth), MT_KEY_INT, "4", "The number of MLP-Mixer blocks. They need every sample to have the same patches.", 0, 128},
    {KEY(token_mlp_dim), MT_KEY_INT, "0", "The hidden width of a Mixer block's token-mixing MLP. 0 takes half of hidden_dim.", 0, 65536},
    {KEY(channel_mlp_dim), MT_KEY_INT, "0", "The hidden width of every block's channel-mixing MLP. 0 takes four times hidden_dim.", 0, 65536},
    {KEY(attention_depth), MT_KEY_INT, "0", "The number of attention blocks, which follow the Mixer blocks.", 0, 128},
    {KEY(num_heads), MT_KEY_INT, "2", "The number of attention heads. With use_rope, a head's width must be a multiple of 32.", 1, 8192},
    {KEY(proj_drop_rate), MT_KEY_RATE, "0", "The rate of dropout within the MLPs."},
    {KEY(drop_path_rate), MT_KEY_RATE, "0", "The probability that a sample skips one of a block's residual branches (stochastic depth)."},

    {KEY(use_rope), MT_KEY_BOOL, "true", "Apply rotary position embedding (RoPE) to queries and keys, by time, row and column. If false, attention does not know where a patch is."},
    {KEY(rope_form), MT_KEY_CHOICE, "paired", "The form of RoPE: paired is a true rotation, and onevision is OneVision Encoder's form.", .choices = "paired, onevision"},
    {KEY(rope_theta), MT_KEY_REAL, "10000", "The base of RoPE's frequencies.", 1, 1e12},
    {KEY(rope_max_frames), MT_KEY_INT, "0", "The number of frames in RoPE's table of angles. 0 takes as many as the data needs.", 0, 1 << 24},
    {KEY(rope_max_rows), MT_KEY_INT, "0", "The number of rows of patches in RoPE's table of angles. 0 takes as many as the data needs.", 0, 1 << 24},
    {KEY(rope_max_cols), MT_KEY_INT, "0", "The number of columns of patches in RoPE's table of angles. 0 takes as many as the data needs.", 0, 1 << 24},

    {KEY(num_classes), MT_KEY_INT, "0", "The number of classes, whose labels count from 0. A value of 0 takes it from the data.", 0, MT_MOST_CLASSES},
    {KEY(in_channels), MT_KEY_INT, "0", "The number of values in a pixel. 0 takes it from the data.", 0, MT_MOST_NUMBERS},
    {KEY(num_frames), MT_KEY_INT, "0", "The number of frames in every sample, for Mixer blocks and for synthetic clips. 0 takes it from the data.", 0, 4096},
    {KEY(image_height), MT_KEY_INT, "0", "The height of every sample in pixels, for Mixer blocks and for synthetic clips. PNG and JPEG files are resized to it. 0 takes it from the data.", 0, 16384},
    {KEY(image_width), MT_KEY_INT, "0", "The width of every sample in pixels, for Mixer blocks and for synthetic clips. PNG and JPEG files are resized to it. 0 takes it from the data.", 0, 16384},
    {KEY(image_axes), MT_KEY_CHOICE, "auto", "The order of the axes in the files: n is the sample, t time, h height, w width and c the channel. auto guesses it from the shape.", .choices = "auto, nhw, nhwc, nchw, nthw, nthwc, ntchw, ncthw", MT_INCIDENTAL},
    {KEY(train_pixel_range), MT_KEY_LIST, NULL, "The two stored values that are scaled to 0 and 1 in the files of train_set_list. If unset, they are 0 and 255 for integers, 0 and 65535 for uint16, and 0 and 1 for floats.", -1e15, 1e15, MT_INCIDENTAL},
    {KEY(valid_pixel_range), MT_KEY_LIST, NULL, "The two stored values that are scaled to 0 and 1 in the files of valid_set_list. If unset, files of the training set's type whose values fit take train_pixel_range, and others follow their type.", -1e15, 1e15, MT_INCIDENTAL},
    {KEY(check_pixel_scale), MT_KEY_BOOL, "true", "Refuse a file whose pixels would reach the model on another scale than those that it is trained on.", MT_INCIDENTAL},
    {KEY(scan_whole_arrays), MT_KEY_BOOL, "false", "At start-up, read every pixel of an array of over 1 GiB for its range and its checksum. If false, 64 MiB from all over it stand in.", .former = "true"},
    {KEY(pixel_mean), MT_KEY_LIST, "0", "The mean to subtract from each pixel, after it is scaled to [0, 1]: one value, or one per channel.", -1e9, 1e9},
    {KEY(pixel_std), MT_KEY_LIST, "1", "The standard deviation to divide each pixel by, after pixel_mean is subtracted: one value, or one per channel.", 1e-9, 1e9},

    {KEY(flip_prob), MT_KEY_REAL, "0", "The probability that a training sample is mirrored left to right.", 0, 1},
    {KEY(crop_padding), MT_KEY_INT, "0", "Pad each training sample with this many black pixels on every side, and crop it back to its size at a random place.", 0, 16384},
    {KEY(mixup_alpha), MT_KEY_REAL, "0", "Blend each training sample and its label with another, in shares drawn from Beta(alpha, alpha). 0 turns mixup off.", 0, 100},
    {KEY(label_smoothing), MT_KEY_RATE, "0", "The share of a training target that is spread evenly over all classes."},

    {KEY(visible_share), MT_KEY_REAL, "1", "Show the model only this share of a sample's patches, drawn at random, in validation too.", 1e-6, 1},
    {KEY(sampled_frames), MT_KEY_INT, "0", "Cut each clip into this many equal parts, and take one frame from each. 0 takes all frames.", 0, 4096},
    {KEY(indexed_share), MT_KEY_REAL, "0.4", "With sampled_frames, the share of a batch whose clips keep their file's visible_indices instead.", 0, 1},
    {KEY(sampled_share), MT_KEY_REAL, "0.4", "With sampled_frames, the share of a batch whose sampled frames keep their times. Clips in neither share have their sampled frames stacked into one tall image.", 0, 1},
    {KEY(bucket_lengths), MT_KEY_LIST, NULL, "The sizes of the buckets, each as a mean number of tokens per sample. If unset, they follow from the data and bucket_growth.", 1, 1 << 24},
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

static mt_status check_range(const mt_numbers *range, const char *key, const mt_settings *settings,
                             mt_error *err)
{
    if (range->count == 0 || (range->count == 2 && (float)(range->of[1] - range->of[0]) > 0))
        return MT_OK;
    return mt_fail(err, MT_BAD_INPUT, "%s: %s must be two rising numbers, such as 0,255",
                   mt_settings_origin(settings, key), key);
}

mt_status mt_patch_config_check(const void *config, const mt_settings *settings, mt_error *err)
{
    const mt_patch_config *c = config;
    MT_TRY(check_heads(c, settings, err));
    MT_TRY(check_range(&c->train_pixel_range, "train_pixel_range", settings, err));
    MT_TRY(check_range(&c->valid_pixel_range, "valid_pixel_range", settings, err));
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
