"""nic.s, the NIC that it drives, and a frame to send down that NIC's wire."""

from pathlib import Path

PROGRAM = Path(__file__).with_suffix(".s").read_text()
NIC = (
    "-netdev stream,id=wire,server=on,addr.type=unix,addr.path=wire "
    "-device virtio-net-pci,netdev=wire,addr=2,disable-modern=on,romfile="
).split()
FRAME_BYTES = 630  # with virtio's header of 10 bytes, it fills ten lines
FRAME = FRAME_BYTES.to_bytes(4) + bytes.fromhex("00163e00000a").ljust(FRAME_BYTES, b"\1")
