// Package server puts a Guardian together from its settings, and runs it.
package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/door/transport"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/observe/metrics"
	"github.com/guardian/guardian/internal/observe/trace"
	"github.com/guardian/guardian/internal/observe/webhook"
	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/policy"
)

// A Server is a Guardian with its store, keys and listeners.
type Server struct {
	Guardian *guardian.Guardian
	Store    *store.Store
	// FirstKey is the agent's key that this start made, or nil.
	FirstKey *keyring.Key

	settings *settings.Settings
	log      *slog.Logger
	keys     *keyring.Ring
	sealer   *audit.Sealer
	listener *transport.Listener // nil on stdio
	webhook  *webhook.Sender     // nil if there is none
	reloader *reloader

	adminListener *transport.Listener // nil if it is off
	metrics       *metrics.Metrics
	sinks         *trace.Sinks

	// Only checkStore uses these.
	checkFailed func() // counts a check that found the store halted
	halted      string // why the store was halted at the last check, or ""
	markFailure string // why the marks could not be saved then
}

// An InputError is a policy or a certificate that cannot be used.
type InputError struct{ error }

func (e InputError) Unwrap() error { return e.error }

// Open does all that can fail at the start: it reads the policy and the keys,
// migrates the store and binds the listeners. The caller closes the Server.
func Open(ctx context.Context, config *settings.Settings, log *slog.Logger) (_ *Server, err error) {
	s := &Server{settings: config, log: log}
	s.metrics = metrics.New(func() *policy.Set { return s.Guardian.Policy() })
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	s.reloader = &reloader{settings: config, log: log, failed: s.metrics.ReloadFailed, requests: make(chan struct{}, 1)}
	set, err := s.reloader.start()
	if err != nil {
		return nil, InputError{err}
	}
	if !config.Stdio {
		if s.listener, err = s.listen("listen", config.Listen, config.MaxConnections); err != nil {
			return nil, err
		}
	}
	if err := s.listenAdmin(); err != nil {
		return nil, err
	}
	if err := makePrivate(config.DataDir); err != nil {
		return nil, err
	}
	if err := s.openSinks(ctx); err != nil {
		return nil, err
	}
	if s.Store, err = store.Create(ctx, config.Store()); err != nil {
		return nil, err
	}
	if err := s.openWebhook(); err != nil {
		return nil, err
	}
	if err := s.openKeys(ctx); err != nil {
		return nil, err
	}
	if err := s.openGuardian(ctx, set); err != nil {
		return nil, err
	}
	return s, s.startWatch(ctx)
}

func makePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("data-dir cannot be made; choose another with --data-dir: %w", err)
	}
	// A folder that holds other things is not ours to close, and every file
	// that Guardian puts in it is private anyway.
	if entries, err := os.ReadDir(dir); err == nil && len(entries) == 0 {
		_ = os.Chmod(dir, 0o700)
	}
	return nil
}

func (s *Server) listen(setting, address string, connections int) (*transport.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; stop what uses that address, or choose another with --%s", err, setting)
	}
	return transport.Limit(listener.(*net.TCPListener), connections, s.metrics.Evicted(setting)), nil
}

func (s *Server) openKeys(ctx context.Context) error {
	dir := s.settings.Keys()
	keys, err := dir.Keys(s.settings.Key)
	if err != nil {
		return InputError{err}
	}
	if len(keys) == 0 {
		if s.FirstKey, err = dir.AddFirst(); err != nil {
			return fmt.Errorf("making the first key: %w", err)
		}
	}
	if s.keys, err = keyring.NewRing(ctx, dir, s.settings.Key, s.Store); err != nil {
		return err
	}
	s.sealer = &audit.Sealer{Store: s.Store, Keys: s.keys, Folder: s.settings.CheckpointDir}
	return nil
}

func (s *Server) openGuardian(ctx context.Context, set *policy.Set) error {
	config := s.settings
	digestKey, err := config.Keys().Own("digest", 32)
	if err != nil {
		return err
	}
	s.Guardian, err = guardian.New(ctx, guardian.Config{
		Store: s.Store, Keys: s.keys, DigestKey: digestKey, Policy: set, Log: s.log,
		Profiles: config.Profiles, Retain: config.Retain, Mask: config.Masks, Observe: config.Observe, Pin: config.Pin, Self: Self(config),
		Observers: s.observers(), Trace: s.sinks.Emission(), Announce: config.WebhookURL != "",
		SkewWindow: config.SkewWindow, MaxBytes: config.MaxRequestBytes, MaxDeferrals: config.MaxDeferrals,
		MaxInFlight: config.MaxInFlight, MaxKeyInFlight: config.MaxKeyInFlight, MaxKeyRate: config.MaxKeyRate, MaxMemory: int(config.MaxMemory),
		Overloaded: s.metrics.Overloaded, LossDir: filepath.Join(config.DataDir, "lost"),
	})
	if err != nil {
		return err
	}
	return s.bind(ctx)
}

func (s *Server) bind(ctx context.Context) error {
	own, err := s.keys.Identity()
	if err != nil {
		return err
	}
	return audit.Bind(ctx, s.Store, own)
}

// URL returns the address of the ACS endpoint, or "" on stdio.
func (s *Server) URL() string {
	if s.listener == nil {
		return ""
	}
	return s.settings.URL(s.listener.Addr().String()) + "/acs"
}

// Reload asks for the policy and the certificate to be read again, and reopens
// the OCSF file.
func (s *Server) Reload() {
	s.reopenSinks()
	s.requestReload()
}

func (s *Server) requestReload() {
	select {
	case s.reloader.requests <- struct{}{}:
	default:
	}
}

// Run serves until ctx ends, or on stdio until stdin does. Requests that have
// begun by then are still answered.
func (s *Server) Run(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer stop()
		if s.listener == nil {
			return transport.Stdio(ctx, s.Guardian, stdin, stdout)
		}
		return s.endpoint(s.listener).Serve(ctx, transport.Routes(s.Guardian))
	})
	group.Go(func() error { return s.serveAdmin(ctx) })
	group.Go(func() error { return s.announceApprovals(ctx) })
	group.Go(func() error {
		s.Guardian.Run(ctx)
		return nil
	})
	group.Go(func() error {
		s.reloader.run(ctx, s.Guardian)
		return nil
	})
	group.Go(func() error {
		s.every(ctx, keyring.RefreshInterval, "refreshing_keys", s.keys.Refresh)
		return nil
	})
	group.Go(func() error {
		s.every(ctx, s.settings.CheckpointInterval, "sealing", s.sealer.Seal)
		return nil
	})
	group.Go(func() error {
		s.watchStore(ctx)
		return nil
	})
	err := group.Wait()

	// No other replica may be left to seal the last records.
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	s.checkStore(last)
	if err := s.sealer.Seal(last); err != nil {
		s.log.Warn("the last records are not sealed yet", "cause", err)
	}
	return err
}

// Announce logs what was loaded, and where the server listens.
func (s *Server) Announce() {
	logPolicy(s.log, "policy loaded", s.Guardian.Policy())
	s.announceSinks()
	if s.settings.Observe {
		s.log.Warn("observing: the policy's verdicts are recorded, not enforced")
	}
	if s.FirstKey != nil {
		s.log.Info("made a key for agents; `guardian keys env` prints it", "key_id", s.FirstKey.ID, "file", s.FirstKey.File())
	} else if s.keys.Usable() == 0 {
		s.log.Warn("every key is revoked; add one with `guardian keys add ID`")
	}
	where := []any{"url", s.URL()}
	if s.listener == nil {
		where = []any{"transport", "stdio"}
	}
	if s.adminListener != nil {
		where = append(where, "admin_url", s.AdminURL())
	}
	s.log.Info("listening", append(where, "store", s.Store.String())...)
}

func (s *Server) endpoint(listener *transport.Listener) transport.Endpoint {
	e := transport.Endpoint{Listener: listener, Log: s.log}
	if s.settings.TLSCert != "" {
		e.Certificate = s.reloader.certificate
	}
	return e
}

// every does a chore at intervals until ctx ends, counts its failures, and logs each new one.
func (s *Server) every(ctx context.Context, interval time.Duration, chore string, do func(context.Context) error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	failed := s.metrics.Failures(chore)
	for last := ""; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		limited, cancel := context.WithTimeout(ctx, time.Minute)
		err := do(limited)
		cancel()
		if err != nil && ctx.Err() == nil && !store.Halted(err) { // checkStore logs a halt
			if failed(); err.Error() != last {
				s.log.Error(strings.ReplaceAll(chore, "_", " ")+" failed", "cause", err)
			}
		}
		last = fmt.Sprint(err)
	}
}

// Close releases the listeners and the store.
func (s *Server) Close() error {
	for _, listener := range []*transport.Listener{s.listener, s.adminListener} {
		if listener != nil {
			_ = listener.Close() // Run may have closed it
		}
	}
	s.closeSinks()
	if s.Store == nil {
		return nil
	}
	return s.Store.Close()
}
