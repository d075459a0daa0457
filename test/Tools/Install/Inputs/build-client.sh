#!/usr/bin/env bash
# build-client.sh BUILD WORK VERSION [CMake's arguments]
# Builds and runs a client that wants VERSION, against the package in WORK/package. The build folder
# is reused, as when a user checks out another release.
set -euo pipefail
client=$(dirname "$0")/client
mkdir -p "$2/source"
cp "$client/CMakeLists.txt" "$2/source"
sed "s/WANTED/$3/g" "$client/replay.cc" > "$2/source/mlir.cpp"
if [[ $# -gt 3 || ! -e $2/build/build.ninja ]]; then
  compiler=$(sed -n 's/^set(CMAKE_CXX_COMPILER "\(.*\)")/\1/p' "$1"/CMakeFiles/*/CMakeCXXCompiler.cmake)
  cmake -S "$2/source" -B "$2/build" -G Ninja -DCMAKE_PREFIX_PATH="$2/package" \
    -DCMAKE_CXX_COMPILER="$compiler" -DCMAKE_CXX_FLAGS="-Wall -Wextra -Werror" \
    -DHIP_LIBRARY="$1/lib/hipsim/libamdhip64.so" "${@:4}"
fi
cmake --build "$2/build"
"$2/build/replay"
