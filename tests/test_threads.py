import signal
import threading
import time

import pytest

from pgmcore.jobs.threads import thread_map


def test_results_keep_their_order():
    def slower_first(index):
        time.sleep(0.01 * (index == 0))
        return index * index

    assert list(thread_map(slower_first, range(50), 3, ahead=2)) == [index * index for index in range(50)]
    assert list(thread_map(slower_first, [], 3)) == []


def test_work_stays_only_a_little_ahead_and_stops_at_an_error():
    started = []

    def fail_at_three(index):
        started.append(index)
        return 1 / (index - 3)

    with pytest.raises(ZeroDivisionError):
        list(thread_map(fail_at_three, range(1000), 2, ahead=2))
    assert 3 <= max(started) < 3 + 4


@pytest.mark.parametrize("moment", range(0, 200, 7))
def test_ctrl_c_at_any_moment_arrives_as_itself_and_leaves_no_thread(moment):
    def interrupting(index):
        if index == moment:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        list(thread_map(interrupting, range(100_000), 2))
    assert threading.active_count() <= threads
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
