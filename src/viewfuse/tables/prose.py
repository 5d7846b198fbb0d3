"""Encode prose as the tf-idf of its words, without the stop words of its languages.

Prose has three words or more on average, and its 10,000 most frequent words that occur in two cells
become features. A plural counts as its singular, if that is among them. In scripts without spaces,
each pair of neighbouring characters stands for a word.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from itertools import pairwise

import numpy as np
import pandas as pd
import stopwordsiso
from scipy import sparse

# Names of people and things are shorter.
_PROSE_WORDS = 3
_CELLS_JUDGED = 5000
# The most frequent words carry the topics, and every further word enlarges the model.
_MAX_WORDS = 10_000
_MAX_PHRASES = 2000
_MIN_PHRASE_CELLS = 3
# What may stand between the words of a phrase. Pairs of characters overlap, and have nothing.
_JOINTS = frozenset(["", " ", "-", ".", "'", "\u2019"])
# A language is present if its stop words make up this share of the words.
_MIN_STOP_SHARE = 0.03
# The commonest few do not count: they may be topics in another language, as "die" and "war" are.
_N_DOUBTED = 3
# scikit-learn lists these as stop words, but reviews and complaints can be about them.
_ENGLISH_TOPICS = "amount back bill call empty fire front interest mill mine name system thick thin"

_HAN = "\u3005\u3400-\u9fff\U00020000-\U0003ffff"
_HIRAGANA = "\u3041-\u309f"
_KATAKANA = "\u30a1-\u30fa\u30fc"
# Thai, Lao, Burmese and Khmer, without their digits and punctuation.
_SOUTHEAST_ASIAN = "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3"
_EAST_ASIAN = _HAN + _HIRAGANA + _KATAKANA
_PAIRED = f"[{_HAN}]+|[{_SOUTHEAST_ASIAN}]+"
# The characters that count as one word. They are generous, so that long names are no prose.
_WORD_LENGTHS = {re.compile(f"[{_EAST_ASIAN}]"): 3, re.compile(f"[{_SOUTHEAST_ASIAN}]"): 8}


def words_per_cell(cells: Sequence[str] | np.ndarray) -> float:
    """The mean number of words in the cells that are filled."""
    return float(np.mean([_count_words(cell) for cell in cells if cell] or [0]))


def _count_words(cell: str) -> float:
    unspaced = sum(len(script.findall(cell)) / length for script, length in _WORD_LENGTHS.items())
    return max(len(cell.split()), unspaced)


def has_sentences(column: pd.Series) -> bool:
    """Whether the cells of a column have several words."""
    cells = [str(cell).strip() for cell in column.dropna().iloc[:_CELLS_JUDGED]]
    return words_per_cell(cells) >= _PROSE_WORDS


def split_words(cell: str) -> list[str]:
    """The words of a text in lower case. Saved models rely on how it is split."""
    word, character = _patterns()
    words = []
    for unspaced, whole in word.findall(unicodedata.normalize("NFKC", cell).lower()):
        if whole:
            words.append(whole)
        else:
            characters = character.findall(unspaced)
            words += [*map(str.__add__, characters, characters[1:])] or characters
    return words


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """For a run of unspaced characters or else a word, and for a character with its marks."""
    # Python's \w leaves out combining marks, such as the vowels of Devanagari.
    marks = "".join(c for c in map(chr, range(0xFE00)) if unicodedata.category(c)[0] == "M")
    letter = rf"[^\W{_EAST_ASIAN}{_SOUTHEAST_ASIAN}]"
    # A single letter or digit says little, unless it is "c#" or "c++". Hiragana spells the grammar
    # of Japanese, and is skipped.
    word = rf"[a-z](?:#|\+\+)(?!\w)|{letter}(?:{letter}|[{marks}])+|[{_KATAKANA}]{{2,}}"
    return re.compile(f"({_PAIRED})|({word})"), re.compile(f".[{marks}]*")


def learn_words(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The telling words that occur in several cells, and their inverse document frequencies."""
    counts = Counter(word for cell in cells for word in _distinct_words(cell))
    recurring = {word for word, count in counts.items() if count > 1}
    stop_words = _stop_words(counts)
    # A stop word such as the French "mais" must not come back as the plural of "mai".
    stop_words |= set(map(_singular, stop_words))
    # Texts of nothing but stop words are still told apart by them.
    words = recurring - stop_words or recurring
    for plural in [word for word in words if _singular(word) in words and _singular(word) != word]:
        counts[_singular(plural)] += counts[plural]
        words.remove(plural)
    n_cells = pd.Series({word: counts[word] for word in sorted(words)}, dtype=np.float64)
    n_cells = n_cells.nlargest(_MAX_WORDS).sort_index()
    idf = 1 + np.log((1 + np.sum(cells != "")) / (1 + n_cells.to_numpy()))
    return n_cells.index.to_numpy(object), idf


def learn_phrases(cells: np.ndarray, words: np.ndarray) -> np.ndarray:
    """The commonest runs of two or three words that begin and end with one of these `words`."""
    known = set(words)
    counts = Counter(phrase for cell in cells for phrase in sorted(_phrases(known, cell)))
    common = counts.most_common(_MAX_PHRASES)
    return np.array(sorted(x for x, count in common if count >= _MIN_PHRASE_CELLS), dtype=object)


def count_phrases(cells: np.ndarray, words: np.ndarray, phrases: np.ndarray) -> sparse.csr_array:
    """1 where a cell has a phrase."""
    from sklearn.feature_extraction.text import CountVectorizer

    split = partial(_phrases, set(words))
    counter = CountVectorizer(vocabulary=phrases, analyzer=split, dtype=np.float64)
    return sparse.csr_array(counter.transform(cells))


def _phrases(words: set[str], cell: str) -> set[str]:
    """As they are written, but in lower case. None reaches over a comma or a full stop."""
    word, character = _patterns()
    text, spans = " ".join(unicodedata.normalize("NFKC", cell).lower().split()), []
    for match in word.finditer(text):
        characters = character.finditer(text, *match.span()) if match[1] else ()
        spans += [(a.start(), b.end()) for a, b in pairwise(characters)] or [match.span()]
    found, starts, last = set[str](), list[int | None](), 0
    for start, end in spans:
        starts = starts[-2:] if text[last:start] in _JOINTS else []
        if is_known := text[start:end] in words or _singular(text[start:end]) in words:
            found.update(text[first:end] for first in starts if first is not None)
        starts.append(start if is_known else None)
        last = end
    return found


def is_english(cells: np.ndarray) -> bool:
    """Whether the texts have the stop words and the letters of English alone."""
    cells = cells[:: 1 + len(cells) // _CELLS_JUDGED]
    counts = Counter(word for cell in cells for word in _distinct_words(cell[:_CELLS_JUDGED]))
    foreign = sum(count for word, count in counts.items() if not word.isascii())
    found, english = _stop_words(counts), _stop_lists()[sorted(stopwordsiso.langs()).index("en")]
    return bool(found) and found <= english and foreign < _MIN_STOP_SHARE * counts.total()


def _distinct_words(cell: str) -> set[str]:
    """A text's words, without the pairs of characters that reach into a stop word."""
    words = set(split_words(cell))
    if not cell.isascii() and (spaced := _unspaced_stop_words().sub(" ", cell)) != cell:
        return words.intersection(split_words(spaced))
    return words


@cache
def _unspaced_stop_words() -> re.Pattern[str]:
    """Those of Chinese and Thai. One character alone may be part of a word, so it takes two."""
    listed = sorted(filter(re.compile(_PAIRED).fullmatch, stopwordsiso.stopwords(["zh", "th"])))
    longer = sorted((word for word in listed if len(word) > 1), key=len, reverse=True)
    single = "".join(word for word in listed if len(word) == 1)
    return re.compile(f"(?=[{_HAN}{_SOUTHEAST_ASIAN}])(?:{'|'.join(longer)}|[{single}]{{2}})")


def _singular(word: str) -> str:
    """The word without the s that makes a plural in English, French, Spanish and Portuguese."""
    return word[:-1] if len(word) > 3 and word[-1] == "s" and word[-2] != "s" else word


def _stop_words(counts: Counter[str]) -> set[str]:
    """The stop words of each language that the texts are in, the commonest language first."""
    found: set[str] = set()
    while True:
        lists = [(listed & counts.keys()) - found for listed in _stop_lists()]
        sizes = [sum(sorted(counts[word] for word in words)[:-_N_DOUBTED]) for words in lists]
        if max(sizes) <= _MIN_STOP_SHARE * counts.total():
            return found
        found |= lists[np.argmax(sizes)]


@cache
def _stop_lists() -> list[set[str]]:
    """For each language, its stop words as `split_words` gives them."""
    # Reading a table of numbers should not wait for scikit-learn to load.
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    lists = {language: stopwordsiso.stopwords(language) for language in stopwordsiso.langs()}
    # That English list has topics such as "computer", so only its contractions are used.
    contractions = {word for word in lists["en"] if "'" in word}
    lists["en"] = contractions | ENGLISH_STOP_WORDS.difference(_ENGLISH_TOPICS.split())
    return [
        set(split_words(" ".join(entry for entry in lists[language] if " " not in entry)))
        for language in sorted(lists)
    ]


def weigh_words(
    cells: np.ndarray, words: np.ndarray, idf: np.ndarray, *, any_script: bool
) -> sparse.csr_array:
    """A row of length 1 for each cell, or of zeros if it has none of the words.

    Without `any_script`, a word is any run of two or more letters and digits.
    """
    from sklearn.feature_extraction.text import CountVectorizer

    known = set(words)

    def split(cell: str) -> list[str]:
        return [word if word in known else _singular(word) for word in split_words(cell)]

    options = {"analyzer": split} if any_script else {"token_pattern": r"\w\w+"}
    counter = CountVectorizer(vocabulary=words, dtype=np.float64, **options)
    counts = sparse.csr_array(counter.transform(cells))
    counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
    lengths = np.sqrt(counts.power(2).sum(axis=1))
    counts.data /= np.repeat(lengths, np.diff(counts.indptr))
    return counts
