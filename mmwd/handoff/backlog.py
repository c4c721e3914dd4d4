"""Say when another machine may hold lines of a session that have not reached this one."""

from mmwd import clock
from mmwd.sync.wire import Device
from mmwd.texts import size, tr

_OUT_OF_TOUCH_MS = 3 * 60_000  # A daemon calls the hub every minute, and the hub notes that once a minute.


def unsent_lines(device: Device) -> str:
    """Empty if it is in touch with the hub and has sent everything."""
    report, name = device.report, device.name
    if report and report.to_upload:
        return tr(
            "{device} has {size} that it has not uploaded, so this session's latest lines may be missing. Run "
            "`mmwctl sync` there.",
            device=name,
            size=size(report.to_upload),
        )
    if device.revoked or not device.uploads or (report and report.state not in ("ok", "syncing")):
        return tr(
            "{device} is not uploading, so this session's latest lines may be missing. See `mmwctl status` there.",
            device=name,
        )
    if clock.now() - clock.from_iso(device.last_seen) > _OUT_OF_TOUCH_MS:
        return tr(
            "{device} last reached the hub at {time} UTC. Any lines that it has written since are not uploaded.",
            device=name,
            time=device.last_seen[:16].replace("T", " "),
        )
    return ""
