"""Notes: those that stand, those in conflict, and those put aside."""

from starlette.responses import Response

from mmwd.memory.browse.views import Viewer
from mmwd.memory.store.entries import Note
from mmwd.memory.store.items import Items
from mmwd.memory.store.notes import HIDDEN_DAYS, MAX_LABEL_CHARACTERS, MAX_NOTE_CHARACTERS, Draft, Notes
from mmwd.texts import translatable
from mmwd.web.markup import MAX_SHOWN_CHARACTERS
from mmwd.web.pages.finding import one_page
from mmwd.web.site import MISSING, PageError, Visit
from mmwd.web.visitor import Visitor


def _shelves(notes: Notes) -> dict[str, list[list[Note]]]:
    """Each shelf's groups of notes, the newest first. A conflict is one group."""
    conflicts: list[list[Note]] = []
    agreed, aside = [], []
    for note in notes.all():
        if notes.flags(note) & {"hidden", "overruled"}:
            aside.append([note])
        elif not notes.conflicts(note):
            agreed.append([note])
        elif (standing := notes.standing(note))[0] == note:
            conflicts.append(standing)
    return {"standing": conflicts + agreed, "conflicts": conflicts, "hidden": aside}


def notes_page(visit: Visit[Visitor]) -> Response:
    viewer = Viewer(visit.visitor.memory)
    shelves = _shelves(viewer.notes)
    shelf = visit.asked("shelf") if visit.asked("shelf") in shelves else "standing"
    groups, has_more = one_page(visit, shelves[shelf])
    team, theirs = visit.visitor.team, []
    if wanted := visit.asked("id"):
        shelf, has_more, groups = "", False, []
        if viewer.notes.find(wanted) or not (theirs := team.versions(wanted)):
            note = viewer.notes.get(wanted)
            groups = [group for group in shelves["standing"] + shelves["hidden"] if note in group]
            theirs = team.rivals(viewer.projects, note)
    shown = [[viewer.note(note) for note in group] for group in groups]
    team.with_conflicts([hit for group in shown for hit in group])
    return visit.render(
        "notes.html",
        shelf=shelf,
        counts={name: len(each) if name == "conflicts" else sum(map(len, each)) for name, each in shelves.items()},
        groups=shown + [[hit] for hit in theirs],
        has_more=has_more,
        days=HIDDEN_DAYS,
        longest=MAX_SHOWN_CHARACTERS,
        limits={"note": MAX_NOTE_CHARACTERS, "label": MAX_LABEL_CHARACTERS},
    )


def item_page(visit: Visit[Visitor]) -> Response:
    """What an app saved with `memory_add`. A fact leads to the item that it was drawn from."""
    items = Items(visit.visitor.memory.store)
    note = items.note(visit.asked("id"))
    note = items.note(note.fact.event) if note and note.fact else note
    if not (note and note.item) or visit.visitor.scope is not None:
        raise PageError(404, MISSING)
    return visit.render("item.html", note=note, longest=MAX_SHOWN_CHARACTERS)


def change_notes(visit: Visit[Visitor]) -> Response:
    visitor, form = visit.visitor, visit.form
    if not visitor.may_write:
        raise PageError(403, translatable("This memory is read-only just now. The Sync page says why."))
    notes = Notes(visitor.memory.store)
    if "hide" in form:
        notes.set_flag(notes.get(form["hide"]), "hidden", True)
    elif "settle" in form:
        notes.settle(notes.get(form["settle"]))
    elif "unhide" in form:
        note = notes.get(form["unhide"])
        notes.set_flag(note, "hidden", False)
        notes.set_flag(note, "overruled", False)
    else:
        fields = {name: form.get(name, "") for name in ("content", "fact_key", "workspace")}
        notes.remember(Draft(**fields), visitor.author)
    visitor.announce_write()
    done = next((each for each in ("hide", "settle", "unhide") if each in form), "")
    return visit.go_back(done, form.get("place", "")) if done else visit.redirect("/notes", done="saved")
