"""What commands and pages call the endings of turns, the outcomes of calls, and marks."""

from mmwd.texts import translatable

ENDINGS = {
    "answered": translatable("answered"),
    "unfinished": translatable("unfinished"),
    "continued": translatable("continued"),
    "interrupted": translatable("interrupted"),
    "refused": translatable("declined"),
    "failed": translatable("API error"),
}
OUTCOMES = {
    "failed": translatable("failed"),
    "refused": translatable("declined"),
    "interrupted": translatable("interrupted"),
    "running": translatable("left running"),
}
MARKS = {
    "interrupted": translatable("interrupted"),
    "api_error": translatable("API error"),
    "compacted": translatable("compacted"),
    "command": translatable("command"),
    "notice": translatable("notice"),
    "injected": translatable("sent by the client"),
}
