"""Fixtures for the places that messages go to."""

import pytest

from tests.channels.receivers import receiver
from tests.support.lending import Lender
from tests.support.telegram_server import ALICE, TelegramServer


@pytest.fixture(scope="session")
def lender(tmp_path_factory):
    """The daemon that talks to Telegram, and logs all it can."""
    installation = Lender(tmp_path_factory.mktemp("lender"), "--debug")
    yield installation
    installation.close()
    installation.check_log()


@pytest.fixture
def lent(lender):
    """A daemon that is as good as new."""
    with lender.lend() as pepe:
        yield pepe


@pytest.fixture
def telegram():
    with TelegramServer() as server:
        yield server


@pytest.fixture
def sender(lender, telegram):
    """A daemon that sends to `telegram`, logging all it can. The token must show nowhere."""
    with lender.lend(telegram.config()) as pepe:
        yield pepe


@pytest.fixture
def bot(lender, telegram):
    """A daemon whose bot serves Alice."""
    with lender.lend(telegram.config(allowed_users=[ALICE])) as pepe:
        yield pepe


def assert_hidden(pepe, secret, stored=False):
    client = pepe.client
    assert secret not in repr((client.watches(), client.outbox(), client.status()))
    pepe.stop()
    assert secret not in pepe.log
    for path in [] if stored else pepe.state.iterdir():
        assert secret.encode() not in path.read_bytes(), path


@pytest.fixture
def hook():
    with receiver() as server:
        yield server
