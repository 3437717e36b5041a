import time
from concurrent.futures import ThreadPoolExecutor

from rankdeck.ledger.counts import metrics


def test_sums_on_several_threads_take_turns():
    running, at_once = [], []

    class SlowFactor:
        def __rmul__(self, value):
            running.append(self)
            time.sleep(0.01)
            at_once.append(len(running))
            running.remove(self)
            return 2 * value

    days = [([(b"a\xffb", b"1,2")], SlowFactor()), ([(b"b", b"5")], SlowFactor())]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(metrics._added_up, [days] * 4)) == [{"a": 2, "b": 14}] * 4
    assert set(at_once) == {1}
