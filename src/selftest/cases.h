/* cases.h - small graphs that between them reach every kernel and every form of GEMM. */
#ifndef MT_SELFTEST_CASES_H
#define MT_SELFTEST_CASES_H

#include "opcheck/case.h"

extern const mt_case mt_cases[];
extern const int mt_case_count;

#endif
