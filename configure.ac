AC_PREREQ([2.69])
dnl include/mixtrain.h has the version too, and tests/tools/test_abi.py checks that they agree.
AC_INIT([mixtrain], [0.2.0])
AC_CONFIG_SRCDIR([include/mixtrain.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
: "${ARFLAGS=cr}"
AC_SUBST([ARFLAGS])
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_LN_S
AC_SYS_LARGEFILE

MT_CXX17
MT_WARNINGS
MT_SANITIZERS
MT_X86
MT_RUNTIME_LIBRARIES
MT_IMAGE_LIBRARIES
MT_MPI
MT_CUDA
MT_NCCL
MT_SHARED_LIBRARY
MT_TEST_TOOLS
MT_CUOBJDUMP

AC_CONFIG_FILES([Makefile mixtrain.pc mixtrain-static.pc])
AC_OUTPUT

AC_MSG_NOTICE([

  $PACKAGE_STRING
    prefix            $prefix
    compiler          $CC $CFLAGS
    CUDA              $mt_cuda_summary
    PNG files         $mt_png_summary
    JPEG files        $mt_jpeg_summary
    MPI               $with_mpi
    NCCL              $mt_nccl_summary
    AVX2 and AVX-512  $mt_cv_x86
    AVX512-BF16       $mt_cv_x86_bf16
    shared library    $mt_shared_summary
    sanitizers        $enable_sanitizers
    make check        $mt_check_summary
    GPU stand-in      $mt_gpusim_summary
    SASS tests        $mt_sass_summary
])
AS_IF([test -n "$mt_cuda_warning"], [AC_MSG_WARN([$mt_cuda_warning])])
