TESTS += tests/cuda/test_machines.py tests/cuda/test_plan.py \
	tests/cuda/test_start_up_check.py tests/cuda/test_tuning.py

if HAVE_GPUSIM
check_PROGRAMS += tests/cuda/test_large_offsets
TESTS += tests/cuda/test_large_offsets
tests_cuda_test_large_offsets_DEPENDENCIES = tests/libsupport.a $(sim_objects)
tests_cuda_test_large_offsets_LDADD = tests/libsupport.a $(sim_ldadd) $(CHECK_LIBS)
tests_cuda_test_large_offsets_LDFLAGS = $(sim_ldflags)
endif
