#include "cli/result.h"

#include <unistd.h>

/* On a terminal a large size or count of operations gets a unit. Elsewhere a program may be reading, so every
 * value is a plain number. */
static void print_value(const mt_figure *f, bool is_terminal)
{
    if (is_terminal && strstr(f->name, "bytes") && f->value >= 0.1 * (1 << 20))
        printf("%.1f MiB\n", f->value / (1 << 20));
    else if (is_terminal && strstr(f->name, "flops") && f->value >= 1e8)
        printf("%.2f GFLOP\n", f->value / 1e9);
    else
        printf(f->value == floor(f->value) && fabs(f->value) < 1e18 ? "%.0f\n" : "%.6g\n", f->value);
}

static void print_table(const char *device, mt_figures figures)
{
    if (device)
        printf("%-24s%s\n", "device", device);
    int width = 23;
    for (size_t i = 0; i < figures.count; i++)
        width = (int)mt_max(width, (int64_t)strlen(figures.items[i].name));
    for (const mt_figure *f = figures.items; f < figures.items + figures.count; f++) {
        printf("%-*s ", width, f->name);
        print_value(f, isatty(STDOUT_FILENO));
    }
}

mt_status mt_print_result(mt_invocation *call, mt_status status, mt_error *err)
{
    const mt_figures figures = mt_figures_of(&call->figures);
    int failed = 0;
    if (status == MT_OK && !mt_option(call, "json")) {
        print_table(call->device, figures);
        if (call->more_text && fflush(stdout) == 0)
            fprintf(isatty(STDOUT_FILENO) ? stdout : stderr, "\n%s", call->more_text);
    } else if (status == MT_OK && !call->json) {
        call->json = json_pack("{s:s*}", "device", call->device);
        for (const mt_figure *f = figures.items; f < figures.items + figures.count; f++)
            failed |= json_object_set_new(call->json, f->name, mt_json_number(f->value, 9));
        if (call->more_json)
            failed |= json_object_update(call->json, call->more_json);
    }
    if (failed)
        return mt_fail(err, MT_NO_MEMORY, "out of host memory for the result");
    /* A failed write shows when main flushes the stream. */
    if (call->json && json_dumpf(call->json, stdout, JSON_REAL_PRECISION(9)) == 0)
        putchar('\n');
    return status;
}
