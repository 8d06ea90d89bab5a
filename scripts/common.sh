# shellcheck shell=bash
# Shared by the scripts: installing packages and building.

project=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# need GROUP...: installs what is missing of those groups in packages.txt.
need() {
    local group package wanted=() missing=()
    for group; do
        read -ra wanted -d '' < <(sed -n "s/^$group://p" "$project/scripts/packages.txt") || true
        for package in "${wanted[@]}"; do
            dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
                missing+=("$package")
        done
    done
    [ ${#missing[@]} -gt 0 ] || return 0

    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu. Install your system's equivalents of:" >&2
        echo "  ${missing[*]}" >&2
        return 0
    fi
    echo "Installing ${missing[*]}" >&2
    if ! { as_root apt-get update -qq &&
        as_root env DEBIAN_FRONTEND=noninteractive \
            apt-get install -qq -y --no-install-recommends "${missing[@]}"; } >&2 </dev/null; then
        echo "Could not install them. As root, run: apt-get install ${missing[*]}" >&2
        return 1
    fi
}

# build NAME [MESON OPTION]...: builds in build/NAME, and says nothing unless it fails.
build() {
    local folder="$project/build/$1" log
    shift
    if [ ! -e "$folder/build.ninja" ]; then
        echo "Building in ${folder#"$project"/}" >&2
        log=$(meson setup "$folder" "$project" "$@" 2>&1) || { echo "$log" >&2; return 1; }
    fi
    log=$(ninja -C "$folder" 2>&1) || { echo "$log" >&2; return 1; }
}

build_release() {
    build release -Dbuildtype=release -Doptimization=2 -Db_lto=true -Dtests=disabled
}
