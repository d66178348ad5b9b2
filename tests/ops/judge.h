/* judge.h - what the suites of both back ends ask of a call. A failure here fails the running test. */
#ifndef MT_TESTS_JUDGE_H
#define MT_TESTS_JUDGE_H

#include "opcheck/runner.h"
#include "ops/reference.h"
#include "selftest/cases.h"

/* Takes every form, in three parts, and stores no hidden values: as far from the CPU's as can be. */
extern const mt_fusion mt_eager_fusion;

/* Opened and seeded. */
void mt_start_check(mt_op_check *check, const mt_case *spec, mt_dtype precision, const mt_fusion *fusion);
/* False for a fused case of which `fusion` takes nothing in that precision. */
bool mt_case_arises(const mt_case *spec, mt_dtype precision, const mt_fusion *fusion);
void mt_start_runner(mt_op_runner *runner, const mt_backend *backend, int threads, const char *instructions,
                     const mt_case *spec);
void mt_run_call(mt_op_runner *runner, const mt_op_check *check, const mt_call *call);

/* Put the reference's results for the image as it is in the shadow. */
void mt_expect(const mt_shadow *shadow, const mt_call *call);
/* The rig's last call gave those results, and changed no other byte of the image. */
void mt_assert_as_expected(const mt_op_runner *runner, const mt_op_check *check, const mt_shadow *shadow,
                           const mt_call *call);
/* The rig's last call gave the very results that `other`, another image, holds. */
void mt_assert_equal_bits(const mt_op_runner *runner, const mt_op_check *check, const mt_call *call,
                          char *other, const char *circumstances);

#endif
