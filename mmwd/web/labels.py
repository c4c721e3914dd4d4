"""What the pages call each section, role, state and shelf."""

from mmwd.texts import translatable

ROLES = {
    "user": translatable("You"),
    "agent": translatable("Task"),
    "assistant": translatable("Assistant"),
    "thinking": translatable("Thinking"),
    "summary": translatable("Summary"),
    "tool": translatable("Tool"),
    "tool_input": translatable("Tool call"),
    "tool_output": translatable("Output"),
    "event": translatable("Event"),
    "note": translatable("Note"),
}
MEASURES = {"tokens": translatable("Tokens"), "sessions": translatable("Sessions")}
DIMENSIONS = {
    "project": translatable("By project"),
    "model": translatable("By model"),
    "device": translatable("By device"),
}
THEMES = {
    "auto": translatable("Theme: as the system"),
    "light": translatable("Theme: light"),
    "dark": translatable("Theme: dark"),
}
SHELVES = {
    "standing": translatable("Current"),
    "conflicts": translatable("Conflicts"),
    "hidden": translatable("Hidden"),
}
DONE = {
    "saved": translatable("The note is saved."),
    "hide": translatable("The note is hidden. It can be brought back."),
    "settle": translatable("That note stands, and the others are overruled."),
    "unhide": translatable("The note is back."),
    "forgotten": translatable("Forgotten. Each linked device erases its copy when it next syncs."),
}
BUSIEST = {
    "day": translatable("Busiest day: {amount}"),
    "week": translatable("Busiest week: {amount}"),
    "month": translatable("Busiest month: {amount}"),
    "year": translatable("Busiest year: {amount}"),
}
STATES = {
    "local": translatable("No hub is linked. Everything stays on this computer."),
    "idle": translatable("No sync cycle has run yet."),
    "ok": translatable("The last sync cycle completed."),
    "syncing": translatable("A transfer is under way."),
    "offline": translatable("The hub is unreachable. mmwd keeps trying."),
    "server_busy": translatable("The hub is low on disk space and took nothing."),
    "quota_exceeded": translatable("The plan is full. Forget some sessions, or ask for more room."),
    "consent_required": translatable("No transcript is uploaded until you run mmwctl consent."),
    "read_only": translatable("The key is read-only, so nothing is uploaded."),
    "unsupported": translatable("This server has no session sync."),
    "error": translatable("The last sync cycle failed. mmwd will try again."),
    "hub": translatable("This is the hub's copy. Each device is shown as it last reported."),
}
HELD_BACK = {
    "consent": translatable("Held back: no consent"),
    "excluded": translatable("Held back: excluded projects"),
    "other_account": translatable("Held back: from another account"),
    "history": translatable("Held back: older than the plan keeps"),
    "quota": translatable("Held back: over the quota"),
    "erasing": translatable("Held back: waiting for an erasure"),
    "parked": translatable("Held back: refused"),
}
SUBSCRIPTIONS = {
    "active": translatable("The subscription is active."),
    "none": translatable("There is no subscription. Ask the hub's operator for one."),
    "grace": translatable("The account is read-only until the subscription is renewed."),
    "suspended": translatable("The account is suspended. Ask the hub's operator to restore it."),
}
SECTIONS = [
    ("/", translatable("Search")),
    ("/sessions", translatable("Sessions")),
    ("/projects", translatable("Projects")),
    ("/notes", translatable("Notes")),
    ("/activity", translatable("Activity")),
    ("/secrets", translatable("Secrets")),
    ("/sync", translatable("Sync")),
]
