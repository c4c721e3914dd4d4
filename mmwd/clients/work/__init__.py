"""The work in a session, in the same terms for every client. Adapters make it, and all else reads only this.

- `messages`: a transcript is a sequence of prompts, prose, calls, results and marks.
- `actions`: what a call does, whatever the client names its tool and arguments.
- `records`: what a line holds beside messages, and how an adapter follows a transcript from line to line.
- `copies`: the mark on what mmwd has copied into another client.
- `tools`, `patches`, `shell` and `errors` read the forms that clients share.

Turns, and all that is summed up from them, are made of these in memory/index/work.
"""
