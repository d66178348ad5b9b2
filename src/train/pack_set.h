/* pack_set.h - write train_set_list as one packed file. */
#ifndef MT_TRAIN_PACK_SET_H
#define MT_TRAIN_PACK_SET_H

#include "base/voice.h"
#include "train/figures.h"

typedef struct mt_pack_options {
    const char *out;
    const char *settings_path; /* NULL, or one more input that `out` must not replace */
    mt_voice voice;
} mt_pack_options;

/* The file appears whole or not at all, and its bytes do not depend on num_workers. */
mt_status mt_pack_set(const mt_settings *settings, const mt_pack_options *options, mt_figure_list *figures,
                      mt_error *err);

#endif
