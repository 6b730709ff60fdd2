package store

import (
	"context"
	"os"
)

// Size returns the bytes that the store takes on its disk.
func (s *Store) Size(ctx context.Context) (bytes int64, err error) {
	if s.at.URL != "" {
		const query = `SELECT CAST(coalesce(sum(pg_total_relation_size(c.oid)), 0) AS bigint)
			FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
			WHERE n.nspname = 'guardian' AND c.relkind = 'r'`
		return value[int64](ctx, s.conn, query)
	}
	for _, suffix := range []string{"", "-wal"} {
		if info, err := os.Stat(s.at.file() + suffix); err == nil {
			bytes += info.Size()
		}
	}
	return bytes, nil
}
