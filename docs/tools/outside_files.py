"""A MkDocs hook that puts the files which pages link to outside docs/ into the site.

The links then work in the repository and on the site alike.
"""

import re
from pathlib import Path

from mkdocs.structure.files import File, InclusionLevel

ROOT = Path(__file__).parents[2]
OUTSIDE = re.compile(r"\]\(\.\./([^)#]+)")


def on_files(files, config):
    names = {
        name for page in ROOT.glob("docs/*.md") for name in OUTSIDE.findall(page.read_text("utf-8"))
    }
    for name in sorted(names | {"CHANGELOG.md"}):
        text = (ROOT / name).read_text("utf-8")
        if name.endswith(".md"):
            text = text.replace("](docs/", "](../")
        else:
            text = f"# {name}\n\n```{name.rpartition('.')[2]}\n{text}```\n"
        files.append(
            File.generated(config, _page(name), content=text, inclusion=InclusionLevel.NOT_IN_NAV)
        )
    return files


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri.startswith("repository/"):
        return markdown
    return OUTSIDE.sub(lambda link: f"]({_page(link[1])}", markdown)


def _page(name):
    return f"repository/{name.removesuffix('.md')}.md"
