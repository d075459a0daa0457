#!/usr/bin/env bash
# sanitize.sh fuzz|asan|tsan [FLAGS]: builds under sanitizers, in a folder of build/, and runs the
# fuzzers or the tests there. The flags go to test/Fuzz/Targets/run.py or to lit.
set -euo pipefail
source "$(dirname "$0")/environment.sh"

job=$1
shift
llvm=$(sed -n 's/^ROCMLIR_LLVM_ROOT:PATH=//p' "$root/build/CMakeCache.txt")

# build FOLDER SANITIZERS TARGET...
build() {
  folder=$root/build/$1
  [[ -f $folder/build.ninja ]] ||
    cmake -S "$root" -B "$folder" -G Ninja -DPython3_EXECUTABLE="$venv/bin/python" \
      -DROCMLIR_LLVM_ROOT="$llvm" -DROCMLIR_SANITIZE="$2"
  cmake --build "$folder" --parallel "$jobs" --target "${@:3}"
}

# LLVM's inline allocators poison memory that its uninstrumented copies of them then hand out.
# LLVM also replaces a thread's signal stack, which the sanitizer would try to unmap.
export ASAN_OPTIONS=allow_user_poisoning=0:use_sigaltstack=0:abort_on_error=1
export UBSAN_OPTIONS=print_stacktrace=1:halt_on_error=1:abort_on_error=1
# The thread sanitizer cannot see the atomics by which LLVM's libraries order their own accesses.
export TSAN_OPTIONS=ignore_noninstrumented_modules=1

# A test may expect a failure or discard standard error, so reports go to files, and any one fails.
run_tests() {
  local status=0 reports=$folder/reports
  rm -rf "$reports"
  mkdir "$reports"
  ASAN_OPTIONS+=":log_path='$reports/asan'"
  UBSAN_OPTIONS+=":log_path='$reports/asan'"
  TSAN_OPTIONS+=":log_path='$reports/tsan'"
  "$venv/bin/lit" -sv -j "$jobs" "$folder/test" "$@" || status=$?
  ! grep -rH SUMMARY "$reports" && return $status
}

# Python and mlir-runner load our libraries, so every program of a test gets the runtime. Only ours
# are checked for leaks, less xmir-runner: what its input allocates is that program's to free.
preload_address_sanitizer() {
  rm -rf "$folder/options"
  mkdir "$folder/options"
  while read -r program; do
    echo detect_leaks=1 >"$folder/options/$program"
  done < <(find "$folder/bin" "$folder/test/bin" -type f ! -name xmir-runner -printf '%f\n')
  ASAN_OPTIONS+=":verify_asan_link_order=0:detect_leaks=0:include_if_exists='$folder/options/%b'"
  LD_PRELOAD=$(ldd "$folder/bin/rocmlir-opt" | awk '/libclang_rt/ { print $3 }')
  export LD_PRELOAD
}

case $job in
fuzz)
  build asan address,undefined rocmlir-fuzzers
  PATH=$root/build/bin:$llvm/bin:$PATH "$venv/bin/python" -B "$root/test/Fuzz/Targets/run.py" "$folder" \
    --jobs "$jobs" "$@"
  ;;
asan)
  build asan address,undefined all
  preload_address_sanitizer
  run_tests "$@"
  ;;
tsan)
  build tsan thread CApiTests rocmlir-sim-test search-tests
  run_tests --filter 'unit/(CAPI|Search|Sim)/' "$@"
  ;;
esac
