"""From the messages that match a question to the passages that answer it.

The words of a question are mostly found in tool output, and its answer mostly in prose nearby. So `gathering` reads
around the best matches, `weighing` scores each passage of that, and `filling` takes the best until the reply is full.
"""
