#!/usr/bin/env bash
# check-wheel.sh WHEEL PYTHON...: installs the wheel into a fresh environment of each interpreter,
# outside the checkout, and uses it there as a newcomer would.
set -euo pipefail
if (($# < 2)); then
  echo "usage: scripts/check-wheel.sh WHEEL PYTHON..." >&2
  exit 1
fi
root=$(cd "$(dirname "$0")/.." && pwd)
wheel=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH

for python in "${@:2}"; do
  echo "== $("$python" --version)"
  rm -rf "${work:?}"/*
  "$python" -m venv "$work/venv"
  "$work/venv/bin/pip" install -q --disable-pip-version-check "$wheel" numpy onnx onnxruntime
  cp "$root/scripts/use_wheel.py" "$root/benchmarks/encoder.py" "$work"
  (
    cd "$work"
    export PATH=$work/venv/bin:/usr/bin:/bin ROCMLIR_CACHE_DIR=$work/cache
    rocmlir-inspect --self-test
    rocmlir-gen -arch gfx942 -t bf16 -m 8 -n 8 -k 8 -pv | rocmlir-driver -c | rocm-run
    python use_wheel.py
  )
done
