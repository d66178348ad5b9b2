/* suite.h - the main() of every Check program. A test file only defines mt_test_suite. */
#ifndef MT_TESTS_SUITE_H
#define MT_TESTS_SUITE_H

#include "mixtrain.h"

#include <check.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

Suite *mt_test_suite(void);

/* Call this from mt_test_suite for the cases that it leaves out because something is absent or they are slow.
 * It prints "Skipped: CASES (REASON)", which tools/check adds to its total. */
void mt_report_skipped(int cases, const char *reason);

/* Fail unless `call` gives MT_OK. `err` is the mt_error that it fills. */
#define mt_assert_ok(call, err)                                            \
    do {                                                                   \
        mt_status asserted_ = (call);                                      \
        ck_assert_msg(asserted_ == MT_OK, "%s: %s", #call, (err).message); \
    } while (0)

/* Fail unless `call` gives `status`, and a message that holds `words`. */
#define mt_assert_fails(call, err, status, words) \
    mt_assert_failure(call, &(err), status, words, __FILE__, __LINE__)
void mt_assert_failure(mt_status got, const mt_error *err, mt_status wanted, const char *words,
                       const char *file, int line);

#ifdef __cplusplus
}
#endif
#endif
