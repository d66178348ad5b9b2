/* suite.c - run one Check suite, each test in a process and a scratch folder of its own.
 *
 * Check's variables apply: CK_RUN_CASE picks a case, CK_VERBOSITY=verbose lists the passes, and
 * CK_FORK=no keeps the tests in one process for a debugger. */
#include "support/suite.h"

#include "support/scratch.h"

#include <stdio.h>
#include <stdlib.h>

void mt_assert_failure(mt_status got, const mt_error *err, mt_status wanted, const char *words,
                       const char *file, int line)
{
    ck_assert_msg(got != MT_OK, "%s:%d: succeeded, but should fail with \"%s\"", file, line, words);
    ck_assert_msg(got == wanted && err->status == wanted, "%s:%d: status %d, not %d: %s", file, line, got,
                  wanted, err->message);
    ck_assert_msg(strstr(err->message, words), "%s:%d: no \"%s\" in: %s", file, line, words, err->message);
}

void mt_report_skipped(int cases, const char *reason)
{
    printf("Skipped: %d (%s)\n", cases, reason);
    fflush(stdout); /* or each test's process would inherit the line, and print it again */
}

int main(void)
{
    /* Only to end a hang: sanitizers on a busy machine are many times slower. Read by tcase_create. */
    setenv("CK_DEFAULT_TIMEOUT", "300", 0);
    /* No file can be under it, so the user's algorithm cache is neither read nor written. */
    setenv("XDG_CACHE_HOME", "/dev/null", 1);
    if (!mt_scratch_begin()) {
        perror("cannot create a scratch folder in TMPDIR");
        return EXIT_FAILURE;
    }
    SRunner *runner = srunner_create(mt_test_suite());
    srunner_run_all(runner, CK_ENV);
    int run = srunner_ntests_run(runner);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    mt_scratch_end();

    enum { EXIT_SKIPPED = 77 };
    if (run == 0)
        return EXIT_SKIPPED;
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
