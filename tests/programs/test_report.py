"""report.html, read back as a tree, and shown in a browser."""

import base64
import collections
import csv
import html.parser
import io
import shutil
from xml.etree import ElementTree

import pytest
from jobs import SGD, TEST_IMAGES, TEST_LABELS

ODD_NAMES = ["<script>alert(1)</script>", 'a "b" & c', "{body} é"]


class Tree(html.parser.HTMLParser):
    """Also checks that tags are balanced."""

    def __init__(self):
        super().__init__()
        self.builder = ElementTree.TreeBuilder()

    def handle_starttag(self, tag, attributes):
        self.builder.start(tag, dict(attributes))
        if tag in ("meta", "img"):
            self.builder.end(tag)

    def handle_endtag(self, tag):
        assert self.builder.end(tag).tag == tag

    def handle_data(self, data):
        self.builder.data(data)


def sections_of(job):
    assert job.status == 0, job.stderr
    tree = Tree()
    tree.feed((job.out / "report.html").read_text())
    page = tree.builder.close()
    assert [element.tag for element in page.iter() if element.tag in ("script", "link", "a")] == []
    assert all(image.get("src").startswith("data:image/png;base64,") for image in page.iter("img"))
    return {section.findtext("h2"): section for section in page.iter("section")}


def cells(table):
    return [["".join(cell.itertext()) for cell in row] for row in table]


def matrix_of(sections):
    header, *rows = cells(sections["Confusion matrix"].find(".//table"))
    return {(row[0], name): int(count) for row in rows for name, count in zip(header[1:], row[1:], strict=True)}


def cards(section):
    return [div for div in section.iter("div") if div.get("class") in ("card", "card wrong")]


def curve(sections, split):
    return sections["Training curves"].find(f".//g[@class='series {split}']/polyline").get("points").split()


def write_table(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def test_a_classifiers_report_agrees_with_its_run(train, data):
    job = train("--max-steps", 6, "--batch-size", 16, "--eval-every", 3)
    sections = sections_of(job)
    labels = (data / TEST_LABELS).read_bytes()[8:]
    right = round(job.summary["test"]["accuracy"] * len(labels))

    matrix = matrix_of(sections)
    assert sum(count for (actual, predicted), count in matrix.items() if actual == predicted) == right
    assert collections.Counter(actual for actual, _ in collections.Counter(matrix).elements()) == collections.Counter(
        map(str, labels)
    )
    assert (len(curve(sections, "train")), len(curve(sections, "test"))) == (6, 2)
    assert len(cards(sections["First-layer filters"])) == 32
    assert ["batch_size", "16"] in cells(sections["Settings"].find(".//dl"))
    assert "conv2d 5x5" in sections["Network"].findtext("pre")

    mistakes = cards(sections["Most confident mistakes"])
    assert len(mistakes) == min(16, len(labels) - right) > 0
    confidences = [float(card.find("b").tail.rstrip("%")) for card in mistakes]
    assert confidences == sorted(confidences, reverse=True)


def test_each_picture_is_marked_by_its_true_label(train, data):
    image = pytest.importorskip("PIL.Image")
    pixels, labels = (data / TEST_IMAGES).read_bytes()[16:], (data / TEST_LABELS).read_bytes()[8:]
    label_of = {pixels[784 * row : 784 * (row + 1)]: str(label) for row, label in enumerate(labels)}

    shown = cards(sections_of(train("--model", "softmax", "--max-steps", 3))["Predictions"])
    assert {card.get("class") for card in shown} == {"card", "card wrong"}
    for card in shown:
        png = base64.b64decode(card.find("img").get("src").split(",")[1])
        label = label_of[image.open(io.BytesIO(png)).tobytes()]
        expected = ("card", None) if card.findtext("b") == label else ("card wrong", f"true: {label}")
        assert (card.get("class"), card.findtext("i")) == expected


def test_without_evaluation_there_are_no_predictions_and_a_long_resumed_curve_is_whole_but_thin(train):
    flags = ("--model", "softmax", "--batch-size", 2, "--threads", 1, "--no-eval", *SGD)
    first = train(*flags, "--max-steps", 1000)
    assert train(*flags, "--max-steps", 1200, "--out", first.out).status == 0
    sections = sections_of(first)
    assert list(sections) == ["Training curves", "First-layer filters", "Data", "Network", "Settings"]

    across = [float(corner.split(",")[0]) for corner in curve(sections, "train")]
    ticks = {text.text: text.get("x") for text in sections["Training curves"].find(".//svg").iter("text")}
    assert len(across) == 300
    assert (across[0], across[-1]) == pytest.approx((float(ticks["0"]), float(ticks["1,200"])), abs=1)


def test_regression_is_shown_in_the_targets_own_units(train, tmp_path):
    rows = [(x, 5000 if x == 7 else 100 + x) for x in range(40)]
    table = write_table(tmp_path / "trips.csv", ["miles", "<i>seconds"], rows)
    job = train("--model", "linear", "--data", table, "--target", "<i>seconds", "--log-target", "--val-split", 0)
    sections = sections_of(job)

    assert "Confusion matrix" not in sections
    scatter = sections["Predicted against actual"]
    assert len(scatter.findall(".//circle")) == len(rows)
    assert "actual <i>seconds (log scale)" in [text.text for text in scatter.iter("text")]
    where, actual, predicted = cells(scatter.findall(".//table")[1])[1]
    assert (where, actual, 100 < float(predicted) < 200) == ("trips.csv:9", "5,000", True)


def test_a_thousand_classes_give_a_small_matrix(train, tmp_path):
    table = write_table(tmp_path / "many.csv", ["x", "kind"], [(row % 17, f"kind {row % 1000}") for row in range(3000)])
    job = train("--model", "linear", "--data", table, "--target", "kind", "--val-split", 0, "--max-steps", 2)
    matrix = matrix_of(sections_of(job))
    assert (len(matrix), sum(matrix.values())) == (20 * 21, 20 * 3)  # With a column for all the other classes.
    assert sum(count for (_, predicted), count in matrix.items() if predicted != "other") >= 10
    assert (job.out / "report.html").stat().st_size < 100_000


@pytest.fixture
def odd_names(train, tmp_path):
    rows = [(row, ODD_NAMES[row % 3], ODD_NAMES[row // 10]) for row in range(30)]
    table = write_table(tmp_path / "<script>.csv", ["<b>x", "</table>", "kind"], rows)
    return train("--model", "mlp", "--data", table, "--target", "kind", "--val-split", 0, "--max-steps", 2)


def test_class_column_and_file_names_stay_text(odd_names):
    sections = sections_of(odd_names)
    assert {actual for actual, _ in matrix_of(sections)} == set(ODD_NAMES)
    assert "<b>x" in [row[0] for row in cells(sections["First-layer weights"].find(".//table"))]
    assert "<script>.csv:2" in cells(sections["Predictions"].find(".//table"))[1][0]


@pytest.mark.slow
def test_a_browser_shows_every_picture_and_fits_the_page_to_a_phone(train):
    webdriver = pytest.importorskip("selenium.webdriver")
    if not shutil.which("chromedriver"):
        pytest.skip("chromedriver is not installed")
    job = train("--max-steps", 3)
    options = webdriver.ChromeOptions()
    for argument in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=500,800"):
        options.add_argument(argument)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        browser.get((job.out / "report.html").as_uri())
        assert set(browser.execute_script("return [...document.images].map(image => image.naturalWidth)")) == {5, 28}
        assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
        assert browser.get_log("browser") == []
