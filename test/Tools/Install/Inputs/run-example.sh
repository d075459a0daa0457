#!/usr/bin/env bash
# run-example.sh SOURCE BUILD [the example's arguments]
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Moved after the install, to show that the package holds no absolute path of its own.
cmake --install "$2" --prefix "$work/first" >&2
mv "$work/first" "$work/package"
for tool in "$2"/bin/rocmlir-*; do
  # The benchmark needs the checkout's Triton kernels, so it is not installed.
  [[ $tool == */rocmlir-bench ]] || "$work/package/bin/${tool##*/}" --version >&2
done

cp -r "$1/examples/bert_layer" "$work/source"
compiler=$(sed -n 's/^set(CMAKE_C_COMPILER "\(.*\)")/\1/p' "$2"/CMakeFiles/*/CMakeCCompiler.cmake)
cmake -S "$work/source" -B "$work/build" -G Ninja -DCMAKE_PREFIX_PATH="$work/package" \
  -DCMAKE_C_COMPILER="$compiler" -DCMAKE_C_FLAGS="-O1 -Wall -Wextra -Werror" >&2
cmake --build "$work/build" >&2
PATH=$work/package/bin "$work/build/bert_layer" "${@:3}"
