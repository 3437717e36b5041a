"""Unmapped columns that look like a quantity or a discount, and would change the result."""

import re
from functools import lru_cache

from workers.importing.cells.locales import without_accents

MAX_LENGTH = 200
# A name must match the first pattern and not the second. Its words are lower-case, unaccented and between spaces.
PATTERNS = {
    "quantity": (
        r"qty|quantit|quantidade|cantidad|menge |anzahl|aantal|数量|個数|點數|点数|수량|개수|количеств| кол во "
        r"| (qnt|qnty|qte|qtes|qtd|qtde|qta|quant|cant|units|unidades|unites|pcs|pieces|piezas|stk|stuck|stuckzahl"
        r"|antal|antall|ilosc|adet|miktar|kpl|mnozstvi|pocet|jumlah) "
        r"|^ (count|sold|ordered|items) $| (item|unit|product|piece)s? (count|sold|ordered|purchased) "
        r"| (number|num|no|nb) (of )?(items|products) ",
        r"stock|inventor|availab|refund|cancel|return|backorder|estoque|lager|재고|在庫"
        r"| (hand|min|max|minimum|maximum|price|cost|discount|per|is|has|id|measure|weight) ",
    ),
    "discount": (
        r"discount|rabat|nachlass|remise|descuento|desconto|sconto|korting|indirim|alennus|sleva|diskon|rebate"
        r"|할인|割引|値引|折扣|优惠|скидк"
        r"| (disc|dto|promo|promotions?|promotional|coupons?|cupon|cupom|vouchers?|gutschein|markdown|reduction) ",
        r" (codes?|codigo|ids?|no|number|name|type|is|has|count|ship|shipping|delivery|postage|compensation) |code ",
    ),
}


@lru_cache(maxsize=1000)
def field_resembled(name: str) -> str | None:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:MAX_LENGTH])
    words = re.sub(r"[\W_]+", " ", f" {without_accents(spaced).casefold()} ")
    for field, (fitting, unfitting) in PATTERNS.items():
        if re.search(fitting, words) and not re.search(unfitting, words):
            return field
    return None
