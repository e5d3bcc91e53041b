"""Records for tests that go below the daemon."""

from pepewatchd.watches import events
from pepewatchd.watches.model import Delivery, Notification, Spec, Watch


def make_watch(name, key=None, environment=None, **spec):
    defaults = {
        "trigger": {"kind": "probe", "command": f"test -e {name}"},
        "deliver": ("terminal",),
        "interval": 120,
        "max_checks": 100,
        "check_timeout": 30,
    }
    return Watch(key or f"key{name}", name, Spec(name, **defaults | spec), 0, environment)


def fired(watch, text="it happened", at=1):
    deliveries = tuple(map(Delivery, watch.spec.deliver))
    return events.Fired(
        watch.key, Notification(watch.key, text, at, deliveries, watch.key, watch.id)
    )
