#include "format/overwrite.h"

#include "base/numeric.h"
#include "format/json.h"
#include "format/npz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HEAD_BYTES = 4096 };

typedef struct mt_input_file {
    const char *path;
    uint64_t device, inode; /* both 0 if the file is missing, or has not been looked at */
} mt_input_file;

mt_status mt_input_files_add(mt_input_files *inputs, const char *path, mt_error *err)
{
    if (!path)
        return MT_OK;
    if (inputs->count == inputs->room) {
        mt_input_file *larger = reallocarray(inputs->items, 2 * inputs->room + 1, sizeof *larger);
        if (!larger)
            return mt_fail(err, MT_NO_MEMORY, "out of host memory after listing %zu inputs", inputs->count);
        inputs->items = larger;
        inputs->room = 2 * inputs->room + 1;
    }
    inputs->items[inputs->count++] = (mt_input_file){path};
    inputs->is_indexed = false;
    return MT_OK;
}

void mt_input_files_free(mt_input_files *inputs)
{
    free(inputs->items);
    *inputs = (mt_input_files){0};
}

static mt_input_file identified(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 ? (mt_input_file){path, info.st_dev, info.st_ino} : (mt_input_file){path};
}

static int by_identity(const void *first, const void *second)
{
    const mt_input_file *a = first;
    const mt_input_file *b = second;
    if (a->device != b->device)
        return a->device > b->device ? 1 : -1;
    return (a->inode > b->inode) - (a->inode < b->inode);
}

static mt_status refuse_if_input(const char *path, mt_input_files *inputs, const char *setting, mt_error *err)
{
    const mt_input_file file = identified(path);
    if (file.inode == 0 || inputs->count == 0)
        return MT_OK;
    if (!inputs->is_indexed) {
        for (size_t i = 0; i < inputs->count; i++)
            inputs->items[i] = identified(inputs->items[i].path);
        qsort(inputs->items, inputs->count, sizeof file, by_identity);
        inputs->is_indexed = true;
    }
    const mt_input_file *input = bsearch(&file, inputs->items, inputs->count, sizeof file, by_identity);
    if (!input)
        return MT_OK;
    return mt_fail(err, MT_BAD_INPUT,
                   "%s: is an input (%s), which the output would replace; choose another %s", path,
                   input->path, setting);
}

static bool has_key(const char *path, const char *key)
{
    json_t *object = NULL;
    const bool has = mt_json_load(path, &object, &(mt_error){MT_OK}) == MT_OK && json_object_get(object, key);
    json_decref(object);
    return has;
}

static bool has_arrays(const char *path, const mt_file_kind *kind)
{
    mt_npz *npz = NULL;
    mt_error ignored;
    bool has =
        mt_npz_create(&npz, HEAD_BYTES, &ignored) == MT_OK && mt_npz_open(npz, path, &ignored) == MT_OK;
    for (int i = 0; has && i < MT_COUNT(kind->arrays) && kind->arrays[i]; i++)
        has = mt_npz_has(npz, kind->arrays[i]);
    mt_npz_destroy(npz);
    return has;
}

static bool has_metadata(const char *path, mt_metadata entry)
{
    mt_tensor_file *file = NULL;
    if (!entry.key || mt_tensor_file_open(&file, path, &(mt_error){MT_OK}) != MT_OK)
        return false;
    const char *value = mt_tensor_file_metadata(file, entry.key);
    const bool has = value && (!entry.value || strcmp(value, entry.value) == 0);
    mt_tensor_file_close(file);
    return has;
}

/* Reads the file's first bytes, with a NUL after them. */
static mt_status read_head(const char *path, char head[HEAD_BYTES + 1], size_t *size, mt_error *err)
{
    int fd = -1;
    int64_t file_bytes = 0;
    MT_TRY(mt_file_open(path, &fd, &file_bytes, err));
    *size = (size_t)mt_min(file_bytes, HEAD_BYTES);
    head[*size] = '\0';
    const mt_status status = mt_file_read_at(fd, path, head, *size, 0, err);
    close(fd);
    return status;
}

static bool is_of_kind(const char *path, const char *head, size_t size, const mt_file_kind *kind)
{
    return (!kind->start || strncmp(head, kind->start, strlen(kind->start)) == 0) &&
           (!kind->mark || memmem(head, size, kind->mark, strlen(kind->mark)) ||
            has_metadata(path, kind->metadata)) &&
           (!kind->key || has_key(path, kind->key)) && (!kind->arrays[0] || has_arrays(path, kind));
}

mt_status mt_check_overwrite(const char *path, const mt_file_kind *kind, mt_input_files *inputs,
                             const char *setting, mt_error *err)
{
    char target[MT_PATH_MAX];
    char temporary[MT_PATH_MAX + sizeof MT_PARTIAL_SUFFIX];
    MT_TRY(mt_new_file_target(target, path, err));
    snprintf(temporary, sizeof temporary, "%s" MT_PARTIAL_SUFFIX, target);
    MT_TRY(refuse_if_input(path, inputs, setting, err));
    MT_TRY(refuse_if_input(temporary, inputs, setting, err));

    struct stat old;
    if (lstat(target, &old) != 0 || !S_ISREG(old.st_mode))
        return MT_OK; /* a pipe or a device is written to, not replaced */
    char head[HEAD_BYTES + 1];
    size_t size = 0;
    MT_TRY(read_head(path, head, &size, err));
    const bool holds_nothing = size < HEAD_BYTES && strspn(head, "[]{} \r\n") == size;
    if (holds_nothing || is_of_kind(path, head, size, kind))
        return MT_OK;
    return mt_fail(err, MT_BAD_INPUT, "%s: exists, and is no %s; choose another %s, or move that file away",
                   path, kind->name, setting);
}
