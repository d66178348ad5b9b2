# A Check suite joins check_PROGRAMS and TESTS; the default LDADD gives it main() and the library.

## Programs on the GPU stand-in. Their kernels come before the library, so its own are not linked.

if HAVE_GPUSIM
check_LIBRARIES += tests/libsimguards.a
tests_libsimguards_a_SOURCES = tests/support/sim_guards.c
sim_objects = $(cuda_kernels:.cu=.sim.o) $(tests_libsimguards_a_OBJECTS) libmixtrain.a \
	tests/gpusim/libgpusim.a
sim_ldadd = $(sim_objects) $(MT_LIBS) $(GPUSIM_LIBS)
sim_ldflags = $(GPUSIM_LDFLAGS) -Wl,--wrap=mt_cuda_enqueue

check_PROGRAMS += tests/trainer-sim
tests_trainer_sim_SOURCES = $(cli_sources)
tests_trainer_sim_DEPENDENCIES = $(sim_objects)
tests_trainer_sim_LDADD = $(sim_ldadd)
tests_trainer_sim_LDFLAGS = $(sim_ldflags)
endif

include tests/cuda/local.mk
include tests/fuzz/local.mk
include tests/model/local.mk
include tests/promise/local.mk
include tests/ops/local.mk
include tests/program/local.mk
include tests/tokenizer/local.mk
include tests/tools/local.mk
