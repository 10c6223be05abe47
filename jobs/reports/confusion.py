"""A gate's confusion matrix, as in the paper's Figures 3 and 4."""

from jobs.reports.figures import drawing


def write_confusion(url: str, confusion: dict[str, dict[str, int]]) -> None:
    counts = [list(row.values()) for row in confusion.values()]
    with drawing(url, 4, 3.4) as figure:
        panel = figure.subplots()
        panel.imshow(counts, cmap="Blues", vmin=0, vmax=2 * max(map(max, counts)))
        for label, row in enumerate(counts):
            for verdict, count in enumerate(row):
                panel.text(verdict, label, f"{count:,}", ha="center", va="center", size=14)
        panel.set_xticks([0, 1], list(confusion))
        panel.set_yticks([0, 1], list(confusion))
        panel.set(xlabel="The gate says", ylabel="The label says")
