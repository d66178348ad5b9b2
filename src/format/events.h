/* events.h - write scalars as a TensorBoard event file. Nothing here allocates. */
#ifndef MT_FORMAT_EVENTS_H
#define MT_FORMAT_EVENTS_H

#include "format/file.h"

typedef struct mt_event_file {
    bool is_open;
    int fd;
    char path[MT_PATH_MAX];
} mt_event_file;

/* Starts a new file in `folder`. It tells readers to drop what earlier ones hold from `first_step` on. */
mt_status mt_event_file_open(mt_event_file *file, const char *folder, int64_t first_step, mt_error *err);
void mt_event_file_close(mt_event_file *file);
/* Each figure becomes the scalar "group/name". */
mt_status mt_event_file_add(const mt_event_file *file, int64_t step, const char *group, mt_figures figures,
                            mt_error *err);

#endif
