#include "scene/config.h"

mt_status mt_scene_config_check(const void *config, const mt_settings *settings, mt_error *err)
{
    const mt_scene_config *c = config;
    if (c->hidden_dim % c->num_heads != 0)
        return mt_fail(err, MT_BAD_INPUT,
                       "hidden_dim is %lld (%s); expected a multiple of num_heads, which is %lld (%s)",
                       (long long)c->hidden_dim, mt_settings_origin(settings, "hidden_dim"),
                       (long long)c->num_heads, mt_settings_origin(settings, "num_heads"));
    if (c->use_rope && c->encoder_mixer_hidden_dim % 2 != 0)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s: encoder_mixer_hidden_dim is %lld; expected an even number, since use_rope turns pairs of "
            "channels",
            mt_settings_origin(settings, "encoder_mixer_hidden_dim"), (long long)c->encoder_mixer_hidden_dim);
    return MT_OK;
}
