# shellcheck shell=bash
# Whether a kernel would accept our modules' signatures.

SECURE_BOOT=/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c

# Prints what makes a kernel release insist on a trusted signature, or fails if nothing does.
demands_signatures() {
    local options='module\.sig_enforce(=[1Yy]| |$)|lockdown=(integrity|confidentiality)'
    # The variable's value follows four bytes of attributes.
    if [[ $(od -An -j4 -tu1 "$SECURE_BOOT" 2>/dev/null) == *1 ]] ||
        [[ $(LC_ALL=C mokutil --sb-state 2>/dev/null) == "SecureBoot enabled" ]]; then
        echo "Secure Boot is on"
    elif grep -qsx Y /sys/module/module/parameters/sig_enforce ||
        grep -qsx CONFIG_MODULE_SIG_FORCE=y "/boot/config-$1"; then
        echo "module signatures are enforced"
    elif grep -qsE '\[(integrity|confidentiality)\]' /sys/kernel/security/lockdown; then
        echo "the kernel is locked down"
    elif grep -qsE "$options" /boot/grub/grub.cfg; then
        echo "a GRUB entry enforces module signatures"
    else
        return 1
    fi
}

plain_hex() {
    tail -n 1 | sed 's/.*=//; s/[ :]//g; s/^0*//' | tr A-F a-f
}

certificate_field() {
    openssl x509 -inform der -noout -in "$@" 2>/dev/null | plain_hex
}

is_enrolled() {
    local id
    id=$(certificate_field "$1" -ext subjectKeyIdentifier)
    grep -qs "asymmetri.*${id:-no such key}" /proc/keys ||
        [[ $(LC_ALL=C mokutil --test-key "$1" 2>/dev/null) == *"is already enrolled" ]]
}

# Usage: would_load RELEASE CERTIFICATE MODULE...
# Fails, and prints why, if the kernel would reject one of the modules.
would_load() {
    local release=$1 certificate=$2 demand serial module
    shift 2
    demand=$(demands_signatures "$release") || return 0

    serial=$(certificate_field "$certificate" -serial)
    for module; do
        if [[ -z $serial || $(modinfo -F sig_key "$module" | plain_hex) != "$serial" ]]; then
            echo "$demand, and ${module##*/} is not signed with $certificate"
            return 1
        fi
    done
    if ! is_enrolled "$certificate"; then
        echo "$demand, and DKMS's key is not enrolled." \
            "Run: mokutil --import $certificate, reboot, and dpkg-reconfigure xenio-dkms"
        return 1
    fi
}
