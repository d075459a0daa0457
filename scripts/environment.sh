# Sourced by build.sh and .ci/run: where things are, and how to install what is missing.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/rocmlir
venv=${ROCMLIR_VENV:-$cache/venv}
jobs=${ROCMLIR_JOBS:-$(nproc)}

install_debian_packages() {
  local package missing=() sudo=()
  if ! command -v dpkg-query >/dev/null; then
    echo "Not a Debian system: install the equivalents of scripts/debian-packages.txt yourself." >&2
    return
  fi
  while read -r package; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done <"$root/scripts/debian-packages.txt"
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}"
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    "${missing[@]}"
}

install_python_packages() {
  cmp -s "$root/requirements.txt" "$venv/requirements.txt" && return
  echo "Installing requirements.txt into $venv"
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  "$venv/bin/pip" install -q --disable-pip-version-check -r "$root/requirements.txt"
  cp "$root/requirements.txt" "$venv/requirements.txt"
}
