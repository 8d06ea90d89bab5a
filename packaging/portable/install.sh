#!/bin/sh
# Installs hwtop from the unpacked archive, or removes it. It starts no service and adds no user.
set -eu

usage() {
    cat <<END
usage: [DESTDIR=FOLDER] $0 [--prefix FOLDER] [--systemd VERSION] [--uninstall]
  --prefix FOLDER    where to install; /usr/local for root, and ~/.local for other users
  --systemd VERSION  write the units for this version of systemd, not for this machine's
  --uninstall        remove the files that were installed under the prefix
  DESTDIR            a folder to put the prefix in, for building a package or an image
END
}

fail() {
    echo "$0: $*" >&2
    exit 1
}

wrong_usage() {
    usage >&2
    exit 2
}

destdir=${DESTDIR:-} prefix=/usr/local systemd='' uninstall=false
[ -n "$destdir" ] || [ "$(id -u)" = 0 ] || prefix=${HOME:-}/.local
while [ $# -gt 0 ]; do
    case $1 in
    --prefix=*) prefix=${1#*=} ;;
    --systemd=*) systemd=${1#*=} ;;
    --prefix) [ $# -gt 1 ] || wrong_usage; shift; prefix=$1 ;;
    --systemd) [ $# -gt 1 ] || wrong_usage; shift; systemd=$1 ;;
    --uninstall) uninstall=true ;;
    -h | --help) usage; exit 0 ;;
    *) wrong_usage ;;
    esac
    shift
done
case $prefix in
*[\"\'\\\$%\|\&]*) fail "a systemd unit cannot name the prefix '$prefix'; choose a plainer one" ;;
/*) prefix=${prefix%/} ;;
*) fail "the prefix must be an absolute path, not '$prefix'" ;;
esac
case $systemd in *[!0-9]*) fail "--systemd takes a number such as 239, not '$systemd'" ;; esac
source=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd -P)
target=$destdir$prefix
list=$target/share/hwtop/installed-files
umask 022

# Folders that other programs share, such as bin, stay.
remove_installed() {
    while read -r file; do rm -f "$target/$file"; done <"$list"
    rm -f "$list"
    find "$target/share/hwtop" "$target/share/doc/hwtop" -depth -type d -exec rmdir {} \; \
        2>/dev/null || true
}

# since VERSION PATTERN: prints a sed command that turns such lines off for an older systemd.
since() {
    [ "${systemd:-$1}" -ge "$1" ] || printf '%s\n' "/^$2/s/^/# Needs systemd $1: /"
}

# An old systemd warns of settings that it does not know. Worse, it skips unknown groups in a list
# of allowed system calls, and then allows almost nothing.
write_unit() {
    program=$prefix/bin/hwtop
    case $program in *[[:space:]]*) program=\"$program\" ;; esac
    sed "s|/usr/local/bin/hwtop|$program|
        $([ "${systemd:-235}" -ge 235 ] ||
        echo 's|^LogsDirectory=|ExecStartPre=/bin/mkdir -p -m 0700 /var/log/|')
        $(since 229 AmbientCapabilities=)
        $(since 231 RestrictRealtime=)
        $(since 232 RemoveIPC=)
        $(since 233 RestrictNamespaces=)
        $(since 235 LogsDirectoryMode=)
        $(since 235 LockPersonality=)
        $(since 235 KeyringMode=)
        $(since 239 SystemCallFilter=)
        $(since 242 RestrictSUIDSGID=)" "$1"
}

# The new file replaces the old one in one step, so a running hwtop is not disturbed.
install_file() {
    draft=$target/$1.new
    mkdir -p "${draft%/*}"
    rm -f "$draft"
    case $1 in
    *.service) write_unit "$source/$1" >"$draft" ;;
    *) cat "$source/$1" >"$draft" ;;
    esac
    case $1 in bin/*) chmod 755 "$draft" ;; esac
    mv -f "$draft" "$target/$1"
}

if $uninstall; then
    [ -e "$list" ] || fail "hwtop is not installed under ${target:-/}"
    [ -w "$list" ] || fail "cannot remove files under ${target:-/}; use sudo"
    remove_installed
    echo "Removed hwtop from ${target:-/}. Settings and recordings were kept."
    exit 0
fi

if [ -z "$destdir" ]; then
    "$source/bin/hwtop" --version >/dev/null ||
        fail "this hwtop does not run here; is the archive for $(uname -m)?"
    [ -n "$systemd" ] ||
        systemd=$(systemctl --version 2>/dev/null | sed -n '1s/^systemd \([0-9]*\).*/\1/p')
fi
{ mkdir -p "${list%/*}" && touch "$list"; } 2>/dev/null ||
    fail "cannot write to ${target:-/}; use sudo, or choose another --prefix"

# The list is written first, so that --uninstall also cleans up after an interrupted install.
files=$(cd "$source" && find bin lib share -type f ! -name installed-files | sort)
earlier=$(cat "$list")
printf '%s\n' "$files" >>"$list"
for file in $files; do install_file "$file"; done
for file in $earlier; do [ -e "$source/$file" ] || rm -f "$target/$file"; done
printf '%s\n' "$files" >"$list"

echo "Installed $target/bin/hwtop"
case $destdir::$PATH: in
::*"$prefix/bin:"* | [!:]*) ;;
*) echo "$prefix/bin is not on your PATH." ;;
esac
