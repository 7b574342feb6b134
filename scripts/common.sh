# shellcheck shell=bash
# Sourced by the scripts beside it. Their messages go to standard error, as some print a result.
set -euo pipefail
shopt -s inherit_errexit

repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export ALLCLEAR_CACHE=${ALLCLEAR_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/allclear}
cd "$repository"

say() { printf '%s\n' "$*" >&2; }

die() {
  say "$@"
  exit 1
}

has_program() { PATH=$PATH:/usr/sbin:/sbin command -v "$1" >/dev/null; }

is_debian_family() { [[ -f /etc/debian_version ]] && has_program apt-get; }

# cached NAME COMMAND...: prints the cache folder NAME, filled by `COMMAND... FOLDER` if need be.
# Python environments cannot be moved once made, so a marker tells a whole one from a broken one.
cached() {
  local folder=$ALLCLEAR_CACHE/$1
  shift
  mkdir -p "$ALLCLEAR_CACHE"
  {
    flock 9
    if [[ ! -e $folder/.complete ]]; then
      rm -rf "$folder"
      "$@" "$folder" >&2 9>&- || return
      touch "$folder/.complete"
    fi
  } 9>"$folder.lock"
  echo "$folder"
}

# unpack_packages PACKAGE... FOLDER: puts what this machine lacks of them under FOLDER/usr, and installs nothing.
# `cached` tests this function's status, which turns off `set -e` inside it.
unpack_packages() {
  local target=${*: -1}
  unpack_with_settings "$@" && rm -rf "${target:?}/etc"
}

# Likewise, and keeps their files for /etc under FOLDER/etc.
unpack_with_settings() {
  local target=${*: -1} wanted=("${@:1:$#-1}") packages archive folder
  is_debian_family || die "These come from Debian's or Ubuntu's packages: ${wanted[*]}"
  say "Unpacking ${wanted[*]} into $target"
  mkdir -p "$target"/{archives,usr}
  apt-cache show "$1" &>/dev/null || scripts/as-root apt-get -qq update
  cd "$target" || return
  packages=$(apt-get --simulate --no-install-recommends install "${wanted[@]}" | awk '$1 == "Inst" { print $2 }') || return
  (cd archives && xargs -r apt-get -qq download <<<"$packages") || return
  shopt -s nullglob
  for archive in archives/*.deb; do dpkg -x "$archive" . || return; done
  for folder in bin sbin lib; do
    if [[ -d $folder && ! -L $folder ]]; then cp -a "$folder" usr/; fi
  done
  rm -rf archives bin sbin lib var
}
