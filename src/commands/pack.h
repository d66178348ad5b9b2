/* pack.h - write train_set_list as one packed file. */
#ifndef MT_COMMANDS_PACK_H
#define MT_COMMANDS_PACK_H

#include "base/figures.h"
#include "base/logger.h"

typedef struct mt_pack_options {
    const char *out;
    const char *settings_path; /* NULL, or one more input that `out` must not replace */
    mt_logger logger;
} mt_pack_options;

/* The file appears whole or not at all, and its bytes do not depend on num_workers. */
mt_status mt_pack_set(const mt_settings *settings, const mt_pack_options *options, mt_figure_list *figures,
                      mt_error *err);

#endif
