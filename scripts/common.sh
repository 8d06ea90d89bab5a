# shellcheck shell=bash
# Shared by the scripts: installing packages and building.

project=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# packages GROUP...: prints the packages of those groups in packages.txt.
packages() {
    local group
    for group; do sed -n "s/^$group://p" "$project/scripts/packages.txt"; done
}

# What to install on a system without apt. `build` prints it if it fails or leaves a part out.
advice=

# advise_for_dnf: names the missing packages. Nobody has tested their list, so it installs nothing.
advise_for_dnf() {
    local package missing=()
    for package in $(packages dnf); do
        rpm -q --whatprovides "$package" >/dev/null 2>&1 && continue
        if [[ $package = *\(* ]]; then missing+=("'$package'"); else missing+=("$package"); fi
    done
    [ ${#missing[@]} = 0 ] || advice="Some packages are missing. As root, run:
  dnf install --setopt=strict=0 ${missing[*]}
On RHEL and its rebuilds, some are in the repositories CRB (PowerTools in version 8) and EPEL.
These package names are untested; see docs/building.md."
}

# need_without_apt GROUP...: the user may have the software from elsewhere, so this never fails.
need_without_apt() {
    local group equivalents
    for group; do
        equivalents="This is not Debian or Ubuntu. Install your system's equivalents of:
  $(packages "$group" | tr -d '\n' | cut -c 2-)"
        if [ "$group" != build ]; then
            echo "$equivalents" >&2
        elif command -v dnf >/dev/null; then
            advise_for_dnf
        else
            advice=$equivalents
        fi
    done
}

# need GROUP...: installs what is missing of those groups in packages.txt.
need() {
    local package missing=()
    if ! command -v apt-get >/dev/null; then
        need_without_apt "$@"
        return
    fi
    for package in $(packages "$@"); do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0

    echo "Installing ${missing[*]}" >&2
    if ! { as_root apt-get update -qq &&
        as_root env DEBIAN_FRONTEND=noninteractive \
            apt-get install -qq -y --no-install-recommends "${missing[@]}"; } >&2 </dev/null; then
        echo "Could not install them. As root, run: apt-get install ${missing[*]}" >&2
        return 1
    fi
}

# report_left_out FOLDER: says which parts that build lacks, unless it has said just that before.
report_left_out() {
    local notes
    notes=$(sed -n 's/^#define WITHOUT_[A-Z]* "\(..*\)"$/Note: \1./p' \
        "$1/packaging/parts/left_out.h")
    [ "$notes" != "$(cat "$1/reported" 2>/dev/null)" ] || return 0
    echo "$notes" >"$1/reported"
    [ -z "$notes" ] || printf '%s\n' "$notes" ${advice:+"$advice"} \
        "To build again after you install something, first remove ${1#"$project"/}." >&2
}

# build NAME [MESON OPTION]...: builds in build/NAME. It is silent unless it fails or omits a part.
build() {
    local folder="$project/build/$1" log
    shift
    [ -e "$folder/build.ninja" ] || echo "Building in ${folder#"$project"/}" >&2
    if { [ -e "$folder/build.ninja" ] || log=$(meson setup "$folder" "$project" "$@" 2>&1); } &&
        log=$(ninja -C "$folder" 2>&1); then
        report_left_out "$folder"
    else
        printf '%s\n' "$log" ${advice:+"$advice"} >&2
        return 1
    fi
}

build_release() {
    build release -Dbuildtype=release -Doptimization=2 -Db_lto=true -Dtests=disabled
}

# unpack GROUP: unpacks that group's packages into build/packages without installing them, which
# would start their services or replace the machine's own. Tests skip what cannot be had.
unpack() {
    local folder="$project/build/packages" name package
    command -v apt-get >/dev/null || return 0
    for name in $(packages "$1"); do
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

# private_apt FOLDER ARCHITECTURE COMMAND...: runs apt-get or apt-cache on package lists in FOLDER,
# which are for that Debian architecture and include source packages. It needs no root, and the
# machine's own lists stay as they are.
private_apt() {
    local folder=$1 architecture=$2 program=$3
    shift 3
    local options=(-oAPT::Architecture="$architecture" -oAPT::Architectures="$architecture"
        -oAPT::Sandbox::User="$(id -un)" -oDebug::NoLocking=true -oDir::Cache="$folder"
        -oDir::State::Lists="$folder/lists" -oDir::State::status="$folder/status"
        -oDir::Etc::SourceParts="$folder/sources" -oDir::Etc::SourceList="$folder/sources.list")
    if [ ! -e "$folder/status" ]; then
        mkdir -p "$folder/lists/partial" "$folder/sources"
        touch "$folder/sources.list"
        # The machine's own repositories, each with its source packages too.
        local file copy
        for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
            copy="$folder/sources/${file##*/}"
            [ ! -e "$file" ] || sed -E -e '/^deb-src\s/d' -e 's/^Types:.*/Types: deb deb-src/' \
                -e 's/^deb(\s.*)/deb\1\ndeb-src\1/' "$file" >"$copy"
        done
        touch "$folder/status"
        # A repository that has nothing for this architecture is no reason to stop.
        apt-get "${options[@]}" update -qq >"$folder/update.log" 2>&1 || true
    fi
    "$program" "${options[@]}" "$@" || { cat "$folder/update.log" >&2; return 1; }
}

# unpack_arm_guest: unpacks Debian's arm64 kernel and busybox into build/arm-guest.
unpack_arm_guest() {
    local folder="$project/build/arm-guest" kernel package
    [ ! -e "$folder/boot" ] || return 0
    echo "Unpacking the Arm guest's kernel" >&2
    rm -rf "$folder" "$folder.draft"
    mkdir -p "$folder.draft"
    local apt="$folder.draft/apt"
    kernel=$(private_apt "$apt" arm64 apt-cache depends linux-image-cloud-arm64 |
        awk '/Depends: linux-image/ { print $2 }')
    (cd "$apt" && private_apt "$apt" arm64 apt-get download -qq "$kernel" busybox-static)
    for package in "$apt"/*.deb; do
        dpkg --fsys-tarfile "$package" | tar -x -C "$folder.draft" --exclude='*/lib/modules'
    done
    rm -r "$apt"
    mv "$folder.draft" "$folder"
}
