# Creates and enters conda environments outside the checkout. Source this file from bash.

urr_root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
urr_cache=${URR_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/urr}

# Prints the folder for an environment file. The name follows the package list, so a changed
# list gets a new environment and checkouts with the same list share one.
urr_environment_prefix() {
  local name digest
  name=$(sed -n 's/^name: *//p' "$1")
  digest=$(grep -E '^ *- ' "$1" | sha256sum | cut -c1-12)
  echo "$urr_cache/$name-$digest"
}

urr_install_packages() {
  local file=$1 prefix=$2
  if command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --prefix "$prefix" --file "$file"
  elif command -v mamba >/dev/null; then
    mamba env create --yes --quiet --prefix "$prefix" --file "$file"
  elif command -v conda >/dev/null; then
    conda env create --quiet --prefix "$prefix" --file "$file"
  else
    echo "urr: the set-up needs micromamba, mamba or conda on PATH, and found none." >&2
    echo "urr: micromamba is a single file; see" \
      "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
    return 1
  fi
}

# Prints the folder of the environment that a file describes, and creates it first if need be.
urr_ensure_environment() {
  local file=$1 prefix
  prefix=$(urr_environment_prefix "$file")
  if [[ ! -e $prefix/.urr-complete ]]; then
    mkdir -p "$urr_cache" || return
    (
      flock 9
      [[ -e $prefix/.urr-complete ]] && exit
      echo "urr: creating $prefix from ${file#"$urr_root"/} (once; a few minutes)" >&2
      rm -rf "$prefix"
      urr_install_packages "$file" "$prefix" >&2 && touch "$prefix/.urr-complete"
    ) 9>"$prefix.lock" || return
  fi
  echo "$prefix"
}

# Sets the variables that building and running need. conda's own activation is not used: it
# makes icpx the default compiler, and what icpx builds needs Intel's libraries to start.
urr_enter_environment() {
  URR_PREFIX=$(urr_ensure_environment "$urr_root/environment.yml") || return
  export URR_PREFIX
  export PATH="$URR_PREFIX/bin:$PATH"
  export CCACHE_DIR=${CCACHE_DIR:-$urr_cache/ccache}
  export CCACHE_BASEDIR=$urr_root
  export CCACHE_NOHASHDIR=1
  export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
  export PYTHONDONTWRITEBYTECODE=1
}

# Points SYCL programs at the environment's runtime and CPU device.
urr_select_runtime() {
  export LD_LIBRARY_PATH="$URR_PREFIX/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
  export OCL_ICD_VENDORS="$URR_PREFIX/etc/OpenCL/vendors"
}
