"""The library's messages in the command line's terms: flags in place of arguments."""

import re

_PHRASES = {
    "ngram_range": "--ngrams",
    "sample_weight": "--weight",
    "memory_limit": "--memory-limit",
    "min_df": "--min-df",
    "max_df": "--max-df",
    "stop_words": "--stop-words",
    "drop stop_words": "use --stop-words",
    "yates=True": "--yates",
    "chisift.count_text": "--text",
    "Lower cv": "Lower --folds",
    "y has only one class": "There is only one class",
    "Drop it, score": "Leave it out with --exclude, score",
    "so against": "so --against",
    "so alpha": "so --alpha",
    "so threshold": "so --threshold",
    "Use k or percentile": "Use -k or --percentile",
    "give the rows in memory to chisift.score or a selector's fit": "rank the data itself",
    "least populated class in y": "smallest class",
    "n_splits": "--folds",
    "X has": "the file has",
    " and token_pattern": "",
}
_SETTING = r"\b(?P<name>method|combine)='(?P<value>\w+)'(?: or '(?P<other>\w+)')?"
_PHRASE = r"\b(?P<phrase>" + "|".join(map(re.escape, _PHRASES)) + r")\b"
_QUOTED = r"(?<!\w)'[^']*'"


def with_flags(message: str, arguments: list[str]) -> str:
    """Reword a message, but not what it quotes, nor the names of the user's files.

    >>> with_flags("min_df.csv: lower min_df, not 'min_df'.", ["rank", "min_df.csv"])
    "min_df.csv: lower --min-df, not 'min_df'."
    """

    def reworded(found: re.Match[str]) -> str:
        if name := found["name"]:
            flag = "--methods" if name == "method" and "compare" in arguments[:1] else f"--{name}"
            return f"{flag} {' or '.join(filter(None, found.group('value', 'other')))}"
        return _PHRASES.get(found["phrase"], found[0])

    own = [re.escape(each) for each in arguments if any(phrase in each for phrase in _PHRASES)]
    pattern = "|".join([*own, _SETTING, _QUOTED, _PHRASE])
    return re.sub(pattern, reworded, message.replace("\n", " "))
