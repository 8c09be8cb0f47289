"""Tell from the name of a column, a field or a flag, and from its value, whether it holds a credential."""

import re
from functools import lru_cache
from typing import Literal

Certainty = Literal["sure", "possible"]
"""Under a `possible` name, such as `token`, only a value that looks generated is a secret."""

_KEY_KINDS = (
    "api|access|secret|private|priv|signing|encryption|master|account|client|app|application|auth|licen[cs]e"
    "|subscription|storage|shared|ssh|hmac|consumer|session|service|admin|deploy|functions|aes|jwt|webhook"
    "|openai|anthropic|stripe|sendgrid|mailgun|datadog|aws|azure"
)
_TOKEN_KINDS = (
    "access|o?auth|refresh|session|api|bearer|[cx]srf|security|private|secret|reset|bot|sas|jwt|_id"
)
ENDINGS = (
    "hash|digest|value|plain|plaintext|encrypted|base|b64|data|confirm|confirmation|header"
    "|prod|production|live|staging|dev|old|new|v?[0-9]"
)
"""The words after which a credential's name is still one."""
_SUFFIX = f"(?:_?(?:{ENDINGS}))*_$"
# These are matched against a name's words in lower case, with an underscore on both sides of each.
_SURE = re.compile(
    rf"(?:pass_?(?:wor?d|wd|phrase|code)|pswd|pwd|_psw|secret|(?:_(?:{_KEY_KINDS})_?|api|secret)key"
    rf"|(?:{_TOKEN_KINDS})_?token|_(?:db|user|admin|root|smtp|mail|ftp|redis|mysql|pg|proxy|store|default)"
    r"_?(?:pass|pw)"
    r"|requirepass|_cv[cv]|_(?:card|cc)_?(?:number|num|no)|_card_(?:pin|security_code)|_t?otp|_otp_code"
    r"|_(?:seed|recovery)_phrase|_(?:recovery|backup)_codes?|security_answer|phpsessid|jsessionid)" + _SUFFIX
)
_POSSIBLE = re.compile(
    r"(?:token|_pass|_pw|_pin|_auth|authorization|_cookies?|_credentials?|_creds|_jwt|_bearer"
    r"|_secrets|_passwords|_api_keys|_psk|_(?:amz|goog|hub|webhook)_signature"
    # In Vault this is the password of a role.
    r"|(?:^|_vault|_approle)_secret_id)" + _SUFFIX
)
# A flag about a credential is none, and neither is a token that marks a place or a request.
_HARMLESS = re.compile(
    r"^_(?:is|has|use|uses|needs|no|num|show|ask|forgot)_"
    r"|_(?:page|next|continuation|cursor|sync|resume|idempotency|request|lock|fencing|trace|correlation)_?token_$"
)
_ID = re.compile(
    r"_(?:u?u?id|guid|hash|digest|checksum|sha_?\d*|etag|trace|span|imei|order|invoice|tracking|shipment"
    r"|parcel|serial|ticket|barcode|sku)s?(?:_?(?:no|nr|num|number|ref|code))?_$"
)
_STAND_IN = re.compile(
    r"(?i)\W*|x{3,}|\[(?:secret|excluded)(?:\].*)?|[\[<(*_]*(?:redacted|filtered|hidden|masked|removed)[\]>)*_]*"
    r"|<[\w *-]+>|\$\{.*|\{\{.*|\{\w*\}|%\(?\w*\)?s|(?-i:\$[A-Z_]+)|\(?null\)?|none|nil|undefined|n/a"
    r"|true|false|yes|no|on|off|ok|required|missing|invalid|expired|empty|incorrect|unset|str|string"
)
_LEAST_SECRET, _LEAST_GENERATED = 3, 8


@lru_cache(maxsize=4_096)
def _words(name: str) -> str:
    parted = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name)
    return re.sub(r"[\W_]+", "_", f"_{parted.lower()}_")


@lru_cache(maxsize=4_096)
def certainty_of(name: str) -> Certainty | None:
    words = _words(name)
    if _HARMLESS.search(words):
        return None
    return "sure" if _SURE.search(words) else "possible" if _POSSIBLE.search(words) else None


def is_id_name(name: str) -> bool:
    """A random id passes for a card's number or a key by chance, so its name decides."""
    return bool(_ID.search(_words(name)))


def is_secret_under(name: str, value: str) -> bool:
    if not (certainty := certainty_of(name)) or len(value) < _LEAST_SECRET or is_stand_in(value):
        return False
    words = _words(name)
    if words.endswith("pwd_") and re.match(r"[/~]|[A-Z]:\\", value):
        # The shell's working folder.
        return False
    if words.endswith("_pin_"):
        return bool(re.fullmatch(r"\d{4,8}", value))
    return certainty == "sure" or looks_generated(value)


def is_stand_in(value: str) -> bool:
    """Tell what stands where a secret would: stars, a variable, or a word such as `null`."""
    return bool(_STAND_IN.fullmatch(value))


def is_word(value: str) -> bool:
    return bool(re.fullmatch(r"[^\W\d_][a-zß-ÿ]*(?:[-'][a-z]+)*[.!?:]*|[A-Z]+", value))


def looks_generated(value: str) -> bool:
    """Tell a run of random characters from words, a number, a path or a name in code."""
    value = re.sub(r"^(?i:bearer|basic|token) ", "", value)
    if len(value) < _LEAST_GENERATED or re.search(r"\s(?!\S+=)|://|^[a-z]+(?:\.\w+){2,}@|\w[({\[]", value):
        return False
    if re.fullmatch(r"[-+\d.:]+|0x[0-9a-fA-F]{1,16}", value):
        return value.isdigit() and len(value) >= 20
    changes_of_case = len(re.findall("[a-z][A-Z]", value))
    is_one_long_run = (
        len(value) >= 12 and value.isalpha() and not re.fullmatch("(?:[A-Z][a-z]{2,}){2,}", value)
    )
    return bool(re.search(r"\d", value)) or 6 * changes_of_case >= len(value) or is_one_long_run
