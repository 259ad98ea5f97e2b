"""Where dom0 runs a vif's work, and the NIC's."""

from vifs import changed

ANYWHERE = "0-1"


def threads(backend):
    return f"$(pgrep '^{backend.name}-')"


def irqs(backend):
    return f"$(grep '{backend.name}-' /proc/interrupts | cut -d: -f1)"


def affinities(backend):
    """Of a vif's threads, and then of its interrupts."""
    return backend.host.succeed(
        f"for t in {threads(backend)}; do grep Cpus_allowed_list /proc/$t/status | cut -f2; done; "
        f"for irq in {irqs(backend)}; do cat /proc/irq/$irq/smp_affinity_list; done"
    ).split()


def placement(host):
    """Every interrupt's mask and CPU, and the mask of each of netback's threads."""
    return host.succeed(
        "grep . /proc/irq/*/{smp,effective}_affinity_list; "
        "for t in $(pgrep '^vif'); do grep -H Cpus_allowed: /proc/$t/status; done"
    ).splitlines()


def wait_until_bound(backend, cpus):
    backend.host.wait_until(lambda: set(affinities(backend)) == {str(cpus)})


def nic_interrupts_on(host, cpu):
    nic = "$(grep -E 'virtio.-(in|out)put' /proc/interrupts | cut -d: -f1)"
    place = f"for irq in {nic}; do echo {{}} > /proc/irq/$irq/smp_affinity_list; done"
    return changed(host, place.format(cpu), place.format(ANYWHERE))
