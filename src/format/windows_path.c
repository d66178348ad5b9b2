#include "format/windows_path.h"

#include <fnmatch.h>
#include <string.h>

bool mt_path_has_drive(const char *path)
{
    return fnmatch("[A-Za-z]:[\\/\b\f\n\r\t]*", path, FNM_NOESCAPE) == 0 || strncmp(path, "\\\\", 2) == 0;
}

bool mt_path_from_windows(char out[MT_PATH_MAX], const char *folder, const char *path)
{
    static const char escapes[] = "\\\b\f\n\r\t", letters[] = "\0bfnrt";
    mt_error too_long;
    if (!strpbrk(path, escapes) || mt_path_has_drive(path) || 2 * strlen(path) >= MT_PATH_MAX ||
        mt_path_join(out, folder, path, &too_long) != MT_OK || mt_file_exists(out))
        return false;
    for (; *path; path++) {
        const char *escape = strchr(escapes, *path);
        *out++ = (char)(escape ? '/' : *path);
        if (escape && letters[escape - escapes])
            *out++ = letters[escape - escapes];
    }
    *out = '\0';
    return true;
}
