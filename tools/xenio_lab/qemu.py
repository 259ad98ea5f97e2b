"""QEMU's command line."""

from pathlib import Path

from xenio_agent.kvm_guest import KERNEL_ARGS
from xenio_agent.outside import TAP
from xenio_agent.port import PORT_NAME
from xenio_build.programs import QEMU

from .images import Images
from .options import Options

BARE = (str(QEMU), "-nodefaults", "-display", "none", "-no-reboot", "-machine", "q35")
# With ERMS or FSRM, a copy would count as one instruction a byte. Xen has no five-level paging.
CPU = "max,-erms,-fsrm,-la57,+invtsc"
# The NIC hands over frames as they were on the wire.
NIC = "mac=52:54:00:00:00:01,guest_tso4=off,guest_tso6=off,guest_ufo=off,guest_ecn=off"
# Scrubbing free memory would keep idle CPUs busy long after boot.
XEN_ARGS = "console=com1 com1=115200,8n1 dom0_mem=1024M,max:1024M bootscrub=off"
THREADS = ("-accel", "tcg,thread=multi")
ICOUNT_SHIFT = 1
ICOUNT_NANOSECONDS = 1 << ICOUNT_SHIFT  # an instruction
ICOUNT = ("-accel", "tcg,thread=single", "-icount", f"shift={ICOUNT_SHIFT}")
# A PVH dom0 gives devices its own addresses, which an IOMMU must translate. With interrupt
# remapping, an interrupt arrives on a vector that Xen does not expect, and dom0 hangs.
IOMMU = (
    *("-device", "intel-iommu,intremap=off"),
    *("-global", "virtio-device.iommu_platform=on"),
    *(
        word
        for kind in ("9p", "blk", "net", "serial")
        for word in ("-global", f"virtio-{kind}-pci.disable-legacy=on")
    ),
)
DOM0_ARGS = "console=hvc0 loglevel=5"


def escape(path: Path) -> str:
    return str(path).replace(",", ",,")


def _topology(options: Options) -> list[str]:
    cores = f"cores={options.cores},threads={options.threads}"
    if options.host == "chiplet":
        # TCG describes shared caches only in Intel's CPUID leaf, where a die is an LLC.
        smp = f"{options.cpus},sockets=1,dies={options.llcs},{cores}"
        return ["-cpu", f"{CPU},-svm,vendor=GenuineIntel", "-smp", smp, "-m", f"{options.memory}"]
    share = options.memory // options.llcs
    cpu = CPU if options.next_rip else f"{CPU},-nrip-save"
    arguments = ["-cpu", cpu, "-smp", f"{options.cpus},sockets={options.llcs},{cores}"]
    if options.host != "numa":
        return [*arguments, "-m", f"{options.memory}"]
    for node in range(options.llcs):
        arguments += ["-object", f"memory-backend-ram,id=node{node},size={share}M"]
        arguments += ["-numa", f"node,nodeid={node},memdev=node{node}"]
        arguments += ["-numa", f"cpu,node-id={node},socket-id={node}"]
    return [*arguments, "-m", f"{share * options.llcs}"]


def _nic(queues: int, rss: bool) -> list[str]:
    tap = f"tap,id=nic,ifname={TAP},script=no,downscript=no,vhost=off"
    device = f"virtio-net-pci,netdev=nic,romfile=,{NIC}"
    if queues > 1:
        tap += f",queues={queues}"
        device += f",mq=on,vectors={2 * queues + 2}"
    if rss:
        device += ",rss=on,hash=on"
    return ["-netdev", tap, "-device", device]


def _share(tag: str, path: Path, writable: bool) -> list[str]:
    access = "" if writable else ",readonly=on"
    model = "security_model=none,multidevs=remap"
    return ["-virtfs", f"local,path={escape(path)},mount_tag={tag},{model}{access}"]


def machine(options: Options, sockets: Path, boot: Path, logs: Path, out: Path) -> list[str]:
    """All but what it boots from. QEMU connects to the sockets `agent` and `shell` in `sockets`."""
    return [
        *(*BARE, *(ICOUNT if options.icount else THREADS), *_topology(options)),
        *(IOMMU if options.dom0 == "pvh" else ()),
        *("-serial", f"file:{logs / 'console.log'}"),
        *_nic(options.nic_queues, options.nic_rss),
        *("-device", "virtio-serial-pci,max_ports=2"),
        *("-chardev", f"socket,id=shell,path={escape(sockets / 'shell')}"),
        *("-device", "virtconsole,chardev=shell"),
        *("-chardev", f"socket,id=agent,path={escape(sockets / 'agent')}"),
        *("-device", f"virtserialport,chardev=agent,name={PORT_NAME}"),
        *_share("boot", boot, writable=False),
        *_share("logs", logs, writable=True),
        *_share("out", out, writable=True),
    ]


def _kernel(options: Options, images: Images) -> list[str]:
    linux = images.dom0_kernel.vmlinux
    if options.kvm:
        return ["-kernel", str(linux), "-append", KERNEL_ARGS, "-initrd", str(images.initramfs)]
    xen_args = f"{XEN_ARGS} sched={options.sched} dom0_max_vcpus={options.dom0_vcpus}"
    if options.dom0 == "pvh":
        xen_args += " dom0=pvh iommu=no-sharept"  # the IOMMU is Intel's, and the CPU AMD's
    return [
        *("-kernel", str(images.xen), "-append", f"{xen_args} {options.xen_args}"),
        *("-initrd", f"{linux} {DOM0_ARGS},{escape(images.initramfs)}"),
    ]


def command(options: Options, images: Images, sockets: Path, logs: Path, out: Path) -> list[str]:
    """A machine that QEMU boots straight into its hypervisor."""
    return [
        *machine(options, sockets, images.boot, logs, out),
        *_kernel(options, images),
        *("-drive", f"file={images.disk},format=raw,if=virtio,snapshot=on"),
        *_share("kernel", images.kernel.home, writable=False),
    ]
