"""The code that a shop pastes into its storefront. Each snippet reports the id that the platform's orders carry."""

from typing import Any

from markupsafe import escape

SHOPIFY = """\
{%- liquid
  if request.page_type == 'product'
    assign rankdeck_variant = product.selected_or_first_available_variant
    assign rankdeck_name = product.title
    unless product.has_only_default_variant
      assign rankdeck_name = product.title | append: ' - ' | append: rankdeck_variant.title
    endunless
    assign rankdeck_id = rankdeck_variant.sku | strip | default: rankdeck_name
  endif
-%}
<script async src="https://rank.shop.example/rankdeck.js"
  {% if rankdeck_id %}data-product="{{ rankdeck_id | escape }}"{% endif %}></script>"""
WOOCOMMERCE = """\
add_action( 'wp_footer', function () {
  $tag = array( 'async' => true, 'src' => 'https://rank.shop.example/rankdeck.js' );
  if ( function_exists( 'is_product' ) && is_product() ) {
    $product = wc_get_product( get_queried_object_id() );
    $sku = $product->get_sku();
    $tag['data-product'] = '' !== $sku ? $sku : (string) $product->get_id();
  }
  wp_print_script_tag( $tag );
} );"""
OTHER = '<script async src="https://rank.shop.example/rankdeck.js" data-product="YOUR-PRODUCT-ID"></script>'
SHOPIFY_CART = (
    """with="{{ cart.items | map: 'product' | map: 'handle' | uniq | slice: 0, 20 | join: ',' | escape }}\""""
)
SCRIPTS = {"shopify": SHOPIFY, "woocommerce": WOOCOMMERCE, "other": OTHER}
EXAMPLE_ADDRESS = "https://rank.shop.example"


def script(platform: str, address: str) -> str:
    return SCRIPTS[platform].replace(EXAMPLE_ADDRESS, address)


def _heading(rules: dict[str, Any]) -> str:
    if (rules.get("where") or {}).get("newWithinDays"):
        return "New arrivals"
    if rules.get("period") == "trending":
        return "Trending now"
    return "Best sellers" if rules.get("formula") == "best-sellers" else "Popular right now"


def shelf(platform: str, name: str, rules: dict[str, Any]) -> str:
    if rules.get("basis") != "together":
        return f'<rankdeck-shelf name="{escape(name)}" heading="{_heading(rules)}"></rankdeck-shelf>'
    product = "{{ product.handle | escape }}" if platform == "shopify" else "YOUR-PRODUCT-ID"
    return f'<rankdeck-shelf name="{escape(name)}" with="{product}" heading="Often bought together"></rankdeck-shelf>'
