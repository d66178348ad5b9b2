# MT_CUDA
# -------
# Find a CUDA toolkit and prove that it builds src/cuda/probe.cu, and that the C compiler can link it.
#
# The steps run in order until one sets mt_cuda_problem. A problem is an error if the user asked
# for CUDA; otherwise it is reported, and the build goes on without the CUDA back end.
#
# Gives HAVE_CUDA, MT_HAVE_CUDA, MT_CUDA_ARCHS, MT_CUDA_LIBDIR, NVCC, NVCCFLAGS (the user's),
# CUDA_NVCCFLAGS (the required ones), CUDA_CPPFLAGS, CUDA_LIBDIR, CUDA_LIBS, CUDA_RELEASE (such as
# 13.4; empty without CUDA), and mt_cuda_warning for a toolkit that works but has a known fault.
AC_DEFUN([MT_CUDA], [
AC_REQUIRE([MT_WARNINGS])
AC_ARG_WITH([cuda],
  [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@], [require CUDA 12 or newer, whose compiler is DIR/bin/nvcc])
AS_HELP_STRING([--without-cuda], [build for the CPU only (by default CUDA is used if it is found)])],
  [], [with_cuda=auto])
AC_ARG_WITH([cuda-arch],
  [AS_HELP_STRING([--with-cuda-arch=LIST],
    [GPUs to build machine code for, such as 90 or 86,89 (by default those of 80,86,87,89,90,100,120
     that the toolkit knows); PTX is added for other cards])],
  [], [with_cuda_arch=yes])
AC_ARG_VAR([NVCC], [CUDA compiler command])
AC_ARG_VAR([NVCCFLAGS], [CUDA compiler flags])
: "${NVCCFLAGS=-O3}"

mt_use_pinned="use the pinned toolkit: --with-cuda=\$($srcdir/tools/install-cuda)"
mt_cuda_problem=
mt_cuda_warning=
mt_have_cuda_headers=no
AS_IF([test "$with_cuda" = no], [mt_cuda_problem="--without-cuda was given"])
m4_foreach_w([mt_step], [COMPILER VERSION HEADERS RUNTIME ARCHITECTURES PROOF],
  [AS_IF([test -z "$mt_cuda_problem"], [m4_indir([_MT_CUDA_]mt_step)])
])

AS_IF([test -z "$mt_cuda_problem"], [
  mt_have_cuda=1
  mt_cuda_summary="$mt_cuda_version ($NVCC) for sm $mt_cuda_archs, and PTX"
  AS_CASE([$mt_cuda_version], [12.8 | 12.9 | 13.[[012]]], [
    mt_cuda_warning="nvcc 12.8 to 13.2 can miscompile nested divergent branches, and this is $mt_cuda_version. Run \"trainer selftest\" on the GPU, or $mt_use_pinned"])
], [
  AS_CASE([$with_cuda], [no], [],
    [auto], [AC_MSG_WARN([building for the CPU only: $mt_cuda_problem])],
    [AC_MSG_ERROR([cannot build with CUDA: $mt_cuda_problem])])
  mt_have_cuda=0
  mt_cuda_summary="no: $mt_cuda_problem"
  mt_cuda_archs=
  mt_cuda_version=
  CUDA_LIBS=
])

AC_DEFINE_UNQUOTED([MT_HAVE_CUDA], [$mt_have_cuda], [1 if the CUDA back end is built, else 0.])
AC_DEFINE_UNQUOTED([MT_CUDA_ARCHS], ["$mt_cuda_archs"], [The GPU architectures with machine code.])
AC_DEFINE_UNQUOTED([MT_CUDA_LIBDIR], ["$CUDA_LIBDIR"], [Where the toolkit kept its libraries at build time.])
AC_SUBST([CUDA_CPPFLAGS])
AC_SUBST([CUDA_NVCCFLAGS])
AC_SUBST([CUDA_LIBDIR])
AC_SUBST([CUDA_LIBS])
AC_SUBST([CUDA_RELEASE], [$mt_cuda_version])
AM_CONDITIONAL([HAVE_CUDA], [test "$mt_have_cuda" = 1])
])

AC_DEFUN([_MT_CUDA_COMPILER], [
AS_CASE([$with_cuda],
  [auto | yes], [
    AC_PATH_PROG([NVCC], [nvcc], [],
      [${CUDA_HOME:+$CUDA_HOME/bin:}${CUDA_PATH:+$CUDA_PATH/bin:}$PATH:/usr/local/cuda/bin:/opt/cuda/bin])
    AS_IF([test -z "$NVCC"],
      [mt_cuda_problem="found no nvcc; if a toolkit is installed, pass --with-cuda=DIR, or else $mt_use_pinned"])],
  [AS_IF([test -x "$with_cuda/bin/nvcc"], [NVCC=$(cd "$with_cuda" && pwd)/bin/nvcc],
    [mt_cuda_problem="there is no $with_cuda/bin/nvcc"])])
])

AC_DEFUN([_MT_CUDA_VERSION], [
AC_MSG_CHECKING([the version of $NVCC])
mt_cuda_version=$($NVCC --version 2>&AS_MESSAGE_LOG_FD | sed -n 's/.*release \([[0-9.]]*\).*/\1/p')
AC_MSG_RESULT([${mt_cuda_version:-unknown}])
AS_IF([test -z "$mt_cuda_version"], [mt_cuda_problem="$NVCC does not run"],
  [test "${mt_cuda_version%%.*}" -lt 12],
  [mt_cuda_problem="$NVCC is CUDA $mt_cuda_version, and 12 or newer is needed; pass --with-cuda=DIR for another toolkit, or $mt_use_pinned"])
])

# NVIDIA's installers, its Python wheels, conda and Debian each lay a toolkit out differently, and
# nvcc may be a link or a wrapper. So try both the folder above the real nvcc and the one above the
# name it was found by.
AC_DEFUN([_MT_CUDA_HEADERS], [
AC_MSG_CHECKING([for the CUDA and cuBLASLt headers])
mt_nvcc=$(command -v $NVCC | sed -n '$p')
mt_cuda_roots=
for mt_root in "$(readlink -f "$mt_nvcc")" "$mt_nvcc"; do
  mt_root=$(dirname "$(dirname "$mt_root")")
  mt_cuda_roots="$mt_cuda_roots $mt_root $mt_root/targets/$(uname -m)-linux $mt_root/targets/sbsa-linux"
done
mt_cuda_root=
for mt_root in $mt_cuda_roots; do
  AS_IF([test -f "$mt_root/include/cuda_runtime_api.h" && test -f "$mt_root/include/cublasLt.h"],
    [mt_cuda_root=$mt_root; break])
done
AC_MSG_RESULT([${mt_cuda_root:-no}${mt_cuda_root:+/include}])
AS_IF([test -z "$mt_cuda_root"],
  [mt_cuda_problem="the toolkit of $NVCC lacks cuda_runtime_api.h or cublasLt.h; install its cudart and cuBLAS development packages"],
  [mt_have_cuda_headers=yes
   # Naming /usr/include again would move it ahead of the C++ library's headers and break them.
   AS_CASE([$mt_cuda_root], [/usr | /], [], [CUDA_CPPFLAGS="-isystem $mt_cuda_root/include"])
   AS_IF([test -d "$mt_cuda_root/include/cccl"],
     [CUDA_CPPFLAGS="$CUDA_CPPFLAGS -isystem $mt_cuda_root/include/cccl"])])
])

# cudart is static and cuBLASLt is opened at run time, so the program starts on any machine.
AC_DEFUN([_MT_CUDA_RUNTIME], [
AC_MSG_CHECKING([for libcudart_static.a])
for mt_folder in lib64 lib "lib/$(uname -m)-linux-gnu"; do
  AS_IF([test -f "$mt_cuda_root/$mt_folder/libcudart_static.a"],
    [CUDA_LIBDIR=$mt_cuda_root/$mt_folder; break])
done
AC_MSG_RESULT([${CUDA_LIBDIR:-no}])
AS_IF([test -n "$CUDA_LIBDIR"], [CUDA_LIBS="-L$CUDA_LIBDIR -lcudart_static -lrt -lpthread -ldl"],
  [mt_cuda_problem="there is no libcudart_static.a under $mt_cuda_root"])
])

# The oldest architecture's PTX serves cards between those listed, the newest's serves later ones.
AC_DEFUN([_MT_CUDA_ARCHITECTURES], [
AC_MSG_CHECKING([for GPU architectures])
# bf16 mma and cp.async begin with sm_80.
mt_known=$($NVCC --list-gpu-code | sed 's/^sm_//' | sort -n | awk '$[]1 + 0 >= 80' | tr '\n' ' ')
AS_IF([test "$with_cuda_arch" = yes], [mt_wanted="80 86 87 89 90 100 120"],
  [mt_wanted=$(echo "$with_cuda_arch" | sed 's/sm_//g; s/\.//g' | tr ',; ' '\n\n\n' | sort -u | sort -n)])
mt_cuda_archs=
mt_gencode=
for mt_arch in $mt_wanted; do
  AS_CASE([" $mt_known"], [*" ${mt_arch%[[af]]} "*], [
    mt_cuda_archs="${mt_cuda_archs:+$mt_cuda_archs }$mt_arch"
    mt_gencode="$mt_gencode -gencode arch=compute_$mt_arch,code=sm_$mt_arch"
  ], [
    AS_IF([test "$with_cuda_arch" != yes],
      [AC_MSG_ERROR([--with-cuda-arch: CUDA $mt_cuda_version cannot build the kernels for "$mt_arch"; choose from $mt_known])])
  ])
done
AS_IF([test -z "$mt_cuda_archs"], [AC_MSG_ERROR([--with-cuda-arch: choose at least one of $mt_known])])
for mt_arch in $(printf '%s\n' "${mt_cuda_archs%% *}" "${mt_cuda_archs##* }" | tr -d af | uniq); do
  mt_gencode="$mt_gencode -gencode arch=compute_$mt_arch,code=compute_$mt_arch"
done
AC_MSG_RESULT([$mt_cuda_archs])
])

# Without exceptions and guarded statics, nvcc's objects need no C++ library. The host compiler is
# $CXX if nvcc takes it, and else nvcc's own choice.
AC_DEFUN([_MT_CUDA_PROOF], [
AC_MSG_CHECKING([whether $NVCC builds a kernel that $CC can link])
mt_flags="-std=c++17 -Xcompiler -fno-exceptions,-fno-threadsafe-statics,-ffp-contract=off,-Wall,-Wextra"
mt_flags="$mt_flags,-fPIC,-fvisibility=hidden"
mt_compiled=no
for mt_host in "-ccbin $CXX" ""; do
  mt_command="$NVCC $mt_host $mt_flags $NVCCFLAGS $CUDA_CPPFLAGS -arch=sm_${mt_cuda_archs%% *}"
  mt_command="$mt_command -I$srcdir/src -I$srcdir/include -c $srcdir/src/cuda/probe.cu -o conftest-kernel.o"
  AS_ECHO(["$mt_command"]) >&AS_MESSAGE_LOG_FD
  $mt_command >conftest-kernel.log 2>&1 && mt_compiled=yes
  cat conftest-kernel.log >&AS_MESSAGE_LOG_FD
  test "$mt_compiled" = yes && break
done
AS_IF([test "$mt_compiled" = yes], [
  mt_saved_LIBS=$LIBS
  LIBS="conftest-kernel.o $CUDA_LIBS $LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[int mt_launch_probe(void);]], [[return mt_launch_probe();]])], [],
    [mt_cuda_problem="$CC cannot link what nvcc compiled; config.log has the messages"])
  LIBS=$mt_saved_LIBS
], [grep -i 'unsupported.*version' conftest-kernel.log >/dev/null], [
  mt_cuda_problem="CUDA $mt_cuda_version refuses this version of $CXX; name one that it supports, as in CXX=g++-12, or $mt_use_pinned"
], [
  mt_first_error=$({ grep -i -E 'error|fatal' conftest-kernel.log || cat conftest-kernel.log; } | sed -n 1p)
  mt_cuda_problem="CUDA $mt_cuda_version cannot compile the kernels with $CXX as its host compiler ($mt_first_error); $mt_use_pinned"
])
rm -f conftest-kernel.*
AS_IF([test -z "$mt_cuda_problem"], [AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
CUDA_NVCCFLAGS="$mt_host $mt_flags$mt_gencode"
AS_IF([test "$enable_werror" = yes], [CUDA_NVCCFLAGS="$CUDA_NVCCFLAGS -Werror all-warnings"])
])
