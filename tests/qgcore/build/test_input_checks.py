import pytest

from qgcore.build.phases.input_checks import check_losses
from qgcore.counters import Counters
from qgcore.errors import InputError
from qgcore.inputs.reading import SplitReport


def check(bad, rows, *, allow_partial):
    counters = Counters()
    counters.add("paragraphs", "bad_row", bad, example="a.jsonl, line 2")
    counters.add("paragraphs", "empty_text", rows - bad - 1)
    return check_losses(counters, [SplitReport(table_rows=rows)], allow_partial=allow_partial)


@pytest.mark.parametrize(("allowed", "rows"), [(5, 100), (10, 1000), (2, 5)])
def test_one_bad_row_in_a_hundred_or_five_in_all_are_allowed(allowed, rows):
    assert check(allowed, rows, allow_partial=False) == []
    with pytest.raises(InputError, match=r"a\.jsonl, line 2; .* over 1%.*--allow-partial"):
        check(allowed + 1, rows, allow_partial=False)
    assert len(check(allowed + 1, rows, allow_partial=True)) == 1
