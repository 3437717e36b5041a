import json

from playwright.sync_api import expect

from loadtest.installation import eventually
from rankdeck.ledger.recording import record
from rankdeck.rules.reading import parse_message
from tests.admin.pages.small_shop import MUG, cards, chart, form_fields, small_shop, texts, undo
from tests.browser import Visitor, check_page, words


def test_a_product_is_explained_edited_and_restored(new_shop):
    shop = small_shop(new_shop)
    shop.api.call("PUT", "/admin/v1/shelves/home", {"pins": [{"productId": "tee", "slot": 2}]})
    her, viewer = Visitor(shop, "merchandiser"), Visitor(shop, "viewer")
    assert cards(viewer.get("/admin/products", q=" ARO ")) == ["=Desk lamp", "Tee"]
    assert cards(viewer.get("/admin/products", q="aro  desk")) == ["=Desk lamp"]
    assert "No product matches" in viewer.text("/admin/products", q="%")
    assert viewer.get("/admin/products/view", id="nothing").status_code == 404

    tee = viewer.get("/admin/products/view", id="tee-m")
    assert chart(tee) == [[None] * 22 + [1] * 7 + [3]]
    assert "Pinned, slot 2" in words(tee) and "Hide" not in words(tee)
    assert texts(tee, "//*[@aria-label='Variants']/li")[0] == "MediumId tee-m Sold out £25.00"
    lamp = viewer.get("/admin/products/view", id="a,/lamp")
    assert texts(lamp, "//*[@id='score']//tr")[0] == "Views9, at 0.1 points each 0.9"
    assert "10 people in 24 hours" in viewer.text("/admin/products/view", id="a,/lamp", period="trending")

    order = {
        "eventType": "order",
        "occurredAt": shop.now.isoformat(),
        "items": [{"productId": "mug"}, {"productId": "tee-s"}],
    }
    messages = (json.dumps(order | {"eventId": user, "userId": user}).encode() for user in "abc")
    reader = shop.stores.stream_reader()
    record(shop.stores.ledger, [reader.read(parse_message(message), shop.clock()) for message in messages])
    shop.api.call("PUT", "/admin/v1/shelves/related", {"basis": "together"})

    def has_companion():
        assert f"{MUG} 3 people bought both" in viewer.text("/admin/products/view", id="tee")

    eventually(has_companion)

    def own():
        return shop.api.get("/admin/v1/products/entry", productId="tee").data["own"]

    before = own()
    action, shown = form_fields(her.get("/admin/products/edit", id="tee"), "//main//form")
    refused = her.post(action, **shown | {"productName": "Kept", "url": "nowhere", "price": "-1"})
    assert refused.status_code == 400 and 'value="Kept"' in refused.text
    assert [text[:5] for text in texts(refused, "//*[@class='error']")] == ["Price", "Page'"]
    assert viewer.post(action, **shown | {"productName": "Mine"}).status_code == 403 and own() == before

    shop.catalogue({"productId": "tee", "inStock": True})  # while the form is open
    typed = {
        "productName": " Best tee ",
        "price": "£1,299.50",
        "categories": "Tops\r\n\r\nSale",
        "releasedAt": "2026-04-01",
    }
    saved = her.post(action, **shown | typed)
    changed = {"productName": "Best tee", "price": 1299.5, "categories": ["Tops", "Sale"], "releasedAt": "2026-04-01"}
    assert own() == before | changed | {"inStock": True}
    undo(her, saved)
    assert own() == before | {"inStock": True}  # it takes its name from its variants again


def test_attributes_are_edited_as_lines_and_one_that_is_no_line_is_kept(new_shop):
    shop = small_shop(new_shop)
    her, before = Visitor(shop, "merchandiser"), {"Colour": "Red", "Fit": "Slim", "a=b": "c"}
    shop.catalogue({"productId": "mug", "attributes": before})

    def stored():
        return shop.api.get("/admin/v1/products/entry", productId="mug").data["own"]["attributes"]

    action, shown = form_fields(her.get("/admin/products/edit", id="mug"), "//main//form")
    refused = her.post(action, **shown | {"attributes": "Colour Blue"})
    assert refused.status_code == 400 and "Colour Blue" in refused.text and "a name and a value" in refused.text
    saved = her.post(action, **shown | {"attributes": "Colour = Blue\r\n\r\nSize=1 = 2"})
    assert stored() == {"Colour": "Blue", "Size": "1 = 2", "a=b": "c"}
    undo(her, saved)
    assert stored() == before


def test_a_product_is_found_by_typing_and_hidden_with_undo(new_shop, open_browser):
    shop = small_shop(new_shop)
    page = open_browser(shop, "merchandiser")
    page.goto("/admin/products")
    page.get_by_role("searchbox").press_sequentially("mug")
    expect(page.locator(".product-card strong")).to_have_text([MUG])
    check_page(page)
    page.locator(".product-card a").click()
    page.get_by_role("button", name="Hide").click()
    expect(page.get_by_text("because it is hidden")).to_be_visible()

    def is_ranked(expected):
        assert ("mug" in dict(shop.board())) == expected

    eventually(lambda: is_ranked(False))
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("button", name="Hide")).to_be_visible()
    eventually(lambda: is_ranked(True))
    check_page(page)
    page.get_by_role("link", name="Edit").click()
    expect(page.get_by_label("Name")).to_have_value(MUG)
    check_page(page)
