package postgres

import (
	"context"
	"database/sql"
	"hash/fnv"
	"slices"
	"time"
)

// A replica may freeze, or lose its network, while it holds locks. The others
// must get them before their requests' deadline.
const (
	// idleTimeout is how long a transaction may wait for its replica.
	idleTimeout = "2s"
	// lockTimeout is how long a transaction waits for a lock before its replica
	// must ask again. Those of a frozen replica so leave the line within one
	// idleTimeout, instead of each holding the lock for another.
	lockTimeout = "400ms"
)

// Begin starts a transaction that holds the named locks.
func (db *DB) Begin(ctx context.Context, locks ...string) (*sql.Tx, error) {
	keys := make([]int64, len(locks))
	for i, name := range locks {
		h := fnv.New64a()
		h.Write([]byte("guardian " + name))
		keys[i] = int64(h.Sum64() >> 1)
	}
	slices.Sort(keys)
	for {
		tx, err := db.tryBegin(ctx, keys)
		if errorCode(err) != lockNotAvailable {
			return tx, err
		}
	}
}

func (db *DB) tryBegin(ctx context.Context, keys []int64) (*sql.Tx, error) {
	// What is read after a lock must include what its last holder wrote.
	tx, err := db.write.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return nil, err
	}
	// FROM runs before the locks are taken, and the rest after.
	const lock = `
		SELECT count(pg_advisory_xact_lock(key)),
		       set_config('lock_timeout', NULL, true), set_config('idle_in_transaction_session_timeout', $2, true)
		FROM set_config('lock_timeout', $3, true), unnest($1::bigint[]) key`
	if _, err := tx.ExecContext(ctx, lock, keys, idleTimeout, lockTimeout); err != nil {
		_ = tx.Rollback() // the first error is the one to report
		return nil, err
	}
	return tx, nil
}

// startEvicting ends, from now on, the connections of any replica that has gone
// silent within a statement. PostgreSQL times out only one that does so between two.
func (db *DB) startEvicting() (stop func()) {
	const evict = `
		SELECT pg_terminate_backend(pid) FROM pg_catalog.pg_stat_activity
		WHERE datname = current_database() AND usename = session_user AND starts_with(application_name, 'guardian')
		  AND state = 'active' AND wait_event = 'ClientRead' AND query_start < now() - $1::text::interval`
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for ticks := time.Tick(time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			limited, cancel := context.WithTimeout(ctx, 5*time.Second)
			_, _ = db.read.ExecContext(limited, evict, idleTimeout) // in an outage, requests report the cause
			cancel()
		}
	}()
	return stop
}
