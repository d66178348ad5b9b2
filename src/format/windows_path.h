/* windows_path.h - paths in JSON files that were written on Windows. */
#ifndef MT_FORMAT_WINDOWS_PATH_H
#define MT_FORMAT_WINDOWS_PATH_H

#include "format/file.h"

/* What to say after a path that has a drive. */
#define MT_DRIVE_ADVICE "names a drive or a share of Windows: give the path that it has on this system"

/* Returns whether a path starts like C:\data, C:/data or \\server\share. */
bool mt_path_has_drive(const char *path);
/* Writes `path` to `out` with slashes for its backslashes, including those that JSON has read as escapes, as
 * in "data\train". Returns false if it has none, has a drive, or exists as it is, starting from `folder`. */
bool mt_path_from_windows(char out[MT_PATH_MAX], const char *folder, const char *path);

#endif
