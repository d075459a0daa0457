#!/usr/bin/env bash
# build-deb.sh BUILD OUT: packs a finished build as OUT/rocmlir_VERSION_ARCH.deb. The product goes
# under /opt/rocmlir, where CMake finds it; its commands and Python package are linked from /usr.
set -euo pipefail
umask 022
build=$(realpath "$1")
out=$(realpath -m "$2")
prefix=/opt/rocmlir
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tree=$work/debian/rocmlir

DESTDIR=$tree cmake --install "$build" --prefix $prefix --strip >/dev/null
mkdir -p "$tree/DEBIAN" "$tree/usr/bin" "$out"
for tool in "$tree$prefix"/bin/*; do
  ln -s "${tool#"$tree"}" "$tree/usr/bin/"
done
if [[ -d $tree$prefix/python ]]; then
  mkdir -p "$tree/usr/lib/python3/dist-packages"
  echo $prefix/python >"$tree/usr/lib/python3/dist-packages/rocmlir.pth"
  printf '#!/bin/sh\nexec /usr/bin/python3 -m rocmlir.tune "$@"\n' >"$tree/usr/bin/rocmlir-tune"
  chmod +x "$tree/usr/bin/rocmlir-tune"
  # Python writes its bytecode beside the sources, where dpkg would leave it behind.
  printf '#!/bin/sh\nrm -rf %s/python/rocmlir/__pycache__\n' $prefix >"$tree/DEBIAN/prerm"
  chmod +x "$tree/DEBIAN/prerm"
fi

version=$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build/CMakeCache.txt")
architecture=$(dpkg --print-architecture)
touch "$work/debian/control"
mapfile -d '' binaries < <(find "$tree$prefix" -type f -print0 | xargs -0 grep -lZP -m1 '^\x7fELF')
libraries=$(cd "$work" && dpkg-shlibdeps -O --warnings=0 --ignore-missing-info "${binaries[@]}")
cat >"$tree/DEBIAN/control" <<EOF
Package: rocmlir
Version: $version
Architecture: $architecture
Maintainer: The rocmlir maintainers
Section: devel
Priority: optional
Installed-Size: $(du -sk "$tree" | cut -f1)
Depends: ${libraries#shlibs:Depends=}, libmlir-22-dev
Suggests: python3-numpy
Description: kernel compiler for GEMM and attention on AMD Instinct GPUs
 The compiler, its runtime, a simulator of gfx90a, gfx942 and gfx950, the
 library for graph compilers, and the Python package.
EOF

name=rocmlir_${version}_$architecture.deb
dpkg-deb --root-owner-group -Zzstd --build "$tree" "$work/$name" >/dev/null
cp "$work/$name" "$out/.$name"
mv "$out/.$name" "$out/$name"
echo "$out/$name"
