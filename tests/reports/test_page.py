import re

from matplotlib.figure import Figure

from pyklr.reports.page import Page


def written(page, tmp_path):
    page.write(tmp_path / "page.html")
    return (tmp_path / "page.html").read_text(encoding="utf-8")


def test_text_stays_text_wherever_it_is_put(tmp_path):
    text = '"><b>{{ 6 * 7 }}'
    page = Page(text)
    for _ in range(3):
        page.heading(text)
    page.paragraph(text)
    page.table([text], [[text]])
    page.figure(Figure(figsize=(1, 1)), text)
    html = written(page, tmp_path)
    assert "<b>" not in html
    assert html.count("&#34;&gt;&lt;b&gt;{{ 6 * 7 }}") == 13


def test_page_needs_no_other_file(tmp_path):
    page = Page("Report")
    page.figure(Figure(figsize=(1, 1)), "A plot")
    assert re.findall(r'(?:src|href)="([^;"]*)', written(page, tmp_path)) == ["data:image/png"]


def test_only_columns_of_numbers_align_right(tmp_path):
    page = Page("Report")
    page.table(["size", "class", "share"], [[4, "2S1", "97.5%"], [5, "T72", None]])
    row = '<tr><td>4</td><td>2S1</td><td class="number">97.5%</td></tr>'
    assert row in written(page, tmp_path)


def test_file_name_that_is_not_unicode_is_shown_escaped(tmp_path):
    page = Page("chip\udcff.png")
    assert "chip\\udcff.png" in written(page, tmp_path)
