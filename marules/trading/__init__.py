"""The position policy, the account, trades and metrics."""
