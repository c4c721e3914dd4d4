import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from mmwd.masking import scanner, use_cache
from mmwd.masking.scanner import Scanner


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(scanner, "_cache_folder", None)  # Puts the old value back afterwards.
    use_cache(tmp_path / "cache")
    return tmp_path / "cache"


def test_a_second_scanner_loads_what_the_first_compiled(cache, monkeypatch):
    Scanner(["abc"]).scan(b"")
    monkeypatch.delattr(scanner, "_compile")
    assert Scanner(["abc"]).scan(b"xabc") == [(4, 0)]


def test_other_rules_replace_the_cached_ones(cache):
    Scanner(["abc"]).scan(b"")
    assert Scanner(["xa"]).scan(b"xabc") == [(2, 0)]
    assert len(list(cache.iterdir())) == 1


def test_a_damaged_cache_is_rebuilt(cache):
    Scanner(["abc"]).scan(b"")
    (stored,) = cache.iterdir()
    stored.write_bytes(damaged := stored.read_bytes()[:-9])
    assert Scanner(["abc"]).scan(b"xabc") == [(4, 0)]
    assert stored.read_bytes() != damaged


def test_masking_goes_on_when_the_cache_cannot_be_written(cache):
    cache.write_text("a file where the folder should be")
    assert Scanner(["abc"]).scan(b"xabc") == [(4, 0)]


def test_threads_can_share_a_scanner():
    shared = Scanner(["abc"])
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(shared.scan, [b"abc " * 5000] * 16))
    assert [len(hits) for hits in results] == [5000] * 16


def test_importing_the_package_does_not_load_hyperscan(tmp_path):
    check = "import sys, mmwd.masking; sys.exit('hyperscan' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], env={"HOME": str(tmp_path)}).returncode == 0
