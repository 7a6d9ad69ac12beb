import threading

from knowledge.retrieval import meanwhile


def test_keywords_are_matched_on_another_thread_with_the_same_results(world, monkeypatch):
    shelf = world.collection("Handbook", "everyone")
    world.document(shelf, "Leave", "Staff get 25 days of annual leave.")
    world.document(shelf, "Travel", "Book annual trips early.")
    monkeypatch.setattr(meanwhile, "LEAST_SECONDS", 60)
    alone = world.admin.search("annual leave")
    monkeypatch.setattr(meanwhile, "LEAST_SECONDS", 0)

    assert [world.admin.search("annual leave") for _ in range(5)] == [alone] * 5
    assert "bm25" in alone[0]["legs"]


def test_only_work_that_has_been_slow_goes_to_another_thread(monkeypatch):
    monkeypatch.setattr(meanwhile, "_usual_seconds", {"slow": 1.0})
    started = threading.Event()

    def work():
        started.set()
        return threading.current_thread()

    assert meanwhile.meanwhile(work, like="new")() is threading.current_thread()
    started.clear()
    result = meanwhile.meanwhile(work, like="slow")
    assert started.wait(30) and result() is not threading.current_thread()
