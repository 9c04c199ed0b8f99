"""Each workload is a function that starts its senders and readers on a `Traffic`. To add one, list it here.

Its readers must be following their logs when it returns. Its senders take from the allowance, and give
each message a tag of its own as its body. Both write in the ledger, and hide nothing from it.
"""

from tests.chaos.workloads import chat, devices, logs

WORKLOADS = (logs.start, chat.start, devices.start)
