"""Conversations: logs with members. docs/chat.md is the manual, and docs/storage.md has the format."""
