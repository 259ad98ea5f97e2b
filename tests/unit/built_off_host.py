"""Makes a fake host report paths that were built off."""

from fake_host import table

CAUSE = "weigh in net/post.c has changed"


def build_off(host, *paths):
    def report(*starts):
        rows = (f"{path} net/post.c weigh changed" for path in paths if path.startswith(starts))
        return table("path file name state", *rows)

    host.xen.files["/xenio/built-off"] = report("skip", "fast")
    host.xen.files |= {f"/params/{path}": "off" for path in paths if path.startswith(("s", "f"))}
    for module, start in (("bridge", "bridge"), ("xen_netback", "netback")):
        host.write({"xenio_built_off": report(start)}, f"module/{module}/parameters")
