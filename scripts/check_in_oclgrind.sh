#!/bin/sh
# Runs `COMMAND devices --check OPTIONS...` in Oclgrind, and fails if that reports a race or a stray access.
set -eu

command=$1
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' INT TERM

# The `oclgrind` wrapper cannot reach a loader that is opened at run time, so Oclgrind becomes the loader's one driver.
dpkg -L oclgrind | grep 'liboclgrind-rt-icd\.so$' >"$work/oclgrind.icd"
status=0
# The emulated tensor cores need more than OpenCL promises. This is what CUDA allows.
export OCLGRIND_LOCAL_MEM_SIZE=49152
OCL_ICD_VENDORS=$work OCLGRIND_DATA_RACES=1 OCLGRIND_CHECK_API=1 OCLGRIND_LOG=$work/log XDG_CACHE_HOME=$work \
  TENSORGRAFT_TENSOR_CORES=emulate "$command" devices --check --device opencl "$@" || status=$?
if [ -s "$work/log" ]; then
  cat "$work/log" >&2
  exit 1
fi
exit $status
