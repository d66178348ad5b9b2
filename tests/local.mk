# The folders here are those of src/, models/ and python/. A Check suite joins check_PROGRAMS and TESTS; the default
# LDADD gives it main() and the library. A Python test runs trainer, and tests/trainer-sim where it is built.

## Programs on the GPU stand-in. Their kernels come before the library, so its own are not linked.

if HAVE_GPUSIM
check_LIBRARIES += tests/libsimguards.a
tests_libsimguards_a_SOURCES = tests/support/sim_checked_once.c tests/support/sim_guards.c
sim_objects = $(cuda_kernels:.cu=.sim.o) $(tests_libsimguards_a_OBJECTS) libmixtrain.a \
	tests/gpusim/libgpusim.a
sim_ldadd = $(sim_objects) $(MT_LIBS) $(GPUSIM_LIBS)
sim_ldflags = $(GPUSIM_LDFLAGS) -Wl,--wrap=mt_cuda_enqueue,--wrap=mt_check_fusion
sim_suite_objects = tests/libsupport.a $(sim_objects)
sim_suite_ldadd = tests/libsupport.a $(sim_ldadd) $(CHECK_LIBS)

check_PROGRAMS += tests/trainer-sim
tests_trainer_sim_SOURCES = $(cli_sources)
tests_trainer_sim_DEPENDENCIES = $(sim_objects)
tests_trainer_sim_LDADD = $(sim_ldadd) $(MPI_LIBS)
tests_trainer_sim_LDFLAGS = $(sim_ldflags)
endif

include tests/reference/local.mk
include tests/base/local.mk
include tests/format/local.mk
include tests/chart/local.mk
include tests/settings/local.mk
include tests/graph/local.mk
include tests/cpu/local.mk
include tests/cuda/local.mk
include tests/opcheck/local.mk
include tests/data/local.mk
include tests/tokenizer/local.mk
include tests/model/local.mk
include tests/checkpoint/local.mk
include tests/runtime/local.mk
include tests/predict/local.mk
include tests/train/local.mk
include tests/selftest/local.mk
include tests/commands/local.mk
include tests/cli/local.mk
include tests/models/local.mk
include tests/python/local.mk
include tests/fuzz/local.mk
include tests/tools/local.mk
