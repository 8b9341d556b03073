"""The pages in a real browser. They are opened from files, and may fetch nothing."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from any_game import HOUSE
from helpers import ROOT
from yahtzee_agents import evaluate, load_agent, review

pytestmark = [pytest.mark.browser, pytest.mark.slow]

PHONE, DESKTOP = {"width": 320, "height": 640}, {"width": 1280, "height": 800}
MARKUP = '<img src=x onerror="document.title=1"></script>&amp;'
# The lowest contrast of any visible text, as WCAG defines it.
CONTRAST = """() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((v) => v / 255)
    .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4))
    .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = (node) => {
    const colour = getComputedStyle(node).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
  };
  const hasText = (node) => [...node.childNodes].some((n) => n.nodeType === 3 && n.data.trim());
  const texts = [...document.querySelectorAll("main *:not(text)")]
    .filter((node) => node.checkVisibility() && hasText(node));
  const ratios = texts.map((node) => light(getComputedStyle(node).color) / light(behind(node)));
  return Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio)));
}"""
# The words of headings that are split between lines, though they are of an ordinary length.
BROKEN_WORDS = """() => [...document.querySelectorAll(":is(h1, h2, h3, th, summary), th *, h2 *")]
  .flatMap((heading) => [...heading.childNodes].filter((node) => node.nodeType === 3))
  .flatMap((text) => [...text.data.matchAll(/(?<!\\S)[A-Za-z]{2,12}(?!\\S)/g)].filter((word) => {
    const range = new Range();
    range.setStart(text, word.index);
    range.setEnd(text, word.index + word[0].length);
    return range.getClientRects().length > 1;
  }).map((word) => word[0]))"""
# The texts in which the chance after a Hebrew word is drawn on its left.
SCRAMBLED = """(parts) => parts.map((part) => part.firstChild).filter((text) => {
  const left = (index) => {
    const range = new Range();
    range.setStart(text, index);
    range.setEnd(text, index + 1);
    return range.getBoundingClientRect().left;
  };
  const name = text.data.search(/\\p{Script=Hebrew}\\p{Cf}? \\(/u);
  return left(text.data.indexOf("%", name)) < left(name);
}).map((text) => text.data)"""


@pytest.fixture
def visit(browser):
    contexts, faults = [], []

    def open_page(address, viewport=DESKTOP, **settings):
        contexts.append(browser.new_context(viewport=viewport, offline=True, **settings))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", faults.append)
        page.on("request", lambda asked: asked.is_navigation_request() or faults.append(asked))
        page.goto(f"{Path.cwd().as_uri()}/{address}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def moves():
    """The moves of a game of three, whose review is `table.html`."""
    players = review(["greedy", "random", "expert"], games=3, rules="tiny", out="table.html")[
        "players"
    ]
    return sorted((move for one in players for move in one["moves"]), key=lambda m: m["number"])


def shows(page, number):
    expect(page.locator(".move:visible")).to_have_count(1)
    expect(page.locator(".move:visible")).to_have_id(f"move-{number}")


def mistakes_in(moves):
    return [move["number"] for move in moves[1:] if move["habit"]]


def test_keys_step_through_the_moves_and_each_has_an_address(visit, moves):
    page, (first, second, *_) = visit("table.html"), mistakes_in(moves)
    shows(page, 1)
    presses = [("ArrowLeft", 1), ("ArrowRight", 2), ("End", len(moves)), ("n", len(moves))]
    for key, number in [*presses, ("Home", 1), ("n", first), ("N", second), ("p", first)]:
        page.keyboard.press(key)
        shows(page, number)
    assert page.url.endswith(f"table.html#move-{first}")
    expect(page.locator("#spoken")).to_contain_text(moves[first - 1]["move"])
    page.evaluate("location.hash = 'move-5'")
    shows(page, 5)
    shows(visit(f"table.html#move-{second}"), second)
    shows(visit("table.html#move-9999"), 1)


def test_the_buttons_and_links_work_by_keyboard_alone(visit, moves):
    page = visit("table.html")
    for _ in range(4):
        page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Next mistake")).to_be_focused()
    for number in mistakes_in(moves)[:2]:
        page.keyboard.press("Enter")
        shows(page, number)
    link = page.locator(".costliest a").last
    link.press("Enter")
    shows(page, link.get_attribute("href").removeprefix("#move-"))


def test_on_a_phone_taps_and_swipes_step_and_bring_the_move_into_view(visit, moves):
    page = visit("table.html", PHONE, has_touch=True, is_mobile=True)
    assert page.locator("button.main").evaluate("one => one.scrollWidth <= one.clientWidth")
    page.get_by_role("button", name="Next move").tap()
    shows(page, 2)
    expect(page.locator("#move-2 .verdict")).to_be_in_viewport()
    touches = page.context.new_cdp_session(page)
    for (start, end), number in [((250, 60), 3), ((60, 250), 2), ((100, 110), 2)]:
        for kind, x in ("touchStart", start), ("touchMove", end), ("touchEnd", None):
            points = [{"x": x, "y": 90}] if x else []
            touches.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        shows(page, number)
    width = page.locator(".graph").first.evaluate("graph => graph.clientWidth")
    page.locator(".graph").first.tap(position={"x": width * 20 / len(moves), "y": 20})
    shows(page, 20)
    expect(page.locator("#move-20 .verdict")).to_be_in_viewport(ratio=1)
    assert page.locator(".cursor").first.get_attribute("x1") == f"{100 * 20 / len(moves):.16g}%"


@pytest.mark.parametrize("viewport", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_back_returns_from_a_link_to_a_move_and_ctrl_click_opens_a_tab(visit, moves, viewport):
    page = visit("table.html", viewport)
    links = page.locator(".costliest a").all()
    first, last = (link.get_attribute("href").removeprefix("#move-") for link in links[::3][:2])
    for link, number in (links[0], first), (links[3], last):
        link.click()
        expect(page.locator(f"#move-{number} .verdict")).to_be_in_viewport(ratio=1)
    page.keyboard.press("End")  # a step adds nothing to the history
    for link, number in (links[3], first), (links[0], 1):
        page.go_back()
        shows(page, number)
        expect(link).to_be_in_viewport()
    with page.context.expect_page(timeout=10_000) as opened:
        links[3].click(modifiers=["ControlOrMeta"])
    shows(opened.value, last)
    shows(page, 1)


def test_the_step_buttons_stay_under_the_pointer_and_the_verdict_in_sight(visit):
    review("greedy", out="game.html")
    page = visit("game.html")
    for width, height in (1280, 720), (1280, 400), (640, 320), (320, 640):
        page.set_viewport_size({"width": width, "height": height})
        page.keyboard.press("Home")
        page.evaluate("scrollTo(0, document.body.scrollHeight)")
        place = page.get_by_role("button", name="Next move").bounding_box()
        for number in 2, 3, 4:
            page.mouse.click(place["x"] + 20, place["y"] + 20)
            assert page.get_by_role("button", name="Next move").bounding_box() == place
            verdict = page.locator(f"#move-{number} .verdict").bounding_box()
            assert 0 < verdict["y"] < place["y"] - verdict["height"]


def test_on_a_phone_the_costliest_moves_start_on_the_first_screen(visit):
    review("greedy", rules="tiny", out="game.html")
    expect(visit("game.html", PHONE).locator(".costliest li").first).to_be_in_viewport()


def test_a_right_to_left_box_name_leaves_its_sentence_in_order(visit):
    rules = {"dice": 2, "faces": 3, "boxes": {"זוג_אחד": {"alike": [2]}, "3 שלוש": {"face": 3}}}
    evaluate("random", 5, rules=rules, report=".")
    review("optimal", rules=rules, out="game.html", start={"dice": "12"})
    for name in "index", "game":
        page = visit(f"{name}.html")
        page.evaluate("document.querySelectorAll('details').forEach((one) => (one.open = true))")
        sentences = page.locator("bdi:visible", has_text=re.compile(r"[א-ת]\W? \("))
        assert sentences.count() > 0
        assert sentences.evaluate_all(SCRAMBLED) == []


def test_a_move_draws_its_dice_and_says_in_words_what_was_kept_and_lost(visit, moves):
    move = next(one for one in moves if one["habit"] and one["move"].startswith("keep"))
    shown = visit(f"table.html#move-{move['number']}").locator(".move:visible")

    def faces(selector):
        return [die.get_attribute("aria-label") for die in shown.locator(selector).all()]

    assert faces(".dice .die") == list(map(str, move["dice"]))
    assert faces(".dice li:has-text('kept') .die") == move["move"].split()[1:]
    expect(shown.locator(".verdict")).to_contain_text(f"{move['move']}, which cost")
    expect(shown.locator(".purpose")).to_have_text([f"It {o['purpose']}." for o in move["options"]])
    assert shown.locator(".dice use").first.evaluate("pips => pips.getBBox().width") > 0


def test_without_scripts_every_move_is_listed(visit, moves):
    page = visit("table.html", java_script_enabled=False)
    assert (page.locator(".move:visible").count(), page.locator("button:visible").count()) == (
        len(moves),
        0,
    )


def test_in_a_notebooks_frame_the_moves_still_step(visit):
    Path("cell.html").write_text(review("greedy", rules="tiny")._repr_html_(), encoding="utf-8")
    frame = visit("cell.html").frame_locator("iframe")
    frame.get_by_role("button", name="Next move").click()
    frame.locator(".move:visible .address").click()
    shows(frame, 2)


def test_the_report_leads_to_the_worst_move_and_back(visit):
    evaluate(
        {"expert": "expert", "mine": load_agent("greedy", "tiny")}, 50, rules="tiny", report="r"
    )
    page = visit("r/index.html")
    expect(page.locator("h2").first).to_contain_text("mine gives away")
    link = page.get_by_role("link", name="Review game").first
    _, made, cost, *_ = link.inner_text().split('"')
    link.click()
    expect(page.locator(".move:visible")).to_have_count(1)  # until its script runs, all are shown
    expect(page.locator(".verdict:visible")).to_contain_text(
        f"{made}, which cost {cost.split()[1]} "
    )
    expect(page.locator(".options:visible tbody").first).to_contain_text("best")
    page.get_by_role("link", name="The report").click()
    expect(page).to_have_title("Yahtzee: where the points go")
    habit = page.locator(".habit bdi").first.inner_text()
    page.get_by_role("link", name="See this move").first.click()
    expect(page.locator(".move:visible")).to_have_count(1)
    expect(page.locator(".verdict:visible")).to_contain_text(habit)
    page.go_back()
    expect(page).to_have_title("Yahtzee: where the points go")


def test_every_kind_of_page_fits_is_legible_and_keeps_names_as_text(visit):
    names = {MARKUP: "greedy", "W" * 40: "expert", "שרה": "optimal"}
    review(names | {f"player {n}": "greedy" for n in range(5)}, rules="tiny", out="eight.html")
    evaluate(names, 20, rules=HOUSE, report=".")
    review({MARKUP: "td"}, rules="tiny", target=40, out="target.html")
    review({MARKUP: "ppo"}, out="learner.html")
    review({"td": "td", MARKUP: "td"}, out="pair.html")
    review(ROOT / "tests/released/score-sheet/game.json", out="sheet.html")
    for name in ("eight", "index", "reviews/1-1", "target", "learner", "pair", "sheet"):
        page, colours = visit(f"{name}.html#move-2"), set()
        page.evaluate("document.querySelectorAll('details').forEach((one) => (one.open = true))")
        assert (MARKUP in page.inner_text("main")) == (name != "sheet")
        assert page.locator("img, main b b, main script").count() == 0
        for viewport, scheme in (PHONE, "dark"), (DESKTOP, "light"):
            page.set_viewport_size(viewport)
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"], name
            assert page.evaluate(BROKEN_WORDS) == [], name
            assert page.evaluate(CONTRAST) >= 4.5, (name, scheme)
            colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(colours) == 2
