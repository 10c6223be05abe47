import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from qgcore import InputError
from qgcore.datasets.queries import Query
from qgcore.gate.features import Featurizer, Frequencies, lemmas
from qgcore.gate.vectors import read_vectors

CORPUS = ["why do cats purr", "why do cats sleep", "do dogs sleep", "dogs purr"]


def test_the_papers_eleven_features():
    vectors = {"cat": np.array([1.0, 0.0]), "purr": np.array([0.0, 3.0])}
    featurizer = Featurizer(Frequencies.from_corpus(CORPUS), None, vectors, extended=False, uses_passages=True)
    passages = ("A cat purred.", "Cats sleep.", *["Dogs bark."] * 7, "The tenth cat purrs.")
    (row,), vector_columns = featurizer.matrix([Query("Why do cats purr?", passages)])
    weights = TfidfVectorizer(analyzer=lemmas).fit(CORPUS).transform(["why do cats purr"]).data
    seen = np.log(5 / 3) + 1  # three of its five n-grams are in two queries
    unseen = np.log(5) + 1
    grams = np.array([seen] * 3 + [unseen] * 2)
    expected = [0.5, 1.5, 4, 0, 0, 0, 1, 0, 0, weights.mean(), grams.mean() / np.linalg.norm(grams), 1 / 9]
    np.testing.assert_allclose(row, expected, rtol=1e-6)
    assert vector_columns == 2


@pytest.mark.parametrize("text", ["Cat 1 2\ncat 5 6\n. . . 3 4\n", "3 2\r\nCat 1 2 \r\n\r\n. . . 3 4 \r\n"])
def test_glove_and_word2vec_files_read_alike(tmp_path, text):
    (tmp_path / "vectors.txt").write_bytes(text.encode())
    vectors = read_vectors(str(tmp_path / "vectors.txt"), ())
    assert {word: vector.tolist() for word, vector in vectors.items()} == {"cat": [1, 2], ". . .": [3, 4]}


def test_a_short_vector_is_refused_by_its_line(tmp_path):
    (tmp_path / "vectors.txt").write_text("cat 1 2\ndog 1\n")
    with pytest.raises(InputError, match="line 2 is not a word and 2 numbers"):
        read_vectors(str(tmp_path / "vectors.txt"), ())
