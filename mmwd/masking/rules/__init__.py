"""Every rule that finds a secret."""

from .commands import COMMAND_RULES
from .encoded import base64_rules
from .fields import FIELD_RULES
from .named import NAMED_RULES
from .private_keys import PRIVATE_KEY_RULES
from .prose import LOGIN_RULES
from .tables import TABLE_RULES
from .tokens import TOKEN_RULES
from .wallets import WALLET_RULES
from .web import WEB_RULES

__all__ = ["RULES_VERSION", "SECRET_RULES", "base64_rules"]

# Raise this whenever the rules find more, so that what is stored is masked again.
RULES_VERSION = 3

# When two rules find the same secret, the earlier one names it.
SECRET_RULES = (
    *PRIVATE_KEY_RULES,
    *TOKEN_RULES,
    *WALLET_RULES,
    *WEB_RULES,
    *COMMAND_RULES,
    *NAMED_RULES,
    *FIELD_RULES,
    *TABLE_RULES,
    *LOGIN_RULES,
)
