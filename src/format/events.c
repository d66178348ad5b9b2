/* events.c - TFRecord framing around protocol buffers, of which only these fields are needed:
 *
 *   Event    1 wall time, 2 step, 3 file version, 5 Summary, 7 SessionLog
 *   Summary  1 Value, repeated;   Value  1 tag, 2 number;   SessionLog  1 status */
#include "format/events.h"

#include "base/figures.h"
#include "format/bytes.h"
#include "format/crc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { VARINT = 0, EIGHT_BYTES = 1, SIZED = 2, FOUR_BYTES = 5 };
enum { TAG_BYTES = 64, SESSION_START = 1 };

typedef struct message {
    size_t size;
    uint8_t bytes[(MT_MAX_FIGURES + 1) * (TAG_BYTES + 16)];
} message;

static void put(message *m, const void *data, size_t size)
{
    memcpy(m->bytes + m->size, data, size);
    m->size += size;
}

static void put_varint(message *m, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        m->bytes[m->size++] = (uint8_t)(value | 0x80);
    m->bytes[m->size++] = (uint8_t)value;
}

static void put_field(message *m, unsigned number, unsigned type, const void *data, size_t size)
{
    put_varint(m, number << 3 | type);
    if (type == SIZED)
        put_varint(m, size);
    put(m, data, size);
}

/* Appends data and its masked CRC-32C, as a TFRecord has for both its length and its payload. */
static void put_checked(message *record, const void *data, size_t size)
{
    uint32_t crc = mt_crc32c(data, size);
    uint32_t masked = (crc >> 15 | crc << 17) + 0xa282ead8U;
    put(record, data, size);
    put(record, &masked, sizeof masked);
}

static mt_status write_event(const mt_event_file *file, int64_t step, unsigned field, const void *data,
                             size_t size, mt_error *err)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    double seconds = (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
    message event = {0};
    put_field(&event, 1, EIGHT_BYTES, &seconds, sizeof seconds);
    put_varint(&event, 2 << 3 | VARINT);
    put_varint(&event, (uint64_t)step);
    put_field(&event, field, SIZED, data, size);
    message record = {0};
    put_checked(&record, &(uint64_t){event.size}, sizeof(uint64_t));
    put_checked(&record, event.bytes, event.size);
    return mt_file_write_all(file->fd, file->path, record.bytes, record.size, err);
}

mt_status mt_event_file_add(const mt_event_file *file, int64_t step, const char *group, mt_figures figures,
                            mt_error *err)
{
    message summary = {0};
    message value;
    for (size_t i = 0; i < figures.count && i < MT_MAX_FIGURES; i++) {
        if (!mt_has_value(figures.items[i].value))
            continue;
        char tag[TAG_BYTES];
        snprintf(tag, sizeof tag, "%s/%s", group, figures.items[i].name);
        value.size = 0;
        put_field(&value, 1, SIZED, tag, strlen(tag));
        put_field(&value, 2, FOUR_BYTES, &(float){(float)figures.items[i].value}, sizeof(float));
        put_field(&summary, 1, SIZED, value.bytes, value.size);
    }
    return summary.size > 0 ? write_event(file, step, 5, summary.bytes, summary.size, err) : MT_OK;
}

/* TensorBoard reads a folder's files in the order of their names, so a name holds the time and a counter. */
static mt_status create(mt_event_file *file, const char *folder, mt_error *err)
{
    long long now = (long long)time(NULL);
    for (int number = 0; !file->is_open; number++) {
        char name[64];
        snprintf(name, sizeof name, "events.out.tfevents.%010lld.%03d", now, number);
        MT_TRY(mt_path_join(file->path, folder, name, err));
        file->fd = open(file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        file->is_open = file->fd >= 0;
        if (!file->is_open && errno != EEXIST)
            return mt_fail_to_write(file->path, "create", errno, err);
    }
    return MT_OK;
}

mt_status mt_event_file_open(mt_event_file *file, const char *folder, int64_t first_step, mt_error *err)
{
    static const char version[] = "brain.Event:2";
    static const uint8_t session[] = {1 << 3 | VARINT, SESSION_START};
    file->is_open = false;
    MT_TRY(mt_make_folders(folder, err));
    MT_TRY(create(file, folder, err));
    MT_TRY(write_event(file, 0, 3, version, strlen(version), err));
    return write_event(file, first_step, 7, session, sizeof session, err);
}

void mt_event_file_close(mt_event_file *file)
{
    if (file->is_open)
        close(file->fd);
    file->is_open = false;
}
