import contextlib

from tests.mqtt.scenarios import Mosquitto, compare


def test_clients_see_the_same_from_both(gateway, tmp_path):
    with contextlib.closing(Mosquitto(tmp_path)) as mosquitto:
        assert compare(gateway, mosquitto.start(), seed=1, steps=60) > 10
