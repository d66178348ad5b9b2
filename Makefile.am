# One non-recursive build, for GNU make. This file holds the flags and the rules; the local.mk
# files included at its end list the sources.

# config.h is included by force, so that no source can test a macro without seeing it.
AM_CPPFLAGS = -D_GNU_SOURCE -include $(top_builddir)/config.h \
	-I$(srcdir)/src -I$(srcdir)/include -I$(srcdir)/models -I$(srcdir)/tests \
	$(JANSSON_CFLAGS) $(DEFLATE_CFLAGS) $(CSV_CFLAGS) $(PNG_CFLAGS) $(JPEG_CFLAGS) $(CUDA_CPPFLAGS)
# Contraction is off so that results do not depend on which products the compiler fuses.
AM_CFLAGS = -std=c11 -pthread -ffp-contract=off $(WARN_CFLAGS) $(SANITIZER_FLAGS) $(CHECK_CFLAGS) $(MPI_CFLAGS)
AM_CXXFLAGS = -std=c++17 -pthread -ffp-contract=off $(WARN_CXXFLAGS) $(SANITIZER_FLAGS) $(CHECK_CFLAGS)

lib_LIBRARIES = libmixtrain.a
libmixtrain_a_SOURCES =
libmixtrain_a_LIBADD =
include_HEADERS = include/mixtrain.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = mixtrain.pc mixtrain-static.pc

bin_PROGRAMS = trainer
trainer_SOURCES =
trainer_LDADD = libmixtrain.a $(CUDA_LIBS) $(MT_LIBS) $(MPI_LIBS)

noinst_LIBRARIES =
noinst_PROGRAMS =
noinst_HEADERS =
EXTRA_PROGRAMS =
BUILT_SOURCES =
CLEANFILES =
PHONY_TARGETS =
.PHONY: $(PHONY_TARGETS)

# The files that match some patterns, named relative to the source folder.
source_files = $(patsubst $(srcdir)/%,%,$(wildcard $(addprefix $(srcdir)/,$(1))))
code_folders = $(foreach top,src models tests,$(top) $(top)/* $(top)/*/*)

## The shared library. It is linked from the archive, so that each object is compiled once.

# Hidden symbols cannot be interposed, so the compiler inlines and calls them as it would in a program.
# Tests are left out, since some of them replace functions of the C library. m4/mt_cuda.m4 has nvcc's flags.
src/%.o models/%.o: private AM_CFLAGS += -fPIC -fvisibility=hidden

soname = libmixtrain.so.$(firstword $(subst ., ,$(VERSION)))
shared_file = libmixtrain.so.$(VERSION)

libmixtrain.so: libmixtrain.a $(srcdir)/src/exports.map
	$(AM_V_GEN)$(CC) -shared $(AM_CFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ -Wl,-soname,$(soname),--gc-sections \
		-Wl,--version-script=$(srcdir)/src/exports.map \
		-Wl,--whole-archive libmixtrain.a -Wl,--no-whole-archive $(CUDA_LIBS) $(MT_LIBS) $(LIBS)
	$(AM_V_at)rm -f $(soname) && $(LN_S) $@ $(soname)
CLEANFILES += libmixtrain.so $(soname)

if HAVE_SHARED
all-local: libmixtrain.so

install-exec-local: libmixtrain.so
	$(MKDIR_P) "$(DESTDIR)$(libdir)"
	$(INSTALL_PROGRAM) libmixtrain.so "$(DESTDIR)$(libdir)/$(shared_file)"
	cd "$(DESTDIR)$(libdir)" && rm -f $(soname) libmixtrain.so && \
		$(LN_S) $(shared_file) $(soname) && $(LN_S) $(soname) libmixtrain.so
endif

PHONY_TARGETS += uninstall-shared-library
uninstall-shared-library:
	for file in libmixtrain.so $(soname) $(shared_file); do rm -f "$(DESTDIR)$(libdir)/$$file"; done

## CUDA

SUFFIXES = .cu
AM_V_NVCC = $(mt_v_NVCC_$(V))
mt_v_NVCC_ = $(mt_v_NVCC_$(AM_DEFAULT_VERBOSITY))
mt_v_NVCC_0 = @echo "  NVCC    " $@;

.cu.o:
	@$(MKDIR_P) $(@D)
	$(AM_V_NVCC)$(NVCC) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(CUDA_NVCCFLAGS) $(NVCCFLAGS) \
		-MMD -MP -MT $@ -MF $(@:.o=.cu.d) -c -o $@ $<

cuda_dependency_files = $(wildcard $(addsuffix /*.cu.d,$(code_folders)))
-include $(cuda_dependency_files)
MOSTLYCLEANFILES = $(cuda_dependency_files) $(cuda_dependency_files:.cu.d=.o)

## Model settings

model_settings = $(call source_files,models/*/*.json)

install-data-local:
	for file in $(model_settings); do \
		$(MKDIR_P) "$(DESTDIR)$(pkgdatadir)/$${file%/*}" && \
		$(INSTALL_DATA) "$(srcdir)/$$file" "$(DESTDIR)$(pkgdatadir)/$$file" || exit; \
	done

uninstall-local: uninstall-shared-library
	for file in $(model_settings); do rm -f "$(DESTDIR)$(pkgdatadir)/$$file"; done

## Tests. A test passes with status 0 and skips with 77.

check_PROGRAMS =
check_LIBRARIES = tests/libsupport.a
tests_libsupport_a_SOURCES = tests/support/run_settings.c tests/support/run_settings.h \
	tests/support/processes.c tests/support/scratch.c tests/support/scratch.h tests/support/suite.c tests/support/suite.h
# What a program links unless it says otherwise: right for a Check suite.
LDADD = tests/libsupport.a libmixtrain.a $(CUDA_LIBS) $(MT_LIBS) $(CHECK_LIBS)

TESTS =
TEST_EXTENSIONS = .sh .py
AM_TESTS_ENVIRONMENT = export MT_SOURCE_DIR='$(abs_top_srcdir)' MT_BUILD_DIR='$(abs_top_builddir)' \
	MT_CC='$(CC)' PYTHONPATH='$(abs_top_srcdir)/tests/support' \
	PYTHONDONTWRITEBYTECODE=1 XDG_CACHE_HOME=/dev/null;
SH_LOG_COMPILER = bash
if HAVE_PYTHON
PY_LOG_COMPILER = $(PYTHON)
else
PY_LOG_COMPILER = $(SHELL) -c 'echo "$$0 needs python3"; exit 77'
endif

# Build all that `make check` would, and run nothing.
PHONY_TARGETS += test-programs
test-programs: config.h $(BUILT_SOURCES)
	$(MAKE) $(AM_MAKEFLAGS) all-am $(check_LIBRARIES) $(check_PROGRAMS)

if !HAVE_CHECK
# Through a variable, Automake adds to its own rule instead of dropping it.
automake_check = check-am
$(automake_check) test-programs: explain-missing-check
PHONY_TARGETS += explain-missing-check
explain-missing-check:
	@echo "The tests need the Check library. Install it, then run configure again." >&2
	@echo "On Debian or Ubuntu: apt-get install check pkg-config" >&2
	@exit 1
endif

## Distribution. Patterns, so that the tarball is the same whatever configure found.

EXTRA_DIST = .ci/run .clang-format .clang-tidy pyproject.toml src/exports.map tools $(model_settings) \
	$(call source_files,*.md NEWS LICENSE* Dockerfile .dockerignore docs tests/fixtures tests/*/data) \
	$(call source_files,python/*.py python/*/*.py python/*/*/*.py python/*/py.typed) \
	$(call source_files,$(foreach kind,h cu cuh def py sh md json txt,$(addsuffix /*.$(kind),$(code_folders))))

# Automake copies a listed folder whole, from the build folder too, so what was built there is removed.
dist-hook:
	chmod -R u+w "$(distdir)"
	find "$(distdir)" \( -name __pycache__ -o -name .deps -o -name .dirstamp -o -name '*.o' \) \
		-prune -exec rm -r {} +
	cd "$(distdir)" && rm -f $(check_PROGRAMS) $(EXTRA_PROGRAMS)

include src/local.mk
include models/local.mk
include tools/local.mk
include tests/local.mk
if HAVE_GPUSIM
include tests/gpusim/local.mk
include tests/sass/local.mk
endif
