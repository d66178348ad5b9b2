/* predict.h - a run's predictions as one .npz file, as a picture of each sample, and as the model's own
 * files. */
#ifndef MT_COMMANDS_PREDICT_H
#define MT_COMMANDS_PREDICT_H

#include "base/figures.h"

/* Any of them may be NULL. */
typedef struct mt_predict_options {
    const char *out, *plot_folder, *sample_folder;
    const char *settings_path; /* which `out` must not replace */
} mt_predict_options;

mt_status mt_predict_to_files(mt_run *run, const mt_predict_options *options, mt_figure_list *figures,
                              mt_error *err);

#endif
