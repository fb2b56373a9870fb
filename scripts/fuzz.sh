#!/bin/sh
# fuzz.sh BUILD FOLDER SECONDS TARGET...
# Runs each libFuzzer target from FOLDER/seeds, and stops at the first finding, which goes to FOLDER/findings.
set -eu
build=$1 folder=$2 seconds=$3
shift 3

# A refused allocation must become our own error. The other settings save time.
export ASAN_OPTIONS="allocator_may_return_null=1:quarantine_size_mb=32:malloc_context_size=0:${ASAN_OPTIONS:-}"
export UBSAN_OPTIONS="print_stacktrace=1:${UBSAN_OPTIONS:-}"
for target in "$@"; do
  mkdir -p "$folder/corpus/$target" "$folder/findings"
  # With this much code, the entropic schedule would take half of the time. The sanitizers' fixed addresses
  # clash with the randomisation of newer kernels.
  setarch -R "$build/fuzz_$target" -max_total_time="$seconds" -max_len=8192 -timeout=100 -rss_limit_mb=4000 \
    -entropic=0 -print_funcs=0 -print_final_stats=1 -artifact_prefix="$folder/findings/$target-" \
    "$folder/corpus/$target" "$folder/seeds/$target"
done
