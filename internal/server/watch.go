package server

import (
	"context"
	"errors"
	"fmt"

	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/store"
)

// A storeWatch is what [Server.checkStore] remembers between its calls.
type storeWatch struct {
	countHalt   func()
	halted      string // halted is why the store was halted at the last check, or "".
	markFailure string // markFailure is why the marks could not be saved then.
}

// startWatch checks the store against the kept checkpoints and the data folder's marks.
// A store that has lost records does not fail the start, so that agents are told why
// they are denied. The keys must have been compared with the store's first, or the
// folder of another deployment could halt this one.
func (s *Server) startWatch(ctx context.Context) error {
	own, err := s.keys.Identity()
	if err != nil {
		return err
	}
	err = audit.CheckKept(ctx, s.Store, own, s.settings.CheckpointDir)
	if err != nil && !store.Halted(err) {
		return err
	}
	if err := s.Store.Recovery.Watch(ctx); err != nil {
		return err
	}
	s.watch.countHalt = s.metrics.Failures("checking_store")
	s.checkStore(ctx)
	return nil
}

// checkStore checks the store once, and logs what is new since the last time.
func (s *Server) checkStore(ctx context.Context) {
	err := s.Store.Check(ctx)
	if store.Halted(err) {
		s.watch.countHalt()
		if err.Error() != s.watch.halted {
			s.logHalt(err)
		}
		s.watch.halted = err.Error()
	}
	if err != nil {
		return // in an outage, requests report the cause
	}
	if s.watch.halted != "" {
		// What this replica stored at its start may be among what was lost.
		if err := errors.Join(s.Guardian.Rebind(ctx), s.bindKeys(ctx)); err != nil {
			s.log.Error("the store could not be bound to this replica's keys and policy", "cause", err)
		}
		s.reloader.request() // which puts the policy in the store's history again
		s.watch.halted = ""
		s.log.Info("the store is served again")
	}
	err = s.Store.Recovery.SaveMarks()
	if err != nil && fmt.Sprint(err) != s.watch.markFailure {
		s.log.Warn("a restore of the store would go unnoticed after a restart; make data-dir writable", "cause", err)
	}
	s.watch.markFailure = fmt.Sprint(err)
}

func (s *Server) logHalt(cause error) {
	attributes := []any{"cause", cause}
	if errors.Is(cause, store.ErrStateLost) {
		attributes = append(attributes, "command", s.settings.StoreCommand("guardian accept-loss"))
	}
	s.log.Error("denying every step", attributes...)
}
