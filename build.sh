#!/usr/bin/env bash
# Installs what is missing and builds into build/. Then `demo` runs the main job, `test` every
# test, and `lint` the format, lint and type checks. `deb` and `wheel` leave packages in dist/.
# `fuzz`, `asan` and `tsan` run under sanitizers, as docs/testing.md describes.
set -euo pipefail
source "$(dirname "$0")/scripts/environment.sh"

command=${1:-build}
case $command in
build | demo | test | lint | deb | wheel | fuzz | asan | tsan) ;;
*)
  echo "usage: ./build.sh [demo|test|lint|deb|wheel|fuzz|asan|tsan]" >&2
  [[ $command == -h || $command == --help ]]
  exit
  ;;
esac

[[ $command != wheel ]] || exec "$root/scripts/build-wheel.sh" "$root/dist"

settings=(-DPython3_EXECUTABLE="$venv/bin/python")
case $(choose_toolchain):$command in
debian:*) install_debian_packages ;;
conda:build | conda:demo | conda:test)
  install_conda_toolchain
  settings+=(-DROCMLIR_PORTABLE=ON -DROCMLIR_LLVM_ROOT="$toolchain")
  ;;
conda:*)
  echo "./build.sh $command needs Debian 12 and the packages of scripts/debian-packages.txt" >&2
  exit 1
  ;;
*)
  echo "ROCMLIR_TOOLCHAIN must be debian or conda, not '$ROCMLIR_TOOLCHAIN'" >&2
  exit 1
  ;;
esac
install_python_packages
[[ -f $root/build/build.ninja ]] || cmake -S "$root" -B "$root/build" -G Ninja "${settings[@]}"
cmake --build "$root/build" --parallel "$jobs"

case $command in
demo) "$venv/bin/python" "$root/e2e/demo.py" "$root/build/bin" ;;
test)
  [[ -n ${ROCMLIR_TORCH_PYTHON:-} ]] || install_torch ||
    echo "PyTorch could not be installed, so its tests are left out." >&2
  cmake --build "$root/build" --target check-rocmlir
  ;;
lint) "$venv/bin/python" "$root/scripts/lint.py" --cache "$cache/lint" ;;
deb) "$root/scripts/build-deb.sh" "$root/build" "$root/dist" ;;
fuzz | asan | tsan) "$root/scripts/sanitize.sh" "$@" ;;
esac
