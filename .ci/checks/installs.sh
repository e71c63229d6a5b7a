# The package, installed outside the checkout: globally from a tarball, and into a project from a git URL.
checkout=$PWD
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT

# Compiling better-sqlite3 takes minutes, so the addon that `npm ci` built is copied in its place, and the optional
# addons of ssh2 are left out. Every other script runs, `prepare` too, which --ignore-scripts would skip.
cat >"$root/script-shell" <<SHELL
#!/bin/sh
case "\$npm_package_name" in
  better-sqlite3) install -D -t build/Release "$checkout/node_modules/better-sqlite3/build/Release/better_sqlite3.node" ;;
  cpu-features | ssh2) ;;
  *) exec sh "\$@" ;;
esac
SHELL
chmod +x "$root/script-shell"
export npm_config_script_shell="$root/script-shell" npm_config_prefer_offline=true
export npm_config_audit=false npm_config_fund=false npm_config_loglevel=error

source "$checkout/.ci/serves-app.sh"
source "$checkout/.ci/searches-program.sh"

new_project() {
  cp -r "$checkout/.ci/user-project" "$root/$1"
  cd "$root/$1"
  echo '{ "private": true, "type": "module" }' >package.json
}

# $1 is the installed command.
use_it() {
  "$1" loop --budget 1 --run-name installed >loop.log 2>&1 || { cat loop.log && return 1; }
  grep -Eq 'promote|inconclusive' loop.log
  "$1" check
  serves_app "$1"
  searches_program "$1"
  "$checkout/node_modules/.bin/tsc" --strict --module nodenext --target es2023 --skipLibCheck false program.mts
  node program.mjs
}

from_tarball() {
  npm pack --pack-destination "$root" >/dev/null
  new_project tarball
  npm install --global --prefix "$root/global" "$root"/meta-harness-*.tgz
  mkdir node_modules
  ln -s "$root/global/lib/node_modules/meta-harness" node_modules
  use_it "$root/global/bin/meta-harness"
  echo "-- the tarball works"
}

from_git() {
  new_project git
  npm install "git+file://$checkout"
  use_it "$PWD/node_modules/.bin/meta-harness"
  echo "-- the git URL works"
}

from_tarball &
tarball=$!
from_git &
git=$!
failed=0
wait "$tarball" || failed=1
wait "$git" || failed=1
exit "$failed"
