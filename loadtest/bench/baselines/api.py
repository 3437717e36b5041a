"""Baseline: a page from ZREVRANGE, two peewee queries and a marshmallow dump, on the product's HTTP server."""

from datetime import datetime
from typing import Any

import peewee
from flask import Flask, request
from granian import Granian
from granian.constants import Interfaces
from marshmallow import Schema, fields

from admin.cli import THREADS
from rankdeck.ledger.mysql.address import connection_arguments
from rankdeck.settings import load_settings
from rankdeck.stores import Stores

TABLES = (
    "CREATE TABLE usual_brand (id INT AUTO_INCREMENT PRIMARY KEY) SELECT DISTINCT brand AS name FROM catalogue_product",
    "CREATE TABLE usual_product (id BIGINT PRIMARY KEY) SELECT CAST(product_id AS UNSIGNED) AS id, p.name, category,"
    " price, b.id AS brand_id FROM catalogue_product p JOIN usual_brand b ON b.name = p.brand",
)
database = peewee.MySQLDatabase(None)


class UsualBrand(database.Model):  # type: ignore[name-defined]
    name = peewee.CharField()

    class Meta:
        table_name = "usual_brand"


class UsualProduct(database.Model):  # type: ignore[name-defined]
    name = peewee.CharField()
    category = peewee.CharField()
    price = peewee.DecimalField()
    brand_id = peewee.IntegerField()

    class Meta:
        table_name = "usual_product"


class ItemSchema(Schema):
    rank = fields.Integer()
    productId = fields.Integer(attribute="product.id")
    productName = fields.String(attribute="product.name")
    brandName = fields.String(attribute="brand.name")
    category = fields.String(attribute="product.category")
    price = fields.Float(attribute="product.price")
    score = fields.Float()


def create_app(_: str) -> Flask:
    app, stores, schema = Flask("usual"), Stores(load_settings()), ItemSchema(many=True)
    database.init(**connection_arguments(stores.address("mysql")))  # each thread keeps its connection
    for table in TABLES:
        database.execute_sql(table)
    key = f"{stores.settings.redis_prefix}:all:{datetime.now(stores.settings.zone):%Y%m%d}"

    @app.get("/api/v1/rankings")
    def rankings() -> dict[str, Any]:
        first = (request.args.get("page", 1, int) - 1) * 20
        page: Any = stores.boards.redis.zrevrange(key, first, first + 19, withscores=True)
        products = {p.id: p for p in UsualProduct.select().where(UsualProduct.id.in_([int(key) for key, _ in page]))}
        brands = {
            b.id: b for b in UsualBrand.select().where(UsualBrand.id.in_({p.brand_id for p in products.values()}))
        }
        ranked = ((rank, products[int(key)], score) for rank, (key, score) in enumerate(page, first + 1))
        items = [{"rank": rank, "product": p, "brand": brands[p.brand_id], "score": score} for rank, p, score in ranked]
        return {"meta": {"result": "SUCCESS"}, "data": schema.dump(items)}

    return app


if __name__ == "__main__":
    port = int(load_settings().bind.rpartition(":")[2])
    Granian("usual", port=port, interface=Interfaces.WSGI, blocking_threads=THREADS).serve(target_loader=create_app)
