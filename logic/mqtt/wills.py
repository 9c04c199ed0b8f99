"""Publishing the wills of sessions whose connections have ended."""

from longline.common import envelope, names
from longline.common.errors import Unavailable
from longline.logic.mqtt.retained import Retained
from longline.logic.publisher import Publisher
from longline.logic.queues import items
from longline.logic.queues.registry import Chore
from longline.logic.store.log_writer import Draft, Stamps


class Wills:
    def __init__(self, publisher: Publisher, retained: Retained, stamps: Stamps) -> None:
        self._publisher, self._retained, self._stamps = publisher, retained, stamps

    def publish(self, chores: list[Chore]) -> None:
        drafts = []
        for index, chore in enumerate(chores):
            message = items.decode_unqueued(chore.payload)
            durable = envelope.for_mqtt(message).qos > 0
            # The key makes it one entry, should this Logic die before the chore is struck off.
            message.key = names.OWN_KEY + chore.name if durable else None
            drafts.append(Draft(message, index, durable))
        with self._stamps.borrow() as stamp:
            self._retained.keep(drafts, stamp)
            for draft in drafts:
                # Nobody is left to be told that there was no room to retain it.
                draft.error = None
            self._publisher.publish(drafts, stamp)
        for draft in drafts:
            if isinstance(draft.error, Unavailable):
                raise draft.error
