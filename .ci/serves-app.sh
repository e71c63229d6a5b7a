# Sourced by the checks. In a folder with the user's project, serves its langgraph.json with the command given as the
# arguments, and streams a run through the server's own worker.
serves_app() (
  "$@" serve --port 0 --db served.db >serve.log 2>serve.err &
  trap 'kill $! && wait' EXIT
  timeout 120 sh -c 'until grep -q ^Token: serve.log; do sleep 0.2; done' || { cat serve.err && exit 1; }
  url=$(sed -n 's/^Serving on //p' serve.log)
  events=$(curl -sS --noproxy '*' --max-time 120 -H "x-api-key: $(sed -n 's/^Token: //p' serve.log)" \
    -d '{"assistant_id": "adder", "input": {"total": 1}}' "$url/langgraph/runs/stream")
  grep -q '"total":3' <<<"$events" && grep -q '"status":"success"' <<<"$events" && exit
  printf 'The served graph gave:\n%s\n' "$events" | cat - serve.err >&2
  exit 1
)
