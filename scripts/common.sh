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

# unpack GROUP: unpacks that group's packages into build/packages without installing them, which
# would start their services or replace the machine's own. Tests skip what cannot be had.
unpack() {
    local folder="$project/build/packages" name package names
    command -v apt-get >/dev/null || return 0
    read -ra names -d '' < <(sed -n "s/^$1://p" "$project/scripts/packages.txt") || true
    for name in "${names[@]}"; do
        [ ! -e "$folder/have-$name" ] || continue
        mkdir -p "$folder"
        apt-cache show "$name" >/dev/null 2>&1 || as_root apt-get update -qq || true
        # A kernel's package only points to the one with the image.
        package=$(apt-cache depends "$name" | awk '/Depends: linux-image/ { print $2 }') || true
        echo "Unpacking $name" >&2
        if (cd "$folder" && apt-get download -qq "${package:-$name}" 2>/dev/null &&
            dpkg -x "${package:-$name}"_*.deb unpacked && rm "${package:-$name}"_*.deb); then
            touch "$folder/have-$name"
        else
            echo "Could not fetch $name" >&2
        fi
    done
}
