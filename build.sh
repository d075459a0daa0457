#!/usr/bin/env bash
# Installs what is missing and builds into build/. Then `demo` runs the main job, `test` every
# test, and `lint` the format, lint and type checks. `deb` and `wheel` leave a package in dist/.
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

install_debian_packages
install_python_packages
[[ -f $root/build/build.ninja ]] ||
  cmake -S "$root" -B "$root/build" -G Ninja -DPython3_EXECUTABLE="$venv/bin/python"
cmake --build "$root/build" --parallel "$jobs"

case $command in
demo) "$venv/bin/python" "$root/e2e/demo.py" "$root/build/bin" ;;
test) cmake --build "$root/build" --target check-rocmlir ;;
lint) "$venv/bin/python" "$root/scripts/lint.py" --cache "$cache/lint" ;;
deb) "$root/scripts/build-deb.sh" "$root/build" "$root/dist" ;;
wheel) "$venv/bin/pip" wheel --no-deps --wheel-dir "$root/dist" "$root" ;;
fuzz | asan | tsan) "$root/scripts/sanitize.sh" "$@" ;;
esac
