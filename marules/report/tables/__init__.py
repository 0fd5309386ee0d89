"""Tables as rows of formatted text, shared by the terminal, HTML and PDF. No module here imports matplotlib."""
