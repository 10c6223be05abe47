"""What the outcomes of pages and paragraphs mean. Those of pairs are in the filter table."""

PAGES = {
    "article": "An article of a dump, read for its paragraphs",
    "document": "A text, Markdown, MDX, reST, HTML, PDF or Word file, read for its paragraphs",
    "not_chosen": "An article that --include does not list, and that is in no --category",
    "redirect": "Only points to another page",
    "other_namespace": "Not an article, but a talk page, a template, a category or the like",
    "not_wikitext": "Holds code or data",
    "empty": "Has no text to read",
    "too_large": "Is larger than a wiki allows",
    "too_deep": "Nests templates deeper than a wiki allows",
    "malformed": "Has no title",
    "failed": "Could not be cleaned; the manifest lists examples",
    "not_text": "A picture, a script or the like in a folder",
    "other_format": "A folder's file in a format that is not read; the manifest names each",
    "unreadable": "A folder's file that could not be read; the manifest names each, with the cause",
}
PARAGRAPHS = {
    "kept": "In the corpus",
    "hole": "Would lack words: it has an unknown template in mid-sentence, or a formula with no plain form",
    "markup": "Would show broken markup",
    "fragment": "Runs into a formula, a list or a quotation; or is a sentence around code, a table or a figure",
    "too_short": "Has fewer words than --min-words",
    "too_long": "Has more words than --max-words, or too many characters",
    "not_chosen": "Has a title that --include does not list",
    "excluded_title": "Belongs to an article that --exclude names",
    "excluded_text": "Shares much of its wording with a paragraph that --exclude names",
    "duplicate": "Has the same text as another, which is kept in its place",
    "not_sampled": "Not drawn by --sample",
    "no_answer": "Has no usable answer in --answers-column; the manifest says why",
    "bad_row": "A row of a table that could not be read; the manifest lists examples",
}
