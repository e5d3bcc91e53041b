"""The page shows what happened, and acts only on what was aimed at. In Chromium."""

import re
import signal

from playwright.sync_api import expect

from tests.support.model_server import create
from tests.support.polling import eventually
from tests.web.browsing import live, press, row, shown_ids

# Where each letter of an element's text is drawn, from the left.
LETTERS = """element => [...element.textContent].map((_, at) => {
  const range = new Range();
  range.setStart(element.firstChild, at);
  range.setEnd(element.firstChild, at + 1);
  return range.getBoundingClientRect().left;
})"""
# The real constructor runs too. A headless browser has no screen on which to look for the result.
RECORD_NOTIFICATIONS = """() => {
  window.notified = [];
  window.Notification = class extends Notification {
    constructor(title, options) { super(title, options); notified.push(title); }
  };
}"""

TAP_WHEN_THE_DIALOG_HAS_BEEN_OPEN = """milliseconds => new MutationObserver((_, observer) => {
  observer.disconnect();
  setTimeout(() => {
    document.querySelector("dialog .danger").click();
    window.hasTapped = true;
  }, milliseconds);
}).observe(document.querySelector("dialog"), { attributeFilter: ["open"] })"""


def aim(button):
    """Put the pointer on a button, and return its box."""
    expect(button).to_be_enabled()
    button.hover()
    return button.bounding_box()


def click_again(page):
    """The second half of a double click, which may come after the page has changed."""
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)


def test_a_press_acts_once_and_on_what_was_aimed_at(web, model, visit):
    pepe = web.pepe
    for number, name in enumerate("abc", 1):
        pepe.add_probe(name, f"test -f {name} || exit {number}", interval=3600)
    page = live(visit())
    posts = []
    page.on("request", lambda sent: sent.method == "POST" and posts.append(sent.url.split("/")[-1]))
    page.get_by_role("link", name="Pending").click()
    expect(page.get_by_role("link", name="Pending")).to_have_attribute("aria-current", "page")

    # Above the pointer a watch fires, another is added, and two requests come.
    pause = row(page, "b").get_by_role("button", name="Pause")
    box = aim(pause)
    (pepe.work / "c").touch()
    pepe.ctl("watch", "check", "c")
    pepe.add_probe("d", "exit 4")
    for name in ("one", "two"):
        model.script(create(description=name, probe=f"cp אבג דהו # {name}"))
        web.ask()
    expect(page).to_have_title(re.compile(r"^\(2\)"))
    expect(row(page, "c").locator(".state")).to_have_text("Done")
    assert shown_ids(page) == ["c", "b", "a", "d"] and pause.bounding_box() == box
    page.mouse.down()
    page.mouse.up()
    expect(row(page, "b").get_by_role("button", name="Resume")).to_be_enabled()
    click_again(page)

    expect(page.locator("#waiting")).to_contain_text("Permission requests have changed")
    page.mouse.move(0, 0)
    eventually(lambda: shown_ids(page) == ["d", "a"])
    lefts = page.locator(".approval dd", has_text="# one").evaluate(LETTERS)
    assert lefts == sorted(lefts)
    press(page.locator(".approval").first, "Deny")
    expect(page.locator(".approval")).to_have_count(1)
    click_again(page)

    # A finger gives no warning of where it will land, so a button that has just moved is off.
    page.mouse.move(0, 0)  # The rows have come up under it, and would keep their places.
    expect(row(page, "a").get_by_role("button", name="Pause")).to_be_enabled()
    page.evaluate("""new MutationObserver((_, observer) => {
      observer.disconnect();
      document.querySelector("[data-id=a] [data-verb=pause]").click();
    }).observe(document.getElementById("rows"), { childList: true })""")
    pepe.add_probe("e", "exit 5")
    expect(page.locator("#toasts")).to_contain_text("nothing was done")

    page.keyboard.press("j")
    pepe.client.cancel("e")
    expect(row(page, "e").locator(".state")).to_have_text("Cancelled")
    expect(row(page, "e").locator("summary")).to_be_focused()
    page.keyboard.press("/")
    expect(row(page, "e")).to_have_count(0)
    assert posts == ["pause", "deny"]


def test_slow_double_taps_toasts_selections_and_a_frozen_daemon(web, model, visit):
    pepe = web.pepe
    pepe.add_probe("calm", "echo steady; false", interval=3600)
    pepe.add_probe("busy", "cat said; false", interval=3600)
    model.script(create(description="asked", probe="exit 9"))
    web.ask()
    page = live(visit())
    page.set_viewport_size({"width": 390, "height": 1400})

    def busy_says(words):
        (pepe.work / "said").write_text(words)
        pepe.client.run("watch.check", {"id": "busy"})

    # The second tap is timed by the page, whose timers keep their order under any load.
    page.evaluate(TAP_WHEN_THE_DIALOG_HAS_BEEN_OPEN, 700)
    press(row(page, "calm"), "Cancel")
    expect(page.get_by_role("button", name="Cancel the watch")).to_be_enabled()
    assert page.evaluate("window.hasTapped")
    press(page, "Keep it")

    approve = page.get_by_role("button", name="Approve")
    approve.focus()
    approve.evaluate("button => button.isSame = true")
    model.script(create(description="other", probe="exit 8"))
    web.ask()
    expect(approve).to_have_count(2)
    assert page.evaluate("document.activeElement.isSame")

    page.mouse.move(0, 0)
    busy_says("first")
    said = row(page, "busy").locator(".result code")
    expect(said).to_have_text("first")
    said.select_text()
    busy_says("second")
    expect(page.locator("#waiting")).to_contain_text("Clear the selection")
    assert page.evaluate("getSelection().toString()") == "first"
    page.evaluate("getSelection().removeAllRanges()")
    expect(said).to_have_text("second")

    pepe.process.send_signal(signal.SIGSTOP)
    press(row(page, "calm"), "Pause")
    failure = page.locator("#toasts .failure")
    expect(failure).to_contain_text("does not answer, so nothing was done")
    pepe.process.send_signal(signal.SIGCONT)
    failure.click()
    expect(failure).to_have_count(0)
    assert pepe.client.show("calm")["state"] == "pending"


def test_every_ending_and_every_held_message_shows(web, visit):
    pepe, page = web.pepe, live(visit())
    toasts = page.locator("#toasts")
    page.evaluate(RECORD_NOTIFICATIONS)
    page.get_by_role("link", name="Pending").click()
    pepe.add_probe("up", "true", deliver=["terminal"], message="The first one.")
    expect(toasts).to_contain_text("up: fired.")
    press(page, "Notify me")
    expect(page.locator("#notify")).to_have_attribute("aria-pressed", "true")
    pepe.add_probe("late", "false", max_checks=1, message="It worked!")
    expect(toasts).to_contain_text("late: expired.")
    pepe.add_probe("fatal", "echo FATAL", fail_matches="FATAL")
    expect(toasts).to_contain_text("fatal: failed.")
    assert page.evaluate("notified")[1:] == ["fatal: failed."]
    pepe.add_probe("tidy", "echo", then="exit 7")
    expect(toasts).to_contain_text("tidy: fired, but its --then command did not succeed.")
    for number in range(4):
        pepe.add_probe(f"good {number}", f"true {number}")
    expect(toasts).to_contain_text("good 3: fired.")
    expect(toasts.get_by_role("link", name="fatal: failed.")).to_be_in_viewport()

    page.get_by_role("link", name="Failed 2").click()
    eventually(lambda: shown_ids(page) == ["tidy", "fatal"])
    expect(page.locator("#summary a")).to_have_text(
        ["1 with a held message", "2 failures in the last 24 hours"]
    )
    expect(page.locator(".badge")).to_have_text(["Failed", "Failed"])
    expect(page.locator("#rows .green")).to_have_count(0)
    expect(row(page, "tidy").locator(".trouble")).to_contain_text("7")
    page.get_by_role("link", name="Expired 1").click()
    expect(row(page, "late")).to_contain_text("none was sent")
    expect(row(page, "late")).not_to_contain_text("It worked!")

    pepe.add_probe("told", "exit 5", max_checks=1, message="It worked!", notify_expiry=True)
    expect(row(page, "told")).to_contain_text("⌛ told")

    pepe.add_probe("up", "exit 2")  # It takes the id of the one whose message is held.
    pepe.client.notify("By hand.", ["terminal"])
    page.get_by_role("link", name="Held 2").click()
    for text in ("The first one.", "By hand."):
        shown = page.locator(".message summary", has_text=text)
        expect(shown).to_contain_text("waiting for a shell")
    expect(page).to_have_title(re.compile(r"^\(2\) Watches"))
    pepe.ctl("attach", "--count", "2")
    expect(page).to_have_title(re.compile("^Watches"))
    expect(page.locator(".message")).to_have_count(0)


def test_a_logout_ends_that_login_everywhere_and_for_good(own_web, visit):
    web = own_web
    other, first = web.cookie(), live(visit())
    (cookie,) = first.context.cookies()
    copy = {"Cookie": f"{cookie['name']}={cookie['value']}"}
    assert web.stranger.get("/watches", headers=copy).status_code == 200
    web.stranger.post("/logout", headers=copy | {"Origin": web.url})  # As from another tab.
    expect(first.get_by_label("Token")).to_be_visible()
    web.stop()
    web.start()
    assert web.stranger.get("/watches", headers=copy).status_code == 401
    assert web.stranger.get("/watches", headers=other).status_code == 200
