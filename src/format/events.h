/* events.h - write scalars as a TensorBoard event file. Nothing here allocates. */
#ifndef MT_FORMAT_EVENTS_H
#define MT_FORMAT_EVENTS_H

#include "format/file.h"

/* A zeroed mt_event_file is closed. */
typedef struct mt_event_file {
    bool is_open;
    int fd;
    char path[MT_PATH_MAX];
} mt_event_file;

/* Creates `folder` if need be, and starts a new file in it. The file tells TensorBoard to discard what
 * earlier files hold from `first_step` on, so that a resumed run shows no step twice. */
mt_status mt_event_file_open(mt_event_file *file, const char *folder, int64_t first_step, mt_error *err);
/* Does nothing if the file is not open. */
void mt_event_file_close(mt_event_file *file);
/* Writes each figure that has a value, up to MT_MAX_FIGURES, as the scalar "GROUP/NAME" at `step`. */
mt_status mt_event_file_add(const mt_event_file *file, int64_t step, const char *group, mt_figures figures,
                            mt_error *err);

#endif
