"""The chat page in a real browser."""

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"
PHONE = {"viewport": {"width": 320, "height": 640}, "has_touch": True, "is_mobile": True, "color_scheme": "dark"}
expect.set_options(timeout=30_000)


def say(page, text):
    expect(page.get_by_label("Your message")).to_be_focused()
    expect(page.get_by_role("button", name="Send")).to_be_enabled()
    page.keyboard.insert_text(text)
    page.keyboard.press("Enter")


def test_a_chat_by_keyboard_shows_its_grounds_and_survives_a_reload(serve, bot, page, browser):
    server, requests, errors = serve(bot), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    questions, alone = ["Where do otters live?", "What do they eat?"], bot.conversation()
    first, second = map(alone.say, questions)
    page.goto(server.url)
    say(page, questions[0])
    expect(page.get_by_role("status")).to_have_text(first["text"])
    assert page.locator("blockquote:visible").all_inner_texts() == [each["text"] for each in first["sources"]]
    assert sorted(page.locator("blockquote").all_text_contents()) == sorted(first["selected_knowledge"])
    expect(page.locator("figcaption").first).to_contain_text("Field notes")
    expect(page.locator("cite").first).to_contain_text("animals.md")
    assert sorted(page.locator(".triples li").all_text_contents()) == sorted(map(" ".join, first["triples"]))
    for head in bot.agent.model.heads:
        marked = "".join(page.locator(f".said [data-head={head}]").all_inner_texts())
        given = "".join(text for text, origin in first["token_origins"] if origin == head)
        assert marked.replace(" ", "") == given.replace(" ", "")
    strokes = "all => all.map(each => getComputedStyle(each)).map(s => s.textDecorationLine + s.textDecorationStyle)"
    assert len(set(page.locator("#legend .origin").evaluate_all(strokes))) == 4  # Not by colour alone.

    with browser.new_context() as other:
        stranger = other.new_page()
        stranger.goto(server.url)
        say(stranger, "Where do owls live?")
        expect(stranger.locator("blockquote").first).to_contain_text("Owls")
        expect(stranger.locator(".message")).to_have_text(["Where do owls live?"])

    with bot.lock:  # Reloaded while the reply is still to come.
        say(page, questions[1])
        name = page.evaluate("sessionStorage.conversation")
        while not server.client.get(f"/api/conversations/{name}").json()["pending"]:
            page.wait_for_timeout(10)
        page.keyboard.insert_text("A draft")
        page.reload()
        expect(page.get_by_role("img", name="Writing")).to_be_visible()
    expect(page.locator(".said")).to_have_text([first["text"], second["text"]])
    expect(page.get_by_label("Your message")).to_have_value("A draft")

    with page.expect_response(lambda response: response.request.method == "DELETE"):
        page.get_by_role("button", name="New conversation").press("Enter")
    page.reload()
    expect(page.get_by_role("heading", name="Ask about the documents")).to_be_visible()
    assert server.client.get(f"/api/conversations/{name}").status_code == 404
    assert not errors and all(url.startswith(server.url) for url in requests)


def test_all_text_is_shown_as_text_and_fits_a_phone(serve, echo, browser, monkeypatch):
    text = MARKUP + "w" * 200
    reply = {"text": text, "token_origins": [[text, MARKUP]], "triples": [[text] * 3] * 5, "cut_off": True}
    reply["sources"] = [dict.fromkeys(("text", "title", "source"), text)]
    reply["selected_knowledge"] = [text, f"{text}!"]
    monkeypatch.setattr(type(echo.agent), "act", lambda self: reply)
    with browser.new_context(**PHONE) as context:
        phone = context.new_page()
        phone.goto(serve(echo).url)
        phone.get_by_label("Your message").fill(text)
        phone.get_by_role("button", name="Send").tap()
        phone.get_by_text("2 more").tap()
        for place in (".message", ".said", "blockquote:visible", "figcaption b", "cite"):
            expect(phone.locator(place)).to_have_text(text)
        phone.get_by_text("1 read but not used").tap()
        expect(phone.locator("blockquote:visible")).to_have_text(reply["selected_knowledge"])
        expect(phone.locator(".triples li").last).to_be_visible()
        expect(phone.get_by_text("Cut off")).to_be_visible()
        assert phone.locator("main img, main script").count() == 0
        assert phone.locator("html, #scroller").evaluate_all("all => all.map(each => each.scrollWidth)") == [320, 320]
        expect(phone.get_by_role("button", name="Send")).to_be_in_viewport()


def test_the_page_asks_for_the_key_and_keeps_a_message_that_was_refused(serve, echo, page):
    server, box, alert = (
        serve(echo, key="sesame", max_message_chars=10),
        page.locator("#text"),
        page.locator("#problem"),
    )
    page.goto(f"{server.url}#wrong")
    expect(alert).to_have_text("That key is not right.")
    page.get_by_label("Key").fill("sesame")
    page.keyboard.press("Enter")

    say(page, "Far too long.")
    expect(alert).to_have_text("The message has 13 characters; the limit is 10.")
    expect(box).to_have_value("Far too long.")
    box.clear()
    page.context.set_offline(True)
    say(page, "Hello")
    expect(alert).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    page.keyboard.press("Enter")
    expect(page.locator(".said")).to_have_text(["Hello"])

    name = page.evaluate("sessionStorage.conversation")
    server.client.delete(f"/api/conversations/{name}", headers={"Authorization": "Bearer sesame"})
    say(page, "Again")
    expect(alert).to_contain_text("This conversation has ended")
    page.keyboard.press("Enter")
    expect(page.locator(".said")).to_have_text(["Again"])
