# The real Harbor, with the Python and the Docker Compose that it needs, in an environment of its own.
harbor_prefix="$CI_SCRATCH/harbor"

install_harbor() {
  micromamba create -q -y -p "$harbor_prefix" -c conda-forge python=3.12 uv docker-compose &&
    "$harbor_prefix/bin/uv" pip install -q --python "$harbor_prefix/bin/python" harbor==0.26.0
}
in_background install_harbor

export META_HARNESS_TEST_HARBOR="$harbor_prefix/bin/harbor"
export HARBOR_TELEMETRY=off
