"""The forms in which text holds a secret."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rlm_frames.engine.secret_names import (
    ENDINGS,
    certainty_of,
    is_id_name,
    is_secret_under,
    is_stand_in,
    is_word,
    looks_generated,
)

Span = tuple[int, int]
_LONG_VALUE = 200


@dataclass(frozen=True)
class Form:
    """One way to write a secret."""

    hint: str
    """A pattern for polars that every such text matches. It spares nearly all rows the slow `find`."""
    find: Callable[[str], Iterator[Span]]


def _matches(pattern: str, holds: Callable[[str], object] = bool) -> Callable[[str], Iterator[Span]]:
    """Find the last group of each match, where it `holds`."""
    compiled = re.compile(pattern)

    def find(text: str) -> Iterator[Span]:
        for match in compiled.finditer(text):
            value = match[group := match.lastindex or 0]
            if not is_stand_in(value) and holds(value):
                yield match.span(group)

    return find


# Text may be JSON inside JSON, so a quote may have backslashes before it.
_QUOTE = r"""\\{0,7}["']"""
_QUOTED = (
    r"""[bru]?(?:"((?:[^"\\\n]|\\.){0,4000})"|'((?:[^'\\\n]|\\.){0,4000})'"""
    r"""|\\{1,7}["']([^\n]{0,4000}?)\\{1,7}["'])"""
)
# A password may hold any mark, so one ends it only before the next field or at the end of the word.
_BARE = r"""["']?((?:(?![&;,|][\w.-]{1,60}[=:]|%26|\\{1,7}["'nr]|["'](?:[\s,;:)\]}>]|$)|</)[^\s⏎]){1,4000})"""
_VALUE = f"(?:{_QUOTED}|{_BARE})"
_STEMS = (
    "pass(?:wor?d|wd|phrase|code)?s?|pswd?|pwd?|secret(?:s|_?id)?|token|auth|authorization|credentials?|creds|jwt|psk"
    "|cookies?|bearer|signature|cv[cv]|otp|pin|sessid|jsessionid"
    "|(?:card|cc)[_ .-]?(?:number|num|no)|[_.-]?phrase"
    "|(?:recovery|backup|otp|security)[_-]?(?:codes?|answer)"
)
_KEYS = "[a-z][_.-]?keys?|(?:api|access|secret|private|license) key"
_STEM = f"(?:{_STEMS}|{_KEYS})(?:[_-]?(?:{ENDINGS}))*"
NAME_HINT = f"(?i-u:{_STEM})$"
# A colon as Chinese and Japanese keyboards type it, and as JSON escapes that.
_WIDE_COLON = "\N{FULLWIDTH COLON}|" + r"\\{1,7}u[Ff]{2}1[Aa]"
_SIGN = f"(?::=|=>|[:=]|{_WIDE_COLON}|%3[ad])"
# A cell may hold a line as it went to a terminal, with colour codes around a field's name and sign.
_COLOURS = r"(?:(?:\x1b|\\{1,7}u001[Bb])\[[0-9;]{0,20}m){0,3}"
_COLOUR_REVERSED = r"m[0-9;]{0,20}\[(?:\x1b|[Bb]100u\\{1,7})"
_NAME_END = rf"(?:{_QUOTE})?(?:\]|%5[Dd])?{_COLOURS}"
# A header's value is often a list of one. With a space in it, it is more likely a message about the field.
_WRAPPER = rf"""(?:(?:\[|Some\()(?={_QUOTE}[^\s"']{{1,4000}}["'][\])]))?"""
_ASSIGNMENT = re.compile(
    rf"{_NAME_END}([ \t]{{0,30}}(?:(?i:{_SIGN})[ \t]{{0,30}}|>)){_COLOURS}{_WRAPPER}{_VALUE}"
)
# Looking for the sign first is several times as fast as looking for the names.
_SIGNS = re.compile(f"[:=>]|{_WIDE_COLON}|%3[ADad]")
_NAME_REVERSED = re.compile(
    rf"""[ \t]{{0,30}}(?:{_COLOUR_REVERSED}){{0,3}}(?:\]|[Dd]5%)?(?:["']\\{{0,7}})?"""
    rf"((?:[yY][eE][kK] )?(?:(?![Bb]5%|{_COLOUR_REVERSED})[\w.-]){{1,80}})"
)
_FIELD_START = re.compile(r"(?:^|[\n⏎{]|\\n|\w[:=] ?[^\s:]+ )[ \t-]*$")
_FIELD_END = re.compile(r"""[ \t]*(?:$|[\r\n⏎#,;})"]|\\n|[\w.-]+[:=])""")
_CODE = re.compile(
    r"[A-Za-z_][\w.]*[(\[].*|(?:self|this|os|env|config|settings|args|process)\.[\w.]+|[{\[|>].*"
)


def _value_span(match: re.Match[str]) -> Span:
    """Return where the value of a match is. The marks that close a bare one are no part of it."""
    start, end = match.span(group := match.lastindex or 0)
    return (
        (start, start + len(match[group].rstrip(",;)]}") or match[group]))
        if _is_bare(match)
        else (start, end)
    )


def _is_bare(match: re.Match[str]) -> bool:
    return match.lastindex == match.re.groups


def _assigned(text: str) -> Iterator[Span]:
    """Find `name=value` in all its spellings: JSON, YAML, XML, headers, URLs, settings and code."""
    done = 0
    for sign in _SIGNS.finditer(text):
        at = sign.start()
        if at < done or not (named := _NAME_REVERSED.match(text[max(at - 120, 0) : at][::-1])):
            continue
        if not certainty_of(name := named[1][::-1]):
            continue
        if not (match := _ASSIGNMENT.match(text, at - named.start(1))):
            continue
        start, end = _value_span(match)
        before = text[max(at - named.end() - 40, 0) : at - named.end()]
        if match[1] == ">" and not before.endswith("<"):
            continue
        if _is_bare(match) and not _is_bare_value(name, before, match, text[start:end]):
            continue
        if "cookie" in name.lower() and "=" in text[start:end].rstrip("="):
            # A list of cookies keeps its names.
            continue
        if is_secret_under(name, text[start:end]):
            done = end
            yield start, end
        elif _is_bare(match) and end - start > _LONG_VALUE:
            # Reading it again from each sign inside it would take a long time.
            done = end - _LONG_VALUE


def _is_bare_value(name: str, before: str, match: re.Match[str], value: str) -> bool:
    """Tell a value without quotes from code, and from the next word of a sentence."""
    if match[1].endswith(" ") and (
        _CODE.fullmatch(match[match.re.groups]) or value == name.rpartition(".")[2]
    ):
        return False
    if not match[1].endswith(" ") or not is_word(value):
        return not (value.startswith(("{", "[")) and value[1:2] in "\"'\\")
    is_setting = _FIELD_START.search(before) or not is_word(name) or "=" in match[1]
    return bool(is_setting and _FIELD_END.match(match.string, match.start(match.re.groups) + len(value)))


def _named_values(pattern: str, value: str = _VALUE) -> Callable[[str], Iterator[Span]]:
    """Find the value after each match of a pattern whose one group is a name."""
    compiled = re.compile(pattern + value)

    def find(text: str) -> Iterator[Span]:
        for match in compiled.finditer(text):
            start, end = _value_span(match) if value == _VALUE else match.span(match.lastindex or 0)
            if is_secret_under(match[1], text[start:end]):
                yield start, end

    return find


_COOKIES = rf"(?i:cookies?)(?:{_QUOTE})? ?[:=] ?|--cookie "
_COOKIE_LINE = re.compile(
    rf"(?:{_COOKIES}|curl (?:[^\n|]{{0,500}}? )??-b ?)\[?(?:{_QUOTE})?([^\n⏎]{{1,8000}})"
)
_COOKIE = re.compile(
    r"""([^\s=;"']{1,100})=(?:\\?")?([^\s;,"'\\]*)(?:\\?"(?=;))?"""
    r"""(?:, [^;]{1,40})?(?:;[^=;]{1,20}(?=;))*(?:; ?)?"""
)
_COOKIE_ATTRIBUTES = {"path", "domain", "expires", "max-age", "samesite"}


def _cookies(text: str) -> Iterator[Span]:
    for line in _COOKIE_LINE.finditer(text):
        at = line.start(1)
        while cookie := _COOKIE.match(text, at, line.end()):
            is_setting = cookie[1].lower() in _COOKIE_ATTRIBUTES or is_stand_in(cookie[2])
            if len(cookie[2]) >= 8 and not is_setting:
                yield cookie.span(2)
            at = cookie.end()


_COOKIE_OBJECTS = rf"(?i:cookies?)(?:{_QUOTE})? ?[:=] ?\[?\{{"
_IN_COOKIE_OBJECTS = re.compile(rf"{_COOKIE_OBJECTS}((?:[^}}\n]|\}}, ?\{{){{1,8000}})")
_COOKIE_VALUE = re.compile(rf"""([\w.-]{{1,80}})(?:{_QUOTE})?: ?{_QUOTE}([^\s"'\\]{{8,}})""")


def _cookies_as_objects(text: str) -> Iterator[Span]:
    for objects in _IN_COOKIE_OBJECTS.finditer(text):
        for field in _COOKIE_VALUE.finditer(text, *objects.span(1)):
            if field[1].lower() not in {"name", *_COOKIE_ATTRIBUTES} and looks_generated(field[2]):
                yield field.span(2)


_CARD_DIGITS = (
    r"[2-6][0-9]{3}(?:[0-9]{10,12}|(?:[ -][0-9]{4}){3}(?:[ -][0-9]{3})?|[ -][0-9]{6}[ -][0-9]{4,5})"
)
# Matches may overlap, since the number before a card's may look like its first group.
_CARD = re.compile(rf"(?<![\w-])(?<!\d\.)(?<!\b\d{{4}} \d{{4}} )(?=({_CARD_DIGITS})(?!\w|[.-]\w))")
_NAME_BEFORE = re.compile(r"(?i)([\w-]+(?: (?:no|number))?)\W{1,5}$")
_ISSUED = re.compile(
    r"(?:4\d{3}|5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720|6011|64[4-9]\d|6[25]\d\d|352[89]|35[3-8]\d)"
    r"\d{12}(?:\d{3})?|3[47]\d{13}|3(?:0[0-5]|[689]\d)\d{11}"
)


def is_card_number(digits: str) -> bool:
    """Tell whether these digits have an issuer's prefix and length, and the right check digit."""
    if not _ISSUED.fullmatch(digits):
        return False
    doubled = (sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0


def _cards(text: str) -> Iterator[Span]:
    for match in _CARD.finditer(text):
        name = _NAME_BEFORE.search(text[max(match.start() - 40, 0) : match.start()])
        if name and is_id_name(name[1]) and match[1].isdigit():
            continue
        # A fifth group may be the card's code rather than a part of its number.
        if any(is_card_number(re.sub("[ -]", "", number)) for number in (match[1], match[1][:19])):
            yield match.span(1)


# The keys that services issue start with a fixed prefix, so that they can be known anywhere.
_ISSUED_KEYS = "|".join(
    prefix + rest.replace("W", "[A-Za-z0-9_-]").replace("N", "[A-Za-z0-9]")
    for prefix, rest in (
        ("(?:sk|glpat|glrt|xox[abeprs]|xapp|pypi|xai)-", "W{18,}"),
        ("(?:[sr]k_(?:live|test)|whsec)_", "N{10,}"),
        ("(?:gh[pousr]|hf|npm|gsk|shp(?:at|ss|ca)|do[opr]_v1)_", "N{20,}"),
        ("(?:github|dckr)_pat_", "W{20,}"),
        ("A[KS]IA", "[0-9A-Z]{16}"),
        (r"(?:AIza|ya29\.|hvs\.|GOCSPX-)", "W{24,}"),
        (r"SG\.", r"W{16,}\.W{16,}"),
        ("dapi", "[0-9a-f]{32}"),
        ("eyJ", r"W{8,}\.W{2,}(?:\.W*){1,3}"),
    )
)
_PRIVATE_KEY = "-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----"
_KEY_BODY = r"(?:(?!-----)[\w+/=\s:,⏎.-]|\\{1,7}[nr]){1,20000}(?=-----END)"
_CUT_KEY_BODY = r"(?:(?:[\s⏎]|\\{1,7}[nr]){0,40}(?:[A-Za-z0-9+/=]{8,}|[\w-]+: \S+))+"
_WEBHOOKS = r"hooks\.slack\.com/[a-z]+/|discord(?:app)?\.com/api/webhooks/|api\.telegram\.org/bot"
_IN_A_URL = r"(?:(?:[?&]|&amp;|\\u0026)(?:key|code|hmac|ticket|sig|[Ss]ignature)|, ?Signature)="
_PASSWORD_FLAGS = {
    "(?:mysql|mariadb)[a-z0-9_]*": "-p",
    "sshpass|docker login|podman login|az login|mongo(?:sh|dump|restore)?": "-p ?",
    "redis-cli": "-a ",
    "ldap(?:search|add|modify|delete|whoami)": "-w ",
    "sqlcmd|bcp|mosquitto_[ps]ub": "-P ?",
}
_ORACLE = "jdbc:oracle:(?:thin|oci):|(?:sqlplus|expdp|impdp) (?:-[A-Za-z] )?"
_PASSWORD_HASH = r"\$(?:2[aby]\$[0-9]{2}|argon2(?:id|i|d)|scrypt)\$[A-Za-z0-9./+$=,]{40,}"
_SAID = "(?:password|passphrase|passcode|api key|secret key)(?: is| was| to)?"
_ENCODED_QUOTE = r"""(?:%2[27]|&quot;|&#3[49];|\\{1,7}(?:x|u00)2[27]|"")"""
_RANDOM_RUN = r"(?=[\w+/-]{0,200}\d)(?=[\w+/-]{0,200}[A-Za-z])([\w+/-]{16,4000}=*)(?![\w=(:@+/-]|\.\w)"
_OPEN_KEYS = "CACHE|SORT|PRIMARY|FOREIGN|PARTITION|ROUTING|IDEMPOTENCY|PUBLIC|OBJECT|S3|ROW|LOCK|GPG"
_has_digit = re.compile(r"\d").search
_BLOCK = r": [|>][+-]?"

PRIVATE_KEY = Form(_PRIVATE_KEY, _matches(f"{_PRIVATE_KEY}({_KEY_BODY}|{_CUT_KEY_BODY})"))
NAME_AND_VALUE = Form(
    rf"(?i-u:{_STEM}(?:{_QUOTE})?,?\s+(?:{_QUOTE})?value|{_STEM}{_QUOTE},{_QUOTE}value)",
    _named_values(
        rf"(?i:name|key)(?:{_QUOTE})?[:=] ?(?:{_QUOTE})?([\w.-]{{1,80}})(?:{_QUOTE})?,?\s*"
        rf"(?:{_QUOTE})?(?i:value)(?:{_QUOTE})?[:=] ?"
    ),
)
YAML_BLOCK = Form(
    rf"(?i-u:{_STEM}{_BLOCK})", _named_values(rf"(?<![\w.-])([\w.-]{{1,80}}){_BLOCK}\r?\n\s+(?!-----)")
)
MULTILINE_FORMS = (PRIVATE_KEY, NAME_AND_VALUE, YAML_BLOCK)
OPENING_LINE = rf"(?:{_PRIVATE_KEY}|(?i-u:name: [\w.\"'-]*{_STEM}[\"']?|{_STEM}{_BLOCK}))[ \r]*$"
"""Matches a line whose secret is on the lines after it."""
LEAD = (
    rf"(?i-u:(?:authorization(?:{_QUOTE})?: ?(?:{_QUOTE})?)?(?:bearer|basic) "
    rf"|[a-z0-9_.-]*{_STEM}(?:{_QUOTE})?(?:=|: ?)(?:{_QUOTE})?)|{_IN_A_URL}"
)
"""Matches what most often stands straight before a secret."""

CARD = Form(rf"(?-u:\b){_CARD_DIGITS}(?-u:\b)", _cards)
KEY_LINE = Form(
    "^[A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/]{6})?$",
    _matches(
        "^[A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/]{6})?$", lambda line: line not in (line.lower(), line.upper())
    ),
)
LIKE_IDS = (CARD, KEY_LINE)
"""The forms that a random id or a computed number can have by chance."""

WITH_SPACES = (
    Form(
        r"(?i-u:; ?(?:password|pwd)=)",
        _matches(r"(?i)(?<=\S); ?(?:password|pwd)=(\{[^}\n]{1,200}\}|[^;=\s\"']+(?: [^;=\s\"']+){1,7}(?=;))"),
    ),
    Form(
        rf"(?m:^|⏎|\\n)(?:[ \t]{{2}}[ \t]*[a-zA-Z0-9_.-]*(?i-u:{_STEM}): |[A-Z_]*(?i-u:{_STEM})=[a-z]+ )",
        _named_values(
            r"(?:^|(?<=[\n⏎])|(?<=\\n))(?:[ \t]{2,40}(?=[\w.-]+: )|(?=[A-Z_]+=(?:[a-z]+ ){2}[a-z]))"
            r"([\w.-]{1,80})(?:: |=)",
            r"""(\w[^\s=:"\\⏎]*(?: \w[^\s=:"\\⏎]*){1,7})(?= #|[\r\n⏎]|\\n|$)""",
        ),
    ),
)
"""A value with spaces and no quotes: in a connection string, in YAML, and in a dump of the environment."""

FORMS = (
    Form(rf"(?i-u:{_STEM}(?:{_NAME_END}[ \t]*{_SIGN}|>))", _assigned),
    *WITH_SPACES,
    # JSON whose quotes were encoded by a URL, HTML, a web server's log or CSV.
    Form(
        rf"(?i-u:{_STEM}{_ENCODED_QUOTE})",
        _named_values(
            rf"{_ENCODED_QUOTE}([\w.-]{{1,80}}){_ENCODED_QUOTE}(?::|%3[Aa])(?: |%20|\+)?{_ENCODED_QUOTE}",
            rf"((?:(?!{_ENCODED_QUOTE})[^\n]){{1,4000}})",
        ),
    ),
    # A pair, as in a list of headers or of a query's parameters. A list of names is none.
    Form(
        rf"(?i-u:{_STEM}{_QUOTE}, ?b?{_QUOTE})",
        _named_values(
            rf"[(\[]b?{_QUOTE}([\w.-]{{1,80}}){_QUOTE}, ?(?!b?{_QUOTE}[A-Za-z_-]{{0,24}}{_QUOTE})",
            rf"{_QUOTED}(?=[)\]])",
        ),
    ),
    # With only a space after the name, the value must be a long random run.
    Form(
        rf"(?i-u:{_STEM} [a-z0-9+/]{{12}})",
        _named_values(r"(?<![\w./-])([\w.-]{1,80}) (?=[A-Za-z0-9+/]{12})(?!/)", _RANDOM_RUN),
    ),
    Form(
        rf"_KEY(?:{_QUOTE})?[:=]",
        _matches(
            rf"\b(?!\w*(?:{_OPEN_KEYS})_KEY)[A-Z][A-Z0-9_]{{0,80}}_KEY(?:=|: )(?:{_QUOTE})?{_RANDOM_RUN}"
        ),
    ),
    Form(
        'AUTH"? ',
        _matches(r"""\bAUTH"? (?:PLAIN |LOGIN |"[\w-]+" (?="))?"?([^\s"=:]{8,}=*)(?![^\s"])""", _has_digit),
    ),
    Form(
        _ISSUED_KEYS,
        _matches(
            rf"(?:(?<![A-Za-z0-9])|(?<=\\n)|(?<=%3D|%20))(?:{_ISSUED_KEYS})", re.compile("[0-9A-Z]").search
        ),
    ),
    # Flags, also as items of a list.
    Form(
        rf"""(?i-u:(?:^|[\s"'])--?[a-z_.-]*{_STEM}(?: |{_QUOTE},))""",
        _named_values(rf"""(?<![^\s"'])--?([\w.-]{{2,80}})(?: +|{_QUOTE}, ?)(?!(?:{_QUOTE})?-)"""),
    ),
    *(
        Form(f"(?:{programs}).* {flag}", _matches(rf"(?:{programs}) (?:[^\n|;]{{0,300}}? )??{flag}{_VALUE}"))
        for programs, flag in _PASSWORD_FLAGS.items()
    ),
    Form(
        "(?:curl.* -[a-zA-Z]*u|--(?:proxy-)?user)[ =]?[^ :]*:",
        _matches(
            r"""(?:curl (?:[^\n|;]{0,500}? )?-[sSkLfiv]{0,6}u ?|(?<!\S)--(?:proxy-)?user[ =])["']?"""
            r"(?!\d+:\d+\b)[^\s:]{0,100}:" + _BARE
        ),
    ),
    # Headers.
    Form(
        rf"(?i-u:authorization(?:{_QUOTE})? ?[:=])",
        _matches(
            rf"(?i)authorization(?:{_QUOTE})? ?[:=] ?\[?(?:{_QUOTE})?"
            r"(?:basic|bearer|token|api-?key|key|negotiate|ntlm|bot|oauth|ssws|splunk|aws)"
            r" +([\w.~+/:-]{6,}=*)"
        ),
    ),
    Form(
        "(?i-u:bearer)(?: |%20)",
        _matches(
            r"(?i)\bbearer(?: |%20)([\w.~+/-]{8,}=*)", lambda value: not is_word(value) or len(value) >= 16
        ),
    ),
    Form(f"(?-u:{_COOKIES})|curl.* -b", _cookies),
    Form(f"(?-u:{_COOKIE_OBJECTS})", _cookies_as_objects),
    Form("Digest [a-z]+=", _matches(rf"Digest [a-z]+=[^\n]{{0,1000}}?\bresponse=(?:{_QUOTE})?(\w{{16,}})")),
    # An element with attributes, and a field of a form.
    Form(
        rf"(?i-u:<[a-z0-9_:.-]*{_STEM} )",
        _named_values(r"<(?:\w{1,20}:)?([\w.-]{1,80}) [^<>\n]{1,500}(?<!/)>", r"([^<\n]{1,4000})(?=</)"),
    ),
    Form(
        "form-data; name=",
        _named_values(
            rf"form-data; name={_QUOTE}([\w.-]{{1,80}}){_QUOTE}(?:[\r\n⏎]|\\{{1,7}}[rn]){{2,4}}",
            r"((?:(?!\\{1,7}[rn])[^\r\n⏎]){1,4000})",
        ),
    ),
    Form(_PASSWORD_HASH, _matches(_PASSWORD_HASH)),
    # URLs.
    Form(
        "(?i-u:%3a%2f%2f).*%40",
        _matches(r"(?i)%3a%2f%2f[\w.-]{0,100}%3a(?!\d+%[23]f)((?:(?!%2f)[\w.~%!*-]){1,300})%40"),
    ),
    Form(
        r":\\+/\\+/[^ /@]*@",
        _matches(r""":\\{1,7}/\\{1,7}/[^\s:/"]{0,100}:([^\s/"]{1,300})(?=@[\w\[])"""),
    ),
    Form(f"(?:{_ORACLE})[^ /]*/", _matches(rf"(?:{_ORACLE})\w{{1,60}}/([^\s@]{{1,200}})(?=@)")),
    Form(
        r"://[^ /@]*@|://[^ /:@]*:[^ @0-9][^ @]*@",
        _matches(
            r"""://[^\s:/"]{0,100}:(?!\d+[/?])"""
            r"""([^\s/"]{1,300}@[^\s@/.:"]{0,100}/[^\s@/?"]{1,100}|[^\s/"]{1,300}|[^\s@"]{1,300})(?=@[\w\[])"""
        ),
    ),
    Form(r"://[^ /:@]{16,}:?@", _matches(r"""://([^\s:/@"]{16,300}):?(?=@)""", _has_digit)),
    Form(r"@(?:tcp|unix)\(", _matches(r"(?<![\w.-])[\w.-]{1,60}:([^\s/]{1,200})(?=@(?:tcp|unix)\()")),
    Form(
        f"{_IN_A_URL}[^ &]{{16}}",
        _matches(rf"{_IN_A_URL}([\w.~%+/=-]{{16,}})", looks_generated),
    ),
    Form(_WEBHOOKS, _matches(rf"(?:{_WEBHOOKS})([\w/:-]{{20,}})")),
    # SQL, and sentences.
    Form(
        "(?i-u:phrase|mnemonic) ?[:=]",
        _matches(r"(?i:(?:pass|seed|recovery)[_ -]?phrase|mnemonic) ?[:=] ?([a-z]{2,}(?: [a-z]{2,}){3,23})"),
    ),
    Form(
        "(?i-u:(?:identified(?: with [a-z0-9_]+)? by|password) ['\"])",
        _matches(
            r"""(?i)(?:identified(?: with \w+)? by|password) """
            r"""(?:'([^'\s][^'\n]{3,200})'|"([^"\s,:\]}][^"\n]{3,200})")"""
        ),
    ),
    Form(
        f"(?i-u:{_SAID}):? [^ ]*[0-9]",
        _matches(
            rf"(?i)\b{_SAID}:? (?=[^\s\"\\]{{0,100}}\d)([^\s\"\\]{{5,200}}[^\s\"\\.,;)])",
            lambda value: re.search("[A-Za-z]{2}", value) and not re.search(r"=|\d-[a-z]+$|^[(\[/]", value),
        ),
    ),
    *MULTILINE_FORMS,
    *LIKE_IDS,
)
