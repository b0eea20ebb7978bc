# shellcheck shell=sh
# Sourced from the repository's root. `use_venv [EXTRAS]` installs this checkout into .venv and puts that on PATH.
use_venv() {
  [ -x .venv/bin/pip ] || python3 -m venv .venv
  # A copy of pyproject.toml records what is installed, so that later runs need no network.
  if ! cmp -s pyproject.toml ".venv/installed-${1:-base}"; then
    .venv/bin/pip install --quiet --editable ".${1:+[$1]}"
    cp pyproject.toml ".venv/installed-${1:-base}"
  fi
  PATH=$PWD/.venv/bin:$PATH
}
