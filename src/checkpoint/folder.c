#include "checkpoint/folder.h"

#include "chart/chart.h"
#include "checkpoint/checkpoint.h"
#include "format/algorithm_file.h"
#include "settings/settings.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOUR_DIGITS "[0-9][0-9][0-9][0-9]"

enum { NAME_BYTES = 64 };

static const char periodic_prefix[] = "step-", lock_name[] = ".lock";

/* Patterns for the files that a run would overwrite, and for those that other trainers leave. */
static const char *const signs_of_a_run[] = {
    MT_RUN_ARGS,           MT_RUN_RECORD, MT_RUN_ALGORITHMS,     MT_RUN_LOG,
    MT_RUN_SKIPPED,        MT_RUN_EVENTS, MT_LATEST_CHECKPOINT,  MT_BEST_CHECKPOINT,
    "step-*.safetensors",  "*.pth",       "epoch-*.safetensors", "*.ckpt",
    "events.out.tfevents*"};

static bool holds(const char *folder, const char *name)
{
    char path[MT_PATH_MAX];
    mt_error ignored;
    return mt_path_join(path, folder, name, &ignored) == MT_OK && mt_file_exists(path);
}

bool mt_folder_owns(const char *save_dir, const char *path)
{
    char args[MT_PATH_MAX];
    mt_error ignored;
    return save_dir && mt_path_join(args, save_dir, MT_RUN_ARGS, &ignored) == MT_OK &&
           mt_is_same_file(args, path);
}

/* The name run.json is not enough, since other programs write one too. */
bool mt_folder_is_ours(const char *save_dir)
{
    char path[MT_PATH_MAX];
    mt_error ignored;
    json_t *record = NULL;
    bool ours = mt_path_join(path, save_dir, MT_RUN_RECORD, &ignored) == MT_OK &&
                mt_json_load(path, &record, &ignored) == MT_OK && json_object_get(record, MT_RECORD_KEY);
    json_decref(record);
    return ours;
}

mt_status mt_folder_load_args(const char *save_dir, char path[MT_PATH_MAX], json_t **args, mt_error *err)
{
    MT_TRY(mt_path_join(path, save_dir, MT_RUN_ARGS, err));
    return mt_file_exists(path) ? mt_json_load(path, args, err) : MT_OK;
}

static mt_status refuse_if_foreign(const char *save_dir, mt_error *err)
{
    DIR *entries = opendir(save_dir);
    mt_status status = MT_OK;
    for (const struct dirent *entry; entries && status == MT_OK && (entry = readdir(entries));)
        for (int i = 0; i < MT_COUNT(signs_of_a_run); i++)
            if (fnmatch(signs_of_a_run[i], entry->d_name, 0) == 0)
                status = mt_fail(err, MT_BAD_INPUT,
                                 "save_dir: %s holds %s, but no run of mixtrain's: choose another folder",
                                 save_dir, entry->d_name);
    if (entries)
        closedir(entries);
    return status;
}

/* The kernel drops the lock with the process, so none is ever stale. The file is opened for writing
 * because NFS locks no other. */
static mt_status lock(mt_folder *folder, const mt_logger *logger, mt_error *err)
{
    char path[MT_PATH_MAX];
    MT_TRY(mt_path_join(path, folder->path, lock_name, err));
    folder->fd = open(folder->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder->fd < 0)
        return mt_fail_to_write(folder->path, "open", errno, err);
    folder->lock_fd = openat(folder->fd, lock_name, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (folder->lock_fd < 0) {
        const int cause = errno;
        close(folder->fd);
        return mt_fail_to_write(path, "create", cause, err);
    }
    folder->is_locked = true;
    if (flock(folder->lock_fd, LOCK_EX | LOCK_NB) == 0)
        return MT_OK;
    if (errno == EWOULDBLOCK)
        return mt_fail(err, MT_BAD_INPUT,
                       "save_dir: %s is in use by another run: let that end, or choose another folder",
                       folder->path);
    mt_log(logger, "%s: cannot be locked (%s), so see to it that no other run uses it", folder->path,
           strerror(errno));
    return MT_OK;
}

/* Whether `path`, from the folder `from`, leads to another file than the open `fd`. */
static bool is_other_file(int from, const char *path, int fd)
{
    struct stat named;
    struct stat held;
    return fstatat(from, path, &named, 0) == 0 && fstat(fd, &held) == 0 &&
           (named.st_dev != held.st_dev || named.st_ino != held.st_ino);
}

mt_status mt_folder_check_held(const mt_folder *folder, mt_error *err)
{
    struct stat info;
    if ((fstat(folder->fd, &info) == 0 && info.st_nlink == 0) ||
        is_other_file(folder->fd, lock_name, folder->lock_fd))
        return mt_fail(err, MT_IO_ERROR,
                       "save_dir: %s was removed or taken by another run while this one used it: start "
                       "again, in a folder of its own",
                       folder->path);
    return MT_OK;
}

mt_status mt_folder_inspect(mt_folder *folder, const char *save_dir, const mt_logger *logger, mt_error *err)
{
    *folder = (mt_folder){save_dir};
    if (!save_dir)
        return mt_fail(err, MT_BAD_INPUT, "save_dir is empty: name a folder for the run's files");
    return mt_folder_is_ours(save_dir) ? lock(folder, logger, err) : refuse_if_foreign(save_dir, err);
}

static const char *periodic_name(int64_t step, const char *suffix, char name[NAME_BYTES])
{
    snprintf(name, NAME_BYTES, "%s%08lld.safetensors%s", periodic_prefix, (long long)step, suffix);
    return name;
}

mt_status mt_folder_periodic_path(const mt_folder *folder, int64_t step, char path[MT_PATH_MAX],
                                  mt_error *err)
{
    char name[NAME_BYTES];
    return mt_path_join(path, folder->path, periodic_name(step, "", name), err);
}

/* Adds a step to the list of periodic checkpoints, which stays sorted and free of repeats. */
static void note_periodic(mt_folder *folder, int64_t step)
{
    int64_t at = folder->periodic_count;
    while (at > 0 && folder->periodic[at - 1] > step)
        at--;
    if (at > 0 && folder->periodic[at - 1] == step)
        return;
    memmove(folder->periodic + at + 1, folder->periodic + at,
            (size_t)(folder->periodic_count++ - at) * sizeof step);
    folder->periodic[at] = step;
}

/* Lists the folder's periodic checkpoints, and removes those that a killed run left half written. */
static mt_status list_periodic(mt_folder *folder, DIR *entries, int64_t keep, mt_heap *heap, mt_error *err)
{
    int64_t files = 0;
    while (readdir(entries))
        files++;
    rewinddir(entries);
    MT_NEW(heap, folder->periodic, files + keep + 1, err);
    for (const struct dirent *entry; folder->periodic_count < files && (entry = readdir(entries));) {
        char name[NAME_BYTES];
        if (strncmp(entry->d_name, periodic_prefix, strlen(periodic_prefix)) != 0)
            continue;
        int64_t step = strtoll(entry->d_name + strlen(periodic_prefix), NULL, 10);
        if (strcmp(entry->d_name, periodic_name(step, "", name)) == 0)
            note_periodic(folder, step);
        else if (strcmp(entry->d_name, periodic_name(step, MT_PARTIAL_SUFFIX, name)) == 0)
            unlinkat(dirfd(entries), name, 0);
    }
    return MT_OK;
}

/* The kind of file that a run with this configuration writes under `name`, or NULL if it writes none. */
static const mt_file_kind *kind_of(const char *name, const mt_config *c)
{
    static const mt_file_kind args = {"run's " MT_RUN_ARGS, .key = MT_RECORD_KEY};
    static const mt_file_kind table = {"run's log", .start = "step\t"};
    const bool keeps_periodic = c->save_every_steps > 0 && c->keep_checkpoints > 0;
    const struct {
        const char *pattern;
        const mt_file_kind *kind;
    } files[] = {
        {MT_RUN_ARGS, &args},
        {MT_RUN_LOG, &table},
        {MT_RUN_SKIPPED, &table},
        {MT_RUN_CHART, &mt_chart_kind},
        {MT_LATEST_CHECKPOINT, &mt_checkpoint_kind},
        {MT_BEST_CHECKPOINT, &mt_checkpoint_kind},
        {MT_RUN_ALGORITHMS, &mt_algorithm_file_kind},
        {"step-" FOUR_DIGITS FOUR_DIGITS ".safetensors", keeps_periodic ? &mt_checkpoint_kind : NULL},
        {"epoch-" FOUR_DIGITS ".safetensors", c->save_utd > 0 ? &mt_checkpoint_kind : NULL}};
    for (int i = 0; i < MT_COUNT(files); i++)
        if (fnmatch(files[i].pattern, name, 0) == 0)
            return files[i].kind;
    return NULL;
}

static mt_status check_entry(const mt_folder *folder, const char *entry, const mt_config *c,
                             mt_input_files *inputs, mt_error *err)
{
    char path[MT_PATH_MAX];
    struct stat info;
    MT_TRY(mt_path_join(path, folder->path, entry, err));
    if (fnmatch("*" MT_PARTIAL_SUFFIX, entry, 0) == 0) /* a file's check covers its temporary name */
        path[strlen(path) - strlen(MT_PARTIAL_SUFFIX)] = '\0';
    const mt_file_kind *kind = kind_of(mt_path_name(path), c);
    /* A checkpoint or the chart replaces a link and not its target. A folder in the way fails the write. */
    const bool is_there =
        (kind == &mt_checkpoint_kind || kind == &mt_chart_kind ? lstat : stat)(path, &info) == 0;
    if (!kind || (is_there && !S_ISREG(info.st_mode)))
        return MT_OK;
    /* A run may take its settings from its own args.json. */
    const bool is_args = strcmp(mt_path_name(path), MT_RUN_ARGS) == 0;
    return mt_check_overwrite(path, kind, is_args ? &(mt_input_files){0} : inputs, "save_dir", err);
}

mt_status mt_folder_check_files(const mt_folder *folder, const mt_config *config, mt_input_files *inputs,
                                mt_error *err)
{
    DIR *entries = opendir(folder->path);
    mt_status status = MT_OK;
    for (const struct dirent *entry; entries && status == MT_OK && (entry = readdir(entries));)
        status = check_entry(folder, entry->d_name, config, inputs, err);
    if (entries)
        closedir(entries);
    return status;
}

mt_status mt_folder_claim(mt_folder *folder, bool expects_latest, int64_t keep, mt_heap *heap,
                          const mt_logger *logger, mt_error *err)
{
    if (mt_make_folders(folder->path, err) != MT_OK)
        return mt_error_prefix(err, "save_dir");
    if (!folder->is_locked)
        MT_TRY(lock(folder, logger, err));
    MT_TRY(mt_folder_check_held(folder, err));
    if (holds(folder->path, MT_LATEST_CHECKPOINT) != expects_latest ||
        is_other_file(AT_FDCWD, folder->path, folder->fd))
        return mt_fail(
            err, MT_BAD_INPUT,
            "save_dir: another run used %s while this one started: try again, or choose another folder",
            folder->path);
    DIR *entries = opendir(folder->path);
    if (!entries)
        return mt_fail_to_write(folder->path, "list", errno, err);
    mt_status status = list_periodic(folder, entries, keep, heap, err);
    closedir(entries);
    /* A run writes its latest checkpoint before any other, so somebody has removed it. */
    if (status == MT_OK && !expects_latest &&
        (folder->periodic_count > 0 || holds(folder->path, MT_BEST_CHECKPOINT)))
        return mt_fail(err, MT_BAD_INPUT,
                       "save_dir: %s has checkpoints but no " MT_LATEST_CHECKPOINT
                       ": copy one to that name to go on from it, or choose another folder",
                       folder->path);
    return status;
}

void mt_folder_close(mt_folder *folder)
{
    if (folder->is_locked) {
        close(folder->lock_fd);
        close(folder->fd);
    }
    folder->is_locked = false;
}

void mt_folder_prune(mt_folder *folder, int64_t step, int64_t keep)
{
    note_periodic(folder, step);
    /* Checkpoints of later steps exist if the user has gone back. They stay until the run reaches them
     * again. */
    int64_t surplus = -keep;
    for (int64_t i = 0; i < folder->periodic_count; i++)
        surplus += folder->periodic[i] <= step;
    surplus = surplus > 0 ? surplus : 0;
    for (int64_t i = 0; i < surplus; i++) {
        char name[NAME_BYTES];
        unlinkat(folder->fd, periodic_name(folder->periodic[i], "", name), 0);
    }
    folder->periodic_count -= surplus;
    memmove(folder->periodic, folder->periodic + surplus, (size_t)folder->periodic_count * sizeof step);
}
