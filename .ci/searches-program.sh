# The arguments are an installed command, by its full path. In a new folder, it searches the starter program through the
# gateway, and then runs a TypeScript program.
searches_program() (
  set -e
  coproc MODEL { exec python3 "$checkout/.ci/user-project/model.py"; }
  trap 'kill "$MODEL_PID"' EXIT
  read -r port <&"${MODEL[0]}"

  "$@" init --example classify starter >/dev/null 2>&1
  cd starter
  "$@" loop --model openai/fixture --base-url "http://127.0.0.1:$port/v1" --budget 1 --limit 20 >loop.log 2>&1 &&
    grep -Eq '^(promote|inconclusive): .*reflect-1' loop.log || { cat loop.log && exit 1; }

  echo 'export const classify = (row: { text: string }): string => "bug";' >app/typed.ts
  "$@" benchmark --program app/typed.ts:classify --model none --limit 2 >typed.log 2>&1 &&
    grep -q 'got "bug"' typed.log || { cat typed.log && exit 1; }
)
