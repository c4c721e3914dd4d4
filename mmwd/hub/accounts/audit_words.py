"""The events of the audit trail in words, for the commands and the account page."""

from typing import Any

from mmwd.texts import tr, translatable

_ACTIONS = {
    "account_changed": translatable("changed the plan"),
    "org_changed": translatable("changed the organisation's access"),
    "key_added": translatable("made a key"),
    "key_revoked": translatable("revoked a key"),
    "device_linked": translatable("linked a device"),
    "device_revoked": translatable("revoked a device"),
    "downloaded": translatable("downloaded sessions"),
    "app_connected": translatable("connected an app"),
    "app_revoked": translatable("revoked an app"),
    "invited": translatable("made an invitation"),
    "password_set": translatable("set the password"),
    "signed_in": translatable("signed in"),
    "exported": translatable("exported everything"),
    "erased": translatable("erased something"),
    "unshared": translatable("ended a share"),
    "sessions_unshared": translatable("stopped sharing sessions"),
    "share_lapsed": translatable("ended a share, since the hub was put back to an earlier state"),
    "held_back": translatable("held sessions back"),
    "released": translatable("released sessions"),
}
_ACTORS = {"page": translatable("a browser"), "operator": translatable("the operator")}
_READS = {
    "search": translatable("found in a search"),
    "recent": translatable("saw among recent work"),
    "notes": translatable("saw notes"),
    "blame": translatable("saw in blame"),
    "read": translatable("opened"),
    "outline": translatable("saw the outline"),
    "copy": translatable("took a copy"),
}


def who(event: dict[str, Any]) -> str:
    detail = event["detail"]
    is_by_device = "device" in detail and event["action"] not in ("device_linked", "device_revoked")
    is_by_own_key = event["action"] == "read" and event["actor"] == event["account"]
    if event["action"] != "read" and event["actor"] in _ACTORS:
        return tr(_ACTORS[event["actor"]])
    return str(detail["device"] if is_by_device else detail["key"] if is_by_own_key else event["actor"])


def what(event: dict[str, Any]) -> str:
    action, detail = event["action"], event["detail"]
    if action == "shared":
        return tr("shared notes and sessions") if detail["sessions"] else tr("shared notes")
    if action == "read" and not detail["ids"]:
        return tr("used the tool {name}", name=detail["how"])
    words = _READS.get(detail["how"]) if action == "read" else _ACTIONS.get(action)
    return tr(words) if words else str(action).replace("_", " ")


def which(event: dict[str, Any]) -> str:
    detail = event["detail"]
    if event["action"] == "account_changed":
        return ", ".join(f"{name} {'-' if value is None else value}" for name, value in detail.items())
    named = [detail.get(name) for name in ("project", "org", "grant", "device", "key")]
    things = [*(each for each in named if each and each != who(event)), *detail.get("projects", ())]
    if event["action"] == "read":
        things = [detail["project"]]
    return ", ".join(filter(None, [*things, *detail.get("ids", ())]))
