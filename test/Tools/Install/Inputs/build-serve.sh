#!/usr/bin/env bash
# build-serve.sh SOURCE BUILD WORK
set -euo pipefail
cmake --install "$2" --prefix "$3/package" --component library
compiler=$(sed -n 's/^set(CMAKE_C_COMPILER "\(.*\)")/\1/p' "$2"/CMakeFiles/*/CMakeCCompiler.cmake)
cmake -S "$1/examples/serve" -B "$3/build" -G Ninja -DCMAKE_PREFIX_PATH="$3/package" \
  -DCMAKE_C_COMPILER="$compiler" -DCMAKE_C_FLAGS="-O1 -Wall -Wextra -Werror"
cmake --build "$3/build"
rm "$3"/package/lib*/librockCompiler.*
