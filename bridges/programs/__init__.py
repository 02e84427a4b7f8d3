"""The fixed programs that workers run. The gateway itself imports only `messages`."""
