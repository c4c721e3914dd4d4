from tests.sync import damages


def test_after_random_damage_all_that_had_a_sound_copy_is_back():
    tally = damages.run(count=6, seed=1)
    assert (tally["failed"], tally.total()) == (0, 6)
