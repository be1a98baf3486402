# Fetches the Level Zero and HIP headers, which conda-forge does not package, from Debian's
# packages. Nothing is installed on the system, so it needs no root. Source environment.sh first.

urr_header_packages=(libze-dev libamdhip64-dev)

# Unpacks one package's headers under a prefix, with package lists of its own.
urr_unpack_headers() {
  local package=$1 prefix=$2
  local apt=(apt-get -qq -o "Dir::State::Lists=$prefix/apt/lists" -o "Dir::Cache=$prefix/apt"
    -o "APT::Sandbox::User=$(id -un)")
  command -v apt-get >/dev/null && command -v dpkg-deb >/dev/null || return
  if [[ ! -d $prefix/apt ]]; then
    mkdir -p "$prefix/apt/lists/partial" && "${apt[@]}" update || return
  fi
  (cd "$prefix/apt" && "${apt[@]}" download "$package" &&
    dpkg-deb --fsys-tarfile "$package"_*.deb | tar -x -C "$prefix" ./usr/include)
}

# Prints the prefix that holds the headers. Each package is tried once; CMake leaves out the backend
# of one that is found neither there nor on the system.
urr_ensure_headers() {
  local prefix=$urr_cache/headers package
  mkdir -p "$prefix" || return
  (
    flock 9
    for package in "${urr_header_packages[@]}"; do
      [[ -e $prefix/$package.tried ]] && continue
      urr_unpack_headers "$package" "$prefix" >&2 ||
        echo "urr: could not fetch Debian's $package; remove $prefix to try again" >&2
      touch "$prefix/$package.tried"
    done
    rm -rf "$prefix/apt"
  ) 9>"$prefix.lock"
  echo "$prefix/usr"
}
