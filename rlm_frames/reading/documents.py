"""Text, Markdown and source code as a table of lines, each with its file and section."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial

import polars as pl

from rlm_frames.base.errors import ReadError
from rlm_frames.base.formatting import counted
from rlm_frames.reading.files import File, TextFile, as_text
from rlm_frames.reading.logs.lines import numbered_lines
from rlm_frames.reading.state import LINE, Part, ReadState, Rows

SCHEMA = pl.Schema({"source": pl.String, "line": pl.Int64, "section": pl.String, "text": pl.String})
_MARKDOWN = re.compile(r"(?i)\.(md|markdown|mdx|qmd|rmd)$")
_PROSE = re.compile(r"(?i)\.(rst|adoc|tex)$|(^|/)[^/.]+\.org$")
_CODE = re.compile(
    r"(?i)\.(pyi?|[cm]?[jt]sx?|java|kts?|scala|go|rs|[ch](pp|xx)?|cs|rb|php|swift|lua|r|jl|exs?|hs|dart"
    r"|sh|bash|ps1|sql|tf|proto|vue|svelte|s?css|html?|toml|ya?ml|ini|cfg|conf)$|(^|/)(Makefile|Dockerfile)$"
    # With more dots it is a host, such as www.example.pl.
    r"|(^|/)[^/.]+\.(pl|cc)$"
)
_NOT_WRITTEN_HERE = re.compile(r"(^|/)(node_modules|__pycache__|venv|site-packages)/")
_COMPANIONS = re.compile(
    r"(?i)(^|/)((README|LICEN[CS]E|CHANGELOG|NOTICE)(\.(md|rst|txt))?|requirements[\w-]*\.txt|CMakeLists\.txt"
    r"|(package(-lock)?|tsconfig)\.json)$"
)
_SETTINGS = re.compile(r"(?i)\.(sh|toml|ya?ml|ini|cfg|conf)$")
_ABSTAINS = re.compile(r"(?i)\.(png|jpe?g|gif|svg|ico|webp|woff2?|ttf|pdf|lock|pyc|class|o|so)$")
_DEFINITION = (
    r"^(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|static|final|abstract|async) +)*"
    r"(?:(?:def|class|function|func|fn|fun|struct|enum|trait|interface|impl|module|type) +(?:\([^)]*\)"
    r" *)?(\w+)"
    r"|(?:\w[\w:<>*&]* +)+\**([\w:]+)\([^;]*$)"
)
_CHAPTER = r"^\s*((?:Chapter|CHAPTER|Part|PART|Section|SECTION|Article|ARTICLE) +[\dIVXLC]+\b.{0,80})$"


def is_document(file: File) -> bool:
    return any(kind.search(file.name) for kind in (_MARKDOWN, _PROSE, _CODE, _COMPANIONS))


def are_documents(files: Sequence[File], documents: Collection[File]) -> bool:
    """Decide by majority whether the files are documents. A README, settings and pictures do not count."""
    silent = (_COMPANIONS, _SETTINGS, _ABSTAINS, _NOT_WRITTEN_HERE)
    if not (voters := [file for file in files if not any(kind.search(file.name) for kind in silent)]):
        return bool(documents)
    return 2 * sum(file in documents for file in voters) > len(voters)


def is_prose(lines: pl.Series) -> bool:
    """Tell whether the lines are sentences and not rows of values."""
    words = lines.str.count_matches(r"\p{L}{2,}[,.;:]? |[\p{Han}\p{Hiragana}]{2}")
    return bool(5 * words.sum() > lines.str.len_chars().sum() / 3 and words.sum() > 3 * len(lines))


def document_rows(files: Sequence[File], state: ReadState) -> Rows:
    texts = []
    for file in files:
        if _NOT_WRITTEN_HERE.search(file.name):
            state.skip(file.name, "in a folder of installed or built files")
            continue
        try:
            texts.append(as_text(file, state.options.encoding))
        except ReadError:
            if len(files) == 1:
                raise
            state.skip(file.name, "not readable as text")
    state.note(f"Read {counted(len(texts), 'file')} as text, one row for each line; format= overrides that.")
    return Rows(SCHEMA, [Part(partial(_lines, text)) for text in texts], "text")


def _lines(text: TextFile, state: ReadState) -> Iterator[pl.DataFrame]:
    section, fences = None, 0
    line, is_markdown = pl.col("text"), bool(_MARKDOWN.search(text.name))
    is_fence = line.str.contains(r"^ {0,3}(?:```[^`]*$|~~~)") & is_markdown
    for batch in numbered_lines(text, state):
        is_quoted = (is_fence.cum_sum() + fences) % 2 == 1
        starts = pl.when(~is_quoted & ~is_fence).then(_heading(text.name).str.strip_chars().str.head(200))
        rows = batch.select(
            source=pl.lit(text.name),
            line=LINE,
            section=starts.forward_fill().fill_null(pl.lit(section, pl.String)),
            text=line,
        )
        if rows.height:
            section, fences = rows["section"][-1], fences + batch.select(is_fence.sum()).item()
            yield rows.cast(SCHEMA)


def _heading(name: str) -> pl.Expr:
    """The title of the section that a line starts, or null."""
    line = pl.col("text")
    if _CODE.search(name):
        return pl.coalesce(line.str.extract(_DEFINITION, group) for group in (1, 2))
    rule = r"^(?:={3,}|-{3,}|~{3,}|\*{3,}|\^{3,}) *$"
    before = line.shift(1).fill_null("")
    stands_alone = (before.str.strip_chars() == "") | before.str.contains("^={3,}")
    is_underlined = line.shift(-1).str.contains(rule) & line.str.contains(r"^\w") & stands_alone
    return pl.coalesce(
        line.str.extract(r"^ {0,3}#{1,6} +(\S.*?)(?: +#+)? *$"),
        pl.when(is_underlined).then(line),
        pl.when(stands_alone).then(line.str.extract(_CHAPTER)),
    )
