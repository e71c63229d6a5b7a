# The test runners whose reports grading reads. Go and Rust come with the machine.
install_test_runners() {
  npm install --silent --ignore-scripts --prefix "$CI_SCRATCH/jest" jest@30 &&
    { command -v pytest >/dev/null || python3 -m pip install -q pytest; } &&
    go build testing testing/internal/testdeps
}
in_background install_test_runners

export PATH="$PATH:$CI_SCRATCH/jest/node_modules/.bin"
