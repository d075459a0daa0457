#!/usr/bin/env bash
# build-wheel.sh OUT: one portable build, packed as a manylinux wheel and as an archive for C and C++.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
umask 022
out=$(realpath -m "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
platform=manylinux_2_28_x86_64

install_conda_toolchain
CMAKE_BUILD_PARALLEL_LEVEL=$jobs python -m pip wheel --no-deps --wheel-dir "$work/plain" "$root" \
  -Cwheel.py-api=cp310 -Ccmake.define.ROCMLIR_EVERY_PYTHON=ON \
  -Ccmake.define.ROCMLIR_PORTABLE=ON -Ccmake.define.ROCMLIR_LLVM_ROOT="$toolchain"
# This fails if anything needs a newer symbol than the platform has.
auditwheel repair --only-plat --plat $platform --zip-compression-level 9 -w "$work/out" \
  "$work"/plain/*.whl

name=rocmlir-$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$root/build-wheel/CMakeCache.txt")-$platform
for component in library tools; do
  cmake --install "$root/build-wheel" --prefix "$work/$name" --component $component --strip >/dev/null
done
tar -C "$work" --owner=0 --group=0 -czf "$work/out/$name.tar.gz" "$name"

mkdir -p "$out"
for file in "$work"/out/*; do
  cp "$file" "$out/.partial"
  mv "$out/.partial" "$out/${file##*/}"
  echo "$out/${file##*/}"
done
