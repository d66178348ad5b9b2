/* predict_paths.h - name the files of `trainer predict`, and check all of them before the first is written.
 */
#ifndef MT_COMMANDS_PREDICT_PATHS_H
#define MT_COMMANDS_PREDICT_PATHS_H

#include "commands/command.h"

/* The path of the picture of the sample with that index and name. */
mt_status mt_plot_path(char path[MT_PATH_MAX], const char *folder, int64_t sample, const char *name,
                       mt_error *err);
/* The path of the model's own files for the sample of that name, without their endings. */
mt_status mt_sample_stem(char stem[MT_PATH_MAX], const char *folder, const mt_sample_files *files,
                         const char *name, mt_error *err);
/* Refuses --out, --plot or --save_predictions_dir if one of its files may not be replaced, or if two samples
 * would share a file. call->run must be open, and its model must have what the flags ask for. */
mt_status mt_check_predict_paths(mt_invocation *call, mt_error *err);
/* Whether --out asks for a CSV file, by its ending. */
bool mt_names_csv(const char *path);

#endif
