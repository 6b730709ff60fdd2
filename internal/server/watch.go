package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/store"
)

// startWatch holds the store against the kept checkpoints and the data folder's marks.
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
	s.checkFailed = s.metrics.Failures("checking_store")
	s.checkStore(ctx)
	return nil
}

// watchStore checks the store until ctx ends, also while no step arrives.
func (s *Server) watchStore(ctx context.Context) {
	for ticks := time.Tick(store.CheckInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			s.checkStore(ctx)
		}
	}
}

// checkStore checks the store once, and logs what is new since the last time.
func (s *Server) checkStore(ctx context.Context) {
	err := s.Store.Check(ctx)
	if store.Halted(err) {
		s.checkFailed()
		if err.Error() != s.halted {
			s.logHalt(err)
		}
		s.halted = err.Error()
	}
	if err != nil {
		return // in an outage, requests report the cause
	}
	if s.halted != "" {
		// What this replica stored at its start may be among what was lost.
		if err := errors.Join(s.Guardian.Rebind(ctx), s.bind(ctx)); err != nil {
			s.log.Error("the store could not be bound to this replica's keys and policy", "cause", err)
		}
		s.requestReload() // which puts the policy in the store's history again
		s.halted = ""
		s.log.Info("the store is served again")
	}
	err = s.Store.Recovery.SaveMarks()
	if err != nil && fmt.Sprint(err) != s.markFailure {
		s.log.Warn("a restore of the store would go unnoticed after a restart; make data-dir writable", "cause", err)
	}
	s.markFailure = fmt.Sprint(err)
}

func (s *Server) logHalt(cause error) {
	attributes := []any{"cause", cause}
	if errors.Is(cause, store.ErrStateLost) {
		attributes = append(attributes, "command", s.settings.StoreCommand("guardian accept-loss"))
	}
	s.log.Error("denying every step", attributes...)
}
