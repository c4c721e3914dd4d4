"""Replace credentials with `*`, byte for byte, in JSONL transcripts and in plain text."""

from .finder import Secret
from .fingerprints import Fingerprint, find_fingerprints, fingerprint, other_spellings, spellings
from .masker import Found, Masker, mask_text
from .recall import RECALL_BEGIN, RECALLED, mark_recalled
from .rules import RULES_VERSION
from .scanner import use_cache

__all__ = [
    "RECALLED",
    "RECALL_BEGIN",
    "RULES_VERSION",
    "Fingerprint",
    "Found",
    "Masker",
    "Secret",
    "find_fingerprints",
    "fingerprint",
    "mark_recalled",
    "mask_text",
    "other_spellings",
    "spellings",
    "use_cache",
]
