import pyarrow as pa

from qgcore.corpus import schema
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.stored import pair_tables, paragraphs_by_id
from qgcore.paragraph import Paragraph


def test_a_passages_page_reaches_its_pairs_and_an_old_table_has_none():
    row = {"id": "a", **Paragraph("Mill", "Ann built it.", "", 0, "mill.pdf", page=7)._asdict()}
    table = pa.Table.from_pylist([row], schema.PARAGRAPHS)
    paragraphs = [paragraphs_by_id(stored)["a"] for stored in (table, table.drop_columns("page"))]
    pairs = pair_tables(Candidate(paragraph, 0, 3, "Who built it?") for paragraph in paragraphs)["pairs"]
    assert pairs["page"].to_pylist() == [7, None]
