"""The Watches page, in Chromium."""

import re
from importlib import resources

import pytest
from playwright.sync_api import expect

from pepectl.web.dashboard.listing import PAGE_ROWS
from pepewatchd.catalog import TRIGGERS
from tests.channels.receivers import receiver
from tests.support.model_server import create, verdict
from tests.support.network import reserved_port
from tests.support.polling import eventually
from tests.web.browsing import live, press, row, shown_ids
from tests.web.serving import TOKEN

MARKUP = "<img src=x onerror=alert(1)><b>\"'&amp;</b>"
OVERFLOWING = """() => [
  ...[...document.querySelectorAll(".actions button, summary > span, dd")].filter((part) => {
    const { left, right } = part.getBoundingClientRect();
    return left < 0 || right > innerWidth;
  }),
  ...[...document.querySelectorAll(".budget > span, .next .first")]
    .filter((part) => part.scrollWidth > part.clientWidth),
].map((part) => part.outerHTML)"""


def test_each_button_changes_the_daemon(web, visit):
    pepe, name = web.pepe, "año #2/c++ 🚨"
    pepe.add_probe(name, "false")
    pepe.add_probe("flag", "cat flag", interval=3600)
    pepe.checked("flag")
    page = live(visit())
    assert "token" not in page.url and page.evaluate("document.cookie") == ""

    watch = row(page, "año-2-c")
    press(watch, "Pause")
    pepe.until(name, state="paused")
    press(watch, "Resume")
    pepe.until(name, state="pending")
    press(watch, "Cancel")
    expect(page.get_by_role("dialog")).to_contain_text(name)
    press(page, "Keep it")
    press(watch, "Check now")
    expect(page.locator("#toasts")).to_contain_text("año-2-c: not met (exit 1).")
    assert pepe.client.show(name)["state"] == "pending"
    press(watch, "Cancel")
    press(page, "Cancel the watch")
    pepe.until(name, state="cancelled")
    expect(watch.get_by_role("button")).to_have_count(0)

    (pepe.work / "flag").write_text("first\nit is raised\n")
    press(row(page, "flag"), "Check now")
    assert pepe.until("flag", state="done")["checks"] == 1
    expect(row(page, "flag").locator(".result")).to_have_text("Met it is raised")
    assert page.evaluate("window.isSamePage")


def test_the_page_follows_a_watch_through_its_life_without_a_reload(web, visit):
    pepe, page = web.pepe, live(visit())
    expect(page.locator(".empty")).to_contain_text("pepectl watch add")
    pepe.add_probe("up", "echo hm; test -f up", interval=1, max_checks=500, deliver=["terminal"])
    watch = row(page, "up")
    for words in ("Pending", "probe", "test -f up", "every 1s", "of 500", "terminal", "Not met"):
        expect(watch.locator("summary")).to_contain_text(words)
    watch.locator(".name").click()
    bar = watch.get_by_role("progressbar")
    expect(bar).to_have_attribute("max", "500")
    eventually(lambda: int(bar.get_attribute("value")) >= 2)

    (pepe.work / "up").touch()
    expect(watch.locator(".state")).to_have_text("Done Message held")
    expect(watch.get_by_text("waiting for a shell")).to_be_visible()  # The details stayed open.
    pepe.ctl("attach", "--count", "1")
    expect(watch.locator(".state")).to_have_text("Done")

    page.mouse.move(0, 0)  # Rows stay while they are pointed at.
    pepe.add_probe("up", "exit 3")  # It takes over the id.
    expect(watch.locator(".state")).to_have_text("Pending")
    pepe.client.cancel("up")
    pepe.client.prune()
    expect(page.locator(".empty")).to_be_visible()
    assert page.evaluate("window.isSamePage")


def test_rows_say_what_each_kind_of_watch_waits_for_and_how_it_ended(web, model, visit):
    pepe, page = web.pepe, live(visit())
    model.default = verdict(False, "It is still day.")
    (pepe.work / "app.log").touch()
    log = str(pepe.work / "app.log")
    with reserved_port() as port:
        for trigger, options, *words in [
            ({"kind": "file", "path": log}, {"then": "echo tidied"}, f"file {log} ex", "tidied"),
            ({"kind": "log", "path": log}, {"contains": "READY"}, "log new line", "'READY'"),
            ({"kind": "pid", "pid": web.process.pid}, {}, f"pid process {web.process.pid}"),
            ({"kind": "port", "address": f"127.0.0.1:{port}"}, {}, "port 127.0.0.1", "refused"),
            ({"kind": "url", "url": f"http://127.0.0.1:{port}/"}, {}, "url http://", "refused"),
            ({"kind": "agent", "question": "Night?"}, {}, "agent Night?", "still day", "1 call"),
            ({"kind": "probe", "command": "echo FATAL"}, {"fail_matches": "FATAL"}, "Failed"),
        ]:
            pepe.client.add(trigger["kind"], trigger, environment=pepe.env, **options)
            for each in words:
                expect(row(page, trigger["kind"])).to_contain_text(each)
    expect(row(page, "file")).to_contain_text("succeeded")
    pepe.add_probe("broken", "no-such-command", max_checks=1)
    expect(row(page, "broken").locator(".result")).to_contain_text("Error: no-such-command")
    expect(row(page, "broken").locator(".state")).to_have_text("Expired")


def test_a_message_that_cannot_be_delivered_says_why_and_can_be_retried(web, visit):
    pepe = web.pepe
    with reserved_port() as port:
        pepe.add_probe("up", "true", deliver=[f"webhook:http://me:hunter2@127.0.0.1:{port}/"])
        page = live(visit())
        expect(row(page, "up").locator(".trouble")).to_contain_text("Not delivered to webhook:")
        assert "hunter2" not in page.content()

    pepe.configure('[targets]\nteam = "ws:a"\n')
    pepe.reload()
    pepe.add_probe("later", "test -f later", deliver=["team"], interval=1)
    pepe.configure("")  # With no such target, the next try is minutes away.
    pepe.reload()
    (pepe.work / "later").touch()
    first = pepe.until("later", lambda watch: watch["held"] and watch["held"][0]["lasting"])

    press(row(page, "later"), "Retry now")
    reason = first["held"][0]["error"].rstrip(".")
    expect(page.locator("#toasts .failure")).to_contain_text(f"Not delivered. team: {reason}")

    # A message that is not the fire can be retried too.
    page.set_viewport_size({"width": 1280, "height": 1400})  # No toast lies over a row.
    with receiver() as hook:
        hook.script = [200, 403]
        pepe.add_probe("deploy", "true", then="false", deliver=[f"webhook:{hook.url}"])
        press(row(page, "deploy"), "Retry now")
        expect(page.get_by_text("Delivered.", exact=True)).to_be_visible()
        assert pepe.client.show("deploy")["held"] == []

        hook.script = [403]
        options = {"max_checks": 1, "notify_expiry": True, "deliver": [f"webhook:{hook.url}"]}
        pepe.add_probe("late", "false", **options)
        press(row(page, "late"), "Retry now")
        pepe.until("late", held=[])
    assert [post.body["text"][0] for post in hook.posts] == list("✅⚠⚠⌛⌛")


def test_markup_stays_text_whether_loaded_or_pushed(web, model, visit):
    page = live(visit())
    page.on("dialog", lambda dialog: pytest.fail("A script ran."))
    (web.pepe.work / "out").write_bytes(MARKUP.encode() + "\u202e\x07".encode() + b"\xff</pre>")
    watch = web.pepe.add_probe(MARKUP, "cat out; false # </code><b>", message=MARKUP)
    model.script(create(description="asked", probe=f"true # {MARKUP}"))
    web.ask()
    for _ in ("pushed", "loaded"):
        shown = row(page, watch["id"])
        expect(shown.locator(".name")).to_have_text(MARKUP)
        expect(shown.locator(".result code")).to_contain_text(MARKUP + r"\u202e\x07")
        expect(page.locator(".approval dl")).to_contain_text(MARKUP)
        page.get_by_role("searchbox").fill('"><b>')
        expect(page.locator(".empty")).to_contain_text("No watch matches")
        page.get_by_role("searchbox").fill(MARKUP)
        press(shown, "Cancel")
        expect(page.get_by_role("dialog")).to_contain_text(MARKUP)
        expect(page.locator("b, img[src=x]")).to_have_count(0)
        press(page, "Keep it")
        page.reload()
        expect(live(page).get_by_role("searchbox")).to_have_value(MARKUP)


def test_permission_requests_are_shown_whole_and_answered(web, model, visit):
    page, command = live(visit()), "false " + "long " * 400 + "the-end"
    model.script(create(description="yes", probe=command))
    model.script(create(description="no", probe="exit 1"))
    web.ask()
    web.ask()
    expect(page).to_have_title(re.compile(r"^\(2\) Watches"))
    wanted = page.locator(".approval", has_text=command)
    assert wanted.locator("dl").evaluate("all => all.scrollHeight <= all.clientHeight")
    press(page.locator(".approval", has_text="exit 1"), "Deny")
    press(wanted, "Approve")
    expect(page.locator(".approval")).to_have_count(0)
    expect(row(page, "yes")).to_be_visible()
    assert [watch["id"] for watch in web.pepe.client.watches()] == ["yes"]


def test_it_says_when_the_daemon_or_the_server_is_away_and_recovers(own_web, visit):
    web = own_web
    web.pepe.add_probe("up", "false")
    page = live(visit())
    web.pepe.kill()
    expect(page.get_by_text("The daemon is away")).to_be_visible()
    press(row(page, "up"), "Pause")
    expect(page.locator("#toasts .failure")).to_contain_text("not running")
    web.pepe.start()
    expect(page.get_by_text("The daemon is away")).to_be_hidden()

    web.kill()
    expect(page.get_by_text("lost its server")).to_be_visible()
    web.pepe.client.pause("up")
    web.start()
    expect(row(page, "up").locator(".state")).to_have_text("Paused")
    expect(page.get_by_text("lost its server")).to_be_hidden()
    assert page.evaluate("window.isSamePage")

    page.context.clear_cookies()
    web.kill()
    web.start()
    expect(page.get_by_label("Token")).to_be_visible()


def test_it_can_be_filtered_and_worked_by_keyboard(web, visit):
    pepe = web.pepe
    for number, name in enumerate(("Überweisung sent", "db one", "db two"), 1):
        pepe.add_probe(name, f"exit {number}")
    page = live(visit())
    page.keyboard.press("/")
    page.keyboard.type("DB")
    eventually(lambda: shown_ids(page) == ["db-two", "db-one"])
    for key in ("Enter", "j", "Enter"):
        page.keyboard.press(key)
    expect(row(page, "db-one").get_by_text("Runs in")).to_be_visible()
    expect(row(page, "db-one").get_by_role("button", name="Pause")).to_be_enabled()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    pepe.until("db one", state="paused")
    expect(row(page, "db-one").get_by_role("button", name="Resume")).to_be_focused()

    page.get_by_role("link", name="Paused 1").click()
    eventually(lambda: shown_ids(page) == ["db-one"])
    page.reload()
    assert shown_ids(live(page)) == ["db-one"]
    page.get_by_role("link", name="All 2").click()
    page.get_by_role("searchbox").fill("uberweisung")
    eventually(lambda: shown_ids(page) == ["überweisung-sent"])
    page.go_back()
    eventually(lambda: shown_ids(page) == ["db-one"])
    expect(page.get_by_role("searchbox")).to_have_value("DB")


def test_a_long_list_comes_a_page_at_a_time_and_whole_from_the_api(web, visit):
    names = [f"w{number:03}" for number in range(2 * PAGE_ROWS + 5)]
    for name in names:
        web.pepe.client.cancel(web.pepe.add_probe(name, "false"))
    assert [watch["id"] for watch in web.api.get("/api/watches").json()] == names
    page, newest = live(visit()), names[::-1]
    eventually(lambda: shown_ids(page) == newest[:PAGE_ROWS])
    page.get_by_role("link", name="Next").click()
    eventually(lambda: shown_ids(page) == newest[PAGE_ROWS : 2 * PAGE_ROWS])
    page.get_by_role("searchbox").fill("w001")  # It is on no page that has been shown.
    eventually(lambda: shown_ids(page) == ["w001"])
    page.goto(f"{web.url}/watches?page=99")
    assert shown_ids(page) == newest[-5:]
    expect(page.locator(".pager")).to_contain_text("101–105 of 105")
    page.goto(f"{web.url}/watches?state=faild")
    expect(page.get_by_role("alert")).to_contain_text("There is no filter 'faild'")
    expect(page.get_by_role("link", name="All watches")).to_have_attribute("href", "/watches")


def test_it_works_without_scripts_from_login_to_logout(web, visit):
    web.pepe.add_probe("up", "false")
    page = visit(java_script_enabled=False)
    press(page, "Log out")
    page.goto(f"{web.url}/login?q=up")
    expect(page.get_by_role("alert")).to_have_count(0)
    page.get_by_label("Token").fill("wrong")
    press(page, "Log in")
    expect(page.get_by_role("alert")).to_have_text("That is not the token.")
    page.get_by_label("Token").fill(TOKEN)
    press(page, "Log in")
    press(row(page, "up"), "Pause")
    web.pepe.until("up", state="paused")
    expect(row(page, "up").locator(".state")).to_have_text("Paused")
    assert page.url == f"{web.url}/watches?q=up"
    web.pepe.client.cancel("up")
    press(row(page, "up"), "Resume")
    expect(page.get_by_role("alert")).to_contain_text("was cancelled")
    page.get_by_role("link", name="Back").click()
    expect(page.get_by_role("searchbox")).to_have_value("up")


def test_nothing_overflows_at_any_size_and_both_schemes_apply(web, visit):
    options = {"deliver": ["ws:" + "s" * 200], "max_checks": 1_000_000}
    web.pepe.add_probe("W" * 200, f"echo {'x' * 5000}; false", **options)
    web.pepe.checked("W" * 200)
    page = live(visit())
    page.locator(".name").click()
    expect(page.get_by_text("Output (cut")).to_be_visible()
    for width in (320, 390, 700, 1080, 1600):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(OVERFLOWING) == []
    brightness = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
    assert page.evaluate(brightness) > 200
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(brightness) < 50


def test_every_kind_of_trigger_has_an_icon():
    icons = resources.files("pepectl.web").joinpath("templates/icons.html").read_text()
    assert set(TRIGGERS) <= set(re.findall(r'id="i-(\w+)"', icons))


def test_a_watch_that_is_broken_or_has_lost_its_target_is_marked(web, visit):
    pepe = web.pepe
    settings = pepe.config.read_text()
    pepe.config.write_text(f'{settings}\n[targets]\nphone = "log"\n')
    pepe.reload()
    pepe.add_probe("typo", "pg_isreddy")
    pepe.add_probe("unheard", "false", deliver=["phone"])
    pepe.checked("unheard")
    page = live(visit())
    tab = page.locator('#tabs [data-state="broken"]')
    expect(row(page, "typo").locator(".state")).to_contain_text("Broken")
    expect(tab).to_have_attribute("data-count", "1")
    expect(page.locator("#summary")).to_have_text("1 broken watch")
    assert shown_ids(page) == ["typo", "unheard"]  # Though it is the older.
    pepe.config.write_text(settings)
    pepe.reload()
    expect(row(page, "unheard")).to_contain_text("phone is no longer configured")
    expect(tab).to_have_attribute("data-count", "2")
