/* judge.h - the checks that the suites of both back ends make on a call. A failure here fails the running
 * test. */
#ifndef MT_TESTS_JUDGE_H
#define MT_TESTS_JUDGE_H

#include "opcheck/runner.h"
#include "reference/reference.h"
#include "selftest/cases.h"

/* A fusion that differs from the CPU's as far as it can: it takes every form, sums in three parts, and
 * stores no hidden values. */
extern const mt_fusion mt_eager_fusion;

/* Open and seed an op check. */
void mt_start_check(mt_op_check *check, const mt_case *spec, mt_dtype precision, const mt_fusion *fusion);
/* False for a fused case of which `fusion` takes nothing in that precision. */
bool mt_case_arises(const mt_case *spec, mt_dtype precision, const mt_fusion *fusion);
void mt_start_runner(mt_op_runner *runner, const mt_backend *backend, int threads, const char *instructions,
                     const mt_case *spec);
void mt_run_call(mt_op_runner *runner, const mt_op_check *check, const mt_call *call);

/* Run the call's reference on the host copy as it is now, and leave the results in the shadow. */
void mt_expect(const mt_shadow *shadow, const mt_call *call);
/* Assert that the runner's last call gave the shadow's results, and changed no other byte of the arena. */
void mt_assert_as_expected(const mt_op_runner *runner, const mt_op_check *check, const mt_shadow *shadow,
                           const mt_call *call);
/* Assert that the runner's last call gave, bit for bit, the results in `other`, another copy of the arena. */
void mt_assert_equal_bits(const mt_op_runner *runner, const mt_op_check *check, const mt_call *call,
                          char *other, const char *circumstances);

#endif
