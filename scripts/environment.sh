# Sourced by build.sh and the scripts it calls: where things are, and how to install what is missing.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/rocmlir
toolchain=$cache/toolchain
venv=${ROCMLIR_VENV:-$cache/venv}
jobs=${ROCMLIR_JOBS:-$(nproc)}

list_missing_debian_packages() {
  local package
  while read -r package; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      echo "$package"
  done <"$root/scripts/debian-packages.txt"
}

# Prints `debian` or `conda`. A build folder keeps the one that it was made with.
choose_toolchain() {
  if [[ -n ${ROCMLIR_TOOLCHAIN:-} ]]; then
    echo "$ROCMLIR_TOOLCHAIN"
  elif grep -qs "^ROCMLIR_PORTABLE:BOOL=ON" "$root/build/CMakeCache.txt"; then
    echo conda
  elif [[ -z $(list_missing_debian_packages) ]]; then
    echo debian
  elif grep -qs '^PRETTY_NAME="Debian GNU/Linux 12' /etc/os-release &&
    { ((EUID == 0)) || sudo -n true 2>/dev/null; }; then
    echo debian
  else
    echo conda
  fi
}

install_debian_packages() {
  local missing sudo=()
  mapfile -t missing < <(list_missing_debian_packages)
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}"
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    "${missing[@]}"
}

# Prints a Python that can run py-rattler: the system's, or one from the user's conda.
find_python_for_rattler() {
  local conda
  if python3 -c 'import pip, sys; assert sys.version_info >= (3, 10)' 2>/dev/null; then
    echo python3
  elif conda=$(type -P micromamba mamba conda | head -n 1) && [[ -n $conda ]]; then
    [[ -x $cache/python/bin/pip ]] ||
      "$conda" create -q -y -p "$cache/python" --override-channels -c conda-forge python=3.12 pip >&2
    echo "$cache/python/bin/python"
  else
    echo "The toolchain needs micromamba, conda, or Python 3.10 or later with pip." >&2
    return 1
  fi
}

# Leaves the toolchain's programs first on the path.
install_conda_toolchain() {
  local python
  if ! cmp -s "$root/scripts/conda-packages.txt" "$toolchain/conda-packages.txt"; then
    python=$(find_python_for_rattler)
    "$python" -m pip install -q --disable-pip-version-check --upgrade --target "$cache/rattler" \
      "$(grep ^py-rattler "$root/requirements.txt")"
    PYTHONPATH=$cache/rattler "$python" "$root/scripts/toolchain.py" "$toolchain"
  fi
  PATH=$toolchain/bin:$PATH
}

install_python_packages() {
  cmp -s "$root/requirements.txt" "$venv/requirements.txt" && return
  echo "Installing requirements.txt into $venv"
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  "$venv/bin/pip" install -q --disable-pip-version-check -r "$root/requirements.txt"
  cp "$root/requirements.txt" "$venv/requirements.txt"
}

# For test/Tools/Python. PyPI's PyTorch brings gigabytes of CUDA, so this is conda-forge's.
install_torch() {
  local version prefix pip wanted=$root/test/Tools/Python/Inputs/requirements-torch.txt
  version=$("$venv/bin/python" -c 'import sys; print(*sys.version_info[:2], sep=".")')
  prefix=$cache/torch-$version
  pip=("$prefix/bin/python" -m pip install -q --disable-pip-version-check --root-user-action=ignore)
  "$venv/bin/python" "$root/scripts/toolchain.py" "$prefix" "python $version.*" pip \
    "pytorch ==2.13.0 cpu_generic*" || return
  cmp -s "$wanted" "$prefix/requirements.txt" && return
  "${pip[@]}" -r "$wanted" &&
    "${pip[@]}" --upgrade --no-warn-conflicts --target "$prefix/transformers-4" \
      "$(grep ^transformers "$root/benchmarks/requirements-models.txt")" &&
    cp "$wanted" "$prefix/requirements.txt"
}
