"""The README's quick start and the storefront recipes, run exactly as written."""

import re
import shlex
from datetime import timedelta
from string import Template

import httpx
from click.testing import CliRunner

from loadtest.installation import CHECKOUT, eventually, noon_zone
from rankdeck.__main__ import rankdeck
from tests.shop import Clock

ADDRESS = "http://127.0.0.1:8000"


class Reader:
    """Runs a page's commands, section by section."""

    def __init__(self, shop, page):
        self.shop, self.variables = shop, dict(shop.env)
        sections = (part.partition("\n") for part in (CHECKOUT / page).read_text().split("\n## "))
        self.unread = {
            title: blocks for title, _, text in sections if (blocks := re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
        }

    def follow(self, title):
        """Returns each command's output, and for each request a function that sends it."""
        script = "".join(self.unread.pop(title)).replace("\\\n", " ")
        lines = [shlex.split(line) for line in re.split(r"\n|; ", script.strip())]
        return [getattr(self, f"_{program}")(words) for program, *words in lines if program != "sleep"]

    def _rankdeck(self, words):
        result = CliRunner().invoke(rankdeck, words, env=self.shop.env)
        assert result.exit_code == 0, (words, result.output, result.exception)
        return result.stdout

    def _curl(self, words):
        def request():
            url, *flags = (Template(word).substitute(self.variables) for word in words)
            options = dict(zip(flags[::2], flags[1::2], strict=True))
            assert url.startswith(ADDRESS) and options.keys() <= {"-H", "-d"}
            answer = httpx.request(
                "POST" if "-d" in options else "GET",
                url.replace(ADDRESS, self.shop.settings.client_url),
                headers=[options["-H"].split(": ")] if "-H" in options else None,
                content=options.get("-d"),
                trust_env=False,
                verify=False,
            )
            assert not answer.is_error, answer.text
            return answer

        return request


def shows(request, expected, *fields):
    def check():
        answer = request()
        words = ["/".join(str(item[field]) for field in ("productId", *fields)) for item in answer.json()["data"]]
        assert " ".join(words) == expected
        return answer

    return eventually(check)


def test_the_quick_start_ends_with_a_product_on_the_shelf(new_shop):
    shop = new_shop(as_installed=True, public_scores="true")
    reader = Reader(shop.serve(), "README.md")
    commands, _import = reader.unread["From a terminal"]  # the import's files are not in the repository
    reader.unread["From a terminal"] = [commands.replace("Europe/London", noon_zone())]
    *_, send, shelf = reader.follow("From a terminal")
    assert send().status_code == 202
    shows(shelf, "101/Linen shirt/ranked/0.8", "productName", "reason", "score")


def test_every_storefront_recipe_does_what_it_says(new_shop):
    shop = new_shop(Clock("2027-11-27T12:00+00:00"), timezone="Europe/London").serve("api")
    products = [  # the most visited first
        ("gift-25", None, "Gift cards"),
        ("runner", "Aro", "Shoes > Running"),
        ("shirt", "Aro", "Shirts"),
        ("cap", "Aro", "Hats"),
        ("chelsea", "Nol", "Shoes > Boots"),
        ("sandal", "Tolda", "Shoes > Sandals"),
        ("mug", "Dameum", "Kitchen"),
    ]
    shop.catalogue(
        *(dict(zip(("productId", "brandName", "category"), row, strict=True)) for row in products),
        *({"productId": f"runner-{size}", "parentId": "runner"} for size in (41, 42)),
    )
    shop.catalogue({"productId": "sandal", "releasedAt": "2027-11-19"})
    visits = [("runner-41" if id_ == "runner" else id_, 70 - 10 * place) for place, (id_, *_) in enumerate(products)]
    shop.record([shop.act("view", product, user=f"u{n}") for product, people in visits for n in range(people)])
    sales = [("runner-41", 1), ("runner-42", 1), ("chelsea", 3)]
    shop.record([shop.act("order", sold, shop.now - timedelta(9), quantity=units) for sold, units in sales])
    reader = Reader(shop.serve("aggregator"), "docs/guides/storefront.md")

    *_, home, why = reader.follow("A home shelf")
    shows(home, "runner shirt chelsea sandal mug")
    assert "except.category" in why

    category, brand = reader.follow("Category pages")
    shows(category, "chelsea/ranked runner/fill sandal/fill", "reason")
    shows(brand, "runner shirt")

    shows(reader.follow("Best-seller badges")[-1], "runner/2 chelsea/1 mug/None", "rank")
    shows(reader.follow("New arrivals")[-1], "sandal")

    start, more = reader.follow("Endless scroll")
    reader.variables["NEXT"] = shows(start, "runner chelsea").json()["meta"]["next"]
    assert shows(more, "sandal").json()["meta"]["next"] is None

    pinned = reader.follow("A campaign's pins")[-1]
    shows(pinned, "runner/None mug/sponsored shirt/None chelsea/None sandal/None", "label")

    (revalidate,) = reader.follow("Caching in front")

    def is_unchanged():
        headers = home().headers
        reader.variables["ETAG"] = headers["ETag"]
        assert (headers["Cache-Control"], revalidate().status_code) == ("public, max-age=1", 304)

    eventually(is_unchanged)
    assert eventually(reader.follow("When Rankdeck is down")[0]).status_code == 200
    assert len(reader.unread) == 0
