"""Named alphabets, and the parsing of a user's text into letters."""

import re
import string
import unicodedata
from collections.abc import Sequence

from mark1._utils.errors import InputError
from mark1.stimuli.language_names import find_close_name, fold_name, is_sorted, resembles_language_name

_LATIN = string.ascii_uppercase
# Capitals in dictionary order. Digraphs, such as Czech CH, and final forms, such as Hebrew ך, are left out.
ALPHABETS = {
    "latin": _LATIN,
    "greek": "ΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩ",
    "cyrillic": "АБВГҐДЕЁЄЖЗИІЇЙКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯ",
    "digits": string.digits,
    "arabic": "ابتثجحخدذرزسشصضطظعغفقكلمنهوي",
    "armenian": "ԱԲԳԴԵԶԷԸԹԺԻԼԽԾԿՀՁՂՃՄՅՆՇՈՉՊՋՌՍՎՏՐՑՒՓՔՕՖ",
    "azerbaijani": "ABCÇDEƏFGĞHXIİJKQLMNOÖPRSŞTUÜVYZ",
    "belarusian": "АБВГДЕЁЖЗІЙКЛМНОПРСТУЎФХЦЧШЫЬЭЮЯ",
    "bulgarian": "АБВГДЕЖЗИЙКЛМНОПРСТУФХЦЧШЩЪЬЮЯ",
    "croatian": "ABCČĆDĐEFGHIJKLMNOPRSŠTUVZŽ",
    "czech": "AÁBCČDĎEÉĚFGHIÍJKLMNŇOÓPQRŘSŠTŤUÚŮVWXYÝZŽ",
    "danish": _LATIN + "ÆØÅ",
    "dutch": _LATIN,
    "english": _LATIN,
    "estonian": "ABDEFGHIJKLMNOPRSŠZŽTUVÕÄÖÜ",
    "faroese": "AÁBDÐEFGHIÍJKLMNOÓPRSTUÚVYÝÆØ",
    "finnish": _LATIN + "ÅÄÖ",
    "french": "AÀÂÆBCÇDEÉÈÊËFGHIÎÏJKLMNOÔŒPQRSTUÙÛÜVWXYŸZ",
    "georgian": "აბგდევზთიკლმნოპჟრსტუფქღყშჩცძწჭხჯჰ",
    "german": _LATIN + "ÄÖÜß",
    "hebrew": "אבגדהוזחטיכלמנסעפצקרשת",
    "hungarian": "AÁBCDEÉFGHIÍJKLMNOÓÖŐPQRSTUÚÜŰVWXYZ",
    "icelandic": "AÁBDÐEÉFGHIÍJKLMNOÓPRSTUÚVXYÝÞÆÖ",
    "indonesian": _LATIN,
    "italian": "ABCDEFGHILMNOPQRSTUVZ",
    "kazakh": "АӘБВГҒДЕЁЖЗИЙКҚЛМНҢОӨПРСТУҰҮФХҺЦЧШЩЪЫІЬЭЮЯ",
    "latvian": "AĀBCČDEĒFGĢHIĪJKĶLĻMNŅOPRSŠTUŪVZŽ",
    "lithuanian": "AĄBCČDEĘĖFGHIĮYJKLMNOPRSŠTUŲŪVZŽ",
    "macedonian": "АБВГДЃЕЖЗЅИЈКЛЉМНЊОПРСТЌУФХЦЧЏШ",
    "norwegian": _LATIN + "ÆØÅ",
    "persian": "ابپتثجچحخدذرزژسشصضطظعغفقکگلمنوهی",
    "polish": "AĄBCĆDEĘFGHIJKLŁMNŃOÓPRSŚTUWYZŹŻ",
    "portuguese": _LATIN,
    "romanian": "AĂÂBCDEFGHIÎJKLMNOPQRSȘTȚUVWXYZ",
    "russian": "АБВГДЕЁЖЗИЙКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯ",
    "serbian": "АБВГДЂЕЖЗИЈКЛЉМНЊОПРСТЋУФХЦЧЏШ",
    "slovak": "AÁÄBCČDĎEÉFGHIÍJKLĹĽMNŇOÓÔPQRŔSŠTŤUÚVWXYÝZŽ",
    "slovene": "ABCČDEFGHIJKLMNOPRSŠTUVZŽ",
    "spanish": "ABCDEFGHIJKLMNÑOPQRSTUVWXYZ",
    "swedish": _LATIN + "ÅÄÖ",
    "turkish": "ABCÇDEFGĞHIİJKLMNOÖPRSŞTUÜVYZ",
    "ukrainian": "АБВГҐДЕЄЖЗИІЇЙКЛМНОПРСТУФХЦЧШЩЬЮЯ",
    "vietnamese": "AĂÂBCDĐEÊGHIKLMNOÔƠPQRSTUƯVXY",
}
_SYNONYMS = {
    "latin": "roman латиница латиниця",
    "greek": "ελληνικά ελληνικό",
    "cyrillic": "кириллица кирилиця кирилица ћирилица",
    "arabic": "العربية عربي",
    "armenian": "հայերեն",
    "azerbaijani": "azeri azərbaycanca",
    "belarusian": "belarussian byelorussian беларуская",
    "bulgarian": "български",
    "croatian": "hrvatski",
    "czech": "čeština česky",
    "danish": "dansk",
    "dutch": "nederlands",
    "estonian": "eesti",
    "faroese": "føroyskt",
    "finnish": "suomi",
    "french": "français",
    "georgian": "ქართული mkhedruli",
    "german": "deutsch",
    "hebrew": "עברית",
    "hungarian": "magyar",
    "icelandic": "íslenska",
    "italian": "italiano",
    "kazakh": "қазақша",
    "latvian": "latviešu",
    "lithuanian": "lietuvių",
    "macedonian": "македонски",
    "norwegian": "norsk bokmål nynorsk",
    "persian": "farsi فارسی",
    "polish": "polski",
    "portuguese": "português",
    "romanian": "română",
    "russian": "русский",
    "serbian": "српски",
    "slovak": "slovenčina",
    "slovene": "slovenian slovenščina",
    "spanish": "español castellano",
    "swedish": "svenska",
    "turkish": "türkçe",
    "ukrainian": "українська український",
    "vietnamese": "tiếng-việt",
}
_CANONICAL_NAMES = {
    fold_name(synonym): name for name in ALPHABETS for synonym in (name, *_SYNONYMS.get(name, "").split())
}
_LITERAL_HINT = "For just these letters, put spaces between them"


def parse_alphabet(alphabet: str | Sequence[str]) -> tuple[str, ...]:
    """Return the distinct letters that `alphabet` specifies. A list item is one class, unless it names an alphabet."""
    letters: Sequence[str]
    if isinstance(alphabet, str):
        words = unicodedata.normalize("NFC", alphabet).replace(",", " ").split()
        has_name = any(fold_name(word) in _CANONICAL_NAMES for word in words)
        letters = unicodedata.normalize("NFC", "".join(_parse_word(word, has_name) for word in words))
    else:
        letters = [letter for item in alphabet for letter in _get_alphabet(item) or [item]]
    if not letters:
        raise InputError(
            f"the alphabet must have at least one letter, got {alphabet!r}; give letters, or a name such as 'latin'"
        )
    return tuple(dict.fromkeys(letters))


def _get_alphabet(word: str) -> str | None:
    name = _CANONICAL_NAMES.get(fold_name(word))
    return ALPHABETS[name] if name else None


def _parse_word(word: str, is_beside_name: bool) -> str:
    """Expand a name or a range to its letters. Any other word is literal, unless it resembles a name."""
    if alphabet := _get_alphabet(word):
        return alphabet
    ranges = re.findall(r"(.)[-–](.)", word)
    if 3 * len(ranges) == len(word) and all(first < last for first, last in ranges):
        return "".join(_expand_range(first, last) for first, last in ranges)
    # The word's parts are checked too, for serbian-latin, greek+digits and 'polish'.
    for part in dict.fromkeys([word, *re.findall(r"[^\W\d_]{3,}", word)]):
        if name := _find_intended_name(part):
            raise InputError(f"unknown alphabet {word!r}; did you mean {name!r}? {_LITERAL_HINT}")
        # A word beside a name qualifies it, as in "ancient greek".
        is_qualifier = is_beside_name and bool(re.fullmatch(r"(?=.*[aeiou])[A-Za-z][a-z]{2,}", part))
        if resembles_language_name(part) or (is_qualifier and (not is_sorted(part) or part == "all")):
            raise InputError(
                f"unknown alphabet {word!r}; give its letters, a range such as A-Z, or one of "
                f"{', '.join(ALPHABETS)}. {_LITERAL_HINT}"
            )
    return re.sub(r"([^\W_])[-–]([^\W_])", _expand_embedded_range, word)


def _expand_embedded_range(match: re.Match[str]) -> str:
    """Expand a range beside other letters, as in "A-ZÄÖÜ". Between a letter and a digit, a hyphen is a class."""
    first, last = match.groups()
    if first.isalpha() != last.isalpha():
        return match[0]
    if first >= last:
        raise InputError(f"a range must be in ascending Unicode order, got {match[0]!r}. {_LITERAL_HINT}")
    return _expand_range(first, last)


def _expand_range(first: str, last: str) -> str:
    """Return the assigned characters from `first` to `last`. Unicode has gaps, as between the Greek Ρ and Σ."""
    first_name, last_name = (unicodedata.name(end, "?") for end in (first, last))
    if first.isalpha() and last.isalpha() and first_name.split()[0] != last_name.split()[0]:
        raise InputError(f"the ends of a range must be of one script, got {first_name} and {last_name}")
    return "".join(character for character in map(chr, range(ord(first), ord(last) + 1)) if character.isprintable())


def _find_intended_name(word: str) -> str | None:
    """Return the alphabet whose name `word` misspells or, as "ukr" does, abbreviates."""
    if len(word) < 3 or is_sorted(word):
        return None
    if not word.isupper():
        prefix = fold_name(word)
        for name in ALPHABETS:
            if name.startswith(prefix):
                return name
    if len(word) == 3:
        return None
    # Synonyms must be closer, since there are enough of them to resemble ordinary words.
    match = find_close_name(word, ALPHABETS, 0.72) or find_close_name(word, _CANONICAL_NAMES, 0.82)
    return _CANONICAL_NAMES[match] if match else None
