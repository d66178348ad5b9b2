# A Check suite joins check_PROGRAMS and TESTS; the default LDADD gives it main() and the library.

include tests/ops/local.mk
include tests/program/local.mk
