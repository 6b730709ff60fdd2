#!/bin/sh
# Sends the outbox of a database to Guardian. A row goes only once Guardian has
# it, and sending one twice does no harm, so this may be stopped at any point.
set -eu
db=${1:?usage: GUARDIAN_TOKEN=... forward.sh DATABASE}
url=${GUARDIAN_ADMIN_URL:-http://127.0.0.1:8788}
sql() { sqlite3 -cmd '.timeout 5000' "$db" "$1"; }

while :; do
	last=$(sql 'SELECT max(id) FROM (SELECT id FROM outbox ORDER BY id LIMIT 100)')
	[ -n "$last" ] || exit 0
	batch=$(sql "SELECT json_group_array(json(effect)) FROM outbox WHERE id <= $last")
	# The header comes from a file descriptor, to keep the token out of the list of processes.
	printf %s "$batch" | curl -sS --fail-with-body -H @/dev/fd/3 --data-binary @- "${url%/}/v1/effects" 3<<-END
		Authorization: Bearer $GUARDIAN_TOKEN
	END
	sql "DELETE FROM outbox WHERE id <= $last"
done
