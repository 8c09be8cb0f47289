"""The names under which people keep credentials."""

import re

SECRET_NAMES = r"pass(?:wor|w)d|pwd|secret|(?:api|access|secret|private)[_-]?key"
SECRET_NAMES += r"|(?:access|auth|refresh|session|api)[_-]?token"
_SECRET_COLUMN = re.compile(rf"(?i)(?:^|[^a-z])(?:{SECRET_NAMES})(?:_hash)?$")


def is_secret_column(name: str) -> bool:
    return bool(_SECRET_COLUMN.search(name))
