from types import SimpleNamespace

import pytest

from tests.chaos.ledger import Send
from tests.chaos.workloads.device import Got
from tests.chaos.workloads.devices import check_session

OWED = {f"d-{at}": Send("t", f"d-{at}", at) for at in (1, 2)}
ONE, TWO = Got("t", "d-1", 1, False, 7), Got("t", "d-2", 1, False, 8)


@pytest.mark.parametrize(
    ("got", "kinds"),
    [
        ([ONE, TWO, ONE._replace(dup=True)], []),
        ([ONE, ONE], ["repeated"]),
        ([ONE, ONE._replace(dup=True, id=9)], ["repeated"]),
        ([ONE._replace(qos=2), ONE._replace(qos=2, dup=True)], ["repeated"]),
        ([TWO, ONE], ["out of order"]),
        ([ONE._replace(topic="other")], ["misdelivered"]),
    ],
)
def test_what_a_session_may_and_may_not_be_sent(got, kinds):
    assert [each.kind for each in check_session(SimpleNamespace(name="s", got=got), OWED)] == kinds
