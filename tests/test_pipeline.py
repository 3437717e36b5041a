from loadtest.workload import Workload


def test_events_reach_every_current_board(shop):
    shop.serve()
    shop.agrees_with(shop.emit(Workload(1, 150).acts(2000, shop.now, days=40)))
