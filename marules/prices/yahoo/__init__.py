"""Downloads from Yahoo through yfinance, and their cache."""
