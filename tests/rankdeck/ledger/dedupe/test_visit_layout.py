import numpy as np
import pytest

from rankdeck.ledger.dedupe import visit_layout

SPOTS = [0, 1, 2, 2**31 - 1, 2**31, 2**32 - 2, 2**32 - 1]


@pytest.mark.parametrize("size", [*range(10), 63, 64, 65, 1000])
def test_a_search_finds_what_a_scan_does_also_among_keys_that_begin_alike(size):
    rng = np.random.default_rng(size)
    words = rng.integers(0, 2, (size, 5)).astype("<u4")
    words[:, 0], words[:, visit_layout.STEP] = np.sort(rng.choice(SPOTS, size)), np.arange(size)
    keys = [[spot, second, 1] for spot in (*SPOTS, 5) for second in (0, 1)]
    owners, found = visit_layout.find(words, np.array(keys, "<u4"))
    scanned = [(n, entry) for n, key in enumerate(keys) for entry in words.tolist() if entry[:3] == key]
    assert list(zip(owners.tolist(), found.tolist(), strict=True)) == scanned
