# Agents that the tests run unchanged, in a virtual environment of their own.
apt_install python3-venv

export META_HARNESS_TEST_AGENTS="$CI_SCRATCH/agents"

install_agents() {
  /usr/bin/python3 -m venv "$META_HARNESS_TEST_AGENTS" &&
    "$META_HARNESS_TEST_AGENTS/bin/pip" install -q --disable-pip-version-check mini-swe-agent==2.4.6 openai-agents==0.30.0
}
in_background install_agents
