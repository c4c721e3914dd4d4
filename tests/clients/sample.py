"""samples/<client>/ is that client's folder, holding one session in which the same things are said."""

import sqlite3
from contextlib import closing
from pathlib import Path

from mmwd.clients import CLIENTS
from tests.rig.transcripts import github_token

SAMPLES = Path(__file__).parent / "samples"
SAMPLED = {name: client for name, client in CLIENTS.items() if (SAMPLES / name).is_dir()}
SECRET = github_token()
CONVERSATION = [
    ("user", f"Why does the walrus cache expire? Почему? The key is {'*' * len(SECRET)}"),
    ("thinking", "Ponder the settings."),
    ("tool_input", "grep lifetime cache.ini"),
    ("tool_output", "pelican = 93"),
    ("assistant", "It lasts 93 seconds."),
]
NOT_INDEXED = "injected ownquestion ownanswer"
NOT_STORED = "signinword"


def install_sample(client, folder, project):
    """A file named NAME.sql is run to make the database NAME."""
    for source in filter(Path.is_file, (SAMPLES / client).rglob("*")):
        target = folder / source.relative_to(SAMPLES / client)
        target.parent.mkdir(parents=True, exist_ok=True)
        text = source.read_text().replace("@PROJECT@", str(project)).replace("@SECRET@", SECRET)
        if target.suffix == ".sql":
            with closing(sqlite3.connect(target.with_suffix(""))) as database:
                database.executescript(text)
        else:
            target.write_text(text)
