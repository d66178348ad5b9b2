# MT_TEST_TOOLS
# -------------
# Look for what only `make check` needs, so nothing missing here stops a build.
# Gives HAVE_CHECK, HAVE_GPUSIM, CHECK_CFLAGS, CHECK_LIBS, PYTHON and HAVE_PYTHON.
AC_DEFUN([MT_TEST_TOOLS], [
AC_REQUIRE([MT_CXX17])
AC_REQUIRE([MT_CUDA])

mt_check_summary=yes
MT_FIND_LIBRARY([CHECK], [check], [check.h], [suite_create("probe")], [-lcheck -lm -lrt -lpthread],
  [mt_check_summary="no: install Check and pkg-config"])
AM_CONDITIONAL([HAVE_CHECK], [test "$mt_check_summary" = yes])

AC_ARG_VAR([PYTHON], [Python 3, for the tests written in it])
AC_CHECK_PROGS([PYTHON], [python3])
AM_CONDITIONAL([HAVE_PYTHON], [test -n "$PYTHON"])

# The stand-in watches kernels through instrumentation options that only GCC has.
AC_LANG_PUSH([C++])
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#if !defined __GNUC__ || defined __clang__
#error "another compiler"
#endif
]])], [mt_cxx_is_gcc=$mt_cv_cxx17], [mt_cxx_is_gcc=no])
AC_LANG_POP([C++])
AS_IF([test "$mt_have_cuda_headers" != yes], [mt_gpusim_summary="no: it needs the CUDA headers"],
  [test "$mt_cxx_is_gcc" != yes], [mt_gpusim_summary="no: it needs CXX to be a g++ with C++17"],
  [mt_gpusim_summary=yes])
AM_CONDITIONAL([HAVE_GPUSIM], [test "$mt_gpusim_summary" = yes])
])
