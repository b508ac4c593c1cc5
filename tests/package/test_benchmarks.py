"""The benchmark's harness tells a time limit from a crash."""

import os
import signal

import pytest

from benchmarks.harness import in_new_process


@pytest.mark.further
def test_a_crash_is_no_time_out():
    assert in_new_process(abs, -1) == 1
    with pytest.raises(TimeoutError):
        in_new_process(signal.raise_signal, signal.SIGALRM)
    with pytest.raises(MemoryError):
        in_new_process(signal.raise_signal, signal.SIGKILL)
    with pytest.raises(RuntimeError, match="crashed"):
        in_new_process(os._exit, 9)
