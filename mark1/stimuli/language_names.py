"""Recognising the name of a language or script, so that it is never taken as a list of letters."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

# Only names that the rules of `resembles_language_name` would miss need to be here.
_ENGLISH_NAMES = """
abkhaz aceh acholi adyghe afar afrikaans ainu akan aleut altai amharic angika arabic asturian avar awadhi aymara aztec
bahasa balochi baltic bambara bamun bangla bantu bashkir basque beja bemba bengali berber betawi bhojpuri bikol
bislama bodo brahui braille breton buryat caddo catalan cebuano celtic chamorro chechen cherokee chewa chichewa china
choctaw chuvash coptic corsican cree creole cuneiform dari dhivehi dinka divehi dogri duala dyula dzongkha efik
elamite elvish erzya esperanto etruscan ewe fanti fijian filipino fon fraktur friulian fula fulani futhark gaelic
gagauz ganda gbaya geez gondi gothic guarani gujarati gurmukhi gusii haida hakka han hangeul hangul hanja hanzi hausa
herero hindi hindustani hiragana hmong hokkien hopi hupa iban ido igbo ilocano india ingush inuit inuktitut inupiaq
ipa irish jamo japan jawi kabyle kachin kalmyk kamba kana kanji kannada kanuri karen kashmiri katakana kawi khasi
khmer khowar kikuyu kirghiz kirundi klingon komi kongo konkani korean krio kumyk kurmanji kyrgyz ladin ladino lakota
lanna lao laz linear lingala lombard lozi luba luganda luhya luo maithili makonde malagasy malay manchu mandarin manx
maori mapuche marathi mari masai maya mayan meitei mende meru mizo mohawk moksha moldovan mongol morse mossi motu
nahuatl nama nauru navajo naxi ndebele ndonga nepali newari nko nogai nordic norse novial nuer nushu nyanja nyankole
nyoro occitan odia ogham ojibwe oriya orkhon oromo pali pashto picard pijin pinyin pisin provencal punjabi pushto
quechua quenya rohingya romaji romani romansh rundi runes runic rusyn sakha sami samoan sango sanskrit santali sasak
saxon scots sena serbo serer shan shona sidamo sindhi sinhala slavic slavonic soga somali sorani sotho susu swahili
swati swazi syriac tagalog tai tajik talysh tamil tangut tatar telugu tengwar teso tetum thaana thai tibetan tifinagh
tigre tigrinya tiv toki tonga tongan tsonga tswana tulu turkic turkmen tuvan twi udmurt uighur urdu uyghur uzbek venda
veps volapuk walloon waray wayuu welsh wolof xhosa yakut yao yoruba yupik zapotec zarma zaza zhuang zhuyin zulu zuni
"""
_NATIVE_NAMES = """
bosanski brezhoneg català cymraeg euskara gaeilge gàidhlig galego isizulu kiswahili latina latine malti melayu nihongo
hanguk oʻzbek ozbekcha shqip srpski tiếng việt kurdî frysk kreyòl ivrit kartuli hayeren ellinika russkiy ukrainska
avañe’ẽ chishona corsu isixhosa jawa rumantsch sardu sunda tshiluba tshivenḓa o‘zbek аԥсшәа संस्कृत རྫོང་ཁ བོད་སྐད་
anglais allemand grec russe arabe chinois inglés alemán griego ruso chino inglese tedesco greco russo grego
абетка азбука алфавит алфавіт буквы букви літери цифры цифри латинский латинська грецька греческий
кыргызча монгол татарча тоҷикӣ ўзбекча башҡортса чӑвашла саха нохчийн ирон русин αλφάβητο λατινικά
اردو پښتو کوردی سنڌي ئۇيغۇرچە دری ייִדיש ܣܘܪܝܝܐ ދިވެހި አማርኛ ትግርኛ ግዕዝ ⵜⵉⴼⵉⵏⴰⵖ ᏣᎳᎩ ᐃᓄᒃᑎᑐᑦ
हिन्दी हिंदी देवनागरी मराठी नेपाली संस्कृतम् বাংলা অসমীয়া ਪੰਜਾਬੀ ਗੁਰਮੁਖੀ ગુજરાતી ଓଡ଼ିଆ தமிழ் తెలుగు ಕನ್ನಡ മലയാളം සිංහල
ไทย ภาษาไทย ລາວ ខ្មែរ မြန်မာ བོད་ཡིག 中文 汉语 漢語 汉字 漢字 普通话 粵語
日本語 ひらがな カタカナ 平仮名 片仮名 한국어 한글 조선말
"""
_GENERIC_NAMES = """
alpha alphabet ascii capital capitals consonants letter letters lower lowercase number numbers numerals numeric
script symbols unicode upper uppercase vowels
"""
# Suffixes of language names, without accents, in English and in the larger languages of Europe.
_NAME_SUFFIX = re.compile(
    r"(ian|ean|[^aeiou]an|ese|ish|ic|isch|ais|ois|ien|ano|sk|sk[aiye]|tina|ск(и|ии|а|ая|и[йи])|[сцз]ьк(а|ии)|ικα)$"
)
# Unicode names the characters of a script after it, and nearly every script has one of these.
_CHARACTER_NAMES = (
    "LETTER A",
    "LETTER KA",
    "LETTER ALEPH",
    "LETTER ALEF",
    "CAPITAL LETTER A",
    "SYLLABLE A",
    "DIGIT ONE",
)


def fold_name(word: str) -> str:
    """Return `word` case-folded and without accents."""
    decomposed = unicodedata.normalize("NFD", word.casefold())
    return "".join(character for character in decomposed if not unicodedata.combining(character))


def is_sorted(word: str) -> bool:
    """Return whether the characters of `word` ascend, as in a list of letters."""
    return list(word) == sorted(word)


def find_close_name(word: str, names: Iterable[str], cutoff: float) -> str | None:
    """Return the most similar of the folded `names`, if its similarity to `word` is at least `cutoff`."""
    folded = fold_name(word)
    if word.isupper() and len(word) < 7:  # usually a list of letters
        cutoff += 0.08
    candidates = [name for name in names if name[0] == folded[0] or len(word) > 5]
    matches = difflib.get_close_matches(folded, candidates, n=1, cutoff=cutoff)
    return matches[0] if matches else None


def resembles_language_name(word: str) -> bool:
    """Return whether `word` is a known name, is close to one, or has the form of a name."""
    name = fold_name(word)
    if name in _get_known_names() or _is_unicode_script(word):
        return True
    if not 4 <= len(word) <= 16 or not word.isalpha() or is_sorted(word):
        return False
    if len(word) == 4:  # so short that only swapped letters count as a misspelling
        transpositions = (name[:index] + name[index : index + 2][::-1] + name[index + 2 :] for index in (1, 2))
        return not _get_known_names().isdisjoint(transpositions)
    if find_close_name(word, _get_known_names(), 0.8):
        return True
    # A list has no reason to repeat a letter, but a word in capitals is usually meant to be spelled.
    has_repeats = len(set(word)) < len(word) and word[1:].islower()
    min_length = 7 if word.isupper() else 6
    return len(word) >= min_length and (has_repeats or bool(_NAME_SUFFIX.search(name)))


@cache
def _get_known_names() -> frozenset[str]:
    return frozenset(fold_name(_ENGLISH_NAMES + _NATIVE_NAMES + _GENERIC_NAMES).split())


def _is_unicode_script(word: str) -> bool:
    if len(word) < 3 or not word.isascii():
        return False
    for character_name in _CHARACTER_NAMES:
        with suppress(KeyError):
            return bool(unicodedata.lookup(f"{word} {character_name}"))
    return False
