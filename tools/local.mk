# Targets that hand a script the build's own program or flags. No ordinary build runs them.

PHONY_TARGETS += bundle kernel-limits

# Like trainer, but it looks for its libraries beside itself first.
EXTRA_PROGRAMS += trainer-relocatable
trainer_relocatable_SOURCES = $(trainer_SOURCES)
trainer_relocatable_LDADD = $(trainer_LDADD)
trainer_relocatable_LDFLAGS = -Wl,-rpath,'$$ORIGIN/lib'
CLEANFILES += trainer-relocatable$(EXEEXT) $(distdir)-bundle.tar.gz

# Where Diffusion Planner's parity cases may be. `make bundle UPSTREAM=` leaves them out.
UPSTREAM = $(srcdir)/../shared

if HAVE_SASS
bundled_counter = tests/sass/count-step$(EXEEXT)
endif

bundle: trainer-relocatable$(EXEEXT) $(bundled_counter)
	CUDA_RELEASE=$(CUDA_RELEASE) COUNTER=$(bundled_counter) \
		$(srcdir)/tools/bundle trainer-relocatable$(EXEEXT) $(distdir)-bundle '$(UPSTREAM)'

if HAVE_CUDA
kernel-limits: $(cuda_kernels:.cu=.o)
	$(PYTHON) -B $(srcdir)/tools/kernel-limits '$(CUOBJDUMP)' $(cuda_kernels:.cu=.o)
else
kernel-limits:
	@echo "This build has no CUDA, so there are no kernels to measure." >&2; exit 1
endif

# Built with the tests, so that it stays whole.
check_PROGRAMS += tools/benchmark/checkpoint
tools_benchmark_checkpoint_LDADD = $(trainer_LDADD)
