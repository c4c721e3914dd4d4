"""Messages at start, which load the translations only when there is something to say."""


class StartError(Exception):
    pass


def tr(template: str, /, **values: object) -> str:
    try:
        from mmwd import texts

        return texts.tr(template, **values)
    except (ImportError, OSError):  # An upgrade may have removed this shim's files.
        return template.format(**values) if values else template
