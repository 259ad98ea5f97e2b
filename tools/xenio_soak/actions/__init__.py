"""What each kind of action in a plan does. Each takes the scene, and the plan's details by name."""

from collections.abc import Callable

from . import bridge, guests, hostile, placement, settings

ACTIONS: dict[str, Callable[..., None]] = {
    "visit": guests.visit,
    "save": guests.save,
    "migrate": guests.migrate,
    "balloon": guests.balloon,
    "replug-vif": guests.replug_vif,
    "replug-guest-vcpu": guests.replug_vcpu,
    "paused-receiver": guests.pause_receiver,
    "pin": placement.pin,
    "pause": placement.pause,
    "offline": placement.offline,
    "cpupool": placement.cpupool,
    "replug-dom0-vcpu": placement.replug_vcpu,
    "set": settings.change,
    "set-domain": settings.change_for_domain,
    "flutter": settings.flutter,
    "surge": settings.surge,
    "profile": settings.profile,
    "filter": bridge.try_filter,
    "bridge-mode": bridge.change_mode,
    "shape": bridge.shape,
    "rings": hostile.rings,
    "flood": hostile.flood,
    "squeeze": hostile.squeeze,
}
