TESTS += tests/cuda/test_machines.py tests/cuda/test_plan.py tests/cuda/test_tuning.py tests/cuda/test_mixer_sizes.py \
	tests/cuda/test_cards.py tests/cuda/test_gpu_ranks.py

if HAVE_GPUSIM
check_PROGRAMS += tests/cuda/test_cuda tests/cuda/test_large_offsets
TESTS += tests/cuda/test_cuda tests/cuda/test_large_offsets
tests_cuda_test_cuda_DEPENDENCIES = $(sim_suite_objects)
tests_cuda_test_cuda_LDADD = $(sim_suite_ldadd)
tests_cuda_test_cuda_LDFLAGS = $(sim_ldflags)
tests_cuda_test_large_offsets_DEPENDENCIES = $(sim_suite_objects)
tests_cuda_test_large_offsets_LDADD = $(sim_suite_ldadd)
tests_cuda_test_large_offsets_LDFLAGS = $(sim_ldflags)

check_PROGRAMS += tests/cuda/test_exchange
TESTS += tests/cuda/test_exchange
tests_cuda_test_exchange_DEPENDENCIES = $(sim_suite_objects)
tests_cuda_test_exchange_LDADD = $(sim_suite_ldadd)
tests_cuda_test_exchange_LDFLAGS = $(sim_ldflags) -Wl,--wrap=mt_seconds
endif
