#include "cli/selftest.h"

#include "selftest/selftest.h"

#include <stdio.h>

static const char *precision_of(const mt_check *check)
{
    return check->precision == MT_BF16 ? "bf16" : "fp32";
}

/* Flushed, so that the last row before a hang or a crash is not lost in a pipe. */
static void print_row(void *unused, const mt_check *check)
{
    (void)unused;
    printf("%-38s %-9s %8.1e %8.1e  %s%s\n", check->name, precision_of(check), check->error, check->limit,
           check->passed ? "ok" : "FAILED: ", check->note);
    fflush(stdout);
}

static void print_string(const char *text)
{
    putchar('"');
    for (; *text; text++) {
        if (*text == '"' || *text == '\\' || (unsigned char)*text < ' ')
            printf("\\u%04x", (unsigned)*text);
        else
            putchar(*text);
    }
    putchar('"');
}

static void print_item(void *listener, const mt_check *check)
{
    const mt_selftest *test = listener;
    char error[32] = "null";
    if (isfinite(check->error))
        snprintf(error, sizeof error, "%.3g", check->error);
    printf("%s{\"name\": ", test->passed + test->failed > 1 ? ", " : "");
    print_string(check->name);
    printf(", \"precision\": \"%s\", \"error\": %s, \"limit\": %g, \"passed\": %s, \"note\": ",
           precision_of(check), error, check->limit, check->passed ? "true" : "false");
    print_string(check->note);
    putchar('}');
}

mt_status mt_selftest_command(const mt_arguments *a, mt_display *display, mt_error *err)
{
    mt_selftest test = {.on_check = a->json ? print_item : print_row, .listener = &test};
    MT_TRY(mt_selftest_choose(&test, a->settings, (mt_logger){mt_display_notice, display}, err));
    if (a->json) {
        printf("{\"device\": ");
        print_string(test.device);
        printf(", \"checks\": [");
    } else {
        printf("%-38s %-9s %8s %8s  %s\n", "check", "precision", "error", "limit", "result");
    }
    mt_selftest_kernels(&test);
    mt_selftest_steps(&test);
    printf(a->json ? "], \"passed\": %d, \"failed\": %d}\n" : "%d passed, %d failed\n", test.passed,
           test.failed);
    fflush(stdout);
    if (test.failed > 0)
        return mt_fail(err, MT_DEVICE_ERROR, "%d of %d checks failed on %s: do not trust training on it",
                       test.failed, test.passed + test.failed, test.device);
    return MT_OK;
}
