"""Find the categories that an article's own wikitext puts it in."""

import html
import re
from collections.abc import Collection

from qgcore.datasets.titles import title_key
from qgcore.wiki.site import CATEGORY, Site
from qgcore.wiki.wikitext.tags import cut_opaque

# It matches up to any sort key. A leading colon would make it a mere link to the category.
_PREFIXED_LINK = re.compile(r"\[\[([^][|:\n]{1,40}+:)([^][|<\n]*+)(\||\]\]|<!--)")
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e]")  # pasted with a name, and ignored by MediaWiki


def categories_among(names: Collection[str], wikitext: str, site: Site) -> set[str]:
    """Return those of `names` that the article is in. A name may begin with the wiki's word for "Category:"."""
    wanted = {name: _key(name.partition(":")[2] if site.namespace_of(name) == CATEGORY else name) for name in names}
    links = _category_links(wikitext, site)
    if not any(key in wanted.values() or ending == "<!--" for key, ending in links):
        return set()  # most pages, which are spared the search for comments and nowiki
    categories = {key for key, _ in _category_links(cut_opaque(wikitext), site)}
    return {name for name, key in wanted.items() if key in categories}


def _category_links(wikitext: str, site: Site) -> list[tuple[str, str]]:
    """Return each category link's key, and the markup that ends its name."""
    links = _PREFIXED_LINK.findall(wikitext)
    return [(_key(name), ending) for prefix, name, ending in links if site.namespace_of(prefix) == CATEGORY]


def _key(name: str) -> str:
    return title_key(_DIRECTION_MARKS.sub("", html.unescape(name)))
