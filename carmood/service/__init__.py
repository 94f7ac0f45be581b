"""The daemon's shell: threads, clock, sockets and systemd."""
