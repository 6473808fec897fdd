"""The page of `ringlet serve`, in headless Chromium."""

import itertools
import json
import shutil

import pytest
from records import png
from saved import SOFTMAX, digit, needs_images, serving, softmax_with, trained, write_flats

webdriver = pytest.importorskip("selenium.webdriver")
from selenium.webdriver.support.ui import Select, WebDriverWait  # noqa: E402

pytestmark = pytest.mark.skipif(not shutil.which("chromedriver"), reason="chromedriver is not installed")

CHROMIUM_FLAGS = (
    "--headless",
    "--no-sandbox",
    "--disable-dev-shm-usage",
    "--window-size=900,750",
    # The browser talks to the test's server and to nothing else.
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


class Page:
    def __init__(self, browser, server):
        self.browser = browser
        browser.get(f"http://127.0.0.1:{server.port}/")
        self.wait_until(lambda: self["#about"].text)

    def __getitem__(self, selector):
        return self.browser.find_element("css selector", selector)

    def wait_until(self, condition):
        return WebDriverWait(self.browser, 60, poll_frequency=0.05).until(lambda _: condition())

    def answer(self):
        self.wait_until(lambda: self["#bars"].text or self["#message"].text or self["#answer"].text[0].isdigit())
        return self["#answer"].text

    def draw(self, *points):
        """Points are from the middle of the pad."""
        hand = webdriver.ActionChains(self.browser, duration=0)
        hand.move_to_element_with_offset(self["#pad"], *points[0]).click_and_hold()
        for (x, y), (next_x, next_y) in itertools.pairwise(points):
            hand.move_by_offset(next_x - x, next_y - y)
        hand.release().perform()


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for flag in CHROMIUM_FLAGS:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as chromium:
        yield chromium


@needs_images
def test_a_stroke_gets_a_prediction_wherever_it_is_drawn(browser):
    with serving(SOFTMAX) as server:
        page = Page(browser, server)
        page.draw((-90, -100), (-100, 60))
        assert page.answer() == "1"
        page["#clear"].click()
        assert page["#bars"].text == ""
        page.draw((20, -90), (70, -50), (70, 40), (20, 90), (-40, 80), (-60, 20), (-30, -60), (20, -90))
        assert page.answer() == "0"
        assert browser.get_log("browser") == []


@needs_images
def test_a_chosen_image_is_predicted_and_class_names_stay_text(browser, tmp_path):
    name = "</script><img src=x onerror=alert(1)>"
    model = softmax_with(tmp_path / "model.safetensors", classes=json.dumps([*"0123456", name, *"89"]))
    (tmp_path / "dark.png").write_bytes(png(bytes(255 - pixel for pixel in digit(0))))
    (tmp_path / "text.png").write_text("no image")
    with serving(model) as server:
        page = Page(browser, server)
        page["#file"].send_keys(str(tmp_path / "dark.png"))
        page.answer()
        assert "Dark ink" in page["#message"].text
        page["#invert"].click()
        assert page.answer() == name
        assert len(browser.find_elements("css selector", "img")) == 1

        page["#file"].send_keys(str(tmp_path / "text.png"))
        page.wait_until(lambda: "not a JPEG" in page["#message"].text)


def test_a_tables_model_gets_a_form(browser, tmp_path):
    model = trained(tmp_path / "run", "linear", write_flats(tmp_path / "flats.csv"), "--target", "rent")
    with serving(model) as server:
        page = Page(browser, server)
        page["#fields input"].send_keys("50")
        Select(page["#fields select"]).select_by_visible_text("<b>south</b>")
        page["#form button"].click()
        assert float(page.answer().replace(",", "")) == pytest.approx(2000, rel=0.01)
