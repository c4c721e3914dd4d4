"""Every rule that finds a secret in clear text."""

from .commands import COMMAND_RULES
from .labels import LABEL_RULES
from .private_keys import PRIVATE_KEY_RULES
from .tokens import TOKEN_RULES
from .web import WEB_RULES

# When two rules find the same secret, the earlier one names it.
SECRET_RULES = (*PRIVATE_KEY_RULES, *TOKEN_RULES, *WEB_RULES, *COMMAND_RULES, *LABEL_RULES)
