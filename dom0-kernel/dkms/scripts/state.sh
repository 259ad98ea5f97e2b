# shellcheck shell=bash
# What DKMS holds of ours. The caller sets `version` to the package's.

# shellcheck source-path=SCRIPTDIR
. "${BASH_SOURCE%/*}/source.sh"
. "${BASH_SOURCE%/*}/signature.sh"

dkms_tree=/var/lib/dkms
mok_certificate=/var/lib/dkms/mok.pub
for settings in /etc/dkms/framework.conf /etc/dkms/framework.conf.d/*.conf; do
    # shellcheck source=/dev/null
    [[ ! -r $settings ]] || . "$settings"
done

products() {
    echo "$dkms_tree/xenio/${version:?}/$1/x86_64"
}

is_built() {
    [[ -d $(products "$1") ]]
}

is_installed() {
    [[ -L $dkms_tree/xenio/kernel-$1-x86_64 ]]
}

# DKMS goes by the release alone. If Debian updates a kernel and keeps its release, modules from
# the earlier source would hide that update's fixes.
is_current() {
    grep -qsxF "$(provenance "$1")" "$(products "$1")/log/make.log"
}

# Fails, and prints why, unless the modules built for a release may take the place of Debian's.
may_install() {
    if ! is_current "$1"; then
        echo "xenio's were built from another version of its source"
        return 1
    fi
    would_load "$1" "$mok_certificate" "$(products "$1")"/module/*.ko*
}

# DKMS moves Debian's modules into an archive when it installs ours. Ours come first anyway, and
# modprobe's fallback and dpkg need Debian's where they were.
restore_debians() {
    local archive=$dkms_tree/xenio/original_module note place
    for note in "$archive/$1"/x86_64/*.origin; do
        [[ -e $note ]] || continue
        read -r place <"$note"
        # What is there now came from a later package.
        [[ -e $place ]] || mv "${note%.origin}" "$place" || return
        rm -f "${note%.origin}" "$note"
    done
    [[ ! -d $archive ]] || find "$archive" -type d -empty -delete
}

# Repeats what the build said of the fast paths that it left off.
report_built_off() {
    sed -n "s/^xenio: warning: \(.* is built off: \)/xenio: warning: for Linux $1, \1/p" \
        "$(products "$1")/log/make.log" >&2
}

keeps_debians() {
    echo "xenio: Linux $1 keeps Debian's bridge and netback: $2" >&2
}
