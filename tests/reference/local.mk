# Every op in float64, and the judge that holds a back end to it. Any suite may use them.
tests_libsupport_a_SOURCES += tests/reference/judge.c tests/reference/reference.c tests/reference/reference_adaln.c \
	tests/reference/reference_decoding.c \
	tests/reference/reference_fused.c tests/reference/reference_losses.c tests/reference/reference_random.c
