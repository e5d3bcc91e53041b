import pytest

from tests.shells.terminal import Shell


@pytest.fixture
def open_terminal(request):
    pepe = request.getfixturevalue("daemon" if "daemon" in request.fixturenames else "pepe")
    opened = []

    def start(kind, **options):
        opened.append(Shell(pepe, kind, **options))
        return opened[-1]

    yield start
    for terminal in opened:
        terminal.close()
