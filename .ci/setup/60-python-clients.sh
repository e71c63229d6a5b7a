# The official Python clients, in a virtual environment of the Python that the tests' Docker image has too.
apt_install python3-venv

export META_HARNESS_TEST_VENV="$CI_SCRATCH/clients"

install_clients() {
  /usr/bin/python3 -m venv "$META_HARNESS_TEST_VENV" &&
    "$META_HARNESS_TEST_VENV/bin/pip" install -q --disable-pip-version-check openai==3.76.1 anthropic==2.25.0
}
in_background install_clients
