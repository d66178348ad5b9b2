# The GPU stand-in. A program runs on it by linking X.sim.o for each X.cu, then libgpusim.a and
# $(GPUSIM_LIBS), with $(GPUSIM_LDFLAGS). It must not be stripped.

check_LIBRARIES += tests/gpusim/libgpusim.a
tests_gpusim_libgpusim_a_SOURCES = \
	tests/gpusim/access.c tests/gpusim/allocation.c tests/gpusim/async_copy.c tests/gpusim/block.c \
	tests/gpusim/capture.c tests/gpusim/card.c tests/gpusim/control.c tests/gpusim/copy.c \
	tests/gpusim/environment.c tests/gpusim/error_text.c tests/gpusim/event.c tests/gpusim/fiber.c \
	tests/gpusim/graph.c tests/gpusim/grid.c tests/gpusim/handle.c tests/gpusim/hooks.c tests/gpusim/kernel.c \
	tests/gpusim/loader.c tests/gpusim/lt_algorithm.c tests/gpusim/lt_descriptor.c tests/gpusim/lt_library.c \
	tests/gpusim/lt_matmul.c tests/gpusim/lt_multiply.c tests/gpusim/race.c tests/gpusim/shared.c \
	tests/gpusim/stream.c tests/gpusim/source_executor.c tests/gpusim/symbols.c tests/gpusim/tensor_core.c \
	tests/gpusim/warp.c
if HAVE_NCCL
tests_gpusim_libgpusim_a_SOURCES += tests/gpusim/nccl_calls.c tests/gpusim/nccl_mail.c
endif
# ThreadSanitizer cannot follow the fibers. It still sees the lock and the copies.
tests_gpusim_libgpusim_a_CFLAGS = $(AM_CFLAGS) -fno-sanitize=thread -fno-lto

# `override` hides the name from Automake, which would look for a program called GPUSIM.
override GPUSIM_LDFLAGS = -pthread -Wl,--wrap=dlopen,--wrap=dlsym,--wrap=dlclose,--wrap=dlerror
GPUSIM_LIBS = -lstdc++ -ldl -lm

# hooks.h explains the sanitizers. The two kinds of hoisting would load shared memory that the source
# does not, and so show races that are not there.
gpusim_instrumentation = -fno-sanitize=address -fsanitize=thread,alignment,bounds \
	-fno-sanitize-recover=all --param=tsan-instrument-func-entry-exit=0 \
	-fno-tree-loop-im -fno-hoist-adjacent-loads

# These come last, to override the user's. clang-tidy does not know GCC's options.
GPUSIM_KERNEL_FLAGS = -x c++ -std=c++17 -include $(srcdir)/tests/gpusim/prelude.h -O2 -fno-lto \
	-fno-exceptions -fno-strict-aliasing -fno-math-errno -Wno-unknown-pragmas \
	$(if $(findstring tidy-as-compiler,$(CXX)),,$(gpusim_instrumentation))

%.sim.o: %.cu
	@$(MKDIR_P) $(@D)
	$(AM_V_GEN)$(CXX) $(DEFS) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(CPPFLAGS) \
		$(AM_CXXFLAGS) $(CXXFLAGS) $(GPUSIM_KERNEL_FLAGS) -MMD -MP -MT $@ -MF $(@:.o=.d) -c -o $@ $<

gpusim_dependency_files = $(wildcard $(addsuffix /*.sim.d,$(code_folders)))
-include $(gpusim_dependency_files)
CLEANFILES += $(gpusim_dependency_files) $(gpusim_dependency_files:.d=.o)

check_PROGRAMS += tests/gpusim/tests/test_gpusim
TESTS += tests/gpusim/tests/test_gpusim
gpusim_test_kernels = tests/gpusim/tests/launch_test.cu tests/gpusim/tests/memory_test.cu \
	tests/gpusim/tests/sync_test.cu tests/gpusim/tests/tensor_core_test.cu
gpusim_test_objects = $(gpusim_test_kernels:.cu=.sim.o) tests/gpusim/libgpusim.a tests/libsupport.a
tests_gpusim_tests_test_gpusim_SOURCES = tests/gpusim/tests/capture_test.c tests/gpusim/tests/cards_test.c \
	tests/gpusim/tests/control_test.c tests/gpusim/tests/harness.c tests/gpusim/tests/matmul_test.c \
	tests/gpusim/tests/race_test.c tests/gpusim/tests/real_library_test.c tests/gpusim/tests/stream_test.c
if HAVE_NCCL
tests_gpusim_tests_test_gpusim_SOURCES += tests/gpusim/tests/nccl_test.c
endif
tests_gpusim_tests_test_gpusim_CPPFLAGS = $(AM_CPPFLAGS) -DCUDA_LIBDIR='"$(CUDA_LIBDIR)"'
tests_gpusim_tests_test_gpusim_DEPENDENCIES = $(gpusim_test_objects)
tests_gpusim_tests_test_gpusim_LDADD = $(gpusim_test_objects) $(CHECK_LIBS) $(GPUSIM_LIBS)
tests_gpusim_tests_test_gpusim_LDFLAGS = $(GPUSIM_LDFLAGS)
