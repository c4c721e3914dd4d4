"""What is wrong with the variables that name an endpoint and its key."""

from mmwd.launch.errors import tr

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


def credentials_fault(environment: "Mapping[str, str]") -> str:
    endpoint, key = environment.get("MMW_ENDPOINT", "").strip(), environment.get("MMW_API_KEY")
    if endpoint.startswith("$"):
        return tr("MMW_ENDPOINT is an unexpanded variable. Set that variable where the client starts.")
    if not endpoint:
        return (
            tr("MMW_API_KEY is set, but MMW_ENDPOINT is not. Set it to the server's address.")
            if key and key.strip()
            else ""
        )
    if key is None:
        return tr("MMW_API_KEY is not set. Set it to the key for MMW_ENDPOINT, or unset both to work locally.")
    if not key.strip():
        return tr("MMW_API_KEY is not set to a key: it is empty. Give it the key for MMW_ENDPOINT.")
    if key.strip().startswith(("$", "{env:")):
        return tr(
            "MMW_API_KEY is not set to a key: it is an unexpanded ${VAR}. Set that variable where the client starts."
        )
    if not (key.isascii() and key.strip().isprintable()):
        return tr("MMW_API_KEY holds a line break or a character that no key has. Copy the key again.")
    return ""
