# shellcheck shell=bash
# Which source a kernel was built from, and whether this host has it.

# Prints a field of a package whose files are all on disk, or nothing.
unpacked() {
    local status value
    read -r status value < <(dpkg-query -W -f "\${db:Status-Status} \${$2}\n" "$1" 2>/dev/null)
    [[ $status =~ ^(not-installed|config-files|half-installed)?$ ]] || echo "$value"
}

# Debian's version of a kernel release. One release can have several, one after another.
kernel_version() {
    local version
    version=$(unpacked "linux-image-$1" Version)
    echo "${version:-$(unpacked "linux-image-$1-unsigned" Version)}"
}

source_package() {
    [[ $1 =~ ^[0-9]+\.[0-9]+ ]] && echo "linux-source-${BASH_REMATCH[0]}"
}

# The line in a build's log that says what it was made from.
provenance() {
    echo "xenio: built from $(source_package "$1") $(kernel_version "$1")"
}

# Fails, and prints why, unless the exact source and headers of a kernel release are here.
has_exact_source() {
    local release=$1 version source headers=linux-headers-$1 package found
    version=$(kernel_version "$release")
    source=$(source_package "$release")

    if [[ $source != linux-source-6.12 ]]; then
        echo "xenio's modules are for Linux 6.12"
        return 1
    elif [[ -z $version || $release == *-rt-* ]]; then
        echo "it is not built from Debian's $source as that is shipped"
        return 1
    fi
    for package in "$source" "$headers"; do
        found=$(unpacked "$package" Version)
        if [[ $found != "$version" ]]; then
            echo "it is version $version, and $package is ${found:-not installed}." \
                "Run: apt-get install $package=$version"
            return 1
        fi
    done
    # A kernel that somebody packaged from another tree can have any version.
    if [[ $(unpacked "$headers" source:Package) != "$(unpacked "$source" source:Package)" ]]; then
        echo "it is not built from Debian's $source"
        return 1
    elif [[ ! -f /usr/src/$source.tar.xz ]]; then
        echo "/usr/src/$source.tar.xz is gone. Run: apt-get reinstall $source=$version"
        return 1
    fi
}
