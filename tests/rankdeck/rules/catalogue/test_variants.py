from hypothesis import given
from hypothesis import strategies as st

from rankdeck.rules.catalogue.products import Product, merge_patches, patched, placements
from rankdeck.rules.catalogue.variants import in_safe_order, parent_errors, under_parents
from workers.aggregator.state.reparenting import of_variants, reparent
from workers.aggregator.state.totals import RunningTotals

IDS = st.sampled_from("abcdef")


def has_one_level(parents):
    return not parents.keys() & set(parents.values())


def after(parents, wanted):
    return {variant: parent for variant, parent in (parents | wanted).items() if parent}


@st.composite
def families(draw):
    variants = draw(st.sets(IDS, max_size=5))
    return {variant: draw(st.sampled_from(sorted(set("abcdef") - variants))) for variant in sorted(variants)}


@given(families(), st.dictionaries(IDS, st.none() | IDS))
def test_changes_are_refused_just_when_they_would_leave_a_second_level(parents, wanted):
    assert (not parent_errors(parents, wanted)) == has_one_level(after(parents, wanted))


@given(families(), families(), st.permutations("abcdef"), st.dictionaries(IDS, st.integers(-2, 2)), st.integers(1, 6))
def test_totals_follow_any_change_of_parents_however_it_is_cut_up(parents, wanted, order, own, size):
    running = RunningTotals(None, dict(under_parents(own, parents)), 0)
    running.of_variants = of_variants(own, parents)
    patches = in_safe_order([{"id": product, "parent_id": wanted.get(product)} for product in order], parents)
    for first in range(0, len(patches), size):
        step = {patch["id"]: patch["parent_id"] for patch in patches[first : first + size]}
        before = dict(running.totals)
        changed = reparent(running, {p: (parents.get(p), new) for p, new in step.items() if parents.get(p) != new})
        parents = after(parents, step)
        assert has_one_level(parents)
        for product in order:
            total = running.totals.get(product, 0)
            assert total == sum(n for key, n in own.items() if parents.get(key, key) == product)
            assert product in changed or total == before.get(product, 0)


LISTS = st.fixed_dictionaries(
    {"id": st.just("p")}, optional={"category": st.none() | IDS, "categories": st.none() | st.lists(IDS)}
)


@given(LISTS, LISTS)
def test_patches_that_are_merged_do_what_they_would_in_turn(first, second):
    product = patched(patched(Product("p", category="old"), first), second)
    assert patched(Product("p", category="old"), *merge_patches([first, second])) == product
    assert product.category == next(iter(product.categories), None)


def test_a_product_is_in_each_category_and_their_parents_and_a_variant_in_none():
    product = Product("p", brand="Aro", categories=("Shoes>Running", "Shoes > Sale", "Gifts"))
    categories = "", "Shoes", "Shoes > Running", "Shoes > Sale", "Gifts"
    assert placements(product) == {(category, brand) for category in categories for brand in ("", "Aro")}
    assert not placements(patched(product, {"parent_id": "q"}))
