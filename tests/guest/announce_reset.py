"""announce_reset.py ADDRESS...: has the kernel send the uevent with which DRM tells of a reset."""

import socket
import struct
import sys

NETLINK_KOBJECT_UEVENT = 15
NLMSG_MIN_TYPE = 0x10
NLM_F_REQUEST = 1
HEADER = struct.Struct("=IHHII")

with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_KOBJECT_UEVENT) as kernel:
    for address in sys.argv[1:]:
        path = f"/devices/pci0000:00/0000:00:01.1/{address}/drm/card0"
        fields = [f"change@{path}", "ACTION=change", f"DEVPATH={path}", "SUBSYSTEM=drm", "WEDGED=none"]
        uevent = "".join(f"{field}\0" for field in fields).encode()
        header = HEADER.pack(HEADER.size + len(uevent), NLMSG_MIN_TYPE, NLM_F_REQUEST, 0, 0)
        kernel.sendto(header + uevent, (0, 0))
