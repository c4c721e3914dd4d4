"""Record where a folder is and whose checkout it is in, from git's files and without running git."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from mmwd.capture.identity import birth
from mmwd.masking import mask_text
from mmwd.memory.store.device.left_out import LeftOuts
from mmwd.memory.store.model import Checkout, Folder, as_label, is_pulled
from mmwd.memory.store.projects.grouping import sighting_of
from mmwd.memory.store.projects.paths import and_above, below, normalised, unseen_folder
from mmwd.memory.store.store import Store

_REMOTE = re.compile(r'^\s*\[remote "([^"]*)"\][^\[]*?^\s*url\s*=\s*"?([^"\r\n]+)', re.MULTILINE | re.IGNORECASE)
_ADDRESS = re.compile(r"(?:[\w+]+://(?:[^/]*@)?([^/:]+)(?::\d*)?/|(?:[^/]*@)?([^/:]{2,}):(?!//))([^?#]+)")
_MAX_GIT_FILE_BYTES = 1 << 20


def normalise_remote(address: str) -> str:
    """The same for ssh and https, with no credentials. Empty for a remote on this disk."""
    found = _ADDRESS.match(address.strip())
    if not found:
        return ""
    return mask_text(f"{found[1] or found[2]}/{found[3].strip('/').removesuffix('.git')}").lower()


class _Repository(NamedTuple):
    top: str  # Of the working tree that holds the folder.
    root: str  # Of the main one.
    remote: str


def _text(path: Path) -> str:
    """Empty for what cannot be read, and for a pipe, which would keep a reader waiting for ever."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_MAX_GIT_FILE_BYTES).decode("utf-8-sig", "replace").replace("\0", "").strip()
    return ""


def _repository(folder: str) -> _Repository | None:
    for top in and_above(folder):
        git = root = Path(top, ".git")
        if os.path.isfile(git):
            git = Path(top, normalised(_text(git).removeprefix("gitdir:").strip()))
            if common := _text(git / "commondir"):
                git = root = Path(os.path.realpath(git / common))
            elif git.parent.name == "worktrees":  # The main checkout has moved, or has pruned this one.
                git = root = Path(os.path.realpath(git.parent.parent))
        elif not os.path.isdir(git):
            continue
        # A repository of dotfiles must not make one project of everything under the home.
        if top != folder and top == os.path.realpath(Path.home()):
            return None
        remotes = dict(_REMOTE.findall(_text(git / "config")))
        remote = normalise_remote(remotes.get("origin") or next(iter(remotes.values()), ""))
        return _Repository(top, str(root.parent if root.name == ".git" else root), remote)
    return None


def _as_label(text: str) -> str:
    return as_label(mask_text(text))


def locate(
    path: str, device: str, *, stated_remote: str = "", at: int = 0, label: Callable[[str], str] = _as_label
) -> Folder:
    """`stated_remote` is what a transcript says that the remote was, when it was last written `at`."""
    path = normalised(path)
    real = os.path.realpath(path)
    standing = next(each for each in and_above(real) if os.path.isdir(each))
    lineage = [birth(each).identity for each in and_above(standing)]
    folder = unseen_folder(real, device, stated_remote)
    if (repository := _repository(standing)) and (standing == real or "/" in folder.checkout.root):
        top, root, remote = repository
        inside = folder.inside if standing != real and folder.checkout.root == root else below(real, top) or ""
        folder = Folder(path, Checkout(device, root, remote, birth(root).identity, True), inside)
        lineage += [birth(each).identity for each in and_above(os.path.join(root, inside))] if top != root else []
    elif standing == real:
        folder = Folder(path, Checkout(device, real, "", lineage[0]))
    checkout = folder.checkout
    if stated_remote and stated_remote != checkout.remote:
        # Either the checkout has a new remote, or another has been put in its place.
        is_same = 0 < birth(checkout.root).time <= at and checkout.is_repository
        folder = msgspec.structs.replace(folder, checkout=msgspec.structs.replace(checkout, remote=stated_remote))
        folder = folder if is_same else unseen_folder(real, device, stated_remote)
    checkout = msgspec.structs.replace(
        folder.checkout, root=label(folder.checkout.root), remote=label(folder.checkout.remote)
    )
    # The first is the folder's own, or 0.
    identities = [0] * (standing != real or not lineage[0]) + [each for each in dict.fromkeys(lineage) if each]
    return Folder(label(path), checkout, label(folder.inside), label(real) if real != path else "", tuple(identities))


def sight(store: Store, checkout: Checkout, *, is_current: bool = True) -> None:
    """Record a checkout. If it is so on the disk now, the other remotes that it has had are former ones."""
    known = store.projects().checkouts.values() if is_current and checkout.identity and checkout.remote else ()
    left = [each for each in known if each.identity == checkout.identity and each.remote not in ("", checkout.remote)]
    sightings = [sighting_of(checkout), *(sighting_of(each, is_former=True) for each in left)]
    sightings += [sighting_of(checkout, is_former=True)] if checkout.identity and not is_current else []
    if new := [each for each in sightings if not store.ledger.has(each.id)]:
        store.add_all(new)


def survey(store: Store, device: str) -> None:
    """Notice new remotes in this device's checkouts, so that other devices need not wait for the next session there."""
    _locate_upgraded(store, device)
    for known in {each.root: each for each in store.projects().checkouts.values() if each.device == device}.values():
        if os.path.isabs(known.root) and os.path.isdir(known.root):
            sight(store, locate(known.root, device).checkout)


def _locate_upgraded(store: Store, device: str) -> None:
    archive, left_outs = store.archive, LeftOuts(store.db)
    if not (keys := left_outs.unlocated()):
        return
    for session in filter(None, (archive.session(*key) for key in keys)):
        if own := [each.written for each in archive.branches_of(session) if not is_pulled(each.source)]:
            found = [
                locate(each.path, device, stated_remote=each.checkout.remote, at=max(own))
                for each in session.folders
                if each.path
            ]
            store.describe_session(
                msgspec.structs.replace(session, folders=tuple(each for each in found if each.checkout.identity))
            )
    left_outs.mark_located()
