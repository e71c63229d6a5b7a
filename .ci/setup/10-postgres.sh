# One server for most tests; it never crashes, so it need not sync.
# Those that restart a server, or put PgBouncer before it, start their own.
apt_install postgresql pgbouncer

postgres_bin=$(find /usr/lib/postgresql -maxdepth 2 -name bin | sort -V | tail -1)
postgres_home="$CI_SCRATCH/postgres"
postgres_port=$(node -e 'const server = net.createServer().listen(0, "127.0.0.1", () => { console.log(String(server.address().port)); server.close(); })')
as_postgres() { (cd / && runuser -u postgres -- "$postgres_bin/$1" "${@:2}" >/dev/null); }

install -d -o postgres "$postgres_home"
as_postgres initdb --auth=trust --encoding=UTF8 --no-locale --no-sync -D "$postgres_home/data"
as_postgres pg_ctl start -w -D "$postgres_home/data" -l "$postgres_home/log" \
  -o "-p $postgres_port -k $postgres_home -c listen_addresses=127.0.0.1 -c max_connections=300 -c fsync=off"
cleanups+=("as_postgres pg_ctl stop -m immediate -D $postgres_home/data")
export META_HARNESS_TEST_POSTGRES="postgres://postgres@127.0.0.1:$postgres_port/postgres"
