"""What an undo step is, and edits that wait for the server."""

LEFT, RIGHT = [20, 20, 60, 60], [100, 60, 140, 100]


def names(api):
    return [photo["name"] for photo in api.work()["photos"]]


def test_a_double_click_acts_once_and_each_message_undoes_its_own(api, script, visit):
    photos = [script(api) for _ in range(4)]
    api.boxes(photos[3], [{"name": "cup", "xyxy": LEFT}, {"name": "mug", "xyxy": RIGHT}])
    user = visit(api)

    def double_click(button, message):
        button.dblclick()
        user.sees("#toasts", message)

    double_click(user.button("Remove this photo"), "Removed 0.png")
    user.button("1.png").click()
    user.button("Remove this photo").click()
    user.sees("#toasts", "Removed 1.png")
    user.find(".toast", has_text="Removed 0.png").get_by_text("Undo").click()
    user.sees("#photo-name", "0.png")
    assert names(api) == ["0.png", "2.png", "3.png"]
    double_click(user.button("Forget cup"), "Forgot cup")
    user.find(".card").last.click()
    user.sees("#marks .example", "mug")
    user.sees(".toast.error", 0)
    assert (api.kinds()["cup"], api.kinds()["mug"]) == ("forgotten", "untaught")


def test_each_upload_is_a_step(api, visit, shapes):
    user, files = visit(api), [api.png(picture) for picture, _, _ in shapes(["lime"], 4)]
    for first in (0, 2):
        user.drop({f"{number}.png": files[number] for number in (first, first + 1)})
        user.sees("#photos .card", first + 2)
    user.press("Control+z")
    user.sees("#photos .card", 2)
    assert names(api) == ["0.png", "1.png"]


def test_undo_shows_the_photo_that_it_changes(api, script, visit):
    script(api)
    api.boxes(script(api), [{"name": "cup", "xyxy": LEFT}])
    user = visit(api)
    user.press("Control+z")
    user.sees("#photo-name", "1.png")
    user.press("Control+Shift+Z")
    assert user.saved(1, photo=1) == [("cup", LEFT)]


def test_undo_during_a_lesson_stops_it_and_keeps_the_box(api, lessons, script, visit):
    api.boxes(script(api), [{"name": "cup", "xyxy": LEFT}])
    user = visit(api)
    user.press("t")
    user.sees("#doing", "Adapting")
    user.press("Control+z")
    user.sees("#doing", "1 change to learn")
    assert (user.saved(1), api.work()["redo"]) == ([("cup", LEFT)], "teaching")
    user.sees(".toast.error", 0)


def test_a_waiting_box_finds_its_work_on_any_port_and_is_saved_once(serving, visit, shapes):
    picture = shapes([], 1)[0][0]
    with serving() as api:
        photo, port = api.upload(picture), api.base_url.port
        user = visit(api)
    user.drag(*LEFT)
    user.name("café")
    user.sees("#offline", "does not answer")
    user.sees("#saved", "1 change to save")

    with serving(work="other", port=port) as user.api:
        user.api.upload(picture)
        user.sees("#toasts", "1 change for another work folder")
        user.sees("#photos .card", 1)
        assert user.saved(0) == []
        with serving() as api:
            second = visit(api, beside=user)
            assert second.saved(1) == [("café", LEFT)]
            api.boxes(photo, [{"name": "mug", "xyxy": RIGHT}], api.work()["photos"][0]["boxes"])
            second.page.close()

    with serving(port=port) as user.api:
        user.sees("#marks", "mug")
        assert user.saved(1) == [("mug", RIGHT)]
        assert user.page.evaluate("localStorage.length") == 0
        user.page.close()
