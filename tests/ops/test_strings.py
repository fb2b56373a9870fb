import itertools

import numpy as np
import pytest

from harness import check_op, check_op_error


def strings(*values):
    return np.array(values, object)


def test_concat_broadcasts():
    check_op("StringConcat", [strings(["a"], ["é"]), strings("x", "", "yz")])


@pytest.mark.parametrize(
    "attributes", [{}, {"maxsplit": 1}, {"delimiter": "--"}, {"delimiter": " ", "maxsplit": 2}]
)
def test_split(attributes):
    check_op("StringSplit", [strings([" a  b c", "a--b----"], ["--", "one"])], outputs=2, **attributes)


def test_normalizer_changes_case_beyond_ascii():
    words = strings(["Émile", "ДОМ", "über", "𐐨 €ß"])
    expected = strings(["ÉMILE", "ÜBER", "𐐀 €ß"])
    check_op("StringNormalizer", [words], expected, case_change_action="UPPER", stopwords=["дом"])
    check_op_error("StringNormalizer", [strings(["a"], ["b"])], r"\[C\] or \[1,C\]")


TEXTS = strings(
    *("".join(letters) for n in range(5) for letters in itertools.product("abB1 \n", repeat=n)),
    *["é", "É", "a.b", "]", "-", "a{,2}", "\t", "^"],
)
PATTERNS = r"""
    a|b| (a|ab)(b|1)* (a*)*b (a|)+ a+?b?? a{2} (ab){1,2} a{2,} a{0}b a{,2} . (?s).. [^a]* []a] [a-]
    [\d\s]+ [^\W1]+ \D\S [[:alpha:][:space:]]+ [[:^lower:]] (?i)ab a(?i:b)B (?i)a(?-i)b (?i)[^b]
    ((?i)b)b (?i)é \x{e9}|\x61|\142 ^a$ a$\n (?m)a$\n^b \Aa\z .*\bb.* a\B. (?P<name>a)b \Qa.b\E
    \Qab\E+ \t|\^ [[:punct:]] (|a)*1 (^a|b)* \pL+ \P{Latin} \C\C
"""


@pytest.mark.parametrize("pattern", PATTERNS.split())
def test_regex(pattern):
    check_op("RegexFullMatch", [TEXTS], pattern=pattern)


def test_regex_takes_linear_time_and_no_stack():
    texts = strings("a" * 50_000, "a" * 50_000 + "b")
    check_op("RegexFullMatch", [texts], np.array([False, True]), pattern="(a|aa)*(a*)*b")


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(a", r"missing \)"),
        ("[a", r"missing \]"),
        ("a**", "bad repetition operator"),
        ("[b-a]", "invalid character class range"),
        (r"(a)\1", "invalid escape sequence"),
        ("(?=a)", "invalid perl operator"),
        ("a{1001}", "repetition"),
        ("(a{1000}){1000}", "repetition"),
        pytest.param("(" * 5000, "the pattern is not valid", id="deep"),
    ],
)
def test_regex_errors(pattern, message):
    check_op_error("RegexFullMatch", [strings("a")], message, pattern=pattern)


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize("shortest", [1, 2])
def test_tf_idf(mode, shortest):
    tokens = np.random.default_rng(0).integers(0, 3, (3, 12))
    pool = [0, 2, 0, 1, 2, 2, 1, 0, 2]
    attributes = {"mode": mode, "min_gram_length": shortest, "max_gram_length": 3, "max_skip_count": 2}
    attributes |= {
        "ngram_counts": [0, 2, 6],
        "ngram_indexes": [0, 1, 2, 3, 4],
        "weights": [0.5, 1, 2, 3, 4.0],
    }
    check_op("TfIdfVectorizer", [tokens], pool_int64s=pool, **attributes)
    words = tokens[0].astype(str).astype(object)
    check_op("TfIdfVectorizer", [words], pool_strings=[str(token) for token in pool], **attributes)
    check_op_error("TfIdfVectorizer", [tokens], "does not divide", pool_int64s=pool[1:], **attributes)
