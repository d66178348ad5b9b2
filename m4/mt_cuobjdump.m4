# MT_CUOBJDUMP
# ------------
# Look for NVIDIA's disassembler, with which the tests read nvcc's machine code. The toolkit's own comes
# first, since a newer one may not read its objects; then PATH, then where tools/check installs it.
# Gives CUOBJDUMP, SASS_ARCHS (the built architectures that tests/sass interprets) and HAVE_SASS.
AC_DEFUN([MT_CUOBJDUMP], [
AC_REQUIRE([MT_TEST_TOOLS])
AC_ARG_VAR([CUOBJDUMP], [CUDA disassembler, for the tests of the machine code])
AC_PATH_PROG([CUOBJDUMP], [cuobjdump], [cuobjdump],
  [${mt_nvcc:+$(dirname "$(readlink -f "$mt_nvcc")"):}$PATH:$(cd "$srcdir" && pwd)/build/cuobjdump/nvidia/cu13/bin])
SASS_ARCHS=
for mt_arch in $mt_cuda_archs; do
  AS_CASE([$mt_arch], [89 | 90], [SASS_ARCHS="${SASS_ARCHS:+$SASS_ARCHS }$mt_arch"])
done
AC_SUBST([SASS_ARCHS])
AS_IF([test "$mt_gpusim_summary" != yes], [mt_sass_summary="no: they need the GPU stand-in"],
  [test -z "$SASS_ARCHS"], [mt_sass_summary="no: they need --with-cuda-arch to include 89 or 90"],
  [test "${mt_cuda_version%%.*}" -lt 13], [mt_sass_summary="no: they are written for the code of CUDA 13"],
  [test -z "$PYTHON"], [mt_sass_summary="no: they need python3"],
  [! command -v "$CUOBJDUMP" >/dev/null], [mt_sass_summary="no: they need cuobjdump, which tools/check installs"],
  [mt_sass_summary=yes])
AM_CONDITIONAL([HAVE_SASS], [test "$mt_sass_summary" = yes])
])
