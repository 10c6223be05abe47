"""One line of progress on a terminal, drawn by rich."""

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar as Bar
from rich.table import Table
from rich.text import Text

_MOST_COLUMNS = 24  # of the bar


class ProgressBar:
    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self._live = Live(
            console=self._console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        self._live.start()
        self._console.show_cursor()  # a killed process could not give it back

    def draw(self, line: str, share: float | None) -> None:
        """`share` is how much of the work is done, if that is known."""
        bar = Bar(1.0 if share is not None else None, share or 0.0, width=min(_MOST_COLUMNS, self._console.width // 5))
        row = Table.grid(padding=(0, 1), expand=True)
        row.add_column()
        row.add_column(ratio=1, no_wrap=True, overflow="ellipsis")
        row.add_row(bar, Text(line))  # a Text is never read as markup
        self._live.update(row, refresh=True)

    def clear(self) -> None:
        self._live.stop()
