package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/guardian/guardian/migrations"
)

// ErrNotMigrated is how [Open] fails on a store that [Create] would accept.
var ErrNotMigrated = errors.New("the schema is missing or older than this Guardian's; run `guardian migrate`")

// ErrNewerSchema says that a later release has migrated the store.
var ErrNewerSchema = errors.New("upgrade Guardian")

// migrate brings the schema up to date, whole or not at all. Replicas that
// start together take turns, and all but the first find nothing to do.
func (s *Store) migrate(ctx context.Context) error {
	// Looking first lets a role that may not change the schema run the server.
	version, pending, err := s.pending(ctx)
	if err == nil && version > 0 && s.Remote() {
		// This fails during a restore, whose missing records would look like a loss.
		_, err = s.db.Instance(ctx)
	}
	if err != nil || len(pending) == 0 {
		return err
	}
	return s.write(ctx, func(tx conn) error {
		version, pending, err := tx.pending(ctx)
		if err != nil {
			return err
		}
		for _, name := range pending {
			script, err := migrations.Files().ReadFile(name)
			if err != nil {
				return err
			}
			if _, err := tx.sql.ExecContext(ctx, string(script)); err != nil {
				const remedy = "run `guardian migrate` as a role that may create tables"
				return fmt.Errorf("applying %s (%s): %w", name, remedy, err)
			}
			version++
			if err := tx.exec(ctx, `INSERT INTO guardian.migrations (version) VALUES ($1)`, version); err != nil {
				return err
			}
		}
		return nil
	}, "migration")
}

// checkSchema returns the schema's version, and fails unless that is this Guardian's.
func (s *Store) checkSchema(ctx context.Context) (int, error) {
	version, pending, err := s.pending(ctx)
	if len(pending) > 0 {
		return 0, ErrNotMigrated
	}
	return version, err
}

// pending returns the schema's version and the migrations that it lacks.
func (c conn) pending(ctx context.Context) (version int, names []string, err error) {
	exists, err := value[bool](ctx, c, c.db.TableExists(), "migrations")
	if exists {
		version, err = value[int](ctx, c, `SELECT max(version) FROM guardian.migrations`)
	}
	if err != nil {
		return 0, nil, fmt.Errorf("reading the schema's version: %w", err)
	}
	if names, err = fs.Glob(migrations.Files(), c.db.Dialect()+"/*.sql"); err != nil {
		return 0, nil, err
	}
	if version > len(names) {
		return 0, nil, fmt.Errorf("the schema has version %d, newer than the %d that this Guardian knows; %w",
			version, len(names), ErrNewerSchema)
	}
	return version, names[version:], nil
}
