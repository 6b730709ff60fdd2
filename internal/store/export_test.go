package store

import (
	"context"

	"github.com/guardian/guardian/pkg/auditchain"
)

// InsertTogether commits records as one batch, which Append does only by chance.
func (s *Store) InsertTogether(ctx context.Context, records ...auditchain.Record) ([]string, error) {
	return s.db.Insert(ctx, records, nil)
}
