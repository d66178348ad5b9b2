# The ops, on every back end. The cases are those of src/selftest.
ops_tests = \
	tests/ops/test_arena \
	tests/ops/test_base \
	tests/ops/test_cpu \
	tests/ops/test_dropout \
	tests/ops/test_fusion \
	tests/ops/test_gradients \
	tests/ops/test_graph \
	tests/ops/test_rope_vectors \
	tests/ops/test_selftest
check_PROGRAMS += $(ops_tests)
TESTS += $(ops_tests)

tests_libsupport_a_SOURCES += tests/ops/judge.c tests/ops/reference.c tests/ops/reference_fused.c \
	tests/ops/reference_losses.c tests/ops/reference_random.c

if HAVE_GPUSIM
check_PROGRAMS += tests/ops/test_cuda tests/ops/test_rope_vectors_sim
TESTS += tests/ops/test_cuda tests/ops/test_rope_vectors_sim tests/ops/test_selftest_command.sh
tests_ops_test_cuda_DEPENDENCIES = tests/libsupport.a $(sim_objects)
tests_ops_test_cuda_LDADD = tests/libsupport.a $(sim_ldadd) $(CHECK_LIBS)
tests_ops_test_cuda_LDFLAGS = $(sim_ldflags)
tests_ops_test_rope_vectors_sim_SOURCES = tests/ops/test_rope_vectors.c
tests_ops_test_rope_vectors_sim_CPPFLAGS = $(AM_CPPFLAGS) -DBACKEND=mt_cuda_backend
tests_ops_test_rope_vectors_sim_DEPENDENCIES = tests/libsupport.a $(sim_objects)
tests_ops_test_rope_vectors_sim_LDADD = tests/libsupport.a $(sim_ldadd) $(CHECK_LIBS)
tests_ops_test_rope_vectors_sim_LDFLAGS = $(sim_ldflags)
endif
