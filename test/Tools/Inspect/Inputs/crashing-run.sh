#!/bin/sh
# rocmlir-run for the first problem of the self-test, and a crash for the others.
if grep -q 133x201 "$(dirname "$1")/k.mlir"; then
  exec rocmlir-run "$@"
fi
echo "cannot use '/home/somebody/lib/library.so'" >&2
kill -SEGV $$
