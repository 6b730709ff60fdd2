package store

import (
	"context"
	"crypto/rand"

	"github.com/guardian/guardian/pkg/auditchain"
)

// Ready reports whether a record could be appended now. It takes the path of a
// real one, with a record that follows nothing and so is never stored.
//
// That cannot show a full disk. So once a record has failed, the store is ready
// only after it has taken more bytes than a usual record needs.
func (s *Store) Ready(ctx context.Context) error {
	if _, _, err := s.insert(ctx, auditchain.Record{Seq: 2}); err != nil || !s.inDoubt.Load() {
		return err
	}
	// They are random, so that they are neither compressed nor found to be there already.
	filler := make([]byte, 64<<10)
	rand.Read(filler)
	err := s.SaveSnapshot(ctx, auditchain.Head{Hash: auditchain.Sum(filler)}, filler) // of no session
	s.inDoubt.Store(err != nil)
	return err
}

// doubt notes the failure of a record, if err is one, and returns err.
func (s *Store) doubt(err error) error {
	if err != nil && !Halted(err) {
		s.inDoubt.Store(true)
	}
	return err
}
