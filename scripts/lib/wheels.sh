# Installs oneAPI runtimes from Intel's wheels, outside the checkout. Source environment.sh first,
# and enter the environment.

# Prints the folder of the Python environment that a requirements file describes, and creates it
# first if need be. Its vendors/ folder names the CPU device, for OCL_ICD_VENDORS.
urr_ensure_wheels() {
  local file=$1 prefix
  prefix=$urr_cache/$(basename "$file" .txt)-$(sha256sum <"$file" | cut -c1-12)
  (
    flock 9
    [[ -e $prefix/.urr-complete ]] && exit
    echo "urr: creating $prefix from ${file#"$urr_root"/} (once)" >&2
    rm -rf "$prefix"
    python -m venv "$prefix" &&
      "$prefix/bin/pip" install --quiet --no-compile --no-cache-dir --disable-pip-version-check \
        --requirement "$file" >&2 &&
      mkdir "$prefix/vendors" &&
      echo "$prefix/lib/libintelocl.so" >"$prefix/vendors/intel.icd" &&
      touch "$prefix/.urr-complete"
  ) 9>"$prefix.lock" || return
  echo "$prefix"
}
