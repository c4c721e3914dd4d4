from mmwd.memory.browse.filters import Filters
from mmwd.memory.search.search import search
from tests.rig.in_process import remembered
from tests.rig.transcripts import Claude


def test_an_index_that_is_thrown_away_while_work_is_planned_for_it_is_built_whole(machine):
    session = Claude(machine).user("a walrus")
    memory = remembered(machine)
    planned = memory.backlog()
    memory.start_over()
    memory.catch_up(planned)
    assert [hit.session for hit in search(memory, "walrus", Filters(), 10)] == [session.id]
