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

# Where the larger tools go. Outside the checkout, so that build systems do not walk into them.
export SOFIE_TOOLS="${SOFIE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/rules_sofie/tools}"
