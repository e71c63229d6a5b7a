# The single executable, copied alone to an empty folder, with no node on the PATH.

checkout=$PWD
root=$(mktemp -d)
trap 'tmux -S "$root/tmux" kill-server 2>/dev/null || true; rm -rf "$root"' EXIT
mkdir "$root"/{home,path,project}
find /usr/bin -mindepth 1 -maxdepth 1 ! -name 'node*' ! -name 'np[mx]' -exec ln -s -t "$root/path" {} +
cp build/meta-harness "$root/project"
cd "$root/project"

alone() { env -i HOME="$root/home" PATH="$root/path" LANG=C.UTF-8 "$@"; }
mh() { alone ./meta-harness "$@"; }

# Runs a command, which must succeed and print something that matches the pattern $1.
prints() {
  local output
  echo "-- ${*:2}"
  output=$("${@:2}" 2>&1) && grep -Eq "$1" <<<"$output" && return
  printf 'Expected success and /%s/, but got:\n%s\n' "$1" "$output" >&2
  return 1
}

test -z "$(alone sh -c 'command -v node')"
prints '^[0-9]+\.[0-9]+\.[0-9]+$' mh --version

echo "-- two first starts at once leave one installation"
mh --help >/dev/null &
mh --help >/dev/null
wait $!
test "$(ls -A "$root/home/.cache/meta-harness" | wc -l)" = 1

echo "-- pruning has left every package that the product imports"
(
  cd "$root"/home/.cache/meta-harness/*
  grep -rhoP '(^import .* from |^} from |import\()"\K[@a-z][^" ]*' dist | grep -vx meta-harness | sort -u |
    xargs ./node --input-type=module -e 'for (const name of process.argv.slice(1)) await import(name)'
)

prints 'Frontier after 2 of 2' mh loop --mock-bench --budget 2 --run-name mock
mh fork mock@3 --mod budget=3 --name longer --detach >/dev/null
mh worker --exit-when-idle
prints 'longer.*completed|completed.*longer' mh branches mock
prints '200 seeds' mh sim --seeds 200

echo "-- the TUI"
alone tmux -u -f /dev/null -S "$root/tmux" new-session -d -x 120 -y 40 './meta-harness tui mock'
timeout 60 sh -c 'until tmux -S "$0" capture-pane -p | grep -q longer; do sleep 0.2; done' "$root/tmux"
tmux -S "$root/tmux" send-keys q

cp "$checkout"/.ci/user-project/{graph.ts,commands.ts,langgraph.json} .
prints '"total": ?3' mh run graph.ts --run-name graph --input '{"total": 1}' --json
prints '"total": ?41' mh fork graph@1 --mod total=40 --json
echo "-- a langgraph.json is served"
source "$checkout/.ci/serves-app.sh"
serves_app env -i HOME="$root/home" PATH="$root/path" ./meta-harness
mkdir empty
for sandbox in subprocess bubblewrap; do
  prints '"passed": ?true' mh run commands.ts --run-name "$sandbox" --workspace empty --sandbox "$sandbox" --json
done

prints 'promote|inconclusive' mh loop --budget 1 --run-name scripted
mh check

echo "-- a search over a program"
source "$checkout/.ci/searches-program.sh"
searches_program alone "$PWD/meta-harness"
