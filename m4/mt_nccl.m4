# MT_NCCL
# -------
# Look for nccl.h. NCCL itself is opened at run time, and only by one of several ranks, so it is no dependency.
# Gives HAVE_NCCL, MT_HAVE_NCCL, MT_NCCL_LIBDIR and mt_nccl_summary, and adds to CUDA_CPPFLAGS.
AC_DEFUN([MT_NCCL], [
AC_REQUIRE([MT_CUDA])
AC_ARG_WITH([nccl],
  [AS_HELP_STRING([--with-nccl@<:@=DIR@:>@],
    [require NCCL 2.13 or newer, which several GPUs need, with DIR/include/nccl.h (by default it is used if found)])],
  [], [with_nccl=auto])
mt_nccl_libdir=$CUDA_LIBDIR
AS_CASE([$with_nccl], [auto | yes | no], [], [
  test -f "$with_nccl/include/nccl.h" || AC_MSG_ERROR([there is no $with_nccl/include/nccl.h])
  mt_nccl_libdir=$(cd "$with_nccl" && pwd)/lib
  AS_CASE([$mt_nccl_libdir], [/usr/lib], [], [CUDA_CPPFLAGS="-isystem ${mt_nccl_libdir%/lib}/include $CUDA_CPPFLAGS"])])
mt_have_nccl=0
mt_nccl_needs="it needs CUDA, and nccl.h of NCCL 2.13 or newer (libnccl-dev, or --with-nccl=DIR)"
mt_nccl_summary="no: $mt_nccl_needs"
mt_saved_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$CUDA_CPPFLAGS $CPPFLAGS"
AS_IF([test "$with_nccl" != no && test "$mt_have_cuda" = 1],
  [AC_CHECK_DECL([ncclGetLastError], [mt_have_nccl=1 mt_nccl_summary=yes], [], [[#include <nccl.h>]])])
CPPFLAGS=$mt_saved_CPPFLAGS
AS_CASE([$mt_have_nccl,$with_nccl,$mt_have_cuda,${with_mpi:-no}],
  [0,no,*], [mt_nccl_summary="no: --without-nccl was given"], [1,* | 0,auto,0,* | 0,auto,1,no], [],
  [0,auto,*], [AC_MSG_WARN([building without NCCL, so several ranks can use only CPUs: $mt_nccl_needs])],
  [AC_MSG_ERROR([cannot build with NCCL: $mt_nccl_needs])])
AC_DEFINE_UNQUOTED([MT_HAVE_NCCL], [$mt_have_nccl], [1 if GPUs can exchange gradients through NCCL, else 0.])
AC_DEFINE_UNQUOTED([MT_NCCL_LIBDIR], ["$mt_nccl_libdir"], [Where NCCL's library was at build time.])
AM_CONDITIONAL([HAVE_NCCL], [test "$mt_have_nccl" = 1])
])
