# A real terminal for the TUI's tests, and a real browser for the pages'.
apt_install chromium tmux fonts-dejavu-core fonts-liberation
