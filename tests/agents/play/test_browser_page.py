"""The browser game in a real browser, against a server on loopback."""

import contextlib
import threading
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from yahtzee_agents.play.browser import Options, Site, listen
from yahtzee_agents.play.browser_game import BrowserGame
from yahtzee_agents.play.game import new_game
from yahtzee_agents.play.match import load_match
from yahtzee_env import Rules
from yahtzee_env.solver import cache

pytestmark = [pytest.mark.browser, pytest.mark.slow]

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
SHORT = {"viewport": {"width": 740, "height": 360}}
# So that a test need not wait out the guard against double taps after each move.
NO_WAITS = "const wait = setTimeout; window.setTimeout = (call) => wait(call);"


@pytest.fixture
def server():
    with contextlib.closing(Site(Options(seed=1, pause=0))) as site, listen(site) as server:
        server.site = site
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def visit(browser, server):
    site, contexts, faults = server.site, [], []
    address = f"http://{site.host}/{site.secret}/"

    def open_page(*players, rules="tiny", own_dice=False, waits=False, **settings):
        if players:
            site.open(new_game(players, rules, own_dice, 1, None, False, False))
        contexts.append(browser.new_context(reduced_motion="reduce", **settings))
        page = contexts[-1].new_page()
        page.set_default_timeout(15_000)
        page.add_init_script("" if waits else NO_WAITS)
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Failed to load" in said.text or faults.append(said))
        page.on("request", lambda asked: asked.url.startswith(address) or faults.append(asked))
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


def saved():
    return load_match(Path("yahtzee-game.json"))


@contextlib.contextmanager
def a_move(page):
    before = page.locator("[name=version]").input_value()
    yield
    page.wait_for_function("v => document.forms[0].version.value != v", arg=before)


def fits(page):
    return page.evaluate(
        """() => [document.documentElement, ...document.querySelectorAll('#card, #buttons > *')]
        .every((part) => part.scrollWidth <= part.clientWidth)"""
    )


def test_a_whole_game_by_keyboard_alone_then_its_review_and_back(visit):
    page = visit()
    press = page.keyboard.press
    for typed in ("", "Ann", "", "", "tiny", "", ""):
        press("Tab")
        page.keyboard.type(typed)
    press("Enter")
    page.wait_for_selector(".game")
    for box in "abcde":
        expect(page.locator("#go")).to_contain_text("Roll for Ann")
        with a_move(page):
            press("r")
        if box == "a":
            press("3")
            press("h")
            expect(page.locator(".hint")).to_be_visible()
            expect(page.locator("#place-3")).to_be_checked()
        for key in ("Enter", "b", "u", box) if box == "a" else (box,):
            with a_move(page):
                press(key)
        if not saved().is_over:
            with a_move(page):
                press("r")
    expect(page.locator(".account")).to_have_count(2)
    match = saved()
    assert (match.is_over, [seat.name for seat in match.seats]) == (True, ["Ann", "greedy"])
    assert sum(move.seat == 0 for move in match.moves) == 6
    press("Enter")
    expect(page.locator(".move:visible")).to_have_count(1)
    page.go_back()
    expect(page.locator(".winner")).to_contain_text(str(max(p.score for p in match.positions())))
    expect(page.locator("#waiting")).to_be_hidden()


def test_three_people_play_on_a_phone_and_open_a_worst_move(visit, server):
    page = visit(**PHONE)
    for seat, name in enumerate(["Grandma", "<b>Mia</b>", "Ben"]):
        page.get_by_label(f"Player {seat + 1}", exact=True).select_option("person")
        page.get_by_label(f"Name of player {seat + 1}").fill(name)
    page.locator("#rules").select_option("tiny")
    page.locator("#go").tap()
    expect(page.locator("#scores bdi")).to_have_text(["Grandma", "<b>Mia</b>", "Ben"])
    for _ in range(3):
        for button in ("#go", "#card button"):
            with a_move(page):
                page.locator(button).first.tap()
        assert fits(page)
    for turn in range(3, 15):  # taps are slow, so the other turns are played on the server
        server.site.playing.obey("roll", 0, 0, [])
        server.site.playing.obey("box", turn // 3, 0, [])
    page.reload()
    expect(page.locator(".account")).to_have_count(3)
    assert fits(page)
    link = page.get_by_role("link", name="Worst move").first
    move = link.get_attribute("href").removeprefix("review")
    link.tap()
    expect(page.locator(f"{move} .verdict")).to_be_in_viewport()
    page.get_by_role("link", name="← The game").tap()
    expect(page.locator(".account")).to_have_count(3)


@pytest.mark.parametrize(
    ("players", "screen"), [("ABC", PHONE), ("ABCDEFGH", PHONE), ("AB", SHORT)]
)
def test_the_dice_stay_in_view_while_the_last_box_is_reached(visit, players, screen):
    page = visit(*players, rules="classic", **screen)
    page.locator("#go").click()
    page.locator("#box-12").scroll_into_view_if_needed()
    assert fits(page)
    for part in ("#box-12", ".tray .dice", "#go"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.9)
    with a_move(page):
        page.locator("#box-12").click()
    assert saved().moves[-1].action == 31 + 12


def test_a_double_tap_rolls_once_though_the_answer_comes_between_the_taps(visit):
    page = visit("Ann", waits=True)
    page.clock.install(time=0)
    page.clock.pause_at(60)
    with a_move(page):
        page.locator("#go").click()
    page.locator("#go").click(force=True)
    page.keyboard.press("r")
    page.clock.run_for(500)
    with a_move(page):
        page.locator("#box-0").click()
    assert [move.action for move in saved().moves] == [7]


def test_a_reload_back_and_a_second_tab_lose_no_move_and_make_none_twice(visit):
    page = visit("Ann")
    with a_move(page):
        page.locator("#go").click()
    other, dice = visit(), page.locator(".tray .dice").inner_text()
    page.reload()
    page.get_by_role("link", name="New or saved game").click()
    expect(page.locator(".saved")).to_contain_text("Ann")
    page.go_back()
    assert page.locator(".tray .dice").inner_text() == dice
    with a_move(page):
        page.locator("#box-0").click()
    other.locator("#box-1").click()
    expect(other.get_by_role("alert")).to_contain_text("moved on")
    assert [move.action for move in saved().moves] == [7]


def test_real_dice_are_tapped_in_and_points_are_picked(visit):
    page = visit("Ann", "Ben", own_dice=True)
    for face in "313":
        page.get_by_role("button", name=f"Add a {face}").click()
    page.get_by_role("button", name="Remove the 1").click()
    page.keyboard.press("2")
    for key in ("Enter", "c"):
        with a_move(page):
            page.keyboard.press(key)
    page.locator("#box-0").click()
    page.get_by_role("button", name="Cancel").click()
    page.locator("#box-1").click()
    page.get_by_role("dialog").get_by_role("button", name="4").click()
    expect(page.locator("#scores b")).to_have_text(["6", "4"])
    assert [step.dice for step in saved().saved.steps] == [[2, 3, 3], []]


def test_agents_play_on_by_themselves_until_they_are_paused(visit):
    page = visit("greedy", "random")
    page.keyboard.press("p")
    expect(page.locator("#pause")).to_contain_text("Go on")
    before = len(saved().moves)
    with a_move(page):
        page.keyboard.press("r")
    assert len(saved().moves) == before + 1
    page.keyboard.press("p")
    expect(page.locator(".account")).to_have_count(2)


def test_a_wait_for_a_table_shows_its_progress(visit, monkeypatch):
    page, built = visit("Ann"), threading.Event()

    def build(rules, on_share):
        on_share(0.1)
        on_share(0.4)
        built.wait(10)
        return np.zeros(1, np.float32)

    monkeypatch.setenv("YAHTZEE_CACHE_DIR", "cache")
    monkeypatch.setattr(cache, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(BrowserGame, "obey", lambda *_: cache.cached_table("slow", Rules(), build))
    page.locator("#go").click()
    expect(page.locator("#waiting")).to_contain_text("40% done, about")
    expect(page.locator("progress")).to_have_attribute("value", "40")
    built.set()
    expect(page.locator("#waiting")).to_be_hidden()


def test_the_page_says_how_to_go_on_once_the_server_is_gone(visit):
    page = visit("Ann")
    page.context.set_offline(True)
    page.locator("#go").click()
    expect(page.get_by_role("alert")).to_contain_text("--resume yahtzee-game.json --browser")
