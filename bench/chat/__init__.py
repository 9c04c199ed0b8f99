"""What chat costs: direct messages, large groups, receipts and the conversation list."""
