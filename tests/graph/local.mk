graph_tests = \
	tests/graph/test_arena \
	tests/graph/test_dropout \
	tests/graph/test_fusion \
	tests/graph/test_gradients \
	tests/graph/test_graph \
	tests/graph/test_groups \
	tests/graph/test_occupancy \
	tests/graph/test_rope_vectors
check_PROGRAMS += $(graph_tests)
TESTS += $(graph_tests)

if HAVE_GPUSIM
check_PROGRAMS += tests/graph/test_rope_vectors_sim
TESTS += tests/graph/test_rope_vectors_sim
tests_graph_test_rope_vectors_sim_SOURCES = tests/graph/test_rope_vectors.c
tests_graph_test_rope_vectors_sim_CPPFLAGS = $(AM_CPPFLAGS) -DBACKEND=mt_cuda_backend
tests_graph_test_rope_vectors_sim_DEPENDENCIES = $(sim_suite_objects)
tests_graph_test_rope_vectors_sim_LDADD = $(sim_suite_ldadd)
tests_graph_test_rope_vectors_sim_LDFLAGS = $(sim_ldflags)
endif
