# The GPU stand-in. A program runs on it by linking X.sim.o for each X.cu, then libgpusim.a and
# $(GPUSIM_LIBS), with $(GPUSIM_LDFLAGS). It must not be stripped.

check_LIBRARIES += tests/gpusim/libgpusim.a
tests_gpusim_libgpusim_a_SOURCES = \
	tests/gpusim/access.c tests/gpusim/allocation.c tests/gpusim/async_copy.c tests/gpusim/block.c \
	tests/gpusim/capture.c tests/gpusim/card.c tests/gpusim/control.c tests/gpusim/copy.c \
	tests/gpusim/environment.c tests/gpusim/error_text.c tests/gpusim/event.c tests/gpusim/fiber.c \
	tests/gpusim/graph.c tests/gpusim/handle.c tests/gpusim/hooks.c tests/gpusim/kernel.c \
	tests/gpusim/lt_algorithm.c tests/gpusim/lt_descriptor.c tests/gpusim/lt_library.c \
	tests/gpusim/lt_matmul.c tests/gpusim/lt_multiply.c tests/gpusim/shared.c tests/gpusim/stream.c \
	tests/gpusim/symbols.c tests/gpusim/tensor_core.c tests/gpusim/warp.c
# ThreadSanitizer cannot follow the fibers. It still sees the lock and the copies.
tests_gpusim_libgpusim_a_CFLAGS = $(AM_CFLAGS) -fno-sanitize=thread -fno-lto

GPUSIM_LDFLAGS = -pthread -Wl,--wrap=dlopen,--wrap=dlsym,--wrap=dlclose,--wrap=dlerror
GPUSIM_LIBS = -lstdc++ -ldl -lm

# These come last, to override the user's. hooks.h explains the sanitizers. The two kinds of hoisting
# would load shared memory that the source does not, and so show races that are not there.
GPUSIM_KERNEL_FLAGS = -x c++ -std=c++17 -include $(srcdir)/tests/gpusim/prelude.h \
	-O2 -fno-lto -fno-exceptions -fno-strict-aliasing -fno-math-errno -fno-stack-protector \
	-fno-tree-loop-im -fno-hoist-adjacent-loads -Wno-unknown-pragmas \
	-fno-sanitize=address -fsanitize=thread,alignment,bounds -fno-sanitize-recover=all \
	--param=tsan-instrument-func-entry-exit=0

%.sim.o: %.cu
	@$(MKDIR_P) $(@D)
	$(AM_V_GEN)$(CXX) $(DEFS) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(CPPFLAGS) $(AM_CXXFLAGS) $(CXXFLAGS) \
		$(GPUSIM_KERNEL_FLAGS) -MMD -MP -MT $@ -MF $(@:.o=.d) -c -o $@ $<

gpusim_dependency_files = $(wildcard $(addsuffix /*.sim.d,$(code_folders)))
-include $(gpusim_dependency_files)
CLEANFILES += $(gpusim_dependency_files) $(gpusim_dependency_files:.d=.o)
