"""Editing and hiding a product, and undoing either."""

import json
from datetime import date
from typing import Any

import msgspec
from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_wtf import FlaskForm
from werkzeug.exceptions import BadRequest
from wtforms import DateField, HiddenField, SelectChoice, SelectField, StringField, TextAreaField
from wtforms.validators import Optional, ValidationError

from admin.pages.shared import backend
from admin.pages.shared.access import needs
from admin.pages.shared.feedback import done, go_back, show_refusal
from admin.pages.shared.fields import NumberField
from admin.pages.shared.formatting import title

STOCK = {"": None, "yes": True, "no": False}
MAX_UNDO = 2500  # characters, which must fit in the session's cookie

routes = Blueprint("editing", __name__)


def _attributes(text: str | None) -> dict[str, str]:
    lines = (line.partition("=") for line in (text or "").splitlines() if line.strip())
    return {name.strip(): value.strip() for name, _, value in lines}


def _attribute_lines(attributes: dict[str, str]) -> dict[str, str]:
    """Returns the line for each attribute that can be typed as one. The form leaves the others as they are."""
    lines = {name: f"{name} = {value}" for name, value in attributes.items() if value}
    return {name: line for name, line in lines.items() if _attributes(line) == {name: attributes[name]}}


class ProductForm(FlaskForm):
    """Its fields have the API's names."""

    productName = StringField("Name")
    brandName = StringField("Brand")
    categories = TextAreaField("Categories", description="One on each line, the main one first, as in Home > Lamps.")
    price = NumberField("Price")
    compareAtPrice = NumberField("Price before the sale")
    inStock = SelectField(
        "Stock", choices=list(map(SelectChoice, STOCK, ("Not tracked", "In stock", "Sold out"))), default=""
    )
    releasedAt = DateField("Release date", [Optional()], description="Shelves of new arrivals go by it.")
    imageUrl = StringField("Picture's address")
    url = StringField("Page's address")
    attributes = TextAreaField(
        "Attributes", description="One on each line, as in Colour = Red. Shelves can filter by them."
    )
    shown = HiddenField()  # the values when the form was opened, so that only what was edited is saved

    def validate_attributes(self, field: TextAreaField) -> None:
        if not all(name and value for name, value in _attributes(field.data).items()):
            raise ValidationError("Each line needs a name and a value, as in Colour = Red.")

    def values(self) -> dict[str, Any]:
        texts = ("productName", "brandName", "imageUrl", "url")
        prices = {name: self[name].data for name in ("price", "compareAtPrice")}
        return {
            **{name: (self[name].data or "").strip() or None for name in texts},
            **{name: None if price is None else float(price) for name, price in prices.items()},
            "categories": [line.strip() for line in (self.categories.data or "").splitlines() if line.strip()],
            "attributes": _attributes(self.attributes.data),
            "inStock": STOCK[self.inStock.data],
            "releasedAt": self.releasedAt.data and str(self.releasedAt.data),
        }


def _object(text: str | None) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text or "{}", type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        raise BadRequest("the form was damaged. Reload the page, and send it again") from None


def _family() -> dict[str, Any]:
    return backend.get("/admin/v1/products/entry", productId=request.args.get("id")).data


def _change(own: dict[str, Any], changes: dict[str, Any], message: str) -> None:
    backend.call("PATCH", "/admin/v1/products", [changes | {"productId": own["productId"]}])
    before = json.dumps({name: own.get(name) for name in changes}, ensure_ascii=False)
    if len(before.encode()) <= MAX_UNDO:
        done(message, url_for(".undo", id=own["productId"]), values=before)
    else:
        done(message)


def _filled_in(own: dict[str, Any]) -> ProductForm:
    stock = next(name for name, value in STOCK.items() if value == own["inStock"])
    released = own["releasedAt"] and date.fromisoformat(own["releasedAt"])
    lines = {"categories": own["categories"], "attributes": _attribute_lines(own["attributes"]).values()}
    texts = {name: "\n".join(each) for name, each in lines.items()}
    form = ProductForm(data=own | texts | {"inStock": stock, "releasedAt": released})
    form.shown.data = json.dumps(form.values())
    return form


@routes.route("/edit", methods=["GET", "POST"])
@needs("merchandiser")
def edit() -> ResponseReturnValue:
    family = _family()
    own = family["own"]
    form = ProductForm() if request.method == "POST" else _filled_in(own)
    if form.validate_on_submit():
        shown = _object(form.shown.data)
        changes = {name: value for name, value in form.values().items() if value != shown.get(name, value)}
        if "attributes" in changes:
            unseen = {name: value for name, value in own["attributes"].items() if name not in shown["attributes"]}
            changes["attributes"] = unseen | changes["attributes"]
        try:
            if changes:
                _change(own, changes, f"Saved your changes to {title(own | changes)}.")
            return redirect(url_for("products.viewing.view", id=own["productId"]), 303)
        except backend.Refused as refusal:
            show_refusal(form, refusal, **{field.name: f"[0].{field.name}" for field in form})
    return render_template("products/edit.html", form=form, **family), 400 if request.method == "POST" else 200


@routes.post("/hide")
@needs("merchandiser")
def hide() -> ResponseReturnValue:
    family, is_hidden = _family(), request.form.get("hidden") == "true"
    effect = "is now hidden from every ranking and shelf" if is_hidden else "is no longer hidden"
    _change(family["own"], {"hidden": is_hidden}, f"{title(family['product'])} {effect}.")
    return go_back(url_for("products.viewing.view", id=family["own"]["productId"]))


@routes.post("/undo")
@needs("merchandiser")
def undo() -> ResponseReturnValue:
    product = _family()["own"]["productId"]
    backend.call("PATCH", "/admin/v1/products", [_object(request.form.get("values")) | {"productId": product}])
    done("The change was undone.")
    return go_back(url_for("products.viewing.view", id=product))
