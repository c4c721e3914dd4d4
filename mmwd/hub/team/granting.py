"""An owner's side: see what a share would cover, grant it, end it, and hold sessions back."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from mmwd import clock
from mmwd.errors import NotFoundError, UsageError
from mmwd.hub.accounts.accounts import Access
from mmwd.hub.hub import Hub
from mmwd.hub.refusals import RefusalError
from mmwd.hub.team.shares import Sharing
from mmwd.memory.browse.sessions import describe_all, find_session
from mmwd.memory.browse.views import Viewer
from mmwd.memory.memory import Memory
from mmwd.memory.store.notes import Notes
from mmwd.memory.store.projects.extent import Extent, called
from mmwd.sync import wire

MAX_SHARES, MAX_HELD = 200, 5000
_LISTED = 8


class Owner:
    def __init__(self, hub: Hub, access: Access) -> None:
        self._hub, self._access, self._account = hub, access, access.account
        self._shares, self._store = hub.storage.shares, hub.storage.store(access.account.id)

    def _members(self) -> list[str]:
        members = self._hub.storage.accounts.members(self._account.org) if self._account.org else []
        return [each.name for each in members if each.id != self._account.id]

    def overview(self, planned: wire.Share | None = None, held: Iterable[str] = ()) -> wire.Sharing:
        """With a share that is only planned, it tells of that one alone."""
        sharing = self._shares.of(self._account)
        shares, every_held = (planned,) if planned else sharing.shares, sharing.held.union(held)
        covers = []
        if shares:
            with self._hub.indexes.reading(self._account.id) as reading:
                covers = [self._cover(reading.memory, each, every_held) for each in shares]
        offered = [
            wire.Offered(offer.owner.name, each.extent.name, each.sessions, each.since)
            for offer in (self._shares.offered_to(self._account) if self._access.reads else ())
            for each in offer.shares
        ]
        return wire.Sharing(self._account.org or "", self._members(), covers, sorted(every_held), offered)

    def _cover(self, memory: Memory, share: wire.Share, held: frozenset[str]) -> wire.Cover:
        shown, projects = self._hub.showing.shown(memory, (share,), held), memory.store.projects()
        checkouts = [projects.checkouts[each] for each in shown.only.notes_of]
        whole = {id for each in checkouts for id in projects.of(each).checkouts}
        every = memory.archive.latest_sessions(whole) if share.sessions else []
        latest = [key for key in every if key in shown.only.sessions][:_LISTED] if self._access.reads else []
        sessions = memory.archive.sessions_named(id for _, id in latest)
        notes = Notes(memory.store, shown.scope)
        return wire.Cover(
            share=share,
            folders=sorted({projects.hosts.get(each, each).root for each in checkouts}),
            notes=sum("hidden" not in notes.flags(each) for each in notes.all()),
            sessions=len(shown.only.sessions),
            held=sum(id in held for _, id in every),
            left_out=sum(key not in shown.only.sessions and key[1] not in held for key in every),
            latest={each.session: each.title for each in describe_all(Viewer(memory), [sessions[k] for k in latest])},
        )

    def _change(self, change: Callable[[Sharing], Sharing]) -> None:
        """Each member's devices are woken, since they ask the hub only in the projects that they know to be shared."""
        hub, org = self._hub, self._account.org or ""
        before = self._shares.of(self._account)
        self._shares.change(
            self._account.id, lambda old: change(old if old.org == org else replace(old, org=org, shares=()))
        )
        after = self._shares.of(self._account)
        if org and after != before:
            for member in hub.storage.accounts.members(org) if after.shares != before.shares else [self._account]:
                archive = hub.storage.store(member.id).archive
                with archive.transaction():
                    archive.tick()
                hub.changed(member.id)

    def _audit(self, action: str, **detail: object) -> None:
        device = {"device": self._access.device} if self._access.device else {}
        self._hub.storage.audit.record(self._account.name, action, self._access.credential, **detail, **device)

    def _require_person(self) -> None:
        """Whatever widens a share comes from `mmwctl share` on a linked device."""
        if not self._access.device:
            raise RefusalError(403, "sharing takes a credential of a linked device")
        if not self._access.writes:
            raise RefusalError(402, self._account.notice)

    def grant(self, share: wire.Share, org: str) -> None:
        """`org` is the one that the person was shown."""
        self._require_person()
        if not (org and org == self._account.org and share.extent.checkouts):
            raise RefusalError(422, "This account is not in that organisation. Run `mmwctl share` again.")

        def with_it(old: Sharing) -> Sharing:
            others = tuple(each for each in old.shares if not each.extent.overlaps(share.extent))
            if len(others) >= MAX_SHARES:
                raise RefusalError(422, f"An account may share {MAX_SHARES} projects. Undo a share first.")
            return replace(old, shares=(*others, replace(share, since=clock.now())))

        self._hub.warmer.keep_warm(self._account.id)
        self._change(with_it)
        self._audit("shared", project=share.extent.name, sessions=share.sessions, org=org)

    def undo(self, name: str, extent: Extent | None = None, *, only_sessions: bool = False) -> list[str]:
        """Gives the names of the shares that it ended. It passes in every state of a plan."""
        shares = self._shares.of(self._account).shares
        names = called((each for share in shares for each in share.extent.names), name)
        ending = (
            [each for each in shares if extent and each.extent.overlaps(extent)]
            or [each for each in shares if each.extent.name.casefold() == name.strip().casefold()]
            or [each for each in shares if not names.isdisjoint(each.extent.names)]
        )

        def without(old: Sharing) -> Sharing:
            def is_ending(share: wire.Share) -> bool:
                return any(share.extent.overlaps(each.extent) for each in ending)

            narrowed = (replace(each, sessions=False) if is_ending(each) else each for each in old.shares)
            return replace(old, shares=tuple(each for each in narrowed if only_sessions or not is_ending(each)))

        self._change(without)
        for each in ending:
            self._audit("sessions_unshared" if only_sessions else "unshared", project=each.extent.name)
        return [each.extent.name for each in ending]

    def end_if_older(self, changed: int) -> None:
        if (sharing := self._shares.of(self._account)).changed < changed:
            self._change(lambda old: replace(old, shares=()))
            for each in sharing.shares:
                self._audit("share_lapsed", project=each.extent.name)

    def whole_id(self, session: wire.Named) -> str:
        """A device that does not hold a session can give only what the person typed."""
        if session.is_whole:
            return session.id
        held = [each for each in self._shares.of(self._account).held if each == session.id.strip()]
        try:
            return held[0] if held else find_session(self._store.archive, session.id).session
        except (NotFoundError, UsageError) as error:
            raise RefusalError(422, str(error)) from error

    def hold(self, ids: list[str]) -> None:
        def with_them(old: Sharing) -> Sharing:
            if len(held := old.held.union(ids)) > MAX_HELD:
                held -= self._store.forgotten().sessions
            if len(held) > MAX_HELD:
                raise RefusalError(422, f"An account may hold back {MAX_HELD} sessions. Release some first.")
            return replace(old, held=held)

        self._change(with_them)
        self._audit("held_back", ids=ids)

    def release(self, ids: list[str]) -> list[str]:
        """Gives those that were held."""
        self._require_person()
        if ids := sorted(self._shares.of(self._account).held.intersection(ids)):
            self._change(lambda old: replace(old, held=old.held.difference(ids)))
            self._audit("released", ids=ids)
        return ids
