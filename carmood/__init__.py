"""An offline driver emotion monitor.

`carmood.analyser.Analyser` analyses audio in this process; `carmood.client` subscribes to a running daemon.
"""

__version__ = "0.3.0"
